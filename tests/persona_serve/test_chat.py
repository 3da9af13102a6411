import json
import os
import re
import shlex
import subprocess

import pytest
from typer.testing import CliRunner

from benchmarks.processes import PERSONA
from model_core.errors import RequestError
from persona_serve.chat.terminal import COLOURS
from persona_serve.cli import app
from persona_serve.responder import Responder
from tests.lines import LANTERN, OFF_TOPIC

SOUP, BOAT = "How is the soup?", "Did you see the boat?"


@pytest.fixture(scope="module")
def responder(profile_bundle, speaker_bundle):
    return Responder([profile_bundle, speaker_bundle])


@pytest.fixture
def chat(profile_bundle, speaker_bundle):
    """The output for these input lines, without the opening lines."""

    def chat(*lines, options=(), env=None, bundles=(profile_bundle, speaker_bundle)):
        arguments = ["chat", *map(str, bundles), *options]
        typed = "\n".join(lines).encode(errors="surrogateescape")
        result = CliRunner().invoke(app, arguments, typed, env=env, catch_exceptions=False)
        assert result.exit_code == 0
        return result.output.split("/help.", 1)[1].splitlines()[1:]

    return chat


def copied(line):
    return json.loads(shlex.split(line)[-1])


def test_the_speaker_option_chooses_the_model_and_turns_become_history(chat, responder):
    first, _, curl, _, fresh = chat(
        SOUP, BOAT, "/curl", "/new", "", BOAT, "/curl", options=["--speaker", "bo"]
    )
    reply = responder.respond(SOUP, speaker="Bo").response
    assert re.fullmatch(rf"bo> {re.escape(reply)}  \(\d+ ms\)", first)
    read = responder.engines[1].spec.architecture.history
    assert copied(curl) == {
        "model": "toy-speaker",
        "post": BOAT,
        "history": [SOUP, reply][-read:],
        "speaker": "bo",
    }
    assert "history" not in copied(fresh)


def test_attributes_and_fields_are_set_and_cleared(chat, responder):
    lines = chat(
        "/set PLACE = south",
        "/set n=2",
        SOUP,
        "/set place=",
        "/set n=",
        SOUP,
        "/curl",
        options=["--set", "mood=sad"],
    )
    reply = responder.respond(SOUP, profile={"mood": "sad", "place": "south"}, n=2)
    assert lines[0].startswith(f"sad, south> {reply.response}  ")
    assert [line.split(maxsplit=1) for line in lines[1:3]] == [
        [f"{c.score:.2f}", c.text] for c in reply.candidates
    ]
    assert copied(lines[-1]) == {"model": "toy-profile", "post": SOUP, "profile": {"mood": "sad"}}


def test_a_persona_of_another_model_starts_a_chat_with_that_model(chat):
    lines = chat("/set explain=true", SOUP, "/set speaker=Cy", SOUP, "/curl")
    assert copied(lines[-1]) == {"model": "toy-speaker", "post": SOUP, "speaker": "Cy"}


@pytest.mark.parametrize(
    ("command", "names"), [("/compare", ["Ada", "Bo", "Cy"]), ("/compare speaker=Cy, Ada", ["Cy", "Ada"])]
)
def test_compare_answers_the_last_post_as_each_persona(chat, responder, command, names):
    rows = chat(SOUP, command, options=["--set", "model=toy-speaker"])[1:]
    expected = [[name, responder.respond(SOUP, speaker=name).response] for name in names]
    assert [re.split(r"\s{2,}", row)[:2] for row in rows] == expected


def test_the_copied_request_repeats_a_sampled_reply(chat, responder):
    post = "it's $(a) `b` \x1b[2J 雨"
    shown, curl = chat("/set strategy=sample", "/set temperature=5", post, "/curl")
    request = copied(curl)
    assert curl.isprintable()
    assert request["post"] == post
    assert f"> {responder.respond(**request).response}  " in shown
    assert f"seed {request['seed']}" in shown


@pytest.mark.parametrize("profile", [{"mood": "sad", "place": "south"}, {"mood": "sad"}, {"place": "south"}])
def test_explain_colours_each_token_by_its_heaviest_given_attribute(chat, responder, profile):
    options = [f"--profile={key}={value}" for key, value in profile.items()]
    env = {"FORCE_COLOR": "1", "TERM": "xterm", "NO_COLOR": None}
    (line,) = chat("/set explain=true", BOAT, options=options, env=env)
    codes = {"mood": "34", "place": "33"}
    assert COLOURS[:2] == ("blue", "yellow")
    tokens = responder.respond(BOAT, profile=profile, explain=True).explain
    expected = [(codes[max(profile, key=token.attributes.get)], token.text) for token in tokens]
    assert re.findall(r"\x1b\[(?:4;)?(3\d)m([^\x1b]*)", line) == expected


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("/set mood=[bold]cross\x1b[2J", "[bold]cross"),
        ("/set colour=red", "Unknown name 'colour'"),
        ("/set mood", "NAME=VALUE"),
        ("/set n=many", "n: "),
        ("/set temperature=0.5", "only to sampling"),
        ("/set speaker=Nobody", "Ada, Bo, Cy"),
        ("/set model=none", "Unknown model"),
        ("/compare", "message first"),
        ("/exit", "/quit"),
        ("caf\udce9", "post: "),
        ("x" * 4001, "4000"),
    ],
    ids=lambda text: ascii(text[:20]),
)
def test_a_mistake_gets_a_message_and_changes_nothing(chat, line, message):
    error, _, curl = chat(line, SOUP, "/curl", "/quit", SOUP)
    assert error.startswith("error: ")
    assert message in error
    assert error.isprintable()
    assert copied(curl) == {"model": "toy-profile", "post": SOUP}


def test_a_character_takes_any_keys_and_a_description(chat, profile_bundle, character_bundle):
    options = ["--profile", "name=Brom", "--profile", "home_town=Oslo", "--description", "42"]
    changes = [
        "/set profile.Home town=",
        "/set profile.seed=a=b",
        "/set profile.mood=sad",
        "/set max_length=2",
    ]
    shown, curl = chat(*changes, SOUP, "/curl", options=options, bundles=[profile_bundle, character_bundle])
    assert shown.startswith("Brom> ")
    assert shown.endswith("ms, cut off)")
    assert copied(curl) == {
        "model": "toy-character",
        "post": SOUP,
        "description": "42",
        "profile": {"name": "Brom", "seed": "a=b", "mood": "sad"},
        "max_length": 2,
    }


def test_a_mistyped_field_does_not_become_a_profile_key(chat, character_bundle):
    error, _, unlisted, curl = chat(
        "/set temprature=2", SOUP, "/compare profile.job", "/curl", bundles=[character_bundle]
    )
    assert all(hint in error for hint in ("Did you mean temperature", "profile.temprature=VALUE"))
    assert "List the values" in unlisted
    assert "profile" not in copied(curl)


@pytest.mark.parametrize(
    ("argument", "personas"),
    [
        ("", {name: {"speaker": name} for name in ("Ada", "Bo")}),
        ("profile.job=cook, spy", {job: {"profile": {"job": job}} for job in ("cook", "spy")}),
        ('description="Old, wise",Shy', {text: {"description": text} for text in ("Old, wise", "Shy")}),
    ],
)
def test_characters_are_compared_by_speaker_key_or_description(chat, character_bundle, argument, personas):
    rows = chat("/set max_length=4", SOUP, f"/compare {argument}", bundles=[character_bundle])[1:]
    respond = Responder(character_bundle).respond
    for row, (label, fields) in zip(rows, personas.items(), strict=True):
        assert row.startswith(label)
        assert respond(SOUP, max_length=4, **fields).response in row


def test_authored_replies_are_marked_and_a_sheets_attribute_can_be_set(chat, village_bundle):
    typed = ["How much is a lantern?", OFF_TOPIC, "/compare speaker=Tobin", "/set source=line"]
    work = ["/set Stage=goat found", "Do you have any work for me?", "/compare stage=,goat found"]
    line, generated, fallback, home, *stages = chat(
        *typed, *work, options=["--speaker=Hilda"], bundles=[village_bundle], env={"COLUMNS": "200"}
    )
    assert line.startswith(f"Hilda> {LANTERN}  (authored, match 1.00, ")
    assert "(generated, best match 0." in generated
    assert "authored fallback" in fallback
    assert "the goat is home" in home
    assert ["run off" in row for row in stages] == [True, False]


def test_a_bad_option_stops_the_command(chat):
    with pytest.raises(RequestError, match="Unknown speaker"):
        chat(options=["--speaker", "Nobody"])


def test_in_a_terminal_it_prompts_and_ends_at_ctrl_d(speaker_bundle, responder):
    keyboard, terminal = os.openpty()
    try:
        os.write(keyboard, f"{SOUP}\n\x04".encode())
        ran = subprocess.run(
            [*PERSONA, "chat", speaker_bundle], stdin=terminal, capture_output=True, text=True, timeout=60
        )
    finally:
        os.close(keyboard)
        os.close(terminal)
    assert (ran.returncode, ran.stderr) == (0, "")
    assert f"you> no persona> {responder.respond(SOUP, model='toy-speaker').response}" in ran.stdout
