"""Where a record keeps its conversation, and that conversation as a list of messages in order."""

from typing import Any

from model_core.personas import fold
from training.readers.names import NONE, SYSTEM, USUAL, ends_as, flagged, plain
from training.readers.records import Record, as_text, field_of, first_of, with_folded_keys
from training.readers.source import Source
from training.readers.times import Clock, is_dated
from training.settings.data import DataSettings

LISTS = ("messages", "conversations", "conversation", "turns")
OTHER_LISTS = ("dialog", "dialogue", "utterances", "lines", "chat", "contents")
"""These count only in a record that is not itself a turn or a pair."""


class NoMessages(ValueError):
    """A record holds no conversation that can be read. The message says why."""


def holds_messages(record: Record, settings: DataSettings) -> bool:
    return _list_key(record, settings) is not None or any(
        isinstance(field_of(record, key), list) for key in _exchange_keys(record, settings)
    )


def messages_of(source: Source, record: Record) -> list[Record]:
    if key := _list_key(record, source.settings):
        messages = _in_time_order(source, _listed(record, key))
    elif keys := _exchange_keys(record, source.settings):
        source.applied.update(("post_column", "response_column"))
        messages = _exchange(record, *keys)
    else:
        raise NoMessages('there is no "messages" or "conversations" list')
    system = [text for key, text in record.items() if plain(key) in SYSTEM and isinstance(text, str) and text]
    return [{"role": "system", "content": text} for text in system] + messages


def _list_key(record: Record, settings: DataSettings) -> str | None:
    if (settings.post_column or settings.response_column) and _exchange_keys(record, settings):
        return None
    keys = [key for key in (*LISTS, *OTHER_LISTS) if isinstance(record.get(key), list)]
    if keys and keys[0] in OTHER_LISTS:
        speech = USUAL["text"] | USUAL["response"]
        if any(plain(key) in speech and isinstance(value, str) for key, value in record.items()):
            return None
    return keys[0] if keys else None


def _exchange_keys(record: Record, settings: DataSettings) -> tuple[str, ...]:
    """The fields of the post and of the response, if there is exactly one for each."""
    keys: list[str] = []
    for role in ("post", "response"):
        if name := flagged(role, settings):
            found = [fold(name)] if field_of(record, fold(name)) is not None else []
        else:
            found = [key for key in record if plain(key) in USUAL[role]]
            found = found or [key for key in record if ends_as(key, role)]
        if role == "post" and not found and not name:
            found = [key for key in ("history", *OTHER_LISTS) if isinstance(record.get(key), list)]
        if len(found) != 1:
            return ()
        keys += found
    return tuple(keys)


def _listed(record: Record, key: str) -> list[Record]:
    """Beside a list of texts, other lists of its length give each turn a field, as `speakers` does."""
    items = record[key]
    if all(isinstance(item, str) for item in items):
        beside = {
            "speaker" if plain(name) in USUAL["speaker"] else name: values
            for name, values in record.items()
            if name != key and isinstance(values, list) and len(values) == len(items)
        }
        return [
            {name: values[at] for name, values in beside.items()} | {"content": text}
            for at, text in enumerate(items)
        ]
    messages = _as_messages(items)
    for name, value in messages[0].items():
        is_group = (
            plain(name) in USUAL["conversation"]
            and value is not None
            and any(other.get(name) not in (None, value) for other in messages)
        )
        is_reply = plain(name) in USUAL["response"] - {"target"} and isinstance(value, str)
        if is_group or is_reply or (name in LISTS and isinstance(value, list)):
            raise NoMessages(
                f"{key!r} is not one conversation, since its items have {name!r}; save that list alone"
            )
    return messages


def _as_messages(value: Any) -> list[Record]:
    items = value if isinstance(value, list) else [value]
    if any(isinstance(item, list) for item in items):
        raise NoMessages("a turn is a list, where a text or an object with a text belongs")
    return [with_folded_keys(item) if isinstance(item, dict) else {"content": item} for item in items]


def _exchange(record: Record, post: str, response: str) -> list[Record]:
    """Only the response is learned. The record's speaker is the one who gives it."""
    context, replies = (_as_messages(field_of(record, key)) for key in (post, response))
    if len(replies) > 1 and not any(first_of(reply, "role", "from") for reply in replies):
        raise NoMessages(f"{response!r} lists several replies; give each a record of its own")
    rest = {key: value for key, value in record.items() if key not in (post, response)}
    rest = {
        key: value
        for key, value in rest.items()
        if not isinstance(value, list) and key not in ("text", "value")
    }
    return [message | {"weight": 0} for message in context] + [
        rest | reply if reply.keys() == {"content"} else reply for reply in replies
    ]


def _in_time_order(source: Source, messages: list[Record]) -> list[Record]:
    name = source.settings.time_column
    keys = [fold(name)] if name else [key for m in messages[:1] for key in m if plain(key) in USUAL["time"]]
    if name == NONE:
        source.applied.add("time_column")
    for key in keys:
        values, clock = [field_of(message, key) for message in messages], Clock()
        stamps = [as_text(value) for value in values if not isinstance(value, list | dict)]
        dated = len(stamps) == len(messages) > 0 and (name or is_dated(stamps[0]))
        if dated and all(map(clock.add, stamps)) and (readings := clock.readings()):
            source.applied.add("time_column")
            times = readings[0].tolist()
            order = range(len(times)) if times[0] <= times[-1] else reversed(range(len(times)))
            return [messages[at] for at in sorted(order, key=times.__getitem__)]
    return messages
