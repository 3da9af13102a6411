"""Formats that are recognised, and refused by name."""

import re

from model_core.errors import PersonaError
from training.readers.records import Record
from training.readers.source import Source

CONVERT = "Convert it to a table with a row for each turn and the columns conversation, speaker and text."
AS_TEXT = "Save it as plain text, with a `Name: line` for each turn."
AS_JSON = f"{CONVERT} A chat app can export JSON instead."
BY_SUFFIX = {
    **dict.fromkeys((".srt", ".vtt", ".ass", ".ssa", ".sub", ".sbv"), ("subtitles", CONVERT)),
    **dict.fromkeys((".rpy", ".rpym"), ("a Ren'Py script", CONVERT)),
    ".ink": ("an Ink script", CONVERT),
    **dict.fromkeys((".twee", ".tw"), ("a Twine story", CONVERT)),
    ".dialogue": ("a Godot Dialogue Manager script", CONVERT),
    ".dtl": ("a Dialogic timeline", CONVERT),
    ".fdx": ("a Final Draft screenplay", "Save it as plain text or Fountain."),
    **dict.fromkeys((".doc", ".docx", ".odt", ".rtf", ".pdf"), ("a formatted document", AS_TEXT)),
    **dict.fromkeys((".html", ".htm"), ("a web page", AS_JSON)),
    ".xml": ("XML", CONVERT),
    **dict.fromkeys((".yaml", ".yml"), ("YAML", CONVERT)),
    **dict.fromkeys((".eml", ".mbox"), ("e-mail", CONVERT)),
    **dict.fromkeys((".tar", ".tgz", ".7z", ".rar"), ("an archive", "Unpack it and pass the folder.")),
}
BY_CONTENT = {
    r"^\s*(\d+:)?\d\d:\d\d[,.]\d+\s*-->|^\[Script Info\]": BY_SUFFIX[".srt"],
    r"^label \w+:\s*$|^define \w+ = Character\(": BY_SUFFIX[".rpy"],
    r"^={2,} ?\w+ ?=*\s*$[\s\S]*^\s*(-> ?\w+\s*$|[*+] +\[)|^\s*-> ?(END|DONE)\s*$": BY_SUFFIX[".ink"],
    r"^:: \w[\s\S]*\[\[": BY_SUFFIX[".twee"],
    r"\A\s*<(!DOCTYPE html|html)": BY_SUFFIX[".html"],
    r"^(\[?[\d:]{5,8}\]? <[^<>]+> .*\n){2}": ("an IRC log", CONVERT),
    r"\A\s*<\?xml": BY_SUFFIX[".xml"],
    r"\A\s*={20,}\s+Guild: ": ("a Discord export in plain text", "Export it again as JSON or CSV."),
    r"\A\s*(\[\s*)?\{\s*\"": ("JSON", "Rename it to end in .json or .jsonl."),
}
BY_KEYS = {
    ("inkversion", "root"): BY_SUFFIX[".ink"],
    ("mapping", "current_node"): ("a ChatGPT export", CONVERT),
    ("id", "timestamp", "contents", "attachments"): (
        "from Discord's data package, with only your own side of each chat",
        "Export the channel with DiscordChatExporter.",
    ),
}


def refuse_by_name(source: Source) -> None:
    _refuse(source, BY_SUFFIX.get(source.suffix))


def refuse_by_content(source: Source, head: list[str]) -> None:
    text = "".join(line[:200].rstrip() + "\n" for line in head)
    _refuse(source, next((found for sign, found in BY_CONTENT.items() if re.search(sign, text, re.M)), None))


def refuse_by_keys(source: Source, record: Record) -> None:
    _refuse(source, next((found for keys, found in BY_KEYS.items() if {*keys} <= record.keys()), None))


def _refuse(source: Source, found: tuple[str, str] | None) -> None:
    if found:
        raise PersonaError(f"{source.path} is {found[0]}, a format that is not read. {found[1]}")
