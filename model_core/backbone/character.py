"""A persona as the text that a backbone reads before the conversation."""

import re
from collections.abc import Mapping
from typing import NamedTuple, Self

from model_core.backbone.chat_tokenizer import ChatTokenizer
from model_core.errors import RequestError
from model_core.personas import DESCRIPTION, OTHER, Personas, Value, fold, value_text

MAX_DESCRIPTION = 2000  # characters
PERSONA_SHARE = 0.75  # of the window; the rest is always left to the conversation
WORD_BREAKS = re.compile(r"[_-]|(?<=[a-z])(?=[A-Z])")


def plain_key(key: str) -> str:
    """`homeTown`, `home_town` and `Home town` are one key."""
    return fold(WORD_BREAKS.sub(" ", key))


class Character(NamedTuple):
    facts: dict[str, str]
    description: str = ""

    @classmethod
    def of(cls, labels: Mapping[str, str]) -> Self:
        """From a pair's attributes, among which may be its `speaker`, `addressee` and `description`."""
        facts = {plain_key(key): value for key, value in labels.items()}
        for role, key in (("speaker", "name"), ("addressee", "talking to")):
            if fold(name := facts.pop(role, OTHER)) != OTHER:
                facts.setdefault(key, name)
        description = facts.pop(DESCRIPTION, "")
        return cls(facts, description)

    @classmethod
    def requested(
        cls,
        personas: Personas,
        profile: Mapping[str, Value] | None,
        description: str | None,
        speaker: str | int | None,
        addressee: str | int | None,
    ) -> Self:
        """The speaker's stored profile, with the request's keys over it. A null value removes a key."""
        labels = personas.labels(personas.resolve(None, speaker, addressee))
        stored = cls.of(personas.profiles.get(labels.get("speaker", ""), {}) | labels)
        given: dict[str, str] = {}
        for key, value in (profile or {}).items():
            if not (plain := plain_key(key)):
                raise RequestError("The profile has a key without a name. Name it, or leave it out.")
            if plain in given:
                raise RequestError(f"The profile gives {plain[:64]!r} twice. Keep one.")
            given[plain] = "" if value is None else value_text(value)
        if description is not None and DESCRIPTION in given:
            raise RequestError("There is a description both in the profile and beside it. Keep one.")
        described = given.pop(DESCRIPTION, stored.description) if description is None else description
        return cls(stored.facts | given, described)

    @property
    def text(self) -> str:
        """Sorted, because a JSON object has no order. Each value keeps to its own line."""
        keys = sorted(self.facts, key=lambda key: (key != "name", key))
        lines = [f"{key}: {self.facts[key]}" for key in keys if self.facts[key].strip()]
        return "\n".join(filter(None, (" ".join(line.split()) for line in (*lines, self.description))))

    def tokens(self, tokenizer: ChatTokenizer, window: int) -> tuple[int, ...]:
        tokens, most = tokenizer.persona_turn(self.text), int(PERSONA_SHARE * window)
        if len(tokens) > most:
            raise RequestError(
                f"The profile and the description take {len(tokens)} tokens; this model reads {most}. "
                "Shorten them."
            )
        return tokens

    def shortened(self, tokenizer: ChatTokenizer, window: int) -> Self:
        """With as much of the description's start as a request may hold."""
        character = self._replace(description=self.description[:MAX_DESCRIPTION])
        while character.description:
            size = len(tokenizer.persona_turn(character.text))
            if (share := int(PERSONA_SHARE * window) / size) >= 1:
                break
            kept = int(len(character.description) * min(share, 0.95))
            character = character._replace(description=character.description[:kept])
        return character
