"""Records that each hold a conversation, such as OpenAI messages, ShareGPT and lists of turns."""

import json
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from model_core.errors import PersonaError
from model_core.personas import DESCRIPTION, fold
from training.readers.message_lists import LISTS, NoMessages, messages_of
from training.readers.names import ANNOTATIONS, ENDINGS, NONE, USUAL, ends_as, plain, words_of
from training.readers.records import (
    NotText,
    Record,
    as_text,
    field_names,
    field_of,
    first_of,
    read_records,
    with_folded_keys,
)
from training.readers.source import Attributes, Source, Turn
from training.readers.values import take_turns

TOOL_CALL = "tool call"
INSTRUCTIONS = ("system", "developer")
ASKERS = ("user", "human")
ANSWERERS = ("assistant", "gpt", "chatgpt", "bot", "model")
NOT_SPOKEN = {
    **dict.fromkeys(INSTRUCTIONS, "system message"),
    "tool": "tool result",
    "function": "tool result",
    "observation": "tool result",
}
ROLES = ("role", "from", "speaker")
TEXTS = ("content", "value", "text", "parts")
CALLS = ("tool_calls", "function_call")


def read_messages(source: Source) -> Iterator[Turn]:
    """Tool traffic is passed over, so an answer is paired with the question before it.

    For a backbone, system messages and the record's `profile` describe whoever answers the user.
    """
    source.reading = "chat messages"
    source.applied.add("tool_calls")
    for conversation, (line, record) in enumerate(read_records(source, lists_as=LISTS[0])):
        if record is None:
            continue
        try:
            yield from list(_turns(source, conversation, line, record))
        except (NoMessages, NotText) as error:
            source.malformed(line, str(error))


def _turns(source: Source, conversation: int, line: int, record: Record) -> Iterator[Turn]:
    if not (messages := messages_of(source, record)):
        source.drop("empty text", line)
    _ask_about_speakers(source, messages)
    profile = _profile(record) if source.text_personas else ()
    instructions: list[str] = []
    for message in messages:
        role, name = _role_and_name(source, message)
        text = _text(_content(source, message))
        call = text if fold(role) == "function_call" else "" if text.strip() else _calls(message)
        turn = Turn(conversation, line, name, call or text, _chosen(source, message, record))
        learned = message.get("weight") != 0
        if source.text_personas and fold(role) in INSTRUCTIONS:
            instructions.append(text)
        elif reason := NOT_SPOKEN.get(fold(role)):
            source.drop(reason, line)
        elif call and not source.settings.tool_calls:
            source.drop(TOOL_CALL, line)
        elif not source.text_personas:
            yield turn._replace(speaker=name or role, learned=learned)
        elif fold(role) in ASKERS:
            yield turn._replace(learned=False)
        else:
            described = ((DESCRIPTION, " ".join(instructions)),) if instructions else ()
            yield turn._replace(
                speaker=name if fold(role) in ANSWERERS else name or role,
                attributes=profile + turn.attributes + described,
                learned=learned,
            )


def _ask_about_speakers(source: Source, messages: list[Record]) -> None:
    """Messages may lack speakers, but must not lose them to a field with an unusual name."""
    if source.settings.speaker_column or not messages or any(_role_and_name(source, messages[0])):
        return
    chosen = {fold(name) for name in (*source.settings.attributes, source.settings.text_column or "")}
    for field in field_names(messages[0]):
        if field in chosen or field in TEXTS or {*words_of(field)} & (ANNOTATIONS | ENDINGS["text"]):
            continue
        values = [value for message in messages if isinstance(value := field_of(message, field), str)]
        if take_turns(values):
            raise PersonaError(
                f"In {source.path}, the field {field[:40]!r} may hold the speakers. "
                f"Name it with --speaker-column, or give that flag `{NONE}`."
            )


def flagged_field(source: Source, message: Record, role: str) -> Any:
    """The field of a message that `--speaker-column` or `--text-column` names, if it has that field."""
    name = getattr(source.settings, f"{role}_column")
    if name and name != NONE and (value := field_of(message, fold(name))) is not None:
        source.applied.add(f"{role}_column")
        return value
    return None


def _role_and_name(source: Source, message: Record) -> tuple[str, str]:
    roles, names = _speaker_fields(tuple(field_names(message)))
    role, name = (as_text(_first_field(message, fields)) for fields in (roles, names))
    named = flagged_field(source, message, "speaker")
    return role, name if named is None else as_text(named)


@lru_cache(maxsize=256)
def _speaker_fields(fields: tuple[str, ...]) -> tuple[list[str], list[str]]:
    """The fields that may hold a message's role, and those that may hold a name, the likeliest first."""
    roles = [field for key in ROLES for field in fields if field == key or field.endswith(f".{key}")]
    rest = [field for field in fields if field not in roles]
    names = [field for field in rest if plain(field) in USUAL["speaker"]]
    names += [field for field in rest if ends_as(field, "speaker") or field == "from.name"]
    names.sort(key=lambda field: (field != "name", plain(field).endswith("id")))
    if roles:  # beside a role, an id is no name
        return roles, [field for field in names if not plain(field).endswith("id")]
    return names, [field for field in names if field == "name"]


def _first_field(message: Record, fields: list[str]) -> Any:
    return next((value for field in fields if (value := field_of(message, field)) is not None), None)


def _content(source: Source, message: Record) -> Any:
    if (named := flagged_field(source, message, "text")) is not None:
        return named
    keys = [key for key in TEXTS if key in message]
    keys = keys or [key for key in message if plain(key) in USUAL["text"]]
    keys = keys or [key for key in message if ends_as(key, "text")][:2]
    if len(keys) > 1 and keys[0] not in TEXTS:
        raise PersonaError(
            f"In {source.path}, a message's text could be {keys[0]!r} or {keys[1]!r}. "
            "Choose one with --text-column."
        )
    if not keys and message.keys() - {*ROLES, *CALLS, "name", "weight", "refusal"}:
        fields = ", ".join(repr(key[:40]) for key in list(message)[:10])
        raise NoMessages(f"a message has no text among its fields {fields} (--text-column names it)")
    return first_of(message, *keys)


def _chosen(source: Source, message: Record, record: Record) -> Attributes:
    """The fields that `--attributes` names, of a message or else of its record."""
    values = ((name, _first_of_both(message, record, fold(name))) for name in source.settings.attributes)
    return tuple((name, as_text(value)) for name, value in values if value is not None)


def _first_of_both(message: Record, record: Record, name: str) -> Any:
    return field_of(record, name) if (value := field_of(message, name)) is None else value


def _profile(record: Record) -> Attributes:
    profile = record.get("profile")
    return tuple((key, as_text(value)) for key, value in profile.items()) if isinstance(profile, dict) else ()


def _text(content: Any) -> str:
    """The text parts of a message. Pictures and the like have none."""
    if isinstance(content, list):
        return " ".join(map(_text, content))
    if not isinstance(content, dict):
        return as_text(content)
    is_text = content.get("type", "text") == "text"
    return _text(first_of(content, *TEXTS) if is_text else content.get("text"))


def _calls(message: Record) -> str:
    calls = message.get("tool_calls") or message.get("function_call") or []
    entries = map(with_folded_keys, calls if isinstance(calls, list) else [calls])
    functions = [with_folded_keys(entry.get("function", entry)) for entry in entries]
    return " ".join(f"{as_text(call.get('name'))}({_arguments(call.get('arguments'))})" for call in functions)


def _arguments(value: object) -> str:
    return (
        json.dumps(value, ensure_ascii=False, default=str)
        if isinstance(value, dict | list)
        else as_text(value)
    )
