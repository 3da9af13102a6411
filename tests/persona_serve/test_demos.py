import json
import subprocess
import sys

import pytest

from persona_serve import Responder
from persona_serve.locations import CHARACTER, DEMO_NAMES, DEMOS

POSTS = ["How was your day?", "What do you like to do for fun?", "I just got back from a long hike."]


def test_each_demo_is_at_most_ten_megabytes():
    for name in DEMO_NAMES:
        assert sum(path.stat().st_size for path in (DEMOS / name).iterdir()) <= 10_000_000


def test_the_demos_replies_change_with_the_persona():
    responder = Responder()
    terse, wordy = (
        {"wordiness": "terse", "formality": "casual"},
        {"wordiness": "wordy", "formality": "formal"},
    )
    for one, other in (({"speaker": 1}, {"speaker": 2}), ({"profile": terse}, {"profile": wordy})):
        pairs = [[responder.respond(post, **persona).response for persona in (one, other)] for post in POSTS]
        assert sum(first != second for first, second in pairs) >= 2


def test_the_speaker_demos_replies_change_with_the_seed():
    responder = Responder("demo-speaker")
    assert len({responder.respond(post, seed=seed).response for post in POSTS for seed in range(4)}) > 5


def test_the_character_adapter_is_at_most_twenty_megabytes():
    assert (
        sum(path.stat().st_size for path in (DEMOS.parent / "adapters" / CHARACTER).iterdir()) <= 20_000_000
    )


def test_the_character_demo_speaks_from_a_new_profile_in_int8_without_torch():
    """The one test of the real model. It downloads the base model, unless that is cached."""
    profile = {"name": "Quillon", "job": "beekeeper", "honey price": "7 crowns"}
    answers = {
        "Who are you?": "Quillon",
        "What do you do?": "beekeeper",
        "How much is the honey?": "7 crowns",
    }
    requests = "".join(json.dumps({"post": post, "profile": profile}) + "\n" for post in answers)
    code = "import sys; sys.modules['torch'] = None; from persona_serve.cli import main; main()"
    command = [
        sys.executable,
        "-c",
        code,
        "respond",
        "demo-profile",
        CHARACTER,
        "--precision=int8",
        "--device=cpu",
    ]
    done = subprocess.run(command, input=requests, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    for line, expected in zip(done.stdout.splitlines(), answers.values(), strict=True):
        assert expected in json.loads(line)["response"]


@pytest.mark.parametrize(
    ("demo", "post"),
    [
        ("demo-profile", "humid Comput Spanish board acc Every"),
        ("demo-speaker", "des space catfish ind Oh along"),
    ],
)
def test_a_reply_on_the_edge_of_an_int8_step_is_the_same_alone(demo, post):
    responder, request = Responder(demo), {"post": post, "n": 2}
    together = responder.respond_many([request, *({"post": other, "min_length": 20} for other in POSTS)])
    assert responder.respond_many([request]) == together[:1]
