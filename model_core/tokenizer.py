"""Subword tokenizer. Markers are control symbols, so no text can spell one."""

import io
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from typing import Self

import sentencepiece

from model_core.options import usable_cores

PAD, BOS, EOS, UNK, SEP = range(5)
MARKERS = 5
BYTES = 256
COVERAGE = 0.9995


class Tokenizer:
    """BPE over characters; a character outside the vocabulary is spelled as its UTF-8 bytes."""

    def __init__(self, model: bytes) -> None:
        self.model = model
        self._processor = sentencepiece.SentencePieceProcessor(model_proto=model)

    @classmethod
    def learn(cls, texts: Sequence[str], size: int) -> Self:
        """Learn at most `size` tokens. Characters take at most half of those that are free."""
        counts = [count for _, count in Counter("".join(texts)).most_common()]
        room = sum(counts[: (size - MARKERS - BYTES) // 2]) / sum(counts)
        coverage = max(0.98, min(COVERAGE, room))  # SentencePiece accepts no less than 0.98
        if room < coverage:
            size = max(size, MARKERS + BYTES + len(counts) + 1)
        return cls._learn(texts, "bpe", size, coverage)

    @classmethod
    def learn_words(cls, texts: Sequence[str], size: int) -> Self:
        """A token for each of the commonest words between spaces. Any other is spelled as its bytes."""
        return cls._learn(texts, "word", size, 1.0)

    @classmethod
    def _learn(cls, texts: Sequence[str], method: str, size: int, coverage: float) -> Self:
        model = io.BytesIO()
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(texts),
            model_writer=model,
            model_type=method,
            vocab_size=size,
            hard_vocab_limit=False,
            character_coverage=coverage,
            byte_fallback=True,
            normalization_rule_name="identity",
            remove_extra_whitespaces=False,
            max_sentence_length=1 << 20,
            pad_id=PAD,
            bos_id=BOS,
            eos_id=EOS,
            unk_id=UNK,
            control_symbols=["<sep>"],
            minloglevel=2,
        )
        return cls(model.getvalue())

    def __len__(self) -> int:
        return int(self._processor.vocab_size())

    def encode(self, text: str) -> list[int]:
        tokens: list[int] = self._processor.encode(text)
        return tokens

    def encode_many(self, texts: list[str]) -> list[list[int]]:
        tokens: list[list[int]] = self._processor.encode(texts, num_threads=usable_cores())
        return tokens

    def decode(self, tokens: Sequence[int]) -> str:
        return str(self._processor.decode(list(tokens)))

    def piece(self, token: int) -> bytes:
        """The UTF-8 bytes that a token adds to a text: none for a marker."""
        if token < MARKERS:
            return b""
        if token < MARKERS + BYTES:
            return bytes([token - MARKERS])
        return self._processor.id_to_piece(token).replace("▁", " ").encode()

    @cached_property
    def pieces(self) -> list[bytes]:
        return [self.piece(token) for token in range(len(self))]


def join_turns(turns: Sequence[Sequence[int]], window: int) -> tuple[list[int], bool]:
    """The encoder's input for some turns (oldest first, the post last), and whether its start was cut."""
    source: list[int] = []
    for turn in turns:
        source += turn
        source.append(SEP)
    source[-1:] = [EOS]
    return source[-window:], len(source) > window
