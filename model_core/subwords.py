"""The recurrent models' tokenizer, learned from their corpus by SentencePiece."""

import io
from collections.abc import Sequence
from typing import Self

import numpy as np
import sentencepiece

from model_core.options import usable_cores
from model_core.tokenizer import Tokenizer

MARKERS = 5
BYTES = 256
COVERAGE = 0.9995


class Subwords(Tokenizer):
    """BPE over characters; a character outside the vocabulary is spelled as its UTF-8 bytes."""

    file = "tokenizer.model"
    pad, bos, eos, unk, sep = range(MARKERS)

    def __init__(self, model: bytes) -> None:
        self.model = model
        self._processor = sentencepiece.SentencePieceProcessor(model_proto=model)

    @classmethod
    def learn(cls, texts: Sequence[str], size: int) -> Self:
        """Learn at most `size` tokens. Characters take at most half of those that are free."""
        by_character = np.bincount(np.frombuffer("".join(texts).encode("utf-32-le"), np.uint32))
        counts = sorted(by_character[by_character > 0].tolist(), reverse=True)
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
            pad_id=cls.pad,
            bos_id=cls.bos,
            eos_id=cls.eos,
            unk_id=cls.unk,
            control_symbols=["<sep>"],
            minloglevel=2,
        )
        return cls(model.getvalue())

    def without_rare_pieces(self, texts: Sequence[str], whole_words: bool = False) -> Self:
        """Without the pieces that fewer than two of the texts hold, since those could spell a secret."""
        from sentencepiece import sentencepiece_model_pb2  # only training has protobuf

        joined, end = "".join(f" {text} \n" for text in texts), " " * whole_words

        def rare(piece: str) -> bool:
            first = joined.find(spelled := piece.replace("▁", " ") + end)
            return first < 0 or joined.find(spelled, joined.index("\n", first)) < 0

        proto = sentencepiece_model_pb2.ModelProto.FromString(self.model)  # type: ignore[attr-defined]
        for token in reversed(range(MARKERS + BYTES, len(self))):
            if proto.pieces[token].piece != "▁" and rare(proto.pieces[token].piece):
                del proto.pieces[token]
        return type(self)(proto.SerializeToString())

    def __len__(self) -> int:
        return int(self._processor.vocab_size())

    def encode(self, text: str) -> list[int]:
        tokens: list[int] = self._processor.encode(text)
        return tokens

    def encode_many(self, texts: list[str]) -> list[list[int]]:
        tokens: list[list[int]] = self._processor.encode(texts, num_threads=usable_cores())
        return tokens

    def decode(self, tokens: Sequence[int]) -> str:
        text = str(self._processor.decode(list(tokens)))
        return text.removeprefix("▁").replace("▁", " ")  # a word that is spelled in bytes brings its marker

    def piece(self, token: int) -> bytes:
        if token < MARKERS:
            return b""
        if token < MARKERS + BYTES:
            return bytes([token - MARKERS])
        return self._processor.id_to_piece(token).replace("▁", " ").encode()

    def join_turns(
        self, turns: Sequence[Sequence[int]], window: int, persona: Sequence[int] = ()
    ) -> tuple[list[int], bool]:
        """The persona is no part of the source, and takes none of the window."""
        source: list[int] = []
        for turn in turns:
            source += turn
            source.append(self.sep)
        source[-1:] = [self.eos]
        return source[-window:], len(source) > window
