"""A user's mistakes. The CLI and the HTTP service turn these into messages, never tracebacks."""

from collections.abc import Collection
from difflib import get_close_matches
from itertools import islice

LISTED = 12
COMPARED = 2000


class PersonaError(Exception):
    """Its message names the cause and the fix."""


class RequestError(PersonaError):
    """A request that the model cannot answer as it stands."""


class UnknownModel(RequestError):
    """A request for a model that is not loaded."""


def valid_ones(given: str, known: Collection[str]) -> str:
    """The end of an error message: all valid names if they are few, else those nearest to `given`."""
    if len(known) <= LISTED:
        return f"Valid: {', '.join(known) or 'none'}."
    by_case = {name.casefold(): name for name in islice(known, COMPARED)}
    near = [by_case[name] for name in get_close_matches(given[:64].casefold(), by_case, n=3)]
    hint = f"Did you mean {' or '.join(near)}? " if near else ""
    return f"{hint}Valid: {', '.join(islice(known, LISTED))} and {len(known) - LISTED} more."
