"""What is rated and on which scale. The raters never see this key."""

from pathlib import Path
from typing import Literal, NamedTuple, Self

from pydantic import BaseModel, ValidationError

from model_core.errors import PersonaError

KEY = "key.json"
SHEETS = "sheets"

ScaleName = Literal["zheng", "liang"]


class Scale(NamedTuple):
    questions: dict[str, str]  # by column name
    scores: range
    accepted: int  # the least score that counts as accepted
    legend: str


SCALES: dict[ScaleName, Scale] = {
    "zheng": Scale(
        {
            "fluency": "The reply is grammatical and reads naturally.",
            "appropriateness": "The reply fits the conversation, and any use of the persona is reasonable.",
        },
        range(1, 6),
        4,
        "From 1, strongly disagree, to 5, strongly agree.",
    ),
    "liang": Scale(
        {"quality": "How good is the reply?"},
        range(-2, 3),
        1,
        "-2 poor, -1 weird, 0 fair or hard to judge, 1 makes sense, 2 in character.",
    ),
}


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
