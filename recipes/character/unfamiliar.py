"""Characters for the second stage, whose keys the model has seldom or never seen.

After the first stage it declines whatever has an unknown key. Taught only to answer, it would give any value
of the right type: its own name for its husband's. So it is also asked for facts that only look present.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache

from recipes.character.generated import arrange, declined, known
from recipes.character.phrases import Phrases, load
from recipes.character.profiles import WORLDS, Fact, Kind, clash, draw_fact, kinds, make_fact, show
from recipes.character.records import Record

USUAL = {
    "name": 0.95,
    "job": 0.6,
    "age": 0.25,
    "home": 0.25,
    "origin": 0.2,
    "spouse": 0.12,
    "race": 0.15,
    "master": 0.1,
}
"""The share of characters that have each. facts_usual.toml has more keys and questions for these."""
SELF_EVIDENT = ("name", "job", "age", "race")
DISGUISED_SHARE = 0.7
VAGUE_KEYS = "[info/detail/note/fact/field/entry/data/extra/misc/attr/prop/slot][/ a/ b/ 1/ 2/ 3]"


@cache
def families(world: str) -> list[list[Kind]]:
    """The kinds of fact of each walk of life."""
    found = defaultdict(list)
    for name, fields in load(f"facts_{world}").items():
        found[fields["family"]].append(Kind(name, **fields))
    return list(found.values())


@cache
def usual_kinds() -> list[Kind]:
    more = load("facts_usual")
    return [replace(kinds()[name], ask=f"{kinds()[name].ask}|{more[name]['ask']}") for name in USUAL]


def unfamiliar_records(phrases: Phrases) -> Iterator[Record]:
    random = phrases.random
    phrases.world = random.choice(WORLDS)
    world = "modern" if phrases.world == "modern" else "game"
    own, other = random.sample(families(world), 2)
    held = random.randint(1, len(own) - 1)
    related, strange = (
        [make_fact(phrases, kind) for kind in random.sample(each, len(each))] for each in (own, other)
    )
    possible = [make_fact(phrases, kind) for kind in usual_kinds() if kind.world in ("", world)]
    usual: list[Fact] = []
    for fact in possible:
        if phrases.chance(USUAL[fact.kind.name]) and not any(clash(fact, each) for each in usual + related):
            usual.append(fact)
    facts = [*usual, *related[:held]]
    if phrases.chance(0.5):
        facts.append(draw_fact(phrases, facts))
    shown = [
        _disguise(phrases, fact) if fact in usual and phrases.chance(DISGUISED_SHARE) else fact
        for fact in facts
    ]
    common = [draw_fact(phrases, facts, lacking=True) for _ in range(4)]
    (missing,) = random.choices([strange, random.sample(possible[2:], 3), common], [2, 1, 4])
    lacking = [*_lookalikes(related[held:], facts)[:1], *_lookalikes(missing, facts)[:1]]
    exchanges = [known(phrases, fact) for fact in random.sample(facts, min(4, len(facts)))]
    exchanges += [declined(phrases, fact.kind) for fact in lacking]
    random.shuffle(exchanges)
    persona = show(phrases, shown if len({fact.key for fact in shown}) == len(facts) else facts)
    yield from arrange(phrases, persona, exchanges)


def _disguise(phrases: Phrases, fact: Fact) -> Fact:
    """Under a key that is rare or says little, so that question and value must be matched by their sense."""
    clipped = " ".join(word[:4] for word in fact.key.split())
    consonants = re.sub(r"\B[aeiou]", "", fact.key)
    keys = [clipped, consonants, *[phrases.fill(load("facts_usual")[fact.kind.name]["keys"])] * 10]
    keys += [phrases.fill(VAGUE_KEYS)] * (fact.kind.name in SELF_EVIDENT)
    return fact._replace(key=phrases.random.choice(keys))


def _lookalikes(candidates: Sequence[Fact], facts: Sequence[Fact]) -> list[Fact]:
    """Those that the character lacks. First come those whose value has the type of one that it has."""
    types = {_type(fact.value) for fact in facts}
    lacking = [each for each in candidates if each.kind.lack and not any(clash(each, fact) for fact in facts)]
    return sorted(lacking, key=lambda fact: _type(fact.value) not in types)


def _type(value: str) -> str:
    return "number" if re.search(r"\d", value) else "word" if value.islower() else "name"
