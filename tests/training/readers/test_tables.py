import csv
import gzip
import io
import json

import polars
import pytest
from hypothesis import given
from hypothesis import strategies as st

from model_core.errors import PersonaError
from tests.training.readers.reading import Read, json_lines, workbook, write

HEADER = ["conversation", "speaker", "text"]
ROWS = [
    [1, "Zoë", "Hello, you."],
    [1, "NA", "null"],
    [1, "Zoë", 'Say "no"; twice'],
    [2, "NA", "NA"],
    [2, "Zoë", "7"],
]
PAIRS = [("Hello, you.", "null"), ("null", 'Say "no"; twice'), ("NA", "7")]
WHO = [("NA", "Zoë"), ("Zoë", "NA"), ("Zoë", "NA")]
RECORDS = [dict(zip(HEADER, row, strict=True)) for row in ROWS]


def as_csv(rows=(HEADER, *ROWS), **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n", **dialect}).writerows(rows)
    return text.getvalue()


SAVED = {
    "clean.csv": as_csv(),
    "bom-crlf.CSV": "\ufeff" + as_csv(lineterminator="\r\n"),
    "old-mac.csv": as_csv(lineterminator="\r"),
    "semicolons.csv": "sep=;\n" + as_csv(delimiter=";"),
    "quoted.csv": as_csv(quoting=csv.QUOTE_ALL),
    "tabs.tsv": as_csv(delimiter="\t"),
    "unquoted.tsv": "".join("\t".join(map(str, row)) + "\n" for row in (HEADER, *ROWS)),
    "tabs.txt": as_csv(delimiter="\t"),
    "zipped.csv.gz": gzip.compress(as_csv().encode()),
    "title.csv": "Dialogue\nSaved on Monday, by me\n\n" + as_csv(),
    "empty-rows.csv": as_csv([HEADER, [], ROWS[0], ["", "", ""], [" "], *ROWS[1:], []]),
    "plural.csv": as_csv([[" Episodes", "CHARACTERS ", "Lines"], *ROWS]),
    "ids.csv": as_csv([["Dialogue_ID", "name", "Utterance"], *ROWS]),
    "spaces.csv": as_csv(
        [
            HEADER,
            [" 1", " Zoë ", " Hello,\n you. "],
            [1, "na", "null"],
            *ROWS[2:],
        ]
    ),
    "index.csv": as_csv([["", *HEADER, ""], *([n, *row, ""] for n, row in enumerate(ROWS))]),
    "lines.jsonl": json_lines(RECORDS),
    "array.json": json.dumps([{key.upper(): value for key, value in r.items()} for r in RECORDS], indent=1),
}


@pytest.mark.parametrize("name", SAVED)
def test_a_table_as_people_save_it_gives_the_clean_pairs(tmp_path, name):
    read = Read(write(tmp_path, name, SAVED[name]))
    assert (read.pairs, read.who) == (PAIRS, WHO)
    assert set(read.dropped) <= {"above the header"}


def test_parquet_and_workbooks_give_the_clean_pairs(tmp_path):
    polars.DataFrame(RECORDS).write_parquet(tmp_path / "a[1].parquet")
    book = workbook(
        tmp_path / "a.xlsx", notes=[["To do"]], talk=[[], ["Title"], HEADER, *ROWS[:4], [], [2, "Zoë", 7]]
    )
    for path in (tmp_path / "a[1].parquet", book):
        assert (Read(path).pairs, Read(path).who) == (PAIRS, WHO)
    assert Read(book).places["above the header"] == [f"{book}, row 2"]


def test_several_sheets_of_turns_need_the_flag(tmp_path):
    book = workbook(tmp_path / "a.xlsx", one=[HEADER, *ROWS[:3]], two=[HEADER, *ROWS[3:]])
    with pytest.raises(PersonaError, match=r"'one', 'two'.*--sheet"):
        Read(book)
    assert Read(book, sheet="Two").pairs == PAIRS[2:]


def test_one_workbook_can_hold_turns_and_speakers(tmp_path):
    book = workbook(
        tmp_path / "a.xlsx", cast=[["name", "age"], ["NA", 30], ["Zoë", 41]], talk=[HEADER, *ROWS]
    )
    assert Read(book, speakers=book).who == [("30",), ("41",), ("41",)]


@given(
    st.lists(st.text('ab ,;"\t\n|é', min_size=1).filter(str.strip), min_size=2, max_size=6),
    st.sampled_from(",;"),
)
def test_any_text_survives_a_csv_writer(tmp_path_factory, texts, delimiter):
    content = as_csv([HEADER, *([1, "Ada", text] for text in texts)], delimiter=delimiter)
    read = Read(write(tmp_path_factory.getbasetemp(), "any.csv", content))
    assert [reply for _, reply in read.pairs] == [" ".join(text.split()) for text in texts[1:]]


@given(st.permutations([1, 1, 1, 2, 2]))
def test_interleaved_conversations_give_the_same_pairs(tmp_path_factory, order):
    waiting = {1: iter(ROWS[:3]), 2: iter(ROWS[3:])}
    content = as_csv([HEADER, *(next(waiting[conversation]) for conversation in order)])
    assert sorted(Read(write(tmp_path_factory.getbasetemp(), "mixed.csv", content)).pairs) == sorted(PAIRS)


def test_no_pair_spans_two_files_even_if_they_were_joined(tmp_path):
    first, second = (as_csv([HEADER, [1, "A", x], [1, "B", y]]) for x, y in ("ab", "cd"))
    joined = Read(write(tmp_path, "joined.csv", first + "\ufeff" + second))
    apart = Read(write(tmp_path, "a.csv", first), write(tmp_path, "b.csv", second))
    assert joined.pairs == apart.pairs == [("a", "b"), ("c", "d")]


def test_conversation_ids_are_text(tmp_path):
    content = "episode,speaker,text\n011,A,a\n011,B,b\n11,A,c\n11,B,d\n"
    assert Read(write(tmp_path, "a.csv", content)).pairs == [("a", "b"), ("c", "d")]


def test_no_pair_is_made_across_an_empty_or_overlong_turn(tmp_path):
    path = write(tmp_path, "a.csv", f"speaker,text\nA,a\nB, \nA,c\nB,d\nA,{'x' * 100_001}\nB,f\n")
    read = Read(path)
    assert read.pairs == [("c", "d")]
    assert read.dropped == {"empty text": 1, "text too long": 1, "no post or reply": 2}
    assert read.places["empty text"] == [f"{path}, line 3"]


def test_each_row_of_a_table_of_pairs_is_one_pair(tmp_path):
    read = Read(write(tmp_path, "a.csv", "Prompts,Replies,speaker,addressee\na,b,A,B\n,x,A,B\nc,d,B,\n"))
    assert (read.pairs, read.who) == ([("a", "b"), ("c", "d")], [("A", "B"), ("B", None)])
    assert read.dropped == {"empty text": 1}


@pytest.mark.parametrize(
    ("content", "message", "flags"),
    [
        ("line,speaker,text\n1,A,a\n2,B,b\n", "'line' or 'text'.*--text-column", {"text_column": "TEXT"}),
        ("role,name,text\nx,A,a\ny,B,b\n", "'role' or 'name'.*--speaker-column", {"speaker_column": "name"}),
        ("who,said\nA,a\nB,b\n", "no text column.*'who', 'said'", {"text_column": "said"}),
        ("message,reply\na,b\n", "--text-column.*--post-column", {"post_column": "message"}),
        (
            "season,episode,text\n1,1,a\n1,1,b\n2,1,c\n",
            "'season' or 'episode'.*--conversation-column",
            {"conversation_column": "season+episode"},
        ),
        (
            "call,text\nx,a\nx,b\ny,\ny,\n",
            "'call' may tell conversations apart",
            {"conversation_column": "call"},
        ),
    ],
)
def test_doubt_about_a_column_asks_for_the_flag_that_settles_it(tmp_path, content, message, flags):
    path = write(tmp_path, "a.csv", content)
    with pytest.raises(PersonaError, match=message):
        Read(path)
    assert Read(path, **flags).pairs == [("a", "b")]


def test_a_row_that_sounds_like_a_header_stays_a_row(tmp_path):
    read = Read(write(tmp_path, "a.csv", "who,text\nA,a\nuser,Message\n"), speaker_column="who")
    assert read.pairs == [("a", "Message")]


@pytest.mark.parametrize("bad", ["1,B,well, no", "1,B", '1,B,"never closed', '1,B,"said" twice', ",B,whose"])
def test_a_malformed_row_stops_with_its_line_or_is_skipped_alone(tmp_path, bad):
    content = f'conversation,speaker,text\n1,A,"a\na"\n1,B,b\n{bad}\n1,A,c\n1,B,six"\n'
    path = write(tmp_path, "a.csv", content)
    with pytest.raises(PersonaError, match=r"a\.csv, line 5: .*--skip-malformed"):
        Read(path)
    read = Read(path, skip_malformed=True)
    assert read.pairs == [("a a", "b"), ("c", 'six"')]
    assert read.places == {"malformed row": [f"{path}, line 5"]}


def test_quotes_in_unquoted_tsv_are_text(tmp_path):
    content = 'speaker\ttext\nA\t"Hi," he said\nB\t"open\nA\tshut"\n'
    assert Read(write(tmp_path, "a.tsv", content)).pairs == [('"Hi," he said', '"open'), ('"open', 'shut"')]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_another_encoding_is_refused_until_it_is_named(tmp_path, encoding):
    path = write(tmp_path, "a.csv", as_csv().encode(encoding))
    with pytest.raises(PersonaError, match="--encoding"):
        Read(path)
    assert Read(path, encoding=encoding).who == WHO


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "", "is empty"),
        ("a.csv", "speaker,text\n", "no pairs"),
        ("a.csv.gz", gzip.compress(as_csv().encode())[:-9], "not a whole gzip"),
        ("a.xlsx", "speaker,text\n", "not a readable workbook"),
        ("a.parquet", "speaker,text\n" * 9, "not a readable Parquet"),
        ("a.jsonl", '{"text": "a"}\n\n{"text": \n', "line 3: this is not valid JSON"),
        ("a.jsonl", '{"text": "\\ud83d"}\n', "line 1: .*half of a character"),
        ("a.json", '[\n{"text": "a"},\n[1]\n]', "line 3: this is not a JSON object"),
        ("a.json", '[\n{"text": "a"},\n{"text": a}]', "line 3: this is not valid JSON"),
        ("a.json", '[{"text": "a"},', "cut short"),
    ],
    ids=lambda value: str(value)[:8] if isinstance(value, str) else "bytes",
)
def test_an_unreadable_file_gets_a_message_with_the_cause(tmp_path, name, content, message):
    with pytest.raises(PersonaError, match=message):
        Read(write(tmp_path, name, content))


def test_a_folder_means_its_data_files_each_once(tmp_path):
    table = write(tmp_path, "turns.csv", as_csv())
    speakers = write(tmp_path, "speakers.csv", "speaker,mood\nNA,glad\n")
    write(tmp_path, "README.txt", "Note: one\nNote: two\n")
    assert Read(tmp_path, table, speakers=speakers).pairs == PAIRS
    with pytest.raises(PersonaError, match="--speakers"):
        Read(tmp_path)
    with pytest.raises(PersonaError, match="does not exist"):
        Read(tmp_path / "absent.csv")
