"""The pretrained sentence encoder."""

from pathlib import Path

import numpy as np
import tokenizers

from model_core.errors import PersonaError
from model_core.runtime.runtime import Floats
from model_core.runtime.sessions import open_session, session_options

GRAPH = "lines.encoder.onnx"
TOKENIZER = "lines.tokenizer.json"
WINDOW = 128  # tokens, counted from the end


def unit(vectors: Floats) -> Floats:
    scaled: Floats = vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(1e-12)
    return scaled


class SentenceEncoder:
    """Runs on one CPU thread, and may be called from several."""

    def __init__(self, graph: Path, tokenizer: Path) -> None:
        try:
            self._tokenizer = tokenizers.Tokenizer.from_buffer(tokenizer.read_bytes())
            self._tokenizer.no_padding()
            self._tokenizer.enable_truncation(WINDOW, direction="left")
            self._session = open_session(graph, session_options(1, spins=False), "cpu")
            self._inputs = [given.name for given in self._session.get_inputs()]
            self._output = self._session.get_outputs()[0].name
            (self.size,) = self.embed("Hello").shape
        except Exception as error:  # neither library has a base class for its errors
            raise PersonaError(
                f"{graph} does not run as a sentence encoder ({str(error)[:200]}). "
                "Give --encoder a sentence-transformers model in one ONNX file."
            ) from error

    def states(self, text: str) -> tuple[Floats, list[bool]]:
        """Each token's vector, and whether the token is part of a word.

        Texts run one at a time, since an int8 graph scales a whole batch together.
        """
        encoding = self._tokenizer.encode(text)
        ids = np.array([encoding.ids], np.int64)
        known = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        (output,) = self._session.run([self._output], {name: known[name] for name in self._inputs})
        return output[0], [any(map(str.isalnum, text[start:end])) for start, end in encoding.offsets]

    def embed(self, text: str) -> Floats:
        """A unit vector. It leaves out markers and punctuation, which make all questions alike."""
        states, words = self.states(text)
        states = states[words] if any(words) else states
        return unit(np.linalg.norm(states, axis=1) @ states)
