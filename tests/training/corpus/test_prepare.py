import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from model_core.architecture import Architecture
from model_core.checkpoint import ModelSpec
from model_core.errors import PersonaError
from model_core.runtime.runtime import pad
from model_core.subwords import Subwords
from tests.training.readers.reading import write
from training.corpus import transcript
from training.corpus.corpus import SPLITS, Pairs
from training.corpus.prepare import prepare
from training.settings.data import DataSettings

CHATS = [[f"Chat {chat} turn {turn}" + " é😀" * turn for turn in range(2 + chat % 4)] for chat in range(40)]
ROWS = [(chat, turn, text) for chat, texts in enumerate(CHATS) for turn, text in enumerate(texts)]


def table(folder, rows=ROWS, names=("Ada", "Bo")):
    lines = (f"{chat},{names[turn % 2]},{text}\n" for chat, turn, text in rows)
    return write(folder, "turns.csv", "conversation,speaker,text\n" + "".join(lines))


def prepared(folder, rows=ROWS, **settings):
    return prepare([table(folder, rows)], None, DataSettings(**settings), None, folder / "store")


def spoken(corpus, pairs):
    examples = (pairs.example(index, 9) for index in range(len(pairs)))
    return [
        (
            [corpus.tokenizer.decode(turn) for turn in (*turns, reply)],
            corpus.personas.speakers.labels[ids[0] - 1],
        )
        for turns, ids, reply in examples
    ]


def by_split(corpus):
    return {name: spoken(corpus, corpus.split(name)) for name in SPLITS}


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(transcript, "CHUNK_TURNS", 7)
        return prepared(tmp_path_factory.mktemp("corpus"))


def test_the_splits_hold_every_pair_with_its_history_and_speaker(corpus):
    expected = [(CHATS[chat][: turn + 1], ("Ada", "Bo")[turn % 2]) for chat, turn, _ in ROWS if turn]
    assert sorted(pair for pairs in by_split(corpus).values() for pair in pairs) == sorted(expected)


def test_the_split_follows_the_seed_and_not_the_rows_order_or_ids(corpus, tmp_path):
    interleaved = sorted(((99 - chat, turn, text) for chat, turn, text in ROWS), key=lambda row: row[1::-1])
    assert by_split(prepared(tmp_path, interleaved)) == by_split(corpus)
    assert by_split(prepared(tmp_path, seed=1))["test"] != by_split(corpus)["test"]


def test_copies_of_a_conversation_stay_on_one_side(tmp_path):
    splits = by_split(prepared(tmp_path, ROWS + [(chat + 100, turn, text) for chat, turn, text in ROWS]))
    assert sum(len({texts[0] for texts, _ in pairs}) for pairs in splits.values()) == len(CHATS)


def test_the_tokenizer_learns_nothing_from_held_out_pairs(tmp_path):
    rows = [(0, turn, "ab ab" if turn < 39 else "xyz xyz") for turn in range(41)]
    tokenizer = prepared(tmp_path, rows).tokenizer
    pieces = list(map(tokenizer.piece, range(len(tokenizer))))
    assert b" ab" in pieces
    assert b" xyz" not in pieces


@given(st.lists(st.integers(0, 79), min_size=1), st.integers(0, 3), st.integers(1, 30), st.integers(1, 12))
def test_arrays_agree_with_examples_and_lengths(corpus, indices, history, window, longest):
    pairs, shape = corpus.split("train"), Architecture(history=history, window=window, reply_length=longest)
    source, persona, target = map(
        pad, pairs.batch(indices, ModelSpec(shape, corpus.personas, corpus.tokenizer))
    )
    assert (source != Subwords.pad).sum(1).tolist() == pairs.source_lengths(indices, shape).tolist()
    assert (target != Subwords.pad).sum(1).tolist() == pairs.target_lengths(indices, shape).tolist()
    turns, ids, reply = pairs.example(indices[0], history)
    joined = [token for turn in turns for token in (*turn, Subwords.sep)]
    assert [token for token in source[0] if token] == [*joined[:-1], Subwords.eos][-window:]
    assert [token for token in target[0] if token] == (
        reply[:longest] if len(reply) > longest else [*reply, Subwords.eos]
    )
    assert tuple(persona[0]) == ids


def test_a_saved_split_stands_alone(tmp_path):
    corpus = prepared(tmp_path)
    expected, tokens = by_split(corpus)["test"], len(corpus.split("test").tokens)
    corpus.split("test").save(tmp_path / "test")
    shutil.rmtree(corpus.folder)
    saved = Pairs.load(tmp_path / "test")
    assert spoken(corpus, saved) == expected
    assert len(saved.tokens) < tokens / 5


def test_only_the_same_content_and_settings_reuse_a_corpus(tmp_path):
    first = prepared(tmp_path)
    written = (first.folder / "tokens.npy").stat()
    assert (prepared(tmp_path).folder / "tokens.npy").stat().st_mtime_ns == written.st_mtime_ns
    others = prepared(tmp_path, ROWS[:-1]), prepared(tmp_path, vocabulary_size=300)
    assert len({first.fingerprint, *(other.fingerprint for other in others)}) == 3


def test_simultaneous_preparations_share_one_corpus(tmp_path):
    arguments = [table(tmp_path)], None, DataSettings(), None, tmp_path / "store"
    with ThreadPoolExecutor(3) as pool:
        corpora = list(pool.map(lambda _: prepare(*arguments), range(3)))
    assert {corpus.folder for corpus in corpora} == set((tmp_path / "store").glob("*/"))


def test_a_failed_preparation_leaves_nothing_to_reuse(tmp_path, monkeypatch):
    def full(*_):
        raise OSError("No space left on device")

    monkeypatch.setattr(Subwords, "encode_many", full)
    with pytest.raises(OSError, match="No space"):
        prepared(tmp_path)
    assert not list((tmp_path / "store").glob("*/"))


def test_a_damaged_corpus_says_what_to_delete(tmp_path):
    corpus = prepared(tmp_path)
    tokens = corpus.folder / "tokens.npy"
    tokens.write_bytes(tokens.read_bytes()[:200])
    with pytest.raises(PersonaError, match="Delete that folder"):
        corpus.split("train")


def test_a_base_gives_its_tokenizer_and_ids(corpus, tmp_path):
    base = ModelSpec(Architecture(), corpus.personas, corpus.tokenizer)
    path = table(tmp_path, [(chat, turn, "new " + text) for chat, turn, text in ROWS], ("Cy", "ada"))
    grown = prepare([path], None, DataSettings(), None, tmp_path / "store", base)
    assert grown.tokenizer.model == corpus.tokenizer.model
    assert grown.personas.speakers.labels == (*corpus.personas.speakers.labels, "Cy")


def test_opening_a_corpus_needs_no_heavy_library(corpus):
    script = (
        "import pathlib, sys; from training.corpus.corpus import Corpus;"
        "Corpus(pathlib.Path(sys.argv[1])).split('train');"
        "print({'polars', 'pydantic', 'torch'} & {*sys.modules})"
    )
    assert subprocess.check_output([sys.executable, "-c", script, corpus.folder], text=True) == "set()\n"
