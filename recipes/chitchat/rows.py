"""From one chat message to short rows of whole sentences."""

import re
from collections.abc import Iterable

ROW_WORDS = 22
_PLAIN_QUOTES = str.maketrans("‘’“”", "''\"\"")
_SENTENCE_END = re.compile(r"(?<=[.?!])(?<!\bMr\.)(?<!\bMrs\.)(?<!\b[DJS]r\.)(?<!\bSt\.)(?<!\.[A-Za-z]\.) ")


def split_sentences(message: str) -> list[str]:
    text = " ".join(message.translate(_PLAIN_QUOTES).split())
    return _SENTENCE_END.split(text) if text else []


def pack_rows(sentences: Iterable[str]) -> list[str]:
    """Join neighbours while they fit in ROW_WORDS. A longer sentence stays whole, in a row of its own."""
    rows: list[str] = []
    for sentence in sentences:
        if rows and len(rows[-1].split()) + len(sentence.split()) <= ROW_WORDS:
            rows[-1] += " " + sentence
        else:
            rows.append(sentence)
    return rows
