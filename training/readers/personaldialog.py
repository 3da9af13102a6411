"""PersonalDialog, the profile paper's corpus. Its speakers have profiles and no names."""

import re
from collections.abc import Iterator
from typing import Any

from training.readers.records import Record, as_text, read_records, with_folded_keys
from training.readers.source import Attributes, Source, Turn

# The corpus has a space between words, and three where its writer typed one.
SEGMENTATION = re.compile(r"(?<=[^\x00-\x7f]) (?! )|(?<! ) (?=[^\x00-\x7f])")


def is_dialog(record: Record) -> bool:
    return {"dialog", "uid", "profile"} <= record.keys()


def read_personaldialog(source: Source) -> Iterator[Turn]:
    source.reading = "PersonalDialog (interest tags are not used)"
    for conversation, (line, record) in enumerate(read_records(source)):
        if record is None:
            continue
        try:
            said = [
                (_text(turn), record["profile"][uid])
                for turn, uid in zip(record["dialog"], record["uid"], strict=True)
            ]
            if "golden_response" in record:
                said.append((_text(record["golden_response"]), record.get("responder_profile")))
        except (LookupError, TypeError, ValueError):
            source.malformed(line, 'each turn of "dialog" needs a "uid" that is a position in "profile"')
            continue
        for text, profile in said:
            yield Turn(conversation, line, "", text, _attributes(with_folded_keys(profile)))


def _text(sentences: Any) -> str:
    parts = sentences if isinstance(sentences, list) else [sentences]
    return " ".join(SEGMENTATION.sub("", as_text(part)) for part in parts)


def _attributes(profile: Record) -> Attributes:
    province = as_text(profile.get("loc")).strip().partition(" ")[0]
    age = (("age", as_text(profile["age"])),) if "age" in profile else ()
    return (("gender", as_text(profile.get("gender"))), *age, ("location", province))
