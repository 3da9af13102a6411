"""A character model against other engines on its base model, in turns: in process, and then over HTTP.

python -m benchmarks.backbone --llama-cpp BIN_FOLDER --gguf Q8_0_FILE
"""

import argparse
import tempfile
import time
from pathlib import Path

import httpx
import uvloop

from benchmarks import backbone_peers as peers
from benchmarks.backbone_peers import BATCH, POST, REPLY
from benchmarks.processes import Process, Service, free_port, wait_until
from benchmarks.race import lead, race, timed
from benchmarks.traffic import closed_loop, percentile_ms, random_posts, resident_mb
from model_core.backbone.character import Character
from model_core.checkpoint import ModelSpec
from model_core.options import usable_cores
from persona_serve import Responder
from persona_serve.locations import locate

PROFILE = {
    "name": "Ines",
    "job": "ferry pilot",
    "home": "a small stone hut on the far bank of the river Aar",
    "fare": "4 coins",
    "mood": "wary",
}
"""With its markers, peers.PERSONA tokens long."""


def requests(spec, **fields):
    lengths = {"min_length": REPLY, "max_length": REPLY}
    return (
        {"post": post, "profile": PROFILE} | lengths | fields for post in random_posts(spec.tokenizer, POST)
    )


def ours(bundle, runtime, beams):
    responder = Responder(bundle, device="cpu", runtime=runtime)
    endless = requests(responder.engines[0].spec, beam_size=beams)

    def decode(batch):
        return [
            REPLY * (each.candidates[0].finish_reason == "length") for each in responder.respond_many(batch)
        ]

    return timed(decode, lambda count: [next(endless) for _ in range(count)], REPLY)


def in_process(options, base, folder):
    cores, systems = usable_cores(), {}
    for beams in (1, 3):
        for runtime in ("litert", "onnx"):
            systems[f"persona-serve, {runtime}", beams] = (ours, options.bundle, runtime, beams)
        systems["onnxruntime-genai, int4", beams] = (peers.genai, base, folder, beams)
        systems["CTranslate2, int8", beams] = (peers.ctranslate2, base, folder, cores, beams)
    systems["llama.cpp, Q8_0", 1] = (peers.llama_cpp, options.llama_cpp, options.gguf, cores)
    found = race(systems, options.rounds, BATCH)
    print(f"| system | beams | one request, ms | replies/s, batch {BATCH} |\n|---|---|---|---|")
    for (name, beams), (milliseconds, rate) in found.items():
        print(f"| {name} | {beams} | {milliseconds:.0f} | {rate:.1f} |")
    for mine, theirs in ((3, 3), (3, 1), (1, 1)):
        rivals = [
            figures for (name, beams), figures in found.items() if beams == theirs and "persona" not in name
        ]
        print(
            f"Our beam {mine} against the fastest beam {theirs}:",
            lead(found["persona-serve, litert", mine], rivals),
        )


def over_http(options, spec, folder):
    port, chat = free_port(), spec.chat
    command = [
        options.llama_cpp / "llama-server",
        "--model",
        options.gguf,
        "--port",
        port,
        "--host",
        "127.0.0.1",
    ]
    command += [
        "--threads",
        usable_cores(),
        "--parallel",
        BATCH,
        "--ctx-size",
        256 * BATCH,
        "--flash-attn",
        "on",
    ]
    persona = Character.of(PROFILE).tokens(chat, spec.architecture.window)
    greedy = {"n_predict": REPLY, "ignore_eos": True, "temperature": 0, "top_k": 1, "cache_prompt": True}
    prompts = (
        {"prompt": [*persona, *chat.join_turns([chat.encode(post)], 1024)[0], chat.bos]} | greedy
        for post in random_posts(chat, POST)
    )
    with Process(command, folder, port):
        wait_until(lambda: httpx.get(f"http://127.0.0.1:{port}/health", trust_env=False).is_success)
        started = time.perf_counter()
        with Service([options.bundle], folder, threads="", cache_ttl=0) as service:
            wait_until(lambda: service.client.get("/readyz").is_success)
            ready, idle = time.perf_counter() - started, resident_mb(service.process.pid)
            loads = {
                "llama-server, greedy": (port, prompts, "/completion"),
                "persona-serve, beam 3": (service.port, requests(spec), "/respond"),
                "persona-serve, beam 1": (service.port, requests(spec, beam_size=1), "/respond"),
            }
            print(f"| over HTTP | one connection, ms | replies/s, {BATCH} connections |\n|---|---|---|")
            for name, figures in _in_turns(loads, options.rounds).items():
                print("| {} | {:.0f} | {:.1f} |".format(name, *figures))
            print(
                f"Ready after {ready:.1f} s in {idle:.0f} MB; {resident_mb(service.process.pid):.0f} MB now."
            )


def _in_turns(loads, rounds):
    alone, together, seconds = ({name: [] for name in loads} for _ in range(3))
    for _ in range(rounds):
        for name, (port, endless, path) in loads.items():
            alone[name] += uvloop.run(closed_loop(port, endless, 1, 1, path))[0]
            answers, took = uvloop.run(closed_loop(port, endless, BATCH, 4, path))
            if failed := [answer for answer in answers if answer.status != 200]:
                raise SystemExit(f"{name} failed: {failed[0]}")
            together[name] += answers
            seconds[name].append(took)
    return {
        name: (percentile_ms(alone[name], 50), len(together[name]) / sum(seconds[name])) for name in loads
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("bundle", nargs="?", type=locate, default="demo-character")
    parser.add_argument("--llama-cpp", type=Path, required=True, help="the folder of its programs")
    parser.add_argument("--gguf", type=Path, required=True, help="the base model, converted for it")
    parser.add_argument("--rounds", type=int, default=4)
    parser.add_argument("--keep", type=Path, help="a folder that keeps the peers' models for the next run")
    options = parser.parse_args()
    spec = ModelSpec.load(options.bundle)
    with tempfile.TemporaryDirectory() as scratch:
        in_process(options, spec.base.name, options.keep or Path(scratch))
        over_http(options, spec, scratch)


if __name__ == "__main__":
    main()
