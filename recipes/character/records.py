"""Conversations in the chat format that `persona train` reads."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from model_core.storage import write_file

Record = dict[str, Any]
Exchange = tuple[str, str]


class Persona(NamedTuple):
    profile: dict[str, str]
    description: str = ""


def record(persona: Persona, exchanges: Sequence[Exchange], earlier: Sequence[str] = ()) -> Record:
    """The replies of `exchanges` are learned. `earlier` turns are context, and the last is the persona's."""
    messages: list[dict[str, Any]] = []
    if persona.description:
        messages.append({"role": "system", "content": persona.description})
    for index, text in enumerate(earlier):
        speaker = {"role": "assistant", "weight": 0} if (len(earlier) - index) % 2 else {"role": "user"}
        messages.append({**speaker, "content": text})
    for post, reply in exchanges:
        messages += [{"role": "user", "content": post}, {"role": "assistant", "content": reply}]
    return {"profile": persona.profile, "messages": messages}


def learned_replies(records: Iterable[Record]) -> list[str]:
    messages = (message for entry in records for message in entry["messages"])
    return [m["content"] for m in messages if m["role"] == "assistant" and m.get("weight") != 0]


def write_records(file: Path, records: Iterable[Record]) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    write_file(file, "".join(json.dumps(entry, ensure_ascii=False) + "\n" for entry in records).encode())
