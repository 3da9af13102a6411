"""Pairs as a network is trained on them."""

from collections.abc import Sequence
from typing import NamedTuple


class Batch(NamedTuple):
    sources: list[Sequence[int]]
    personas: list[Sequence[int]]
    targets: list[Sequence[int]]
    """Each ends with EOS, unless the reply was cut short."""
