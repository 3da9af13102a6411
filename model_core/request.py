"""The request and the reply, as every interface takes and gives them."""

from collections.abc import Iterable, Mapping
from itertools import islice
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError
from pydantic_core import PydanticCustomError, from_json

from model_core.backbone.character import MAX_DESCRIPTION
from model_core.errors import RequestError, valid_ones
from model_core.options import Source, StrategyName

MAX_BYTES = 1 << 20
MAX_CHARACTERS = 4000
MAX_TURNS = 32
MAX_KEYS = 256
MAX_BEAM = 16
MAX_TOKENS = 128
MAX_SEED = 2**53 - 1  # JavaScript holds no larger integer exactly


def _not_blank(text: str) -> str:
    if not text.strip():
        raise PydanticCustomError("blank", "It is empty. Send the text to reply to")
    return text


Turn = Annotated[str, Field(max_length=MAX_CHARACTERS)]
Name = Annotated[str, Field(max_length=256)]
Number = Annotated[float, Field(allow_inf_nan=False)]
Profile = Annotated[dict[Name, Name | bool | int | Number | None], Field(max_length=MAX_KEYS, fail_fast=True)]


class Request(BaseModel):
    """A field that is null counts as left out."""

    model_config = ConfigDict(extra="forbid", strict=True, frozen=True)

    post: Annotated[Turn, AfterValidator(_not_blank)] = Field(
        description="The text to reply to.", json_schema_extra={"minLength": 1}
    )
    history: list[Turn] | None = Field(None, max_length=MAX_TURNS, description="Earlier turns, oldest first.")
    model: Name | None = Field(None, description="Default: the first model that takes the persona given.")
    profile: Profile | None = Field(
        None, description="Attributes of the one who replies. Any may be left out."
    )
    description: Annotated[str, Field(max_length=MAX_DESCRIPTION)] | None = Field(
        None, description="Free text about the one who replies, for a character model."
    )
    speaker: Name | int | None = Field(None, description="Who replies: a name, or an ID from GET /models.")
    addressee: Name | int | None = Field(None, description="Who wrote the post: a name or an ID.")
    strategy: StrategyName | None = Field(None, description="Default: beam.")
    beam_size: int | None = Field(None, ge=1, le=MAX_BEAM, description="Default: 3. Not for sample.")
    pick: int | None = Field(None, ge=1, le=MAX_BEAM, description="Rank of the response. Default: 1.")
    n: int | None = Field(None, ge=1, le=MAX_BEAM, description="Most candidates returned. Default: 1.")
    min_length: int | None = Field(None, ge=1, le=MAX_TOKENS, description="Fewest tokens. Default: 1.")
    max_length: int | None = Field(
        None, ge=1, le=MAX_TOKENS, description="Most tokens. Default: the model's trained reply length."
    )
    temperature: Number | None = Field(None, gt=0, le=10, description="For sample. Default: 0.7.")
    top_p: Number | None = Field(None, gt=0, le=1, description="For sample. Default: 0.9.")
    seed: int | None = Field(
        None,
        ge=0,
        le=MAX_SEED,
        description="For a CVAE and for sample. Default: 0, or a fresh one for sample.",
    )
    explain: bool | None = Field(None, description="Add attribute weights and gate values for each token.")
    source: Source | None = Field(
        None, description="Only authored lines, or only generation. Default: a line if one is close enough."
    )
    min_match: Number | None = Field(
        None, ge=0, le=1, description="The least match at which a line is given. Default: the model's."
    )


class Candidate(BaseModel):
    text: str
    score: float = Field(description="Higher is better. Comparable within one reply only.")
    finish_reason: Literal["stop", "length"]


class ExplainedToken(BaseModel):
    text: str = Field(description="Joined, these texts are the response.")
    attributes: dict[str, float] | None = Field(
        description="Each attribute's weight, under attention fusion."
    )
    gate: float | None = Field(description="PAB's gate: 1 leaves the token to the state, 0 to the persona.")


class Reply(BaseModel):
    response: str
    candidates: list[Candidate] = Field(description="Best first.")
    source: Source = Field("generated", description="Whether the response is an authored line.")
    match: float | None = Field(
        None,
        exclude_if=lambda match: match is None,
        description="For a speaker with authored lines: how close the best line's cue was, from 0 to 1.",
    )
    cue: str | None = Field(
        None,
        exclude_if=lambda cue: cue is None,
        description="The cue of an authored response, as the sheet has it. `*` marks a fallback line.",
    )
    model: str
    version: str = Field(description="The bundle's content hash.")
    seed: int
    cached: bool = False
    truncated: bool = Field(
        description="The start of the history or the post did not fit the model's window."
    )
    explain: list[ExplainedToken] | None = Field(None, exclude_if=lambda tokens: tokens is None)


def parse_request(data: Mapping[str, Any] | str | bytes) -> Request:
    """A request from its fields or from JSON text."""
    fields = _parse_json(data) if isinstance(data, str | bytes) else data
    if not isinstance(fields, Mapping):
        raise RequestError('A request is an object, such as {"post": "Hello"}.')
    try:
        # Past a few, more unknown fields would only make the error slow to build.
        return Request.model_validate(dict(islice(fields.items(), MAX_KEYS)))
    except ValidationError as error:
        raise RequestError(describe_errors(error.errors(), Request.model_fields)) from None


def _parse_json(text: str | bytes) -> Any:
    if len(text) > MAX_BYTES:
        raise RequestError("The request is over 1 MiB. Shorten it.")
    try:
        return from_json(text)
    except (ValueError, TypeError) as error:
        raise RequestError(f'Invalid JSON: {error}. Send an object, such as {{"post": "Hello"}}.') from None


def describe_errors(errors: Iterable[Mapping[str, Any]], fields: Iterable[str]) -> str:
    """One message for pydantic's errors. It repeats no value, only the names of fields."""
    messages: dict[str, str] = {}
    for error in list(errors)[:8]:
        name = ascii(error["loc"][0])[:66].strip("'") if error["loc"] else "request"
        if error["type"] == "extra_forbidden":
            messages.setdefault(name, f"Unknown field '{name}'. {valid_ones(name, list(fields))}")
        else:
            messages.setdefault(name, f"{name}: {error['msg']}.")
    return " ".join(messages.values())
