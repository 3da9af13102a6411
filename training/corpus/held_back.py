"""Keeps contact details out of attributes, and counts all that was held back."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from model_core.backbone.character import plain_key
from training.privacy.contact_details import CONTACT_COLUMN, has_contact_details, without_contact_details

CONTACT_DETAILS = "contact details"
"""The reason for dropping a turn."""
PROSE_WORDS = 12
"""A longer value is a description that mentions a detail, and not the detail itself."""


@dataclass
class HeldBack:
    turns: int = 0
    columns: list[str] = field(default_factory=list)
    values: int = 0
    """Different values of other attributes that lost a detail."""
    names: int = 0
    """Speakers that are listed under a number instead."""

    def __str__(self) -> str:
        """Empty if nothing was held back."""
        counts = {"turn": self.turns, "attribute value": self.values, "speaker name": self.names}
        parts = [f"{count:,} {what}{'s' * (count > 1)}" for what, count in counts.items() if count]
        parts += [f"the column {name!r}" for name in self.columns]
        if not parts:
            return ""
        return f"Held back as contact details: {', '.join(parts)}. --keep-contact-details keeps them."


def screened(columns: Mapping[str, list[str]], named: bool, held: HeldBack) -> dict[str, list[str]]:
    """A column of contact details stays only if it was `named`. Any other loses the details that it has."""
    kept = {}
    for key, values in columns.items():
        given = set(values) - {""}
        cleaned = {value: without_contact_details(value) for value in given if has_contact_details(value)}
        whole = sum(not rest and value.count(" ") < PROSE_WORDS for value, rest in cleaned.items())
        if not CONTACT_COLUMN.search(plain_key(key)) and whole <= len(given) / 2:
            kept[key] = [cleaned.get(value, value) for value in values] if cleaned else values
            held.values += len(cleaned)
        elif named:
            kept[key] = values
        else:
            held.columns.append(key)
    return kept
