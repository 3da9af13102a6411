"""Turns the patterns of the TOML files into text.

`a|b` is a choice of whole patterns and `[a/b]` a choice inside one. `{slot}` draws from words.toml or from
Faker, `{2-9}` is a number, and `a~` becomes "a" or "an".
"""

import re
import tomllib
from collections.abc import Callable
from functools import cache
from importlib.resources import files
from random import Random
from typing import Any

from faker import Faker
from faker.providers.job.en_US import Provider as Jobs

LOCALES = "en_US en_US en_GB en_IE en_IN en_NZ es_MX fr_FR de_DE it_IT pt_BR nl_NL sv_SE pl_PL tr_TR fi_FI sw"
_CHOICE = re.compile(r"\[([^\[\]]*)\]")
_SLOT = re.compile(r"\{([\w-]+)\}")
_VOWEL_SOUND = re.compile(r"\b([Aa])~ (?=[aeio]|u(?!ni|ku|s[eu])|hono|hour)", re.I)


@cache
def load(name: str) -> dict[str, Any]:
    return tomllib.loads((files(__package__) / f"{name}.toml").read_text(encoding="utf-8"))


def capitalise(text: str) -> str:
    """Each sentence's first letter."""
    return re.sub(r"(^|(?<!\.\.)[.?!] )([a-z])", lambda match: match[1] + match[2].upper(), text)


def uncapitalise(text: str) -> str:
    return text if re.match(r"I\b", text) else text[0].lower() + text[1:]


class Phrases:
    def __init__(self, random: Random) -> None:
        self.random = random
        self.world = "modern"
        fakers = [Faker(locale) for locale in LOCALES.split()]
        for faker in fakers:
            faker.seed_instance(random.getrandbits(32))
            if faker.locales == ["it_IT"]:  # its cities come from a set, whose order differs between runs
                addresses: Any = faker.provider("faker.providers.address")
                addresses.cities = sorted(addresses.cities)
        jobs = [job.lower() for job in Jobs.jobs if re.fullmatch(r"[A-Z][a-z ]+(er|or|ist|ian|ant)", job)]
        self._generated: dict[str, Callable[[], str]] = {
            "first": lambda: random.choice(fakers).first_name(),
            "last": lambda: random.choice(fakers).last_name(),
            "city": lambda: random.choice(fakers[:-1]).city().split(" (")[0],
            "country": lambda: fakers[0].country().split(" (")[0],
            "company": lambda: fakers[0].company().rstrip("."),
            "faker_job": lambda: random.choice(jobs),
        }

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def fill(self, patterns: str, **given: str) -> str:
        text = _CHOICE.sub(
            lambda match: self.random.choice(match[1].split("/")), self.random.choice(patterns.split("|"))
        )
        text = _SLOT.sub(lambda match: given[match[1]] if match[1] in given else self._draw(match[1]), text)
        return _VOWEL_SOUND.sub(r"\1n ", " ".join(text.split())).replace("~", "")

    def say(self, patterns: str, **given: str) -> str:
        return capitalise(self.fill(patterns, **given))

    def ask(self, patterns: str, **given: str) -> str:
        """As a user might type it."""
        post = self.say(patterns, **given)
        if self.chance(0.2):
            post = post.lower().rstrip("?.!") or post
            if self.chance(0.3):
                post = re.sub(r"\byou\b", "u", post.replace("'", "").replace("your ", "ur "))
        return post

    def _draw(self, slot: str) -> str:
        if slot[0].isdigit():
            return str(self.random.randint(*map(int, slot.split("-"))))
        if slot in self._generated:
            return self._generated[slot]()
        words = load("words")
        return self.fill(words.get(f"{slot}_{self.world}") or words[slot])
