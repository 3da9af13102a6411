import json

import polars
import pytest

from model_core.errors import PersonaError
from tests.training.readers.reading import Read, json_lines, write

CALL = {"function": {"name": "look", "arguments": "{}"}}
MESSAGES = [
    {"role": "system", "content": "Be brief."},
    {"role": "user", "content": [{"type": "text", "text": "Rain?"}, {"type": "image_url"}]},
    {"role": "assistant", "content": None, "tool_calls": [CALL]},
    {"role": "tool", "name": "look", "content": "wet"},
    {"role": "assistant", "name": "Ada", "content": "Yes."},
]


def test_an_answer_is_paired_with_the_question_before_the_tool_traffic(tmp_path):
    read = Read(write(tmp_path, "a.jsonl", json_lines([{"messages": MESSAGES}] * 2)))
    assert (read.pairs, read.who) == ([("Rain?", "Yes.")] * 2, [("Ada", "user")] * 2)
    assert read.dropped == {"system message": 2, "tool call": 2, "tool result": 2}


def test_tool_calls_are_text_only_on_request(tmp_path):
    path = write(tmp_path, "a.jsonl", json_lines([{"messages": MESSAGES[:3]}]))
    with pytest.raises(PersonaError, match=r"no pairs.*--tool-calls"):
        Read(path)
    assert Read(path, tool_calls=True).pairs == [("Rain?", "look({})")]


def test_sharegpt_is_read_from_json_and_from_parquet(tmp_path):
    chats = [
        {"conversations": [{"from": "human", "value": x}, {"from": "gpt", "value": y}]}
        for x, y in ("ab", "cd")
    ]
    polars.DataFrame(chats).write_parquet(tmp_path / "a.parquet")
    for path in (write(tmp_path, "a.json", json.dumps(chats, indent=1)), tmp_path / "a.parquet"):
        assert (Read(path).pairs, Read(path).who) == ([("a", "b"), ("c", "d")], [("gpt", "human")] * 2)


def test_convokit_follows_reply_to_and_reads_chosen_metadata(tmp_path):
    tree = [("c", "a", "Cy", "late"), ("a", None, "Ada", "root"), ("b", "a", "Bo", "[deleted]")]
    tree += [("d", "b", "Ada", "orphan"), ("e", "c", "Bo", "deep"), ("f", "f", "Bo", "loop")]
    utterances = [
        {
            "id": key,
            "conversation_id": "a",
            "reply-to": to,
            "speaker": who,
            "text": text,
            "meta": {"score": len(text)},
        }
        for key, to, who, text in tree
    ]
    write(tmp_path, "utterances.jsonl", json_lines(utterances))
    write(tmp_path, "speakers.json", json.dumps({"Cy": {"meta": {"Team": "red"}}, "Bo": {"meta": {}}}))
    read = Read(tmp_path)
    assert (read.pairs, read.who) == ([("root", "late"), ("late", "deep")], [("Cy", "Ada"), ("Bo", "Cy")])
    assert read.dropped == {"deleted by its author or a moderator": 1, "no post or reply": 2}
    assert Read(tmp_path, attributes=("team", "score")).who == [("red", "4"), (None, "4")]


def test_personaldialog_gives_each_turn_its_writers_profile(tmp_path):
    record = {
        "dialog": [["你 好   new york 吗"], ["很 好"]],
        "uid": [1, 0],
        "profile": [{"gender": "male", "loc": "广东 广州", "tag": [""]}, {"gender": "", "loc": "海南"}],
        "responder_profile": {"gender": "female", "loc": ""},
        "golden_response": ["再见 ！"],
    }
    read = Read(write(tmp_path, "a.json", json_lines([record])))
    assert read.pairs == [("你好 new york吗", "很好"), ("很好", "再见！")]
    assert read.who == [("male", "广东"), ("female", None)]
    with pytest.raises(PersonaError, match=r"line 2: .*uid"):
        Read(write(tmp_path, "b.json", json_lines([record, record | {"uid": [0, 5]}])))


def test_convai2_gives_its_dialogue_without_personas_or_candidates(tmp_path):
    content = "1 your persona: i ski.\n2 a\tb\t\tx|y\n3 c\td\n1 __SILENCE__\te\n2 f\tg\n"
    read = Read(write(tmp_path, "a.txt", content))
    assert read.pairs == [("a", "b"), ("b", "c"), ("c", "d"), ("e", "f"), ("f", "g")]
    assert read.dropped == {"free-text persona (not used)": 1, "empty text": 1}
    assert read.personas.kind == "seq2seq"


SCRIPT = """Written by: Nobody
[Scene: A kitchen. Time: noon]
Ada (off, loudly: twice): Tea (she waits (long)) or [sighs] coffee?

ADA: (Pause). Meet at 10:30
    Or later.
Bo leaves the room.
Old Bo:
Act natural.
INT. GARDEN - DAY
Ada:Well (smiles), see http://a.example
and tell me.
ボー：（笑）はい
"""


def test_a_script_has_scenes_for_conversations_and_no_stage_directions(tmp_path):
    read = Read(write(tmp_path, "a.txt", SCRIPT))
    assert read.pairs == [
        ("Tea or coffee?", "Meet at 10:30 Or later."),
        ("Meet at 10:30 Or later.", "Act natural."),
        ("Well, see http://a.example and tell me.", "はい"),
    ]
    assert read.who == [("Ada", "Ada"), ("Old Bo", "Ada"), ("ボー", "Ada")]
    assert [place[-1] for places in read.places.values() for place in places] == ["1", "7"]


def test_the_format_setting_overrides_a_files_name(tmp_path):
    assert Read(write(tmp_path, "a.csv", "A: a, a\nB: b\n"), format="script").pairs == [("a, a", "b")]
