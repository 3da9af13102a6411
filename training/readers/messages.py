"""Chat fine-tuning files: OpenAI messages and ShareGPT."""

from collections.abc import Iterator
from typing import Any

from model_core.personas import DESCRIPTION, fold
from training.readers.records import Record, as_text, first_of, read_records, with_folded_keys
from training.readers.source import Attributes, Source, Turn

LISTS = ("messages", "conversations", "conversation", "turns")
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


def holds_messages(record: Record) -> bool:
    return isinstance(first_of(record, *LISTS), list)


def read_messages(source: Source) -> Iterator[Turn]:
    """Tool traffic is passed over, so an answer is paired with the question before it.

    For a backbone, system messages and the record's `profile` describe whoever answers the user.
    """
    source.reading = "chat messages"
    for conversation, (line, record) in enumerate(read_records(source)):
        if record is None:
            continue
        messages = first_of(record, *LISTS)
        if not isinstance(messages, list) or not all(isinstance(message, dict) for message in messages):
            source.malformed(line, 'there is no "messages" or "conversations" list of objects')
            continue
        if not messages:
            source.drop("empty text", line)
        profile = _profile(record) if source.text_personas else ()
        instructions: list[str] = []
        for message in map(with_folded_keys, messages):
            role = as_text(first_of(message, "role", "from", "speaker"))
            text = _text(first_of(message, "content", "value", "text"))
            call = text if fold(role) == "function_call" else "" if text.strip() else _calls(message)
            name, learned = as_text(message.get("name")), message.get("weight") != 0
            if source.text_personas and fold(role) in INSTRUCTIONS:
                instructions.append(text)
            elif reason := NOT_SPOKEN.get(fold(role)):
                source.drop(reason, line)
            elif call and not source.settings.tool_calls:
                source.drop(TOOL_CALL, line)
            elif not source.text_personas:
                yield Turn(conversation, line, name or role, call or text, learned=learned)
            elif fold(role) in ASKERS:
                yield Turn(conversation, line, name, call or text, learned=False)
            else:
                speaker = name if fold(role) in ANSWERERS else name or role
                described = ((DESCRIPTION, " ".join(instructions)),) if instructions else ()
                yield Turn(conversation, line, speaker, call or text, profile + described, learned=learned)


def _profile(record: Record) -> Attributes:
    profile = record.get("profile")
    return tuple((key, as_text(value)) for key, value in profile.items()) if isinstance(profile, dict) else ()


def _text(content: Any) -> str:
    if isinstance(content, list):
        return " ".join(map(_text, content))
    return as_text(content.get("text") if isinstance(content, dict) else content)


def _calls(message: Record) -> str:
    calls = message.get("tool_calls") or message.get("function_call") or []
    entries = map(with_folded_keys, calls if isinstance(calls, list) else [calls])
    functions = [with_folded_keys(entry.get("function", entry)) for entry in entries]
    return " ".join(f"{as_text(call.get('name'))}({as_text(call.get('arguments'))})" for call in functions)
