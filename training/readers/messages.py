"""Chat fine-tuning files: OpenAI messages and ShareGPT."""

from collections.abc import Iterator
from typing import Any

from model_core.personas import fold
from training.readers.records import Record, as_text, first_of, read_records, with_folded_keys
from training.readers.source import Source, Turn

LISTS = ("messages", "conversations", "conversation", "turns")
TOOL_CALL = "tool call"
NOT_SPOKEN = {
    "system": "system message",
    "developer": "system message",
    "tool": "tool result",
    "function": "tool result",
    "observation": "tool result",
}


def holds_messages(record: Record) -> bool:
    return isinstance(first_of(record, *LISTS), list)


def read_messages(source: Source) -> Iterator[Turn]:
    """Instructions and tool traffic are passed over, so an answer is paired with the question before them."""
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
        for message in map(with_folded_keys, messages):
            role = as_text(first_of(message, "role", "from", "speaker"))
            text = _text(first_of(message, "content", "value", "text"))
            call = text if fold(role) == "function_call" else "" if text.strip() else _calls(message)
            if reason := NOT_SPOKEN.get(fold(role)):
                source.drop(reason, line)
            elif call and not source.settings.tool_calls:
                source.drop(TOOL_CALL, line)
            else:
                yield Turn(conversation, line, as_text(message.get("name")) or role, call or text)


def _text(content: Any) -> str:
    if isinstance(content, list):
        return " ".join(map(_text, content))
    return as_text(content.get("text") if isinstance(content, dict) else content)


def _calls(message: Record) -> str:
    calls = message.get("tool_calls") or message.get("function_call") or []
    entries = map(with_folded_keys, calls if isinstance(calls, list) else [calls])
    functions = [with_folded_keys(entry.get("function", entry)) for entry in entries]
    return " ".join(f"{as_text(call.get('name'))}({as_text(call.get('arguments'))})" for call in functions)
