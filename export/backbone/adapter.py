"""An adapter that ships without its base model, and the int8 bundle that NumPy builds from the two."""

import json
import shutil
from pathlib import Path

from export.backbone.data import write_data
from export.parity import Reference
from model_core.backbone.base import TOKENIZER, BaseModel
from model_core.backbone.weights import merged_weights, read_trained
from model_core.bundle import litert_file, onnx_file, weights_file, write_manifest
from model_core.checkpoint import MODEL, WEIGHTS, ModelSpec
from model_core.options import EngineOptions
from model_core.runtime.loading import open_runtime
from model_core.storage import staged_folder

SHIPPED = (MODEL, WEIGHTS, litert_file("step"), onnx_file("step", "int8"))
"""A compact bundle's files without the base model's weights. LiteRT's graph holds each row's int8 scale."""
REFERENCE = "reference.json"


def build_bundle(adapter: Path, out: Path) -> None:
    """`out` appears only once it is whole, and has passed the parity check."""
    base = BaseModel.from_json(json.loads((adapter / MODEL).read_bytes())["base"], adapter)
    with staged_folder(out) as folder:
        for path in (*(adapter / name for name in SHIPPED), base.path(TOKENIZER)):
            shutil.copyfile(path, folder / path.name)
        spec = ModelSpec.load(folder)
        weights = merged_weights(base, len(spec.tokenizer), read_trained(folder / WEIGHTS))
        write_data(weights, "int8", base.shape, folder / weights_file("int8"))
        reference = Reference(**json.loads((adapter / REFERENCE).read_bytes()))
        reference.check(open_runtime(folder, spec, EngineOptions("cpu")))
        write_manifest(folder)
