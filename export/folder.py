"""A bundle's folder, and copying a bundle without converting it."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from export.lines.bundle import Lines
from model_core.bundle import MANIFEST, read_manifest, verify, write_manifest
from model_core.errors import PersonaError
from model_core.lines.lookup import FILES
from model_core.storage import staged_folder


def check_destination(out: Path) -> None:
    """Export replaces the folder, so it may hold nothing but an earlier bundle."""
    if not out.exists():
        return
    if not out.is_dir():
        raise PersonaError(f"{out} is a file. Give --out a new folder.")
    own = {MANIFEST, *read_manifest(out)} if (out / MANIFEST).is_file() else set()
    if others := sorted(path.name for path in out.iterdir() if path.name not in own):
        raise PersonaError(f"{out} holds {others[0]}, which is no part of a bundle. Give --out a new folder.")


@contextmanager
def new_bundle(out: Path, lines: Lines | None) -> Iterator[Path]:
    """Yield a folder for the model's files. With the lines and a manifest, it then replaces `out`."""
    check_destination(out)
    with staged_folder(out) as folder:
        yield folder
        if lines:
            lines.write(folder)
        write_manifest(folder)


def copy_bundle(bundle: Path, out: Path, lines: Lines) -> None:
    """The same model with these lines. It needs no torch."""
    verify(bundle)
    with new_bundle(out, lines) as folder:
        for name in read_manifest(bundle).keys() - FILES:
            shutil.copyfile(bundle / Path(name).name, folder / Path(name).name)
