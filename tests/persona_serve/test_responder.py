import json
import shutil
import subprocess
import sys

import pytest

from model_core.engine import Engine
from model_core.options import EngineOptions
from model_core.request import Request
from persona_serve import PersonaError, RequestError, Responder

POST = "How is the soup?"


@pytest.fixture(scope="module")
def responder(profile_bundle, speaker_bundle):
    return Responder([profile_bundle, str(speaker_bundle)])


def test_the_persona_fields_choose_the_model(responder):
    replies = responder.respond_many(
        [{"post": POST, "speaker": "bo", "addressee": 3}, {"post": POST, "profile": {"mood": "GLAD"}}]
    )
    assert [(reply.model, reply.response) for reply in replies] == [
        ("toy-speaker", "Hmm. the soup is late"),
        ("toy-profile", "Ahoy! the soup is fine"),
    ]


def test_pick_takes_from_the_final_ranking_whatever_n_is(responder):
    ranking = [c.text for c in responder.respond(POST, strategy="paper", n=16).candidates]
    assert len(ranking) >= 3
    second = responder.respond(POST, strategy="paper", pick=2)
    assert (second.response, [c.text for c in second.candidates]) == (ranking[1], ranking[:1])
    assert responder.respond(POST, strategy="paper", pick=16).response == ranking[-1]


def test_a_fresh_seed_is_returned_and_repeats_its_sample(responder):
    fields = {"strategy": "sample", "temperature": 5, "top_p": 1, "n": 8}
    first, second = (responder.respond(POST, **fields) for _ in range(2))
    assert first.seed != second.seed
    assert responder.respond(POST, seed=first.seed, **fields) == first


def test_truncated_says_that_something_was_not_read(responder):
    cases = [
        {"post": POST, "history": ["Well"] * 2},
        {"post": POST * 20},
        {"post": POST, "history": ["Well"] * 3},
    ]
    replies = responder.respond_many({"speaker": 1} | case for case in cases)
    assert [reply.truncated for reply in replies] == [False, True, True]


def test_explain_covers_the_response_token_by_token(responder):
    reply = responder.respond(POST, profile={"mood": "sad"}, explain=True)
    assert "".join(token.text for token in reply.explain) == reply.response
    for token in reply.explain:
        assert list(token.attributes) == ["mood", "place"]
        assert sum(token.attributes.values()) == pytest.approx(1, abs=1e-3)
        assert 0 <= token.gate <= 1


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"post": " \n"}, "post: It is empty"),
        ({"post": "\ud800"}, "post"),
        ({"post": "x" * 4001}, "4000"),
        ({"beam": 2}, "Did you mean beam_size"),
        ({"model": "none"}, "Valid: toy-profile, toy-speaker"),
        ({"speaker": "Dee"}, "Valid: Ada, Bo, Cy"),
        ({"speaker": True}, "speaker"),
        ({"speaker": 1, "profile": {"mood": "sad"}}, "No loaded model takes profile with speaker"),
        ({"model": "toy-profile", "speaker": 1}, "takes no speaker"),
        ({"history": ["Hi"], "profile": {}}, "without history"),
        ({"temperature": 1}, "only to sampling"),
        ({"seed": 4, "profile": {}}, "seed changes nothing"),
        ({"strategy": "sample", "beam_size": 2}, "does not apply"),
        ({"speaker": 1, "explain": True}, "explain needs"),
        ({"min_length": 5, "max_length": 4}, "above max_length"),
    ],
)
def test_a_bad_request_names_its_cause(responder, fields, message):
    with pytest.raises(RequestError, match=message):
        responder.respond(**{"post": POST} | fields)


def test_the_cache_key_covers_all_that_a_reply_depends_on(speaker_bundle, tmp_path):
    (tmp_path / "words").write_text("soup")
    options = [{}, {"precision": "fp32"}, {"runtime": "torchscript"}, {"block_extra": tmp_path / "words"}]
    engines = [Engine(speaker_bundle, EngineOptions(**each)) for each in options]
    keys = [engine.prepare(Request(post=POST)).key for engine in engines]
    changes = {
        "speaker": 1,
        "addressee": 1,
        "history": ["Hi"],
        "strategy": "paper",
        "beam_size": 2,
        "pick": 2,
    }
    changes |= {"n": 2, "min_length": 2, "max_length": 5, "seed": 1, "post": "Hm"}
    requests = [{name: value} for name, value in changes.items()]
    requests += [
        {"strategy": "sample", "seed": 1, **more} for more in ({}, {"top_p": 0.5}, {"temperature": 2})
    ]
    keys += [engines[0].prepare(Request(**{"post": POST} | fields)).key for fields in requests]
    assert len(set(keys)) == len(keys)
    assert engines[0].prepare(Request(post=POST, speaker="ADA")).key == keys[len(engines)]
    assert engines[0].prepare(Request(post=POST, strategy="sample")).key is None


def test_the_cache_key_covers_the_profile_and_explain(profile_bundle):
    engine = Engine(profile_bundle)
    attributes = engine.describe()["attributes"]
    profiles = [{key: value} for key, values in attributes.items() for value in values]
    both = {key: values[0] for key, values in attributes.items()}

    def key(**fields):
        return engine.prepare(Request(post=POST, **fields)).key

    keys = [
        key(profile=each, explain=explain) for each in [None, both, *profiles] for explain in (False, True)
    ]
    assert len(set(keys)) == len(keys) > 8
    assert key(profile=dict(reversed(both.items()))) == key(profile=both)


def test_an_operators_block_list_holds_in_search(speaker_bundle, tmp_path):
    (tmp_path / "words").write_text("The Soup\n")
    reply = Responder(speaker_bundle, block_extra=tmp_path / "words").respond(POST, n=4)
    assert not any("the soup " in f"{candidate.text} " for candidate in reply.candidates)


def test_two_bundles_of_one_name_are_refused(speaker_bundle, tmp_path):
    with pytest.raises(PersonaError, match="Two bundles are named"):
        Responder([speaker_bundle, shutil.copytree(speaker_bundle, tmp_path / speaker_bundle.name)])


def persona(*arguments):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    return subprocess.Popen([sys.executable, "-m", "persona_serve", *map(str, arguments)], **pipes)


def test_respond_answers_each_line_as_it_comes_and_puts_errors_in_place(speaker_bundle):
    line = json.dumps({"post": POST, "speaker": "Ada"}).encode()
    with persona("respond", speaker_bundle) as process:
        process.stdin.write(b"\xef\xbb\xbf" + line + b"\r\n")
        process.stdin.flush()
        assert json.loads(process.stdout.readline())["response"] == "Ahoy! the soup is fine"
        out, errors = process.communicate(b"not json\n\n" + b"x" * (2 << 20) + b"\n\xff\n" + line)
    replies = [json.loads(each) for each in out.splitlines()]
    assert ["error" in reply for reply in replies] == [True, True, True, False]
    assert "1 MiB" in replies[1]["error"]
    assert (process.returncode, b"3 of the lines" in errors) == (1, True)


def test_a_missing_bundle_is_one_line_without_a_traceback(tmp_path):
    with persona("respond", tmp_path / "none") as process:
        errors = process.communicate(b"")[1].decode()
    assert process.returncode == 1
    assert errors.startswith("error: There is no bundle at")
    assert errors.count("\n") == 1
