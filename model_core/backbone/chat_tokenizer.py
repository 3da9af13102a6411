"""A base model's tokenizer, and the layout of a conversation in its prompt."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import tokenizers

from model_core.errors import PersonaError
from model_core.tokenizer import Tokenizer


class Layout(NamedTuple):
    begin: str
    header: str
    end: str
    """The special token that ends a turn."""
    gap: str


# A model's own template is a program. Its special tokens tell which of these it would write.
LAYOUTS = (
    Layout("", "<|im_start|>{}\n", "<|im_end|>", "\n"),
    Layout("<|begin_of_text|>", "<|start_header_id|>{}<|end_header_id|>\n\n", "<|eot_id|>", ""),
    Layout("<s>", "<|{}|>\n", "</s>", "\n"),
)
_PRINTABLE = [*range(33, 127), *range(161, 173), *range(174, 256)]
_OTHERS = [byte for byte in range(256) if byte not in _PRINTABLE]
BYTE_OF = {byte: byte for byte in _PRINTABLE} | dict(enumerate(_OTHERS, 256))
"""The byte that each character of a byte-level vocabulary stands for."""


class ChatTokenizer(Tokenizer):
    """A prompt is the persona as a system turn, the turns of the conversation, and the reply's header."""

    file = "tokenizer.json"

    def __init__(self, model: bytes) -> None:
        self.model = model
        try:
            self._tokenizer = tokenizer = tokenizers.Tokenizer.from_buffer(model)
        except Exception as error:  # the library has no class of its own
            raise PersonaError(f"tokenizer.json cannot be read ({error}).") from error
        tokenizer.no_truncation()
        tokenizer.no_padding()
        added = tokenizer.get_added_tokens_decoder()
        self._added = set(added)
        special = {token.content: id_ for id_, token in added.items() if token.special}
        layout = next((layout for layout in LAYOUTS if layout.end in special), None)
        if layout is None:
            ends = ", ".join(layout.end for layout in LAYOUTS)
            raise PersonaError(f"The tokenizer has no special token that ends a turn. Known ones: {ends}.")
        self._system = self.encode(layout.begin + layout.header.format("system"))
        self._user, self._assistant = (
            self.encode(layout.gap + layout.header.format(role)) for role in ("user", "assistant")
        )
        self.bos, self.eos = self._assistant[-1], special[layout.end]
        tokenizer.encode_special_tokens = True  # from here on, text that spells a marker stays text
        self._byte_level = "ByteLevel" in repr(tokenizer.decoder)

    def __len__(self) -> int:
        return int(self._tokenizer.get_vocab_size())

    def encode(self, text: str) -> list[int]:
        return list(self._tokenizer.encode(text, add_special_tokens=False).ids)

    def encode_many(self, texts: list[str]) -> list[list[int]]:
        return [each.ids for each in self._tokenizer.encode_batch_fast(texts, add_special_tokens=False)]

    def decode(self, tokens: Sequence[int]) -> str:
        return str(self._tokenizer.decode(list(tokens)))

    def piece(self, token: int) -> bytes:
        text = self._tokenizer.id_to_token(token)
        if token in self._added or text is None:
            return b""
        if self._byte_level:
            return bytes(text.translate(BYTE_OF), "latin-1", "ignore")
        return bytes.fromhex(text[3:5]) if re.fullmatch("<0x..>", text) else text.replace("▁", " ").encode()

    def persona_turn(self, text: str) -> tuple[int, ...]:
        return (*self._system, *self.encode(text), self.eos)

    def turn_starts(self, prompt: tuple[int, ...]) -> list[int]:
        """Where each turn's text starts, after the persona's."""
        ends = [place for place, token in enumerate(prompt, 1) if token == self.eos]
        return [
            end + len(header)
            for end in ends
            for header in (self._user, self._assistant)
            if prompt[end : end + len(header)] == tuple(header)
        ]

    def join_turns(
        self, turns: Sequence[Sequence[int]], window: int, persona: Sequence[int] = ()
    ) -> tuple[list[int], bool]:
        """The source follows the persona, and stops short of `bos`.

        To fit the window, whole turns of history go, oldest first. Then the post loses its start.
        """
        source = self._assistant[:-1]
        for age, turn in enumerate(reversed(turns)):
            header = self._assistant if age % 2 else self._user
            room = window - len(persona) - len(source) - len(header) - 1
            if len(turn) > room:
                return source if age else [*header, *turn[len(turn) - room :], self.eos, *source], True
            source = [*header, *turn, self.eos, *source]
        return source, False
