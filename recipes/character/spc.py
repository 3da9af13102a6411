"""Replies from Synthetic-Persona-Chat (Jandaghi, Sheng, Bai, Pujara and Sidahmed, 2023; CC BY 4.0)."""

import csv
import gzip
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from recipes.character.phrases import Phrases, capitalise
from recipes.character.records import Persona, Record, record
from recipes.character.screening import StockLines, content_words, is_short, names_something_new, stands_alone
from recipes.chitchat.rows import split_sentences

MOST_REPEATS = 4
_TURN = re.compile(r"User ([12]): *(\S.*)")
_PLACEHOLDER = re.compile(r"[\[\](){}<>*_]|\buser ?[12]|\bname\b|\bAI\b|\bXX", re.I)
_CLAIM = re.compile(
    r"\bI(?:'m| am) (?:an?|from|in|studying|originally|currently|\d+)\b(?! (?:big|huge|little|bit))"
    r"|\bI (?:work|live|teach|study|grew up|was born|have (?:an?|one|two|three|four))\b"
    r"|\b(?:named|years old|[Mm]y (?:job|wife|husband|kids|son|daughter|dogs?|cats?))\b"
)
_PERSONAL_QUESTION = re.compile(
    r"for a living|for work|what do you do\?|how old|how many|how long|where (are|do|did) you", re.I
)


class Candidate(NamedTuple):
    score: float
    persona: Persona
    earlier: list[str]
    post: str
    reply: str


def spc_records(file: Path, phrases: Phrases, wanted: int) -> Iterator[Record]:
    """The replies that take up most of their post, with stock lines thinned out."""
    stock = StockLines(MOST_REPEATS)
    for candidate in sorted(_candidates(file, phrases), key=lambda candidate: -candidate.score):
        if wanted and (reply := stock.thin(candidate.reply)):
            wanted -= 1
            yield record(candidate.persona, [(candidate.post, reply)], candidate.earlier)


def invents(reply: str, post: str, description: str, earlier: str = "") -> bool:
    """The reply gives a name, job, age, place or family that the persona does not have."""
    own = content_words(description)
    for sentence in split_sentences(reply):
        if claim := _CLAIM.search(sentence):
            claimed = content_words(sentence[claim.start() :])
            if 2 * len(claimed & own) < max(len(claimed), 1):
                return True
    ungrounded = _PERSONAL_QUESTION.search(post) and not content_words(split_sentences(reply)[0]) & own
    return bool(ungrounded) or names_something_new(reply, f"{description} {earlier} {post}")


def _candidates(file: Path, phrases: Phrases) -> Iterator[Candidate]:
    with (gzip.open if file.suffix == ".gz" else open)(file, "rt", encoding="utf-8", newline="") as stream:
        rows = list(csv.reader(stream))[1:]
    phrases.world = "modern"
    for *descriptions, chat in rows:
        personas = [_persona(phrases, text) for text in descriptions]
        turns = [(int(turn[1]) - 1, turn[2].strip()) for turn in map(_TURN.match, chat.splitlines()) if turn]
        for index, (speaker, reply) in enumerate(turns[1:], 1):
            post, persona = turns[index - 1][1], personas[speaker]
            alone = stands_alone(post) and phrases.chance(0.9)
            window = turns[max(0, index - (1 if alone else phrases.random.choice([2, 3, 3]))) : index + 1]
            earlier = [text for _, text in window[:-2]]
            alternates = all(who == (speaker + back) % 2 for back, (who, _) in enumerate(reversed(window)))
            if not alternates or any(_PLACEHOLDER.search(text) or len(text) > 220 for _, text in window):
                continue
            if not is_short(reply) or not re.fullmatch(r"[A-Z].*[.?!]", reply):
                continue
            if not invents(reply, post, persona.description, " ".join(earlier)):
                words = content_words(reply)
                grounded = "?" in post and bool(words & content_words(persona.description))
                score = min(len(words & content_words(post)), 2) + grounded + 0.7 * alone
                yield Candidate(score + phrases.random.random(), persona, earlier, post, reply)


def _persona(phrases: Phrases, text: str) -> Persona:
    description = capitalise(re.sub(r"\bi\b", "I", " ".join(text.split())))
    named = phrases.chance(0.3) and "name" not in description
    return Persona({"name": phrases.fill("{person}")} if named else {}, description)
