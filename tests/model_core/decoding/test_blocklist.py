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


@given(st.lists(st.text("abAB ,", max_size=3), max_size=8))
def test_reading_in_pieces_finds_what_a_regular_expression_finds(pieces):
    block_list, tail = BlockList(["ab", "a a b", "b b"]), BlockList.START
    for piece in [*pieces, " "]:
        tail = None if tail is None else block_list.advance(tail, piece)
    assert (tail is None) == bool(re.search(r"\b(ab|a\W+a\W+b|b\W+b)\b", "".join(pieces), re.IGNORECASE))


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
