"""What every tokenizer gives. The special tokens and the prompt's layout are its own."""

from abc import ABC, abstractmethod
from collections.abc import Sequence


class Tokenizer(ABC):
    """No text can spell a special token."""

    file: str
    model: bytes
    """The content of its file."""
    bos: int
    """What the network is fed to predict a reply's first token."""
    eos: int
    """What ends a reply."""

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def encode(self, text: str) -> list[int]: ...

    @abstractmethod
    def encode_many(self, texts: list[str]) -> list[list[int]]: ...

    @abstractmethod
    def decode(self, tokens: Sequence[int]) -> str: ...

    @abstractmethod
    def piece(self, token: int) -> bytes:
        """The UTF-8 bytes that a token adds to a text: none for a special one."""

    @abstractmethod
    def join_turns(
        self, turns: Sequence[Sequence[int]], window: int, persona: Sequence[int] = ()
    ) -> tuple[list[int], bool]:
        """The source for some turns (oldest first, the post last), and whether its start was cut."""
