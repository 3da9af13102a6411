import re
import subprocess
import sys

import pytest

from model_core.decoding.numbers import numbers_in
from model_core.decoding.search import Hypothesis
from model_core.lines.sheet import FALLBACK, Sheet
from model_core.request import Request
from persona_serve import PersonaError, RequestError, Responder
from tests.lines import LANTERN, OFF_TOPIC, export, write

SHORT = {"max_length": 4}


@pytest.fixture(scope="module")
def village(village_bundle):
    return Responder(village_bundle, threads=1)


@pytest.fixture(scope="module")
def quest(speaker_bundle, tmp_path_factory):
    """On a recurrent model that knows Ada, and not Smith."""
    folder = tmp_path_factory.mktemp("quest")
    sheet = write(
        folder / "lines.csv",
        "speaker,cue,reply,stage,mood",
        "Smith,How much is a sword?,50 gold.,2,",
        "Smith,How much is a shield?,30 gold.,,",
        "Smith,Really?,Truly.,,",
        "Smith,Really!,Calm down.,,",
        "Smith,Hello,Yes?,,",
        "Smith,Hello,Out!,,angry",
        "SMITH,Hello,You again!,2,Angry",
        "ada,Hello,Hi from Ada.,1,",
    )
    export(speaker_bundle, folder / "quest", "--lines", sheet, "--attributes", "stage,mood")
    return Responder(folder / "quest", threads=1)


def job_for(responder, post, **fields):
    return responder.engines[0].prepare(Request(post=post, **fields))


def prompt(responder, post, **fields):
    """The turns that the backbone reads, each starting with its role."""
    job = job_for(responder, post, **fields)
    text = responder.engines[0].spec.tokenizer.decode([*job.persona, *job.source])
    return re.findall(r"(?:system|user|assistant)\n.*?(?=\n(?:user|assistant))", text, re.DOTALL)


def test_every_cue_returns_its_own_line_in_any_case_and_punctuation(village, village_bundle):
    for speaker, cue, text, (stage,) in Sheet.load(village_bundle).lines:
        for post in (cue, cue.upper(), f"  ...{cue.lower().strip('?')}!!") if cue != FALLBACK else ():
            reply = village.respond(post, speaker=speaker, profile={"stage": stage or None}, n=2, min_match=1)
            assert text in [candidate.text for candidate in reply.candidates]
            assert (reply.source, reply.match, reply.cue) == ("line", 1, cue)


def test_a_paraphrase_gets_the_line_as_written_whatever_the_history(village):
    alone = village.respond("What does a lamp cost?", speaker="hilda")
    assert (alone.response, alone.source, alone.cue) == (LANTERN, "line", "How much is a lantern?")
    assert 0.4 < alone.match < 1
    history = ["How much is rope?", "Rope is 3 silver a coil."] * 9
    assert village.respond("What does a lamp cost?", speaker="Hilda", history=history, max_length=1) == alone


@pytest.mark.parametrize("post", ["How much is a horse?", "what does a piano cost", "Where is the castle?"])
def test_a_question_for_another_things_price_or_place_gets_no_line(village, post):
    assert village.respond(post, speaker="Hilda", max_length=2).source == "generated"
    assert village.respond("What does a lamp cost?", speaker="Hilda").cue == "How much is a lantern?"


def test_an_everyday_cue_answers_to_its_other_wordings(village):
    posts = ["So long, Hilda", "Hey Hilda, got a mission for me?", "Much appreciated, cheers"]
    cues = [village.respond(post, speaker="Hilda").cue for post in posts]
    assert cues == ["Goodbye", "Do you have any work for me?", "Thank you"]


def test_a_distant_post_gets_a_fallback_line_or_else_a_generated_reply(village):
    generated = village.respond(OFF_TOPIC, speaker="Hilda", **SHORT)
    assert (generated.source, generated.cue) == ("generated", None)
    assert generated.match < village.engines[0].describe()["lines"]["min_match"]
    fallbacks = [village.respond(OFF_TOPIC, speaker="Tobin", seed=seed) for seed in (0, 1)]
    assert {(reply.source, reply.cue) for reply in fallbacks} == {("line", FALLBACK)}
    assert fallbacks[0].response != fallbacks[1].response


def test_a_request_can_move_the_threshold_or_choose_the_source(village):
    def source(post, **fields):
        return village.respond(post, speaker="Hilda", **fields).source

    assert source("What does a lamp cost?", min_match=0.95, **SHORT) == "generated"
    assert source(OFF_TOPIC, min_match=0) == source(OFF_TOPIC, source="line") == "line"
    assert source("Hello", source="generated", **SHORT) == "generated"


def test_an_operator_can_too(village_bundle, speaker_bundle):
    only = Responder(village_bundle, source="line", threads=1)
    only.engines[0].warm_up()
    assert only.respond(OFF_TOPIC, speaker="Hilda", **SHORT).source == "line"
    with pytest.raises(RequestError, match="only replies whose source is line"):
        only.respond("Hello", speaker="Hilda", source="generated")
    strict = Responder(village_bundle, min_match=1, threads=1)
    assert strict.respond("Hello there", speaker="Hilda", **SHORT).source == "generated"
    with pytest.raises(PersonaError, match="no bundle has authored lines"):
        Responder(speaker_bundle, min_match=0.5)


def test_the_seed_takes_a_cues_replies_in_turn_and_n_and_pick_list_them(village):
    first, second, third = (village.respond("Hi!", speaker="Hilda", seed=seed).response for seed in range(3))
    assert first == third != second
    reply = village.respond("Hi!", speaker="Hilda", n=2, pick=2)
    assert ([candidate.text for candidate in reply.candidates], reply.response) == ([first, second], second)
    drawn = village.respond("Hi!", speaker="Hilda", strategy="sample")
    assert drawn.response == (first, second)[drawn.seed % 2]


def test_a_speaker_never_gives_anothers_line(village):
    lines = village.respond("How much is a lantern?", speaker="Tobin", min_match=0, n=16).candidates
    assert len(lines) == 9
    assert LANTERN not in [line.text for line in lines]
    [engine] = village.engines
    ranked = [Hypothesis(text, -1, (), True) for text in (f"Well. {LANTERN.upper()}", "Ask Hilda.")]
    tobin, hilda = (
        job_for(village, "Hello", speaker=name, source="generated") for name in ("Tobin", "Hilda")
    )
    assert engine.reply(tobin, ranked).response == "Ask Hilda."
    assert engine.reply(hilda, ranked).response == ranked[0].text
    assert "another speaker's line" in str(engine.reply(tobin, ranked[:1]))


@pytest.mark.parametrize("history", [[], ["Halt"], ["Hi", "Halt"]])
def test_a_backbone_reads_the_profile_and_some_of_the_speakers_own_lines(village, village_bundle, history):
    system, *turns = prompt(village, OFF_TOPIC, speaker="Hilda", history=history)
    assert "name: Hilda\nhome: Millbrook\njob: shopkeeper\nA brisk" in system
    roles, texts = zip(*(turn.split("\n") for turn in turns), strict=True)
    assert roles == ("user", "assistant") * (len(turns) // 2) + ("user",)
    own = [(line.cue, line.reply) for line in Sheet.load(village_bundle).lines if line.speaker == "Hilda"]
    assert {texts[0:2], texts[2:4]} <= set(own)
    assert " ".join(texts).endswith(" ".join([*history, OFF_TOPIC]))


def test_a_generated_reply_states_only_numbers_that_it_was_told(village):
    fields = {"speaker": "Hilda", "profile": {"age": 61}, "history": ["I have two coins", "Good"]}
    post = "Is a lamp 7 silver?"
    assert job_for(village, post, min_match=1, **fields).numbers == {"61", "2", "7"}
    assert "12" in job_for(village, post, source="generated", **fields).numbers
    drawn = village.respond(OFF_TOPIC, speaker="Hilda", strategy="sample", temperature=10, seed=1, n=16)
    assert not any(numbers_in(candidate.text) for candidate in drawn.candidates)


def test_a_reply_does_not_depend_on_its_batch(village):
    posts = [
        "What does a lamp cost?",
        OFF_TOPIC,
        "Hello",
        "I could do with a long piece of rope, if you have one",
    ]
    requests = [
        {"post": post, "speaker": name, **SHORT} for post in posts for name in ("Hilda", "Tobin", None)
    ]
    assert village.respond_many(requests) == [village.respond(**request) for request in requests]


def test_the_cache_key_covers_what_chooses_a_line_and_is_the_same_in_any_process(village, village_bundle):
    changes = [{}, {"speaker": "Tobin"}, {"seed": 1}, {"source": "generated"}, {"n": 2}]
    changes += [{"profile": {"stage": "goat found"}}]
    keys = [job_for(village, "Any quests?", **{"speaker": "Hilda"} | change).key for change in changes]
    assert len(set(keys)) == len(changes)
    request = Request(post="1 2 3 4 5 6 7 8 9", speaker="Hilda", source="generated")
    script = (
        "import sys, persona_serve; from model_core.request import parse_request as parse\n"
        "print(persona_serve.Responder(sys.argv[1]).engines[0].prepare(parse(sys.argv[2])).key)"
    )
    printed = subprocess.check_output(
        [sys.executable, "-c", script, village_bundle, request.model_dump_json()]
    )
    assert printed.decode().strip() == village.engines[0].prepare(request).key


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"speaker": "Hilde"}, "Unknown speaker 'Hilde'. Valid: Ada, Bo, Hilda, Tobin"),
        ({"source": "line"}, "names no speaker"),
        ({"source": "line", "speaker": "Ada"}, "Ada has no lines"),
        ({"source": "line", "speaker": "Hilda", "max_length": 5}, "max_length does not apply"),
        ({"source": "generated", "min_match": 0.5}, "min_match does not apply"),
        ({"source": "generated", "seed": 3}, "seed changes nothing"),
        ({"speaker": "Hilda", "temperature": 1.0}, "applies only to sampling"),
    ],
)
def test_a_field_that_cannot_apply_is_refused_even_for_a_cue(village, fields, message):
    with pytest.raises(RequestError, match=message):
        village.respond("Hello", **fields)


def test_a_request_for_lines_goes_to_a_model_that_has_them(village_bundle, speaker_bundle):
    both = Responder([speaker_bundle, village_bundle], threads=1)
    assert both.respond("Hello", speaker="Hilda").model == "village"
    assert both.respond("Hello", speaker="Ada").match is None
    assert both.respond("Hello", speaker="Ada", min_match=0.5, **SHORT).model == "village"
    with pytest.raises(RequestError, match="no authored lines"):
        both.respond("Hello", model=speaker_bundle.name, source="line")


@pytest.mark.parametrize(
    ("profile", "expected"),
    [
        (None, "Yes?"),
        ({"mood": "glad"}, "Yes?"),
        ({"Mood": "ANGRY"}, "Out!"),
        ({"mood": "angry", "stage": 1}, "Out!"),
        ({"mood": "angry", "stage": 2.0}, "You again!"),
    ],
)
def test_the_line_that_suits_the_profile_best_is_given(quest, profile, expected):
    assert {quest.respond("hey", speaker="Smith", profile=profile, seed=n).response for n in (0, 1)} == {
        expected
    }


def test_a_line_that_is_ruled_out_does_not_pass_its_question_to_a_neighbour(quest):
    replies = [quest.respond("How much is a sword?", speaker="Smith", profile={"stage": n}) for n in (2, 1)]
    assert (replies[0].response, replies[1].source) == ("50 gold.", "generated")
    with pytest.raises(RequestError, match="rules out all"):
        quest.respond("Hello", speaker="Ada", profile={"stage": 2}, source="line")


def test_cues_that_differ_only_in_punctuation_keep_their_own_lines(quest):
    assert [quest.respond(post, speaker="Smith").response for post in ("really?", "really!")] == [
        "Truly.",
        "Calm down.",
    ]


def test_a_recurrent_model_keeps_its_speakers_and_generates_for_new_ones(quest, speaker_bundle):
    assert [speaker["name"] for speaker in quest.engines[0].describe()["speakers"]] == [
        "Ada",
        "Bo",
        "Cy",
        "Smith",
    ]
    assert quest.respond("Hello", speaker=1).response == "Hi from Ada."
    plain = Responder(speaker_bundle, threads=1)
    for name, known in (("Ada", "Ada"), ("Smith", None)):
        generated = quest.respond("How is the soup?", speaker=name, profile={"stage": 1}, min_match=1)
        assert generated.response == plain.respond("How is the soup?", speaker=known).response
    with pytest.raises(RequestError, match=r"Unknown profile key 'stag'\. Valid: stage, mood"):
        quest.respond("Hello", speaker="Smith", profile={"stag": 1})


def test_a_profile_model_generates_with_the_speakers_profile(profile_bundle, tmp_path):
    sheet = write(tmp_path / "lines.csv", "speaker,cue,reply", "Smith,Good morning,Yes?")
    speakers = write(tmp_path / "speakers.csv", "speaker,mood,place", "Smith,sad,north")
    export(profile_bundle, tmp_path / "cast", "--lines", sheet, "--speakers", speakers)
    cast, plain = Responder(tmp_path / "cast"), Responder(profile_bundle)
    assert cast.respond("good morning", speaker="Smith").response == "Yes?"
    job = job_for(cast, OFF_TOPIC, speaker="Smith", profile={"place": "south"})
    assert job.persona == job_for(plain, OFF_TOPIC, profile={"mood": "sad", "place": "south"}).persona
