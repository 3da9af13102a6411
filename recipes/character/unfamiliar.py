"""Characters for the second stage, whose keys the model has seldom or never seen.

After the first stage it declines whatever has an unknown key. Taught only to answer, it would give any value
of the right type: its own name for its husband's. So it is also asked for facts that only look present.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache

from recipes.character.generated import arrange, declined, known
from recipes.character.phrases import Phrases, load
from recipes.character.profiles import WORLDS, Fact, Kind, clash, draw_fact, kinds, make_fact, show
from recipes.character.records import Record

USUAL = {"name": 0.9, "job": 0.5, "age": 0.25, "home": 0.3}
"""Facts that their values give away, under any key, and the share of characters that have each."""
DISGUISED_SHARE = 0.55
VAGUE_KEYS = "[info/detail/note/fact/field/entry/data/extra/misc/attr/prop/slot][/ a/ b/ 1/ 2/ 3]"


@cache
def families(world: str) -> list[list[Kind]]:
    """The kinds of fact of each walk of life."""
    found = defaultdict(list)
    for name, fields in load(f"facts_{world}").items():
        found[fields["family"]].append(Kind(name, **fields))
    return list(found.values())


def unfamiliar_records(phrases: Phrases) -> Iterator[Record]:
    random = phrases.random
    phrases.world = random.choice(WORLDS)
    own, other = random.sample(families("modern" if phrases.world == "modern" else "game"), 2)
    held = random.randint(1, len(own) - 1)
    related, strange = (
        [make_fact(phrases, kind) for kind in random.sample(each, len(each))] for each in (own, other)
    )
    usual = [make_fact(phrases, kinds()[name]) for name, share in USUAL.items() if phrases.chance(share)]
    facts = [*usual, *related[:held]]
    if phrases.chance(0.5):
        facts.append(draw_fact(phrases, facts))
    shown = [
        _disguise(phrases, fact) if fact in usual and phrases.chance(DISGUISED_SHARE) else fact
        for fact in facts
    ]
    missing = [make_fact(phrases, kinds()[name]) for name in ("age", "home")]
    missing = random.choices(
        [strange, missing, [draw_fact(phrases, facts, lacking=True) for _ in range(4)]], [2, 1, 4]
    )[0]
    lacking = [*_lookalikes(related[held:], facts)[:1], *_lookalikes(missing, facts)[:1]]
    exchanges = [known(phrases, fact) for fact in random.sample(facts, min(4, len(facts)))]
    exchanges += [declined(phrases, fact.kind) for fact in lacking]
    random.shuffle(exchanges)
    persona = show(phrases, shown if len({fact.key for fact in shown}) == len(facts) else facts)
    yield from arrange(phrases, persona, exchanges)


def _disguise(phrases: Phrases, fact: Fact) -> Fact:
    """Under a key that says little, so that the question and the value must be matched by their sense."""
    clipped = " ".join(word[:4] for word in fact.key.split())
    consonants = re.sub(r"\B[aeiou]", "", fact.key)
    keys = [
        clipped,
        consonants,
        phrases.fill(VAGUE_KEYS),
        *[phrases.fill(load("words")[f"odd_{fact.kind.name}"])] * 4,
    ]
    return fact._replace(key=phrases.random.choice(keys))


def _lookalikes(candidates: Sequence[Fact], facts: Sequence[Fact]) -> list[Fact]:
    """Those that the character lacks. First come those whose value has the type of one that it has."""
    types = {_type(fact.value) for fact in facts}
    lacking = [each for each in candidates if each.kind.lack and not any(clash(each, fact) for fact in facts)]
    return sorted(lacking, key=lambda fact: _type(fact.value) not in types)


def _type(value: str) -> str:
    return "number" if re.search(r"\d", value) else "word" if value.islower() else "name"
