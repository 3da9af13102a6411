import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from model_core.decoding.blocklist import BlockList
from model_core.errors import PersonaError

LIST = BlockList(["darn", "Go  Away", "ばか", "💩", "straße"])


@pytest.mark.parametrize(
    "text",
    [
        "darn",
        "Oh DARN it",
        "darn's",
        "(darn)",
        "ｄａｒｎ",
        "da\u200brn",
        "go go, away!",
        "あなたはばかです",
        "a💩",
        "STRASSE",
    ],
)
def test_an_entry_is_blocked_however_it_is_written(text):
    assert LIST.blocks(text)


@pytest.mark.parametrize("text", ["darning", "redarn", "dar n", "ago away", "go far away", "はか", ""])
def test_an_innocent_text_is_not(text):
    assert not LIST.blocks(text)


@given(st.text("abAB ,", max_size=20), st.booleans())
def test_it_finds_what_a_regular_expression_finds(text, whole):
    found = re.search(r"\b(ab|a\W+a\W+b|b\W+b)" + (r"\b" if whole else r"\W"), text, re.IGNORECASE)
    assert BlockList(["ab", "a a b", "b b"]).blocks(text, whole) == bool(found)


@pytest.mark.parametrize(
    "text", ["I am Dick Turpin.", "A Maine Coon.", "a chink in my mail", "magna cum laude", "spic and span"]
)
def test_the_built_in_list_spares_names_and_ordinary_phrases_even_half_written(text, tmp_path):
    block_list = BlockList.read()
    assert not any(block_list.blocks(text[:end], end == len(text)) for end in range(len(text) + 1))
    (tmp_path / "own.txt").write_text("dick\ncoon\nchink\ncum\nspic")
    assert BlockList.read(extra=tmp_path / "own.txt").blocks(text)


@pytest.mark.parametrize(
    "text", ["you dick", "DICK", "a coon", "Maine Coon, you coon", "spic and", "chink inside"]
)
def test_the_same_words_are_blocked_elsewhere(text):
    assert BlockList.read().blocks(text)


def test_the_built_in_list_has_the_plural_of_each_name_for_a_person():
    block_list = BlockList.read()
    for word in (
        "raghead",
        "towelhead",
        "wanker",
        "dickhead",
        "shithead",
        "cocksucker",
        "dipshit",
        "douchebag",
    ):
        assert block_list.blocks(word)
        assert block_list.blocks(word + "s")


def test_a_file_extends_or_replaces_the_built_in_list(tmp_path):
    path = tmp_path / "words.txt"
    path.write_bytes(b"\xef\xbb\xbfDarn \r\n\r\n# gosh\r\n")
    lists = [BlockList.read(), BlockList.read(extra=path), BlockList.read(path)]
    found = [[block_list.blocks(word) for word in ("shit", "darn", "gosh", "class")] for block_list in lists]
    assert found == [[True, False, False, False], [True, True, False, False], [False, True, False, False]]
    assert len({block_list.digest for block_list in lists}) == 3


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(PersonaError, match=r"none\.txt"):
        BlockList.read(tmp_path / "none.txt")
