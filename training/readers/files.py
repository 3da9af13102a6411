"""Which files some paths mean."""

import hashlib
import re
import zipfile
from collections.abc import Sequence
from pathlib import Path

from model_core.errors import PersonaError
from training.readers.chats.messenger import is_messenger
from training.readers.chats.parts import MESSENGER_PART, SLACK_DAY, parts_of
from training.readers.chats.slack import is_slack, users_file
from training.readers.convokit import UTTERANCES, speakers_file
from training.readers.records import RECORDS, first_record
from training.readers.source import File, Source, open_bytes, suffix_of
from training.readers.workbooks import WORKBOOKS
from training.settings.data import DataSettings

TABLES = (".csv", ".tsv", *WORKBOOKS)
SUFFIXES = (*TABLES, *RECORDS, ".txt", ".yarn", ".fountain")
NOT_DATA = (".", "~$", "readme", "license", "licence", "__macosx")
WHATSAPP = re.compile(r"(_chat|.*WhatsApp.*)\.txt")
META_FOLDERS = (
    *("your_facebook_activity", "your_instagram_activity", "your_activity_across_facebook"),
    *("messages", "inbox", "archived_threads", "e2ee_cutover"),
)


def data_files(paths: Sequence[Path], speakers: Path | None) -> list[File]:
    """Each file once, apart from the speakers table. A chat in several files is given as its folder."""
    if speakers and not speakers.is_file():
        raise PersonaError(f"--speakers {speakers} is not a file. Check the path.")
    files = {_identity(file): file for path in paths for file in _files_at(path)}
    if speakers and len(files) > 1 and suffix_of(speakers) not in WORKBOOKS:
        files.pop(_identity(speakers), None)
    return list(files.values())


def source_digest(path: File) -> str:
    """A hash of all the files that decide the turns of one of `data_files`."""
    parts = parts_of(path, SLACK_DAY) or parts_of(path, MESSENGER_PART)
    hashed = hashlib.sha256()
    for part in filter(None, [*parts, speakers_file(path), users_file(path)]):
        with open_bytes(part) as file:
            while block := file.read(1 << 20):
                hashed.update(block)
        hashed.update(b"\0")
    return hashed.hexdigest()


def _identity(file: File) -> str:
    return str(file.resolve() if isinstance(file, Path) else file)


def _files_at(path: Path) -> list[File]:
    if path.is_file():
        return _files_in(_opened(path)) if path.suffix.lower() == ".zip" else [path]
    if not path.is_dir():
        raise PersonaError(
            f"{path} {'is not a regular file' if path.exists() else 'does not exist'}. Check the path."
        )
    return _files_in(path)


def _opened(archive: Path) -> zipfile.Path:
    try:
        return zipfile.Path(archive)
    except zipfile.BadZipFile:
        raise PersonaError(f"{archive} is not a whole zip file. Copy it again.") from None


def _files_in(folder: File) -> list[File]:
    entries = _entries(folder)
    # Whatever lies beside one of these is its metadata or its attachments.
    sole = [folder / name for name in UTTERANCES if (folder / name).is_file()][:1]
    if isinstance(folder, zipfile.Path):
        sole += [entry for entry in entries if WHATSAPP.fullmatch(entry.name)]
    files = [entry for entry in entries if suffix_of(entry) in SUFFIXES and entry.is_file()]
    if found := sole or _split_chats(folder) or files:
        return found
    if isinstance(folder, zipfile.Path) and len(entries) == 1 and entries[0].is_dir():
        return _files_in(entries[0])
    raise PersonaError(f"The folder {folder} has no data files ({', '.join(SUFFIXES)}). Name the files.")


def _entries(folder: File) -> list[File]:
    entries: list[File] = [entry for entry in folder.iterdir() if not entry.name.lower().startswith(NOT_DATA)]
    return sorted(entries, key=lambda entry: entry.name)


def _split_chats(folder: File) -> list[File]:
    """The Slack channels or Messenger chats that a folder is, or is the export of."""
    for pattern, fits in ((SLACK_DAY, is_slack), (MESSENGER_PART, is_messenger)):
        if any(fits(first_record(Source(part, DataSettings()))) for part in parts_of(folder, pattern)[:3]):
            return [folder]
    is_export = (
        folder.name in META_FOLDERS
        or (folder / "channels.json").is_file()
        or (folder / "users.json").is_file()
    )
    inner = [
        entry for entry in _entries(folder) if (is_export or entry.name in META_FOLDERS) and entry.is_dir()
    ]
    return [chat for entry in inner for chat in _split_chats(entry)]
