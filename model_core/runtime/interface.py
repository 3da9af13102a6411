"""The four graphs that every backend runs, by the names of their inputs and outputs.

encode  reads posts and personas, and gives the context and the first hidden rows.
step    feeds a token to each beam, and gives the best next tokens and the likelihood of probed ones.
select  keeps some requests' context, cut or padded to a length.
join    puts two states end to end.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.int64]
Floats = NDArray[np.floating[Any]]

IGNORED = -1e4
"""Added to the attention energy of padding. Its weight is then exactly 0, and fp16 can hold it."""

CONTEXT = ("memory", "keys", "padding", "vectors")
STATE = (*CONTEXT, "hidden")


class Signature(NamedTuple):
    inputs: tuple[str, ...]
    kept: tuple[str, ...]
    """The first outputs, which stay on the device."""
    fetched: tuple[str, ...] = ()
    """The other outputs, which come back as NumPy arrays."""

    @property
    def outputs(self) -> tuple[str, ...]:
        return (*(f"new_{name}" for name in self.kept), *self.fetched)


GRAPHS = {
    "encode": Signature(("source", "persona", "noise"), STATE),
    "step": Signature(
        ("tokens", "parents", "slots", "probes", *STATE),
        ("hidden",),
        ("best", "log_probs", "probed", "insight"),
    ),
    "select": Signature(("rows", "places", "beyond", *CONTEXT), CONTEXT),
    "join": Signature((*STATE, *(f"other_{name}" for name in STATE)), STATE),
}


class Backend(Protocol):
    name: str
    device: str
    precision: str

    def run(self, graph: str, inputs: Sequence[Any]) -> Sequence[Any]:
        """Inputs are NumPy arrays, or outputs that this backend kept."""
