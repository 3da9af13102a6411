"""Writes that a crash cannot leave half done."""

import errno
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from model_core.errors import PersonaError

NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
NEARLY_FULL = 1 << 20  # bytes free
LOCK = "persona-stage.lock"


def write_file(path: Path, content: bytes) -> None:
    """Afterwards `path` holds its old content or all of the new, whatever happened."""
    partial = path.with_name(f".{path.name}.partial")
    try:
        with _naming_full_disk(path), partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def staged_folder(path: Path) -> Iterator[Path]:
    """Yield an empty folder that takes the place of `path` once the block has succeeded.

    It lies in a hidden stage beside `path`. The stages that killed processes left there are removed first.
    """
    from filelock import FileLock  # serving stages nothing, and need not wait for this import

    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    for stage in path.parent.glob(".*.????????/"):
        with suppress(OSError):  # in use, or another user's
            if _is_stage(stage, path):
                FileLock(stage / LOCK, blocking=False).acquire().lock.release()
                _remove(stage)
    with _naming_full_disk(path):
        stage = Path(tempfile.mkdtemp(prefix=f".{path.name}.", dir=path.parent))
    try:
        with _naming_full_disk(path), FileLock(stage / LOCK):
            (stage / "new").mkdir()
            yield stage / "new"
            if path.exists():
                path.rename(stage / "old")
            (stage / "new").rename(path)
    finally:
        _remove(stage)


def _destination(stage: Path) -> Path:
    return stage.with_name(stage.stem.removeprefix("."))


def _is_stage(folder: Path, path: Path) -> bool:
    """Earlier releases took no lock, so their stages are known only by the name of `path`."""
    names = {entry.name for entry in folder.iterdir()}
    ours = LOCK in names or ("new" in names and _destination(folder) == path)
    return ours and names <= {LOCK, "new", "old"}


def _remove(stage: Path) -> None:
    """If its writer stopped between the two renames, the old folder goes back first."""
    if (stage / "old").exists() and (stage / "new").exists() and not _destination(stage).exists():
        (stage / "old").rename(_destination(stage))
    shutil.rmtree(stage, ignore_errors=True)  # another writer may be removing it too


@contextmanager
def _naming_full_disk(path: Path) -> Iterator[None]:
    """A failed write names no file. torch and NumPy do not even say why it failed."""
    try:
        yield
    except PersonaError:
        raise
    except Exception as error:
        if isinstance(error, OSError) and error.errno:
            if error.errno in NO_ROOM:
                raise OSError(error.errno, error.strerror, str(path)) from error
        elif shutil.disk_usage(path.parent).free < NEARLY_FULL:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(path)) from error
        raise
