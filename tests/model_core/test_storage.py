import errno
import shutil
import signal
import subprocess
import sys
from types import SimpleNamespace

import pytest

from model_core.storage import staged_folder, write_file

KILLED_WRITER = """
import os, pathlib, signal, sys
from model_core.storage import staged_folder
with staged_folder(pathlib.Path(sys.argv[1])) as folder:
    (folder / "half").touch()
    os.kill(os.getpid(), signal.SIGKILL)
"""


def kill_a_writer_of(path):
    assert subprocess.run([sys.executable, "-c", KILLED_WRITER, path]).returncode == -signal.SIGKILL
    [stage] = path.parent.glob(f".{path.name}.*")
    return stage


def write(path, name="file"):
    with staged_folder(path) as folder:
        (folder / name).touch()


def names(folder):
    return {path.name for path in folder.iterdir()}


@pytest.mark.parametrize("killed", ["chat.v2", "another"])
def test_the_next_writer_removes_what_a_killed_one_left(tmp_path, killed):
    kill_a_writer_of(tmp_path / killed)
    (tmp_path / ".chat.v2.unlocked" / "new").mkdir(parents=True)  # as an earlier release left it
    write(tmp_path / "chat.v2")
    assert names(tmp_path) == {"chat.v2"}


def test_a_stage_in_use_and_a_users_own_folders_stay(tmp_path):
    own = [tmp_path / ".chat.20240101" / "notes", tmp_path / ".notes.20240101" / "new"]
    for folder in own:
        folder.mkdir(parents=True)
    with staged_folder(tmp_path / "chat") as slow:
        write(tmp_path / "chat", "quick")
        (slow / "slow").touch()
    assert names(tmp_path / "chat") == {"slow"}
    assert all(folder.exists() for folder in own)


def test_a_folder_that_a_killed_writer_had_moved_aside_comes_back(tmp_path):
    write(tmp_path / "chat", "earlier")
    (tmp_path / "chat").rename(kill_a_writer_of(tmp_path / "chat") / "old")
    write(tmp_path / "another")
    assert names(tmp_path) == {"chat", "another"}
    assert names(tmp_path / "chat") == {"earlier"}


def test_a_full_disk_names_the_file_and_leaves_its_old_content(tmp_path):
    write_file(path := tmp_path / "report", b"old")
    (tmp_path / ".report.partial").symlink_to("/dev/full")
    with pytest.raises(OSError, match="No space") as failure:
        write_file(path, b"new")
    assert (failure.value.filename, path.read_bytes()) == (str(path), b"old")


def test_a_librarys_own_error_is_put_down_to_the_disk_only_when_that_is_full(tmp_path, monkeypatch):
    def fail():
        with staged_folder(tmp_path / "chat"):
            raise RuntimeError("PytorchStreamWriter failed writing file")

    with pytest.raises(RuntimeError):
        fail()
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=0))
    with pytest.raises(OSError, match="chat") as failure:
        fail()
    assert failure.value.errno == errno.ENOSPC
    assert not names(tmp_path)
