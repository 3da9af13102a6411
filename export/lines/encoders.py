"""Where a sentence encoder's files come from."""

from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from model_core import hub
from model_core.errors import PersonaError
from model_core.lines import encoder
from model_core.lines.sheet import Sheet

DEFAULT = "Xenova/all-MiniLM-L6-v2"
"""sentence-transformers/all-MiniLM-L6-v2, converted to ONNX."""
REVISION = "751bff37182d3f1213fa05d7196b954e230abad9"
TOKENIZER = "tokenizer.json"
GRAPHS = ("onnx/model_quantized.onnx", "onnx/model_quint8_avx2.onnx", "onnx/model.onnx", "model.onnx")
"""The usual names, int8 ones first."""
SHA256 = {
    GRAPHS[0]: "afdb6f1a0e45b715d0bb9b11772f032c399babd23bfc31fed1c170afc848bdb1",
    TOKENIZER: "da0e79933b9ed51798a3ae27893d3c5fa4a201126cef75586296df9b4d2c62a0",
}


class EncoderFiles(NamedTuple):
    name: str
    graph: Path
    tokenizer: Path


def stored_encoder(bundle: Path, sheet: Sheet) -> EncoderFiles:
    return EncoderFiles(sheet.encoder, bundle / encoder.GRAPH, bundle / encoder.TOKENIZER)


def find_encoder(name: str) -> EncoderFiles:
    """A folder, or else a model on huggingface.co."""
    if (folder := Path(name).expanduser()).is_dir():
        for graph in GRAPHS:
            if (folder / graph).is_file() and (folder / TOKENIZER).is_file():
                return EncoderFiles(folder.resolve().name, folder / graph, folder / TOKENIZER)
    elif name == DEFAULT:
        return EncoderFiles(name, *(hub.download(name, file, REVISION, SHA256[file]) for file in SHA256))
    else:
        tokenizer = hub.download(name, TOKENIZER)
        for graph in GRAPHS:
            with suppress(PersonaError):  # behind a mirror, a missing file can look like any other failure
                return EncoderFiles(
                    name, hub.download(name, graph, hub.revision_of(tokenizer, TOKENIZER)), tokenizer
                )
    raise PersonaError(
        f"--encoder needs {TOKENIZER} and one of {', '.join(GRAPHS)}, which {name} did not give. "
        "Convert the model with `optimum-cli export onnx`, and name the folder that it writes."
    )
