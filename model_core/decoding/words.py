"""Text as plain words, whatever its case and punctuation."""

import unicodedata
from functools import lru_cache

UNSPACED = ("CJK", "HIRAGANA", "KATAKANA", "THAI", "LAO", "KHMER", "MYANMAR")


def spaced(text: str) -> str:
    """With a space for each mark of punctuation. A symbol, or a letter of an unspaced script, is a word."""
    return "".join(map(_spaced, text))


@lru_cache(1 << 14)
def stands_alone(character: str) -> bool:
    return unicodedata.category(character) == "So" or unicodedata.name(character, "").startswith(UNSPACED)


@lru_cache(1 << 14)
def _spaced(character: str) -> str:
    plain = ""
    for part in unicodedata.normalize("NFKD", character):
        category = unicodedata.category(part)
        if stands_alone(part):
            plain += f" {part} "
        elif category[0] in "LNM":
            plain += part
        elif category != "Cf":  # an invisible character does not split a word
            plain += " "
    return plain
