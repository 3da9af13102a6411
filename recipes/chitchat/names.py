"""Finds people's names from how the corpus itself uses each word, and takes them out of sentences."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from importlib.resources import files

MIN_SPEAKERS = 5  # a word that fewer people use may identify one of them, whatever its case
NAME_SHARE = 0.3  # capitalised this often in mid-sentence, a word is a proper noun
ORDINARY_USES = 50  # a listed name needs this many uses in mid-sentence to pass as an ordinary word

_WORD = re.compile(r"[^\W\d_]+")
_MID_SENTENCE = re.compile(r"(?<=[a-z,I] )[^\W\d_]+")
_INTRODUCTION = re.compile(
    r"\b(my (first |last |middle |full |real |nick ?)?name|name's|name is|call me|calls me|i go by)\b", re.I
)
# Initials and aliases that pass the counts below, found by reading the words that no dictionary has.
_NICKNAMES = re.compile(r"\b([a-z]j|md\w*|kooka\w+)\b", re.I)
_GREETING = r"\b(?:hi|hey|hello|bye|thanks|(?:meet|meeting|to|with|thank) you(?: too)?)"
_NAME_SLOT = re.compile(
    rf"(?:{_GREETING},?|\bi'?m|\bi am|\bnamed|^this is) (\w+)(?: btw| by the way)?(?:[,.!?]|\W*$)", re.I
)
_ADDRESS = re.compile(rf"(?:(?P<greeting>{_GREETING}),?|,) (?P<name>\w+)(?=[,.!?]|$)", re.I)


def public_words() -> frozenset[str]:
    """Capitalised words that name places, dates, brands or fiction, and no private person."""
    lines = (files(__package__) / "public_words.txt").read_text(encoding="utf-8").splitlines()
    return frozenset(word for line in lines if not line.startswith("#") for word in line.split())


class NameScrubber:
    def __init__(self, sentences: Iterable[tuple[str, str]], listed_names: Iterable[str]) -> None:
        """Learn from every (speaker, sentence) of the corpus, and from a list of common names."""
        users: defaultdict[str, set[str]] = defaultdict(set)
        seen, slotted, inside, capitalised = Counter[str](), Counter[str](), Counter[str](), Counter[str]()
        for speaker, sentence in sentences:
            words = _WORD.findall(sentence.lower())
            seen.update(words)
            for word in words:
                users[word].add(speaker)
            slotted.update(_NAME_SLOT.findall(sentence.lower()))
            middle = _MID_SENTENCE.findall(sentence)
            inside.update(map(str.lower, middle))
            capitalised.update(word.lower() for word in middle if word.istitle())

        public = public_words()
        listed = {name.lower() for name in listed_names} - public
        proper = {word for word, count in capitalised.items() if count >= NAME_SHARE * inside[word]}
        introduced = {word for word, count in slotted.items() if count >= NAME_SHARE * seen[word]}
        barely_used = {word for word in listed if inside[word] < ORDINARY_USES}
        self.names = (proper | introduced | barely_used) - public
        self._rare = {word for word, speakers in users.items() if len(speakers) < MIN_SPEAKERS} - public
        self._also_words = listed - self.names  # Will, Mark, Grace: names only where they are used as one

    def scrub(self, sentence: str) -> str | None:
        """The sentence less any name used as a form of address, or None if it would still name someone."""
        sentence = _ADDRESS.sub(self._cut_address, sentence)
        words = _WORD.findall(sentence.lower())
        used_as_names = [word.lower() for word in _MID_SENTENCE.findall(sentence) if word.istitle()]
        used_as_names += _NAME_SLOT.findall(sentence.lower())
        unsafe = (
            _INTRODUCTION.search(sentence)
            or _NICKNAMES.search(sentence)
            or not self.names.isdisjoint(words)
            or not self._rare.isdisjoint(words)
            or not self._also_words.isdisjoint(used_as_names)
        )
        return None if unsafe else sentence

    def _cut_address(self, match: re.Match[str]) -> str:
        name = match["name"].lower()
        # After a bare comma, an unknown proper noun is as likely the end of a list or a place.
        is_person = match["greeting"] and (name in self.names or name in self._also_words)
        return match["greeting"] if is_person else match[0]
