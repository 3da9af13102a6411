import json

import pytest

from model_core.errors import PersonaError
from tests.training.readers.reading import Read, json_lines, read_text, write

PAIRS = [("Any eggs?", "Two."), ("Fresh?", "Very.")]


def said(role, content, **fields):
    return {"role": role, "content": content, **fields}


def read_records(folder, records, **settings):
    return read_text(folder, "a.jsonl", json_lines(records), **settings)


LAYOUTS = {
    "prompt and completion": lambda x, y: {"prompt": [said("user", x)], "completion": [said("assistant", y)]},
    "a list as context": lambda x, y: {"context": ["Hello.", "Hi.", x], "response": y},
    "history": lambda x, y: {"history": ["Hi.", x], "reply": y},
    "a list of objects": lambda x, y: [{"text": x, "condition": "joy"}, {"text": y, "condition": "joy"}],
    "a list of texts": lambda x, y: [x, y],
    "a dialog of texts": lambda x, y: {"dialog": [x, y], "act": [1, 2]},
    "parts with values": lambda x, y: {
        "messages": [
            said("user", [{"type": "text", "value": x}, {"type": "image", "value": "a.png"}]),
            said("bot", y),
        ]
    },
    "gemini": lambda x, y: {
        "contents": [{"role": r, "parts": [{"text": t}]} for r, t in (("user", x), ("model", y))]
    },
    "newest first": lambda x, y: {
        "messages": [{"body": y, "sent": "2024-01-02"}, {"body": x, "sent": "2024-01-01"}]
    },
    "nested pairs": lambda x, y: {"data": {"question": x, "answer": y}},
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_training_set_gives_one_pair_for_each_exchange(tmp_path, layout):
    records = [LAYOUTS[layout](*pair) for pair in PAIRS]
    assert read_records(tmp_path, records).pairs == PAIRS
    assert read_text(tmp_path, "a.json", json.dumps(records, indent=1)).pairs == PAIRS


@pytest.mark.parametrize("extra", ["input", "context"])
def test_alpacas_post_is_the_instruction_and_then_its_input(tmp_path, extra):
    records = [
        {extra: "", "instruction": "Any eggs?", "output": "Two.", "text": "### All of it"},
        {extra: "six eggs", "instruction": "Price these.", "output": "A penny.", "text": "### All of it"},
    ]
    assert read_records(tmp_path, records).pairs == [PAIRS[0], ("Price these. six eggs", "A penny.")]


@pytest.mark.parametrize(
    "record",
    [
        {"turns": [{"Character": "Ada", "line": "a"}, {"Character": "Bo", "line": "b"}]},
        {
            "turns": [
                {"author": {"id": 1, "name": "Ada"}, "text": "a"},
                {"author": {"id": 2, "name": "Bo"}, "text": "b"},
            ]
        },
        {"dialogue": ["a", "b"], "speakers": ["Ada", "Bo"]},
    ],
)
def test_a_message_names_its_speaker_as_a_table_does(tmp_path, record):
    assert read_records(tmp_path, [record]).who == [("Bo", "Ada")]


def test_flags_name_the_fields_of_a_message(tmp_path):
    records = [
        {"shop": "inn", "turns": [{"by": {"x": who}, "says": who.lower(), "mood": "ok"} for who in "AB"]}
    ]
    with pytest.raises(PersonaError, match=r"line 1: .*no text.*'says'.*--text-column"):
        read_records(tmp_path, records)
    assert read_records(tmp_path, records, text_column="says", speaker_column="by.x").who == [("B", "A")]
    assert read_records(tmp_path, records, text_column="says", attributes=("mood", "shop")).who == [
        ("ok", "inn")
    ]


@pytest.mark.parametrize(
    "record",
    [
        {"speaker": "A", "text": ["a", "b"]},
        {"speaker": ["A"], "text": "a"},
        {"question": "a", "answer": ["b", "c"]},
        {"messages": [said("user", "a", name=["A"])]},
        {"turns": [["a", "b"]]},
    ],
)
def test_a_list_is_never_turned_into_text(tmp_path, record):
    with pytest.raises(PersonaError, match=r"line 1: .*list"):
        read_records(tmp_path, [record] * 2)


def test_a_field_that_takes_turns_gets_a_question_unless_it_is_an_annotation(tmp_path):
    with pytest.raises(PersonaError, match=r"'by' may hold the speakers.*--speaker-column"):
        read_records(tmp_path, [[{"by": who, "text": "a"} for who in "ABAB"]] * 2)
    assert len(read_records(tmp_path, [[{"emotion": x, "text": "a"} for x in "ABAB"]] * 2).pairs) == 6


@pytest.mark.parametrize(
    "wrapped",
    [
        {"data": [{"question": "a", "answer": "b"}]},
        {"conversations": [{"messages": [said("user", "a"), said("assistant", "b")]}] * 2},
        {"turns": [{"text": "a", "response": "b"}] * 2},
        {"lines": [{"scene": 1, "text": "a"}, {"scene": 2, "text": "b"}]},
    ],
)
def test_a_list_of_records_inside_an_object_is_not_one_conversation(tmp_path, wrapped):
    with pytest.raises(PersonaError, match="save that list alone"):
        read_records(tmp_path, [wrapped])


def test_a_message_of_weight_zero_is_only_context(tmp_path):
    messages = [
        said("user", "a"),
        said("assistant", "rude", weight=0),
        said("user", "c"),
        said("assistant", "d"),
    ]
    assert read_records(tmp_path, [{"messages": messages}]).pairs == [("rude", "c"), ("c", "d")]


def test_for_a_backbone_system_messages_and_the_profile_describe_who_answers(tmp_path):
    chat = [
        said("system", "A farmer."),
        said("user", "a"),
        said("assistant", "b"),
        said("user", "c"),
        said("assistant", "d"),
    ]
    records = [{"profile": {"age": 40}, "messages": chat}, {"system": "A cook.", "messages": chat[1:3]}]
    read = read_records(tmp_path, records, kind="character")
    assert (read.pairs, read.conversations) == ([("a", "b"), ("c", "d"), ("a", "b")], 2)
    assert read.values == [{"age": "40", "description": "A farmer."}] * 2 + [{"description": "A cook."}]
    assert read.dropped == {}


def test_for_a_backbone_a_system_column_is_a_description(tmp_path):
    records = [{"system_prompt": "A tired cook.", "question": "a", "response": "b"}]
    assert read_records(tmp_path, records, kind="character").values == [{"description": "A tired cook."}]
    assert read_records(tmp_path, records).values == [{}]


def test_for_a_backbone_convai2s_personas_describe_their_own_side(tmp_path):
    content = "1 your persona: i ski.\n2 your persona: i cook.\n3 partner's persona: i row.\n"
    content += "4 a\tb\n5 c\td\n1 e\tf\n"
    mine, theirs = {"description": "i ski. i cook."}, {"description": "i row."}
    assert read_text(tmp_path, "a.txt", content, kind="character").values == [mine, theirs, mine, {}]


def test_parlai_text_gives_each_label_as_a_reply(tmp_path):
    content = (
        "text:your persona: i ski.\\nAny eggs?\tlabels:Two.|Three.\n"
        "text:Fresh?\tlabels:Very.\tepisode_done:True\n"
        "id:x\ttext:a\\nb\teval_labels:c__PIPE__d\tepisode_done:True\n"
    )
    read = read_text(tmp_path, "a.txt", content, kind="character")
    assert (read.pairs, read.conversations) == ([*PAIRS, ("a b", "c|d")], 2)
    assert read.values == [{"description": "i ski."}] * 2 + [{}]


def test_an_early_convokit_corpus_is_read_with_its_users(tmp_path):
    utterances = [
        {"id": "a", "root": "a", "reply-to": None, "user": "Ada", "text": "a"},
        {"id": "b", "root": "a", "reply-to": "a", "user": "Bo", "text": "b"},
    ]
    write(tmp_path, "utterances.json", json.dumps(utterances))
    write(tmp_path, "users.json", json.dumps({"Bo": {"team": "red", "pets": ["cat"]}}))
    assert Read(tmp_path, attributes=("team",)).who == [("red",)]
    with pytest.raises(PersonaError, match="a list stands where text belongs"):
        Read(tmp_path, attributes=("pets",))
