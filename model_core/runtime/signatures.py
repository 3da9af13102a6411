"""The recurrent network's four graphs, by the names that bundles give their inputs and outputs.

encode  reads posts and personas, and gives the context and the first hidden rows.
step    feeds a token to each beam, and gives the best next tokens and the likelihood of given ones.
select  keeps some requests' context, cut or padded to a length.
join    puts two states end to end.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

from model_core.runtime.runtime import Setup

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


class Backend(Setup, Protocol):
    length_step: int = 1
    """Sources are padded to a multiple of this."""
    most_replicas: int = 1

    def replica(self, count: int) -> "Backend":
        """One of `count` that share out this one's threads."""
        return self

    def run(self, graph: str, inputs: Sequence[Any]) -> Sequence[Any]:
        """Inputs are NumPy arrays, or outputs that this backend kept."""
