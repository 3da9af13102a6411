"""ConvoKit corpora, in which each utterance names the one that it answers."""

import json
from collections.abc import Iterator
from dataclasses import replace

from model_core.errors import PersonaError
from model_core.personas import fold
from training.readers.records import Record, as_text, first_of, read_records, with_folded_keys
from training.readers.source import NOBODY, Dropped, File, Source, Turn, folder_of

UTTERANCES = ("utterances.jsonl", "utterances.json")
SPEAKERS = ("speakers.json", "users.json")
DELETED = ("[deleted]", "[removed]")


def is_utterance(record: Record) -> bool:
    return all(
        record.keys() & keys for keys in ({"id"}, {"reply-to", "reply_to"}, {"conversation_id", "root"})
    )


def speakers_file(utterances: File) -> File | None:
    beside = [folder_of(utterances) / name for name in SPEAKERS if utterances.name in UTTERANCES]
    return next((path for path in beside if path.is_file()), None)


def read_convokit(source: Source) -> Iterator[Turn]:
    source.reading, source.lone_turns_are_usual = "ConvoKit corpus", True
    # A reply may stand above its post, so a first pass finds where every utterance is.
    places: dict[tuple[str, str], int] = {}
    for position, (_, conversation, record) in enumerate(_utterances(replace(source, dropped=Dropped()))):
        places[conversation, as_text(record["id"])] = position
    wanted = {fold(name) for name in source.settings.attributes}
    speakers = _speakers(source) if wanted else {}
    for position, (line, conversation, record) in enumerate(_utterances(source)):
        answers = places.get((conversation, as_text(first_of(record, "reply-to", "reply_to"))), NOBODY)
        speaker, text = as_text(first_of(record, "speaker", "user")), as_text(record.get("text"))
        meta = speakers.get(speaker, {}) | with_folded_keys(record.get("meta"))
        if deleted := text.strip() in DELETED:
            source.drop("deleted by its author or a moderator", line)
        yield Turn(
            conversation,
            line,
            "" if speaker in DELETED else speaker,
            None if deleted else text,
            tuple((key, as_text(value)) for key, value in meta.items() if key in wanted),
            NOBODY if answers == position else answers,
        )


def _utterances(source: Source) -> Iterator[tuple[int, str, Record]]:
    seen: set[tuple[str, str]] = set()
    for line, record in read_records(source):
        if record is None:
            continue
        conversation, name = as_text(first_of(record, "conversation_id", "root")), as_text(record.get("id"))
        if not conversation or not name:
            source.malformed(line, 'an utterance needs an "id" and a "conversation_id"')
        elif (conversation, name) in seen:
            source.malformed(line, f"the id {name[:40]!r} is used above")
        else:
            seen.add((conversation, name))
            yield line, conversation, record


def _speakers(source: Source) -> dict[str, Record]:
    if (path := speakers_file(source.path)) is None:
        return {}
    try:
        entries = json.loads("".join(replace(source, path=path).lines())).items()
        return {name: with_folded_keys(entry.get("meta", entry)) for name, entry in entries}
    except (ValueError, AttributeError, RecursionError):
        raise PersonaError(f"{path} is not a JSON object with an object for each speaker. Fix it.") from None
