"""A backbone behind the service."""

import shutil
import signal

import openai
import pytest

from benchmarks.processes import Redis, Service, wait_until
from model_core.bundle import write_manifest

KIT = {"profile": {"name": "Kit", "job": "cook"}, "max_length": 6}


@pytest.fixture(scope="module")
def served(character_bundle, profile_bundle, tmp_path_factory):
    folder = tmp_path_factory.mktemp("character")
    bundle = shutil.copytree(character_bundle, folder / character_bundle.name)
    with Redis(folder) as redis, Service([profile_bundle, bundle], folder, redis_url=redis.url) as service:
        service.bundle = bundle
        yield service


def test_any_keys_reach_it_and_the_cache_tells_personas_apart(served):
    first = served.respond("Hello", **KIT)
    assert (first["model"], first["cached"]) == ("toy-character", False)
    wait_until(
        lambda: served.respond("Hello", max_length=6, profile={"Job": "cook", "name": "Kit"})["cached"]
    )
    assert not served.respond("Hello", **KIT, description="Shy.")["cached"]
    assert served.respond("Hello", profile={"mood": "glad"})["model"] == "toy-profile"


@pytest.mark.parametrize("search", [{}, {"strategy": "paper"}, {"strategy": "sample", "seed": 3}])
def test_every_strategy_ranks_candidates_for_pick(served, search):
    reply = served.respond("How is the soup?", **KIT, **search, n=3, pick=2)
    assert reply["response"] == reply["candidates"][1]["text"] != reply["candidates"][0]["text"]


def test_system_messages_describe_it_and_a_long_card_is_cut_to_fit(served):
    with openai.OpenAI(base_url=f"{served.url}/v1", api_key="unused", max_retries=0) as client:

        def chat(model, system):
            messages = [{"role": "system", "content": system}, {"role": "user", "content": "Ahoy"}]
            return client.chat.completions.create(model=model, messages=messages, max_tokens=6).choices[0]

        for model, fields in (
            ("toy-character:Ada", {"speaker": "Ada"}),
            ("toy-character:hat=red", {"profile": {"hat": "red"}}),
        ):
            choice = chat(model, "You sail.")
            reply = served.respond("Ahoy", description="You sail.", max_length=6, **fields)
            assert (reply["response"], reply["cached"]) == (choice.message.content, True)
        assert chat("toy-character", "A very long card. " * 2000).message.content
        assert "toy-character:Bo" in [model.id for model in client.models.list()]


def test_it_runs_on_while_its_files_are_overwritten_and_then_reloads(served):
    before = served.respond("Are you there?", **KIT, strategy="paper")
    data = served.bundle / "step.int8.data"
    whole = data.read_bytes()
    data.write_bytes(b"")
    assert served.respond("Are you there?", **KIT, strategy="paper", n=2)["response"] == before["response"]
    data.write_bytes(whole + b"\0")
    (served.bundle / "manifest.json").unlink()
    write_manifest(served.bundle)
    served.send(signal.SIGHUP)
    wait_until(lambda: served.respond("Are you there?", **KIT)["version"] != before["version"])
