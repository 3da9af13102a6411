"""Tables that could be misread: each is read right, or gets a question."""

import pytest
import xlsxwriter

from model_core.errors import PersonaError
from tests.training.readers.reading import Read, json_lines, read_text, write

TWO = [("a", "b"), ("c", "d")]


@pytest.mark.parametrize(
    "times",
    [
        ["2024-05-01 23:58", "2024-05-01T23:59:00Z", "2024-05-02T02:01:00+02:00"],
        ["31/01/2024 09:00", "01/02/2024 08:00", "01/02/2024 10:00"],
        ["1/31/24 9:00 AM", "1/31/24 12:10 PM", "1/31/24 1:00 PM"],
        ["999999999000", "1714600500000", "1714600600000"],
        ["30 Apr 2024 10:00", "1 May 2024 09:00", "2 May 2024 08:00"],
    ],
)
@pytest.mark.parametrize("order", [(2, 1, 0), (1, 2, 0)])
def test_a_time_column_sets_the_order(tmp_path, times, order):
    content = "Sent At,sender,message\n" + "".join(f"{times[at]},{'ABA'[at]},{'abc'[at]}\n" for at in order)
    assert sorted(read_text(tmp_path, "a.csv", content).pairs) == [("a", "b"), ("b", "c")]
    assert read_text(tmp_path, "a.csv", content, time_column="none").pairs[0][0] == "abc"[order[0]]


def test_equal_times_follow_the_direction_of_their_file_within_each_conversation(tmp_path):
    rows = ["1,10:01,c", "2,10:05,y", "1,10:00,b", "1,10:00,a", "2,10:04,x"]
    content = "date,thread,time,text\n" + "".join(f"1.5.2024,{row}\n" for row in rows)
    assert sorted(read_text(tmp_path, "a.csv", content).pairs) == [("a", "b"), ("b", "c"), ("x", "y")]


def test_a_duration_does_not_set_the_order(tmp_path):
    assert read_text(tmp_path, "a.csv", "time,text\n2.5,a\n1.1,b\n3,c\n").pairs == [("a", "b"), ("b", "c")]


@pytest.mark.parametrize(
    ("content", "message", "flags"),
    [
        (
            "Sprecher,scene,text\nA,1,a\nB,1,b\nA,2,c\nB,2,d\n",
            "'Sprecher'.*--speaker-column",
            {"speaker_column": "Sprecher"},
        ),
        (
            "character_raw,post,reply\nA,a,b\nA,c,d\n",
            "'character_raw'.*--speaker-column",
            {"speaker_column": "none"},
        ),
        (
            "part,scene,text\n1,1,a\n1,1,b\n1,2,x\n2,1,c\n2,1,d\n",
            "'part\\+scene'",
            {"conversation_column": "part+scene"},
        ),
        (
            "act,scene,text\n1,1,a\n1,1,b\n2,1,c\n2,1,d\n",
            "'act\\+scene'",
            {"conversation_column": "act+scene"},
        ),
        ("scene,text\n1,NA\n1,a\n1,b\n1,NA\n1,c\n1,d\n", "NA in 2 .*--na-value", {"na_value": "NA"}),
        ("scene,turn,text\n1,2,b\n1,1,a\n2,1,c\n2,2,d\n", "'turn'.*--time-column", {"time_column": "turn"}),
        (
            "scene,time,text\n2,10:03,d\n2,10:02,c\n1,10:01,b\n1,10:00,a\n",
            "'time'.*--time-column",
            {"time_column": "time"},
        ),
        (
            "scene,date,text\n1,1/3/24,a\n1,2/1/24,b\n2,3/4/24,c\n2,1/5/24,d\n",
            "day or the month",
            {"time_column": "none"},
        ),
        (
            "context,user_question,answer\na,Is it?,b\nc,Why not?,d\n",
            "'context' or 'user_question'",
            {"post_column": "context"},
        ),
    ],
)
def test_a_doubtful_layout_asks_for_the_flag_that_settles_it(tmp_path, content, message, flags):
    with pytest.raises(PersonaError, match=message):
        read_text(tmp_path, "a.csv", content)
    assert sorted(read_text(tmp_path, "a.csv", content, **flags).pairs) == TWO


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("question,text\nIs it far?,Very.\nBy bus?,By boat.\n", "'question' may hold what each row answers"),
        ("Line,NPC Reply\nIs it far?,Very far.\n", "--post-column and --response-column"),
        ("Player Line,NPC Line\nIs it far?,Very far.\n", "--post-column and --response-column"),
        ("dialog\n\"['a', 'b']\"\n\"['c', 'd']\"\n", "lists or objects"),
        ('dialogue\n"A: a\nB: b"\n"A: c\nB: d"\n', "a whole conversation in each cell"),
        ("prompt,reply\na,b\n,c\n,d\n", "2 of 3 rows would be dropped(?s:.*)empty text"),
        (
            "thread,text\n0,a\n" + "".join(f"{n},b\n" for n in range(20)),
            "19 of 21 rows(?s:.*)no post or reply",
        ),
        (f"speaker,text\nA,a\n{'B' * 5000},b\n", "line 3: the speaker's name has 5,000 characters"),
        ("text\n### Human: a### Assistant: b\n[INST] c [/INST] d\n", "a whole conversation in each cell"),
        ("NPC,Player Says,Line\nIda,Is it far?,Very.\n", "'Player Says' may hold what each row answers"),
    ],
    ids=range(10),
)
def test_a_table_that_would_be_misread_is_refused_with_the_cause(tmp_path, content, message):
    with pytest.raises(PersonaError, match=message):
        read_text(tmp_path, "a.csv", content)


def test_dropping_most_rows_can_be_accepted(tmp_path):
    read = read_text(tmp_path, "a.csv", "prompt,reply\na,b\n,c\n,d\n", max_dropped=1)
    assert read.pairs == TWO[:1]
    assert "2 rows are dropped (empty text)" in read.warnings


def test_names_that_end_in_a_usual_word_are_understood(tmp_path):
    content = (
        "Draft,by me\nNPC,Player Line,NPC Reply,Mood\nIda,Hello,Go away.,cross\nIda,Why so?,I am busy.,calm\n"
    )
    read = read_text(tmp_path, "a.csv", content)
    assert (read.pairs, read.who) == ([("Hello", "Go away."), ("Why so?", "I am busy.")], [("Ida",)] * 2)
    assert read_text(tmp_path, "a.csv", content, attributes=("mood",)).who == [("cross",), ("calm",)]


def test_nested_fields_are_columns(tmp_path):
    records = json_lines({"by": {"Nick": who, "tags": [1]}, "text": who.lower()} for who in "AB")
    assert read_text(tmp_path, "a.jsonl", records, speaker_column="by.nick").who == [("B", "A")]


def test_names_inside_the_text_are_the_speakers(tmp_path):
    read = read_text(tmp_path, "a.csv", "line\nAda: a\nBo: b\nAda: c\n")
    assert (read.pairs, read.who) == ([("a", "b"), ("b", "c")], [("Bo", "Ada"), ("Ada", "Bo")])


def test_an_empty_row_divides_a_table_without_conversations_unless_all_rows_have_one(tmp_path):
    content = "speaker,text\n\nA,a\nB,b\n,\nC,c\nD,d\n"
    read = read_text(tmp_path, "a.csv", content)
    assert read.pairs == TWO
    assert "an empty row starts a new conversation" in read.warnings
    assert len(read_text(tmp_path, "a.csv", content, conversation_column="none").pairs) == 3
    assert read_text(tmp_path, "a.csv", "speaker,text\n\nA,a\n\nB,b\n\n").pairs == TWO[:1]


def test_an_id_given_once_holds_for_the_rows_below(tmp_path):
    assert read_text(tmp_path, "a.csv", "scene,speaker,text\nInn,A,a\n,B,b\nMill,A,c\n,B,d\n").pairs == TWO


def test_a_merged_cell_counts_in_each_of_its_rows(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        for number, row in enumerate([("speaker", "post", "reply"), ("", "a", "b"), ("", "c", "d")], 1):
            sheet.write_row(number, 1, row)
        sheet.merge_range("B3:B4", "Ida")
    read = Read(tmp_path / "a.xlsx")
    assert (read.pairs, read.who) == (TWO, [("Ida",)] * 2)


@pytest.mark.parametrize("direction", ["[sighs]", "(Sighs).", "*sighs*"])
def test_a_cell_that_is_only_a_direction_is_no_turn(tmp_path, direction):
    content = f"speaker,text\nA,[low] a\nB,b (waves)\nA,{direction}\nB,c\nA,:(\n"
    read = read_text(tmp_path, "a.csv", content)
    assert read.pairs == [("[low] a", "b (waves)"), ("c", ":(")]
    assert "--directions remove" in read.warnings
    assert read_text(tmp_path, "a.csv", content, directions="remove").pairs == [("a", "b"), ("c", ":(")]
    assert (direction, "c") in read_text(tmp_path, "a.csv", content, directions="keep").pairs


@pytest.mark.parametrize(
    ("name", "content", "flags"),
    [
        ("a.txt", "A: a\nB: b\n", {"speaker_column": "who"}),
        ("a.txt", "A: a\nB: b\n", {"na_value": "NA"}),
        ("a.csv", "text,to\na,A\nb,B\n", {"addressee_column": "to"}),
        ("a.csv", "text\na\nb\n", {"sheet": "one"}),
        ("a.csv", "text\na\nb\n", {"tool_calls": True}),
        ("a.jsonl", '{"turns": ["a", "b"]}', {"conversation_column": "id"}),
        ("a.jsonl", '{"turns": ["a", "b"]}', {"speaker_column": "author.name"}),
    ],
)
def test_a_flag_that_no_reader_follows_is_an_error(tmp_path, name, content, flags):
    with pytest.raises(PersonaError, match=f"--{next(iter(flags)).replace('_', '-')}.* applies to nothing"):
        read_text(tmp_path, name, content, **flags)


def test_a_flag_that_only_some_files_follow_names_the_others(tmp_path):
    paths = write(tmp_path, "a.csv", "by,text\nA,a\nB,b\n"), write(tmp_path, "b.txt", "C: c\nD: d\n")
    read = Read(*paths, speaker_column="by")
    assert read.pairs == TWO
    assert read.warnings == f"{paths[1]}: --speaker-column by applies to nothing in this file."


def test_a_placeholder_and_a_lone_speaker_are_pointed_out(tmp_path):
    warnings = read_text(tmp_path, "a.csv", "speaker,text\n" + "A,TODO\n" * 20).warnings
    assert "100% of the replies are 'TODO'" in warnings
    assert "In 19 of 19 pairs a speaker follows themself" in warnings
