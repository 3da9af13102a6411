from persona_serve import Responder
from persona_serve.locations import DEMO_NAMES, DEMOS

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
