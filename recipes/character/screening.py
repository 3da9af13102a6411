"""Tests that both real corpora share: does a reply answer its post, invent nothing, and say something new?"""

import re
from collections import Counter

from recipes.chitchat.rows import split_sentences

MOST_WORDS = 25
MOST_PIECES = 32  # words and marks, names twice; with MOST_CHARACTERS, it keeps a reply within 38 tokens
MOST_CHARACTERS = 130
_FUNCTION_WORDS = frozenset(
    """the and but for you your yours are was were been being have has had having does did doing done not
    that this these those there here what when where which who why how with about from into out over too
    very really just also they them their she her him his its our can could would should will all any some
    more most much many lot lots like love good great well yeah yes one get got getting thing things think
    know sure pretty kind sounds sound fun nice cool awesome going gonna want than then because now still
    even ever never always something anything don didn doesn isn haven right though actually probably maybe
    way make time favorite mean guess feel haha lol okay thanks thank interesting definitely only other bit
    little off see say
    """.split()  # noqa: SIM905
)
_PROPER = re.compile(r"(?<![.?!] )(?<!^)\b(?!I\b)[A-Z][\w-]*|\d+")
_LEANS_ON_EARLIER = re.compile(
    r"^(and|but|or|because|cause|so that|plus|also|which|like|then|yes|yeah|yea|yep|no|nope|me too|same"
    r"|exactly|thanks|thank|you too|true)\b|^\W*(\S+ ){0,3}(it|that|they|them|he|she|him|her|those|one)\b"
    r"|^(what|how) about (you|yourself)|\b(too|either|as well)\W*$",
    re.I,
)


def content_words(text: str) -> set[str]:
    """Roughly stemmed."""
    words = set(re.findall(r"[a-z]{3,}", text.lower())) - _FUNCTION_WORDS
    return {re.sub(r"(?<=...)(ing|ed|es|er|e|s)$", "", word) for word in words}


def is_short(reply: str) -> bool:
    """Judged without a tokenizer, so only ASCII passes: other scripts take many tokens a word."""
    pieces = len(re.findall(r"[A-Z]?[a-z]+|\S", reply)) + len(_PROPER.findall(reply))
    return (
        reply.isascii()
        and len(reply.split()) <= MOST_WORDS
        and pieces <= MOST_PIECES
        and len(reply) <= MOST_CHARACTERS
    )


def stands_alone(post: str) -> bool:
    """The last question, or else the whole post, makes sense without the turns before it."""
    last = split_sentences(post)[-1]
    text = last if last.endswith("?") else post
    return bool(content_words(text)) and not _LEANS_ON_EARLIER.search(text)


def names_something_new(reply: str, known: str) -> bool:
    """The reply has a proper noun or a number that the known text lacks."""
    words = set(re.findall(r"[\w-]+", known.lower()))
    return any(word.lower() not in words for word in _PROPER.findall(reply))


class StockLines:
    """Lets each sentence through only a few times."""

    def __init__(self, most: int) -> None:
        self._most = most
        self._seen = Counter[str]()

    def thin(self, reply: str) -> str:
        """The reply less worn sentences at its ends, or "" if little is left or it loses its answer."""
        sentences = split_sentences(reply)
        while sentences and self._worn(sentences[-1]):
            sentences.pop()
        while sentences and self._worn(sentences[0]) and re.match(r"That|Oh|Wow|Cool|Nice", sentences[0]):
            sentences.pop(0)
        if any(map(self._worn, sentences)) or len(" ".join(sentences).split()) < 4:
            return ""
        self._seen.update(map(self._normalise, sentences))
        return " ".join(sentences)

    def _worn(self, sentence: str) -> bool:
        key = self._normalise(sentence)
        # "Yes." and "Me too!" are how many different answers begin.
        return self._seen[key] >= self._most * (8 if len(key.split()) <= 2 else 1)

    @staticmethod
    def _normalise(sentence: str) -> str:
        return " ".join(re.findall(r"[a-z']+", sentence.lower()))
