"""How files become pairs: the `data` section of a config."""

from dataclasses import dataclass, field
from typing import Literal

from model_core.errors import PersonaError

Format = Literal[
    "auto",
    "table",
    "messages",
    "convokit",
    "personaldialog",
    "convai2",
    "parlai",
    "script",
    "screenplay",
    "yarn",
    "whatsapp",
    "telegram",
    "discord",
    "slack",
    "messenger",
]

LEAST = {
    "max_speakers": 1,
    "max_values": 1,
    "buckets": 2,
    "max_held_out": 1,
    "seed": 0,
    "silence_minutes": 1,
    "vocabulary_size": 300,
}


@dataclass(frozen=True)
class DataSettings:
    format: Format = "auto"
    """The files' format. `auto` tells it from each file's name and first lines."""
    encoding: str = "utf-8"
    """The encoding of text files."""
    sheet: str | None = None
    """The sheet to read, in a workbook that has several."""
    text_column: str | None = None
    """The column that holds what is said."""
    speaker_column: str | None = None
    """The column that holds who says it; in a table of pairs, who replies."""
    conversation_column: str | None = None
    """The column, or several joined by `+`, that tells conversations apart."""
    post_column: str | None = None
    """In a table of pairs, the column of posts, or several joined by `+`."""
    response_column: str | None = None
    """In a table of pairs, the column of replies."""
    addressee_column: str | None = None
    """In a table of pairs, the column that holds who wrote the post."""
    time_column: str | None = None
    """The column, or a date and a time joined by `+`, that orders a table of turns."""
    na_value: str | None = None
    """The text that stands for an empty cell, such as R's `NA`."""
    directions: Literal["keep", "remove"] | None = None
    """What becomes of stage directions in brackets. By default it depends on the format."""
    only_speaker: tuple[str, ...] = ()
    """Learn only these speakers' replies, and keep nobody else's name."""
    silence_minutes: int = 120
    """In a chat export, a longer silence starts a new conversation."""
    max_dropped: float = 0.5
    """The share of rows that may be unusable before the command stops."""
    skip_malformed: bool = False
    """Drop and count malformed rows. Otherwise the first one stops the command."""
    tool_calls: bool = False
    """In chat messages, read a tool call as the text `name(arguments)`. Otherwise it is dropped."""
    attributes: tuple[str, ...] = ()
    """The columns, of the speakers table or of each line, that make a profile. Empty: all of the table's."""
    merges: dict[str, dict[str, str]] = field(default_factory=dict)
    """For `speaker` or an attribute, the values to rename: `{location: {Kyoto: Kansai, Osaka: Kansai}}`."""
    edges: dict[str, tuple[float, ...]] = field(default_factory=dict)
    """For a numeric attribute, the numbers at which a new bucket starts: `{age: [30, 50]}`."""
    buckets: int = 4
    """Equally filled buckets for a numeric attribute that has many values and no `edges`."""
    max_speakers: int = 1000
    """Speakers kept by name, those with most replies first. The rest become `other`."""
    max_values: int = 100
    """Values kept for each attribute. The rest become `other`."""
    min_replies: int = 20
    """A speaker or value with fewer replies becomes `other`. Small corpora get a lower threshold."""
    self_replies: bool = True
    """Train on pairs in which a speaker follows themself."""
    split: Literal["conversations", "pairs"] = "conversations"
    """What is held out whole. `pairs` is Liang's protocol, which tests on conversations seen in training."""
    valid_share: float = 0.05
    """Share of pairs held out for validation."""
    test_share: float = 0.05
    """Share of pairs held out for the test."""
    max_held_out: int = 5000
    """Pairs at which the validation and test splits each stop growing."""
    tokens: Literal["subwords", "words"] = "subwords"
    """`words` makes a token of whatever stands between spaces, in any split, as Liang does."""
    vocabulary_size: int = 4096
    """Most tokens that the tokenizer learns."""
    keep_contact_details: bool = False
    """Learn and list e-mail addresses, phone numbers and the like. Otherwise they are held back."""
    memorise: bool = False
    """Let the tokenizer and the network learn by heart what only one turn says."""
    seed: int = 0
    """Seeds the split and the tokenizer's sample."""

    def __post_init__(self) -> None:
        for name, least in LEAST.items():
            if (value := getattr(self, name)) < least:
                raise PersonaError(f"data.{name} is {value}; it must be at least {least}.")
        if not 0 <= self.max_dropped <= 1:
            raise PersonaError(f"data.max_dropped is {self.max_dropped}; it must be from 0 to 1.")
        for name in ("valid_share", "test_share"):
            if not 0 < (value := getattr(self, name)) < 0.5:
                raise PersonaError(f"data.{name} is {value}; it must be above 0 and below 0.5.")
