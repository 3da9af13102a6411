"""A bundle's files and its manifest."""

import hashlib
import json
from collections.abc import Sequence
from pathlib import Path

from model_core.checkpoint import FORMAT, MODEL, check_format
from model_core.digests import digest
from model_core.errors import PersonaError

MANIFEST = "manifest.json"
TORCHSCRIPT = "torchscript.pt"
SMALL_GRAPH = 4 << 20
"""Bytes. Up to this size, a graph gains nothing from threads or from LiteRT."""


def onnx_file(graph: str, precision: str) -> str:
    """The graphs that only move state about hold no weights, and serve every precision."""
    return f"{graph}.{precision}.onnx" if graph in ("encode", "step") else f"{graph}.onnx"


def litert_file(graph: str) -> str:
    """A .tflite file, once a backbone's int8 data is appended to it."""
    return f"{graph}.int8.litert"


def weights_file(precision: str) -> str:
    """The external data of a backbone's graph."""
    return f"step.{precision}.data"


def require_files(folder: Path, names: Sequence[str]) -> list[Path]:
    if missing := [name for name in names if not (folder / name).is_file()]:
        raise PersonaError(
            f"The bundle has no {missing[0]}. For a full one: persona export {folder} --out NEW"
        )
    return [folder / name for name in names]


def write_manifest(folder: Path) -> None:
    files = {path.name: digest(path) for path in sorted(folder.iterdir())}
    manifest = {"format": FORMAT, "version": _version(files), "files": files}
    (folder / MANIFEST).write_text(json.dumps(manifest, indent=1) + "\n")


def read_manifest(folder: Path) -> dict[str, str]:
    """The SHA-256 of each of the bundle's files, by name."""
    if not (folder / MANIFEST).is_file():
        if (folder / MODEL).is_file():
            raise PersonaError(
                f"{folder} has no {MANIFEST}. If it is a run: persona export {folder} --out BUNDLE"
            )
        raise PersonaError(f"There is no bundle at {folder}. Give a folder that `persona export` wrote.")
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
        check_format(folder, manifest["format"])
        files = dict(manifest["files"])
        if manifest["version"] == _version(files):
            return files
    except (ValueError, KeyError, TypeError):
        pass
    raise _damaged(folder, f"{MANIFEST} cannot be read")


def verify(folder: Path) -> str:
    """Check every file against the manifest, and return the bundle's content hash."""
    files = read_manifest(folder)
    for name, expected in files.items():
        if not (folder / name).is_file():
            raise _damaged(folder, f"{name} is missing")
        if digest(folder / name) != expected:
            raise _damaged(folder, f"{name} does not match the manifest")
    return _version(files)


def _version(files: dict[str, str]) -> str:
    return hashlib.sha256(json.dumps(files, sort_keys=True).encode()).hexdigest()[:16]


def _damaged(folder: Path, cause: str) -> PersonaError:
    return PersonaError(f"The bundle {folder} is damaged: {cause}. Export or copy it again.")
