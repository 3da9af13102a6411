import pytest

from model_core.errors import PersonaError
from recipes.fine_tune_gain import character_pairs


@pytest.fixture
def table(tmp_path):
    lines = [f"{c},{name},{name} {c} {turn}" for c in range(6) for turn in range(3) for name in ("Ada", "Bo")]
    (tmp_path / "talk.csv").write_text("\n".join(["conversation,speaker,text", *lines]))
    return tmp_path / "talk.csv"


def test_the_characters_lines_are_split_between_conversations(table):
    train, test = character_pairs(table, "bo", lines=7, tests=100)
    assert (len(train), len(test)) == (7, 9)
    assert all(post.replace("Ada", "Bo") == response for post, _, response in train + test)
    assert not {row[2].split()[1] for row in train} & {row[2].split()[1] for row in test}


def test_too_few_lines_are_refused(table):
    with pytest.raises(PersonaError, match="18 replies"):
        character_pairs(table, "Bo", lines=18, tests=100)
