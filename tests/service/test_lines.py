import os
import subprocess
from pathlib import Path

import pytest

from benchmarks.processes import require_program
from persona_serve import Responder
from tests.lines import EXAMPLES, LANTERN, OFF_TOPIC
from tests.service.calls import Call, RiggedService

GSON = Path("/usr/share/java/gson.jar")
QUEUE = 8


@pytest.fixture(scope="module")
def village(village_bundle, tmp_path_factory):
    settings = {"queue_size": QUEUE, "timeout": 60, "min_match": 0.3}
    with RiggedService([village_bundle], tmp_path_factory.mktemp("village"), **settings) as service:
        yield service


def test_a_line_says_where_it_came_from_and_is_cached(village):
    first, second = (village.respond("What does a lamp cost?", speaker="Hilda") for _ in range(2))
    assert (first["response"], first["source"], first["cue"]) == (LANTERN, "line", "How much is a lantern?")
    assert (first["cached"], second) == (False, first | {"cached": True})


def test_models_lists_the_cast_and_its_lines(village):
    [model] = village.client.get("/models").json()["models"]
    assert model["profiles"]["Tobin"]["job"] == "gate guard"
    assert model["lines"] == {
        "count": 26,
        "speakers": {"Hilda": 15, "Tobin": 11},
        "attributes": {"stage": ["goat found"]},
        "min_match": 0.3,
        "encoder": "Xenova/all-MiniLM-L6-v2",
    }


def test_a_batch_mixes_lines_generated_replies_and_errors(village, village_bundle):
    requests = [
        {"post": post, "speaker": "Hilda", "max_length": 3} for post in ("Bye", OFF_TOPIC, "Rope, please")
    ]
    body = {"requests": [{"post": "Hi", "speaker": "Nobody"}, *requests]}
    error, *replies = village.client.post("/respond/batch", json=body).json()["responses"]
    assert "Unknown speaker" in error["error"]
    assert [reply["source"] for reply in replies] == ["line", "generated", "line"]
    assert replies == [reply.model_dump() for reply in Responder(village_bundle).respond_many(requests)]


def test_the_openai_route_gives_lines(village):
    def chat(post, **fields):
        messages = [{"role": "system", "content": "Stay in character."}, {"role": "user", "content": post}]
        body = {"model": "village:Hilda", "messages": messages, "max_tokens": 2, **fields}
        reply = village.client.post("/v1/chat/completions", json=body).json()
        return reply["source"], reply["choices"][0]["message"]["content"]

    assert chat("What does a lamp cost?", temperature=0.8) == ("line", LANTERN)
    assert chat("Hello", seed=1) != chat("Hello", seed=2)
    assert "Tobin" in chat("Any quests?", profile={"stage": "goat found"})[1]
    assert chat(OFF_TOPIC)[0] == chat("Hello", source="generated", seed=1, min_match=0)[0] == "generated"
    assert chat(OFF_TOPIC, source="line", temperature=0.8)[0] == "line"


def test_a_long_request_takes_several_places_and_lines_pass_a_full_queue(village):
    with village.stalled():
        long = Call(village, post="soup " * 400, beam_size=16, max_length=64)
        village.wait_for("persona_queued", 1)
        assert village.client.post("/respond", json={"post": "One more", "max_length": 2}).status_code == 503
        assert village.respond("Any bread?", speaker="Hilda")["source"] == "line"
        long.hang_up()
        village.wait_for("persona_queued", 0)
        short = Call(village, post="One more", max_length=2)
        village.wait_for("persona_queued", 1)
    assert short.finish()[0] == 200


@pytest.mark.parametrize("client", ["respond.mjs", "Respond.java"])
def test_the_client_snippets_get_a_line(village, client):
    command = [require_program("node")] if client.endswith("js") else [require_program("javac")]
    if client.endswith("java"):
        if not GSON.is_file():
            (pytest.fail if os.environ.get("CI") else pytest.skip)("libgoogle-gson-java is not installed.")
        command = [require_program("java"), "-XX:TieredStopAtLevel=1", "-cp", GSON]
    arguments = EXAMPLES / "clients" / client, village.url, "Hilda", 'What does a "lamp" cost?'
    assert subprocess.check_output([*command, *arguments], text=True) == f"line: {LANTERN}\n"
