"""Messenger and Instagram chats from Meta's "Download your information", and Messenger's encrypted chats."""

import re
from collections.abc import Iterator

from training.readers.chats.parts import MESSENGER_PART, parts_of, records_of
from training.readers.chats.timeline import DELETED, MEDIA, NOTICE, Message, chat_turns, with_chosen_fields
from training.readers.records import Record, as_text, first_of, objects_in
from training.readers.source import Source, Turn
from training.readers.times import parse_time

SPOKEN_TYPES = ("", "generic", "share", "text", "media", "link")
SENT = re.compile(
    r".{1,60} (sent (an attachment|a (photo|video|sticker|GIF|link"
    r"|voice message|(live )?location))|shared a story)\."
)
EVENT = re.compile(
    r"(.{1,60} r|R)eacted \S+ to your message|(.{1,60} l|L)iked a message"
    r"|You are now connected on Messenger\.?"
    r"|.{1,60} (named the group .+|changed the (group photo|(chat )?theme.*)|(left|created) the group"
    r"|(added|removed) .+ (to|from) the group|(set|cleared) (the|your|his own|her own) nickname.*"
    r"|set the (emoji|quick reaction) to .+|(started|joined) (a|an|the) (video chat|(audio |video )?call)"
    r"|(un)?pinned a message)\.|The (video chat|(audio |video )?call) ended\."
)
"""The export gives these the form of ordinary messages."""


def is_messenger(record: Record) -> bool:
    first = objects_in(record.get("messages"), 1)
    return any("timestamp_ms" in message or "sendername" in message for message in first) or (
        "participants" in record and "thread_path" in record
    )


def read_messenger(source: Source) -> Iterator[Turn]:
    source.reading = "Messenger chat"
    parts = records_of(source, parts_of(source.path, MESSENGER_PART))
    entries = [entry for part in parts for entry in objects_in(part.get("messages"))]
    if not any("sendername" in entry for entry in entries):
        entries.reverse()  # so that messages with equal times are oldest first too
    entries.sort(key=lambda entry: parse_time(_time(entry)) or (0, 0, 0))
    return chat_turns(source, [(_message(source, n, entry) for n, entry in enumerate(entries, 1))])


def _time(entry: Record) -> str:
    return as_text(first_of(entry, "timestamp_ms", "timestamp"))


def _message(source: Source, number: int, entry: Record) -> Message:
    entry = {key: _mended(value) if isinstance(value, str) else value for key, value in entry.items()}
    text = as_text(first_of(entry, "content", "text")).strip().removesuffix(" (edited)")
    unspoken = None
    if entry.get("is_unsent") or entry.get("isunsent"):
        unspoken = DELETED
    elif (
        as_text(entry.get("type")).lower() not in SPOKEN_TYPES
        or "call_duration" in entry
        or EVENT.fullmatch(text)
    ):
        unspoken = NOTICE
    elif SENT.fullmatch(text):
        unspoken = MEDIA
    speaker = as_text(first_of(entry, "sender_name", "sendername"))
    return with_chosen_fields(source, Message(number, speaker, text, _time(entry), unspoken), entry)


def _mended(text: str) -> str:
    """Meta's download escapes each byte of UTF-8 as if it were a character. Encrypted chats do not."""
    try:
        return text.encode("latin-1").decode()
    except UnicodeError:
        return text
