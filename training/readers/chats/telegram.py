"""Telegram Desktop's `result.json`, of one chat or of a whole account."""

from collections.abc import Iterator

from training.readers.chats.timeline import DELETED, NOTICE, Message, chat_turns, with_chosen_fields
from training.readers.records import Record, as_text, field_of, first_of, objects_in, read_records
from training.readers.source import Source, Turn


def is_telegram(record: Record) -> bool:
    first = objects_in(record.get("messages"), 1)
    one_chat = "type" in record and any(
        message.get("type") in ("message", "service") and "id" in message for message in first
    )
    return one_chat or isinstance(field_of(record, "chats.list"), list)


def read_telegram(source: Source) -> Iterator[Turn]:
    source.reading = "Telegram export"
    records = [record for _, record in read_records(source) if record]
    source.unit = "message"
    chats = [chat for record in records for chat in objects_in(field_of(record, "chats.list")) or [record]]
    return chat_turns(source, (_messages(source, chat) for chat in chats))


def _messages(source: Source, chat: Record) -> Iterator[Message]:
    topics: dict[str, str] = {}  # in a forum, a plain message is written as a reply to its topic
    for number, entry in enumerate(objects_in(chat.get("messages")), 1):
        key, target = as_text(entry.get("id")), as_text(entry.get("reply_to_message_id"))
        topic = key if entry.get("action") == "topic_created" else topics.get(target, "")
        topics[key] = topic
        message = Message(
            number,
            as_text(first_of(entry, "from", "from_id")),
            _text(entry.get("text")),
            as_text(first_of(entry, "date_unixtime", "date")),
            NOTICE if entry.get("type") == "service" else DELETED if "forwarded_from" in entry else None,
            key,
            "" if target == topic else target,
            topic,
        )
        yield with_chosen_fields(source, message, entry)


def _text(spans: object) -> str:
    """Formatting cuts a text into spans, even inside a word."""
    parts = spans if isinstance(spans, list) else [spans]
    return "".join(as_text(part.get("text") if isinstance(part, dict) else part) for part in parts)
