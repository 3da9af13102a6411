"""Generated characters: a few facts, shown as a profile, a description or both."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple

from recipes.character.phrases import Phrases, capitalise, load
from recipes.character.records import Persona

WORLDS = ("modern", "modern", "modern", "fantasy", "fantasy", "scifi")
NEAR_MISS_SHARE = 0.35
_THIRD_PERSON = {"am": "is", "have": "has", "study": "studies", "carry": "carries"}
_UNCHANGED_VERB = re.compile(r"was|must|lost|heard|\w+[^e]ed")


@dataclass(frozen=True)
class Kind:
    """An entry of facts.toml, which describes the fields. `x` is one item of the list that `each` names."""

    name: str
    keys: str
    value: str
    ask: str
    say: str
    check: str = ""
    lack: str = ""
    noun: bool = False
    each: str = ""
    tags: str = ""
    world: str = ""
    family: str = ""
    weight: int = 1
    x: str = ""

    @property
    def statement(self) -> str:
        return self.say.split("|")[0]

    def overlaps(self, other: "Kind") -> bool:
        shared = set(self.tags.split("|")) & set(other.tags.split("|")) - {""}
        return bool(shared) or (self.name, self.x) == (other.name, other.x)


class Fact(NamedTuple):
    kind: Kind
    key: str
    value: str


@cache
def kinds() -> dict[str, Kind]:
    return {name: Kind(name, **fields) for name, fields in load("facts").items()}


def items(each: str) -> list[str]:
    listed = load("words")[each]
    return listed.split("|") if isinstance(listed, str) else list(listed)


def draw_value(phrases: Phrases, kind: Kind) -> str:
    return phrases.fill(load("words")[kind.each][kind.x] if kind.value == "{of_x}" else kind.value)


def draw_fact(phrases: Phrases, known: Sequence[Fact], *, lacking: bool = False) -> Fact:
    """A fact that overlaps none of the known ones, though it is often a near miss of one."""
    world = "modern" if phrases.world == "modern" else "game"
    fitting = [kind for kind in kinds().values() if kind.world in ("", world) and (kind.lack or not lacking)]
    while True:
        kind, x = phrases.random.choices(fitting, [kind.weight for kind in fitting])[0], ""
        if known and phrases.chance(NEAR_MISS_SHARE):
            near = phrases.random.choice(known).kind
            if related := [other for other in fitting if near.each and other.each == near.each]:
                kind = phrases.random.choices(related, [other.weight for other in related])[0]
                x = "" if kind.name == near.name else near.x
        fact = make_fact(phrases, kind, x)
        if not any(clash(fact, other) for other in known):
            return fact


def make_fact(phrases: Phrases, kind: Kind, x: str = "") -> Fact:
    if kind.each:
        kind = replace(kind, x=x or phrases.random.choice(items(kind.each)))
    return Fact(kind, phrases.fill(kind.keys, x=kind.x), draw_value(phrases, kind))


def draw_facts(phrases: Phrases, count: int, worlds: Sequence[str] = WORLDS) -> list[Fact]:
    """A new character, whose world the phrases keep until the next."""
    phrases.world = phrases.random.choice(worlds)
    usual = [name for name, share in (("name", 0.8), ("job", 0.4)) if phrases.chance(share)]
    facts = [make_fact(phrases, kinds()[name]) for name in usual[:count]]
    while len(facts) < count:
        facts.append(draw_fact(phrases, facts))
    return facts


def value_of(facts: Sequence[Fact], name: str) -> str:
    return next((fact.value for fact in facts if fact.kind.name == name), "")


def show(phrases: Phrases, facts: Sequence[Fact]) -> Persona:
    cut = phrases.random.choices([len(facts), 0, (len(facts) + 1) // 2], [0.76, 0.14, 0.1])[0]
    titled = phrases.chance(0.15)
    profile = {}
    for fact in facts[:cut]:
        prefix = phrases.fill(load("talk")["frames"]["key_prefix"]) if phrases.chance(0.03) else ""
        profile[f"{prefix} {fact.key}".strip()] = capitalise(fact.value) if titled else fact.value
    return Persona(profile, _describe(phrases, facts[cut:]))


def clash(fact: Fact, other: Fact) -> bool:
    """Two kinds that could go by one key would answer each other's questions."""
    keys = [set(f.kind.keys.replace("{x}", f.kind.x).split("|")) for f in (fact, other)]
    return fact.kind.overlaps(other.kind) or not keys[0].isdisjoint(keys[1])


def _describe(phrases: Phrases, facts: Sequence[Fact]) -> str:
    pronoun = phrases.random.choice(["I", "you", "you", "he", "she"])
    name, job, home = (value_of(facts, kind) for kind in ("name", "job", "home"))
    sentences = []
    if name:
        opening = {"I": "I am {v}", "you": "You are {v}"}.get(pronoun, "This is {v}")
        if job:
            opening = opening + ", a~ {j}" if pronoun in ("I", "you") else "{v} is a~ {j}"
        sentences.append(phrases.say(opening + (" in {h}." if job and home else "."), v=name, j=job, h=home))
        facts = [
            fact for fact in facts if fact.kind.name not in (("name", "job", "home") if job else ("name",))
        ]
    for kind, _, value in facts:
        sentences.append(phrases.say(in_person(kind.statement.replace("{x}", kind.x), pronoun), v=value))
    return " ".join(sentences)


def in_person(statement: str, pronoun: str) -> str:
    """A first-person statement about "you", "he" or "she"."""
    if pronoun == "I":
        return statement

    def conjugate(match: re.Match[str]) -> str:
        verb = match[1]
        if pronoun == "you":
            return "you " + {"am": "are", "was": "were"}.get(verb, verb)
        return f"{pronoun} {verb if _UNCHANGED_VERB.fullmatch(verb) else _THIRD_PERSON.get(verb, verb + 's')}"

    owner, target = {"you": ("your", "you"), "he": ("his", "him"), "she": ("her", "her")}[pronoun]
    return re.sub(r"\bme\b", target, re.sub(r"\b[Mm]y\b", owner, re.sub(r"\bI (\w+)", conjugate, statement)))
