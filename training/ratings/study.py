"""What is rated and on which scale. The raters never see this key."""

from pathlib import Path
from typing import Self

from pydantic import BaseModel, ValidationError

from model_core.errors import PersonaError
from training.ratings.scales import ScaleName

KEY = "key.json"
SHEETS = "sheets"


class Item(BaseModel):
    """A reply to rate. One that several systems gave is rated once, and counts for each."""

    post: int
    turns: list[str]
    persona: str
    reply: str
    systems: list[str]


class Study(BaseModel):
    scale: ScaleName
    systems: list[str]
    items: dict[str, Item]
    """By a code that tells nothing of the system, and that no other study has."""

    @classmethod
    def load(cls, folder: Path) -> Self:
        try:
            return cls.model_validate_json((folder / KEY).read_bytes())
        except (OSError, ValidationError):
            raise PersonaError(
                f"{folder} has no readable {KEY}. Name the folder that `persona rate write` made."
            ) from None
