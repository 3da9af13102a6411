"""Reduce a backbone's run to what the package ships: python -m recipes.ship_adapter RUN OUT"""

import json
import shutil
import sys
import tempfile
from dataclasses import asdict
from pathlib import Path

import torch

from export.backbone.adapter import REFERENCE, SHIPPED
from export.bundle import export_bundle
from export.references import reference_of
from model_core.network.weights import load_network


def main(run: Path, out: Path) -> None:
    out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        export_bundle(run, bundle := Path(scratch, "bundle"), compact=True)
        for name in SHIPPED:
            shutil.copyfile(bundle / name, out / name)
        torch.manual_seed(0)
        (out / REFERENCE).write_text(json.dumps(asdict(reference_of(load_network(bundle)))) + "\n")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
