"""What is left out of a text before it is compared."""

import re
import unicodedata
from functools import lru_cache

from model_core.personas import fold

OPENERS = (
    "(?:hello|hi|hey|yo)(?: there)?|greetings|good (?:morning|afternoon|evening|day)"
    "|excuse me|thanks|thank you|ok|okay|well|so|oh|um"
)
SENTENCE_END = re.compile(r"(?<=[.!?…])\s+|(?<=[。！？])")
PRICE_OR_PLACE = re.compile(r"\b(how much|costs?|prices?|charge for|where)\b", re.IGNORECASE)
FRAME = re.compile(
    "how|much|what|where|s|is|are|an?|the|do|does|did|your?|i|me|my|for|of|to|it|costs?|prices?|charge|would|will"
    "|can|could|find|get|buy|some|new|one|be|go|at|on|in|with|please|here|there|need|want"
)


@lru_cache(1 << 14)
def _is_spoken(character: str) -> bool:
    return unicodedata.category(character)[0] not in "CPZ"


def bare(text: str) -> str:
    """Without case, spaces or punctuation, unless punctuation is all that it has."""
    folded = fold(text)
    return "".join(filter(_is_spoken, folded)) or folded


def without_address(post: str, speaker: str) -> str:
    """`Hey Brom, got any work?` asks for work, but an encoder would weigh the greeting and the name more."""
    opening, closing, greeted = _addresses(speaker)
    rest = closing.sub("", opening.sub("", post))
    return greeted.sub(r"\1", rest) if any(map(str.isalnum, rest)) else post


@lru_cache(1024)
def _addresses(speaker: str) -> tuple[re.Pattern[str], ...]:
    name = re.escape(speaker) or "(?!)"
    patterns = (
        rf"^(?:(?:(?:{OPENERS})(?: {name})?|{name}) ?[,.!:]+ (?!{name}\W*$))+",
        rf", ?{name}(?=\W*$)",
        rf"^({OPENERS}|bye|goodbye)\W+{name}(?=\W*$)",
    )
    return tuple(re.compile(pattern, re.IGNORECASE) for pattern in patterns)


def subject(text: str) -> list[str]:
    """The words that a question for a price or a place is about. Any other text has none."""
    words = re.findall(r"\w+", fold(text)) if PRICE_OR_PLACE.search(text) else []
    return [word for word in words if not FRAME.fullmatch(word)]


def passages(text: str) -> list[str]:
    """Each run of whole sentences."""
    sentences = SENTENCE_END.split(text)
    ends = range(1, len(sentences) + 1)
    return [" ".join(sentences[start:end]) for end in ends for start in range(end)]
