from hypothesis import example, given
from hypothesis import strategies as st

from model_core.subwords import MARKERS, Subwords
from tests.toy import tokenizer


@given(st.text(st.characters(codec="utf-8", exclude_characters="▁")))
@example("MiXed case, 12345 😀👩‍👩‍👧 你好，世界 こんにちは、ｶﾀｶﾅ  two  spaces\n")
@example("<s> </s> <pad> <unk> <sep> <0x41>")
def test_any_text_round_trips_and_spells_no_marker(text):
    tokens = tokenizer().encode(text)
    assert tokenizer().decode(tokens) == text
    assert all(token >= MARKERS for token in tokens)
    assert b"".join(map(tokenizer().piece, tokens)).decode() == " " * bool(text) + text


def test_a_script_with_more_characters_than_the_vocabulary_is_still_learned():
    texts = ["".join(chr(0x4E00 + (7 * line + place) % 900) for place in range(9)) for line in range(400)]
    learned = Subwords.learn(texts, 300)
    assert learned.decode(learned.encode(texts[5])) == texts[5]


def test_turns_are_separated_and_the_latest_tokens_kept():
    assert tokenizer().join_turns([[10, 11], [12]], 5) == ([10, 11, Subwords.sep, 12, Subwords.eos], False)
    assert tokenizer().join_turns([[10, 11], [12]], 3) == ([Subwords.sep, 12, Subwords.eos], True)
    assert tokenizer().join_turns([], 3) == ([Subwords.eos], False)
