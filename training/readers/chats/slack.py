"""A Slack export: a folder for each channel with a file for each day, and the people in `users.json`."""

import html
import re
from collections.abc import Iterator
from dataclasses import replace

from training.readers.chats.parts import SLACK_DAY, parts_of, records_of
from training.readers.chats.timeline import BOT, DELETED, NOTICE, Message, chat_turns, with_chosen_fields
from training.readers.records import Record, as_text, field_of, read_records, with_folded_keys
from training.readers.source import File, Source, Turn, folder_of
from training.readers.times import parse_time

USERS = ("users.json", "org_users.json")
NAMES = ("real_name", "profile.real_name", "profile.display_name", "display_name", "name")
SUBTYPES = {
    **dict.fromkeys(("", "file_share", "me_message", "thread_broadcast", "reply_broadcast")),
    "bot_message": BOT,
    "tombstone": DELETED,
}
"""Every other subtype is a notice."""
MARKUP = re.compile(r"<([@#!]?)([^<>|]*)(?:\|([^<>]*))?>")
ADDRESS = re.compile(r"^(\s*<[@!][^<>]*>[:,]?)+")


def is_slack(record: Record) -> bool:
    return record.get("type") == "message" and {"ts", "text"} <= record.keys()


def users_file(path: File) -> File | None:
    """The export's list of people, given a channel or one of its days."""
    if not path.is_dir() and not SLACK_DAY.fullmatch(path.name):
        return None
    export = folder_of(path if path.is_dir() else folder_of(path))
    return next((file for name in USERS if (file := export / name).is_file()), None)


def read_slack(source: Source) -> Iterator[Turn]:
    source.reading = "Slack channel"
    entries = records_of(source, parts_of(source.path, SLACK_DAY))
    entries.sort(key=lambda entry: parse_time(as_text(entry.get("ts"))) or (0, 0, 0))
    names = _names(source, entries)
    messages = (_message(source, number, entry, names) for number, entry in enumerate(entries, 1))
    return chat_turns(source, [messages])


def _names(source: Source, entries: list[Record]) -> dict[str, str]:
    people = [(entry.get("user"), with_folded_keys(entry.get("user_profile"))) for entry in entries]
    if path := users_file(source.path):
        people += [(user.get("id"), user) for _, user in read_records(replace(source, path=path)) if user]
    named = ((key, next(filter(None, (field_of(user, name) for name in NAMES)), "")) for key, user in people)
    names = {as_text(key): as_text(name) for key, name in named if name}
    if not path and any(entry.get("user") and as_text(entry["user"]) not in names for entry in entries):
        source.warn("some people have only an id. Pass the export's whole folder, which has users.json.")
    return names


def _message(source: Source, number: int, entry: Record, names: dict[str, str]) -> Message:
    user, time, thread = (as_text(entry.get(key)) for key in ("user", "ts", "thread_ts"))
    unspoken = SUBTYPES.get(as_text(entry.get("subtype")), NOTICE)
    message = Message(
        number,
        names.get(user) or as_text(entry.get("username") or field_of(entry, "bot_profile.name")) or user,
        _text(as_text(entry.get("text")), names),
        time,
        unspoken or (BOT if entry.get("bot_id") or user == "USLACKBOT" else None),
        id=time,
        thread="" if thread == time else thread,
    )
    return with_chosen_fields(source, message, entry)


def _text(written: str, names: dict[str, str]) -> str:
    """A text as Slack shows it, without the mentions at its start, which only say whom it is for."""

    def shown(found: re.Match[str]) -> str:
        sign, target, label = found.groups("")
        if sign == "@":
            return "@" + (names.get(target) or label or "someone")
        return sign.replace("!", "@") + (label.removeprefix("@") or target)

    return html.unescape(MARKUP.sub(shown, ADDRESS.sub("", written)))
