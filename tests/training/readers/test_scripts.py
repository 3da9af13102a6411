import pytest

from model_core.errors import PersonaError
from tests.training.readers.reading import read_text

PAIRS = [("Is the tide out?", "Not yet."), ("Not yet.", "Then we wait.")]
WHO = [("PILOT", "MATE"), ("MATE", "PILOT")]
SAVED = {
    "bold.md": "---\nauthor: Me\n---\n# Dock\n\n**MATE:** Is the tide out?\n\n**PILOT**: Not **yet**.\n\n"
    "**MATE** *(sadly)*: Then we wait.\n",
    "bullets.txt": "- **MATE:** Is the tide out?\n- __PILOT:__ Not yet.\n> MATE: Then we wait.\n",
    "table.md": "| speaker | text |\n|---|:---|\n| MATE | Is the tide out? |\n| PILOT | Not yet. |\n"
    "| MATE | Then we wait. |\n",
    "timed.txt": "[10:01] MATE: Is the tide out?\n[10:02] PILOT: Not yet.\nMATE (10:03): Then we wait.\n",
    "above.md": "**MATE**\nIs the tide out?\n\n**PILOT**\nNot yet.\n\n**MATE**\nThen we wait.\n",
    "a.fountain": "Title: Tide\n\nEXT. DOCK - DAY\n\nGulls. A sign: KEEP OUT.\n\nMATE\n"
    "Is the tide out?\n\n@PILOT (O.S.)\n(yawns)\nNot yet. [[too curt?]]\n\n"
    "MATE\nThen we wait.\n\nCUT TO:\n\n.LATER\n\nPILOT\nNow.\n",
    "indented.txt": """FADE IN:

12   EXT. DOCK - DAY                                  12

     A GULL
     lands on a post.

                         MATE
               Is the tide
                         (MORE)

                                                        2.

                         MATE (CONT'D)
               out?
                         PILOT (V.O.)
                    (over the radio,
                    yawning)
               Not yet.
     The radio dies.

                         MATE

               Then we wait.
""",
}


@pytest.mark.parametrize("name", SAVED)
def test_a_script_as_people_write_it_gives_the_clean_pairs(tmp_path, name):
    read = read_text(tmp_path, name, SAVED[name])
    assert (read.pairs, read.who) == (PAIRS, WHO)


def test_smileys_do_not_enclose_a_direction(tmp_path):
    content = "Ada: Rain :( then sun :-) (waves) bye\nBo:(nods) Good ;)\n"
    assert read_text(tmp_path, "a.txt", content).pairs == [("Rain :( then sun :-) bye", "Good ;)")]
    assert read_text(tmp_path, "a.txt", content, directions="keep").pairs[0][1] == "(nods) Good ;)"


def yarn(**nodes):
    return "".join(f"title: {title}\nposition: 1,2\n---\n{body}\n===\n" for title, body in nodes.items())


@pytest.mark.parametrize("name", ["a.yarn", "a.yarn.txt"])
def test_yarn_lines_lose_their_headers_tags_commands_and_markup(tmp_path, name):
    content = yarn(
        Inn="// a note\nPlayer: A [b]room[/b]? #line:1 #calm\n<<set $a to 1>>\nHost: Number \\#2. // or 3",
        Barn="Player: Hay?\nBoy: At 10:30.",
    )
    read = read_text(tmp_path, name, content)
    assert read.pairs == [("A room?", "Number #2."), ("Hay?", "At 10:30.")]
    assert read.who == [("Host", "Player"), ("Boy", "Player")]


@pytest.mark.parametrize("hero", ["Player", "Mae"])
def test_a_branch_answers_the_line_above_its_options(tmp_path, hero):
    body = f"Cook: Well?\n-> Soup\n    {hero}: Soup, please.\n    Cook: Hot.\n"
    body += f"-> No\n    {hero}: Nothing.\n    Cook: Go."
    assert read_text(tmp_path, "a.yarn", yarn(A=body)).pairs == [
        ("Well?", "Soup, please."),
        ("Soup, please.", "Hot."),
        ("Well?", "Nothing."),
        ("Nothing.", "Go."),
    ]


def test_an_option_is_the_players_line_and_what_follows_answers_every_branch(tmp_path):
    body = "-> Soup? <<if $a>>\n\tCook: Hot.\n-> Bread?\n\t<<if $b>>\n"
    body += "\tCook: Stale.\n\t<<else>>\n\tCook: Fresh.\n\t<<endif>>\nBoy: Yum."
    read = read_text(tmp_path, "a.yarn", yarn(A=body))
    assert read.pairs[:3] == [("Soup?", "Hot."), ("Bread?", "Stale."), ("Bread?", "Fresh.")]
    assert read.pairs[3:] == [("Hot.", "Yum."), ("Stale.", "Yum."), ("Fresh.", "Yum.")]
    assert read.who[0] == ("Cook", "Player")


@pytest.mark.parametrize("option", ["-> Mill?\n    <<jump Mill>>", "[[Mill?|Mill]]"])
def test_a_jump_leads_to_its_node_even_in_a_loop(tmp_path, option):
    content = yarn(
        Hub=f"Ann: Ask.\n{option}", Mill="=> Ann: Shut.\n=> Ann: Burnt.\n<<jump Hub>>\nAnn: Unreached."
    )
    assert sorted(read_text(tmp_path, "a.yarn", content).pairs) == [
        ("Ask.", "Mill?"),
        ("Burnt.", "Ask."),
        ("Mill?", "Burnt."),
        ("Mill?", "Shut."),
        ("Shut.", "Ask."),
    ]


def test_an_open_condition_is_reported_with_its_line(tmp_path):
    with pytest.raises(PersonaError, match=r"line 4: this <<if>> has no <<endif>>"):
        read_text(tmp_path, "a.yarn", yarn(A="<<if $a>>\nA: a\nB: b"))


def test_yarns_strings_table_has_a_conversation_for_each_node_of_each_file(tmp_path):
    rows = [("A: a", "x"), ("B: [i]b[/i]", "x"), ("A: c", "y"), ("C: d", "y")]
    content = "language,id,text,file,node,lineNumber\n" + "".join(
        f"en,1,{t},{f}.yarn,Start,1\n" for t, f in rows
    )
    read = read_text(tmp_path, "a.csv", content)
    assert (read.pairs, read.who) == ([("a", "b"), ("c", "d")], [("B", "A"), ("C", "A")])


SUBTITLES = "1\n00:00:01,000 --> 00:00:02,000\nA: a\n\n2\n00:00:03,000 --> 00:00:04,000\nB: b\n"


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.srt", SUBTITLES, "is subtitles.*conversation, speaker and text"),
        ("a.txt", SUBTITLES, "is subtitles"),
        ("a.txt", 'label start:\n    e "Hi: you"\n', "Ren'Py"),
        ("a.txt", "=== gate ===\nA: a\n* [Go]\n  B: b\n-> END\n", "Ink"),
        ("a.log", "[10:00] <ann> bo: hi\n[10:01] <bo> ann: yes\n", "IRC log"),
        ("a.docx", b"PK\0\xff", "formatted document"),
        ("a.json", '[{"mapping": {}, "current_node": "a"}]', "ChatGPT export"),
        ("a.csv", "ID,Timestamp,Contents,Attachments\n1,2024-01-01,a,\n", "only your own side"),
        ("a.txt", "It rained.\nNote: wet\nWarning: cold\nWe left.\nIt was late.\n", "too few of its lines"),
        ("a.txt", "Date: today\nSubject: tea\nDate: then\nSubject: cake\n", "names of fields"),
        ("a.txt", "Red: a\nBlue: b\nGreen: c\nPink: d\nGrey: e\n", "hardly any name"),
    ],
)
def test_what_is_no_script_is_refused_with_the_cause(tmp_path, name, content, message):
    with pytest.raises(PersonaError, match=message):
        read_text(tmp_path, name, content)
