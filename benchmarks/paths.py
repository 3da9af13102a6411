"""Every other way to ask for a reply: strategies, lengths, personas, runtimes and the command line.

python -m benchmarks.paths BUNDLE...
"""

import argparse
import json
import statistics
import subprocess
import sys
import time
from copy import copy
from itertools import islice

from benchmarks.traffic import random_posts
from model_core.bundle import TORCHSCRIPT
from model_core.checkpoint import ModelSpec
from persona_serve import Responder
from persona_serve.locations import locate

STEPS = {"min_length": 12, "max_length": 12}
CASES = {  # post tokens, request fields, options
    "default": (12, {}, {}),
    "`paper`": (12, {"strategy": "paper"}, {}),
    "`sample`": (12, {"strategy": "sample"}, {}),
    "beam 1": (12, {"beam_size": 1}, {}),
    "beam 16": (12, {"beam_size": 16}, {}),
    "1-token post": (1, {}, {}),
    "500-token post": (500, {}, {}),
    "20 earlier turns, all new": (12, {"history": 20}, {}),
    "a new 100-token persona": (12, {"description": 100}, {}),
    "128 steps": (12, {"min_length": 128, "max_length": 128}, {}),
    "ONNX fp32": (12, {}, {"precision": "fp32"}),
    "TorchScript fp32": (12, {}, {"runtime": "torchscript"}),
}


def median_seconds(responder, requests, size, budget):
    times, began = [], time.perf_counter()
    while len(times) < 3 or time.perf_counter() < began + budget:
        batch, before = list(islice(requests, size)), time.perf_counter()
        if errors := [outcome for outcome in responder.respond_many(batch) if isinstance(outcome, Exception)]:
            raise errors[0]
        times.append(time.perf_counter() - before)
    return statistics.median(times[1:])


def cell(bundle, tokens, fields, options):
    """`history` is a number of turns, and `description` a number of tokens. Each request gets new ones."""
    spec = ModelSpec.load(bundle)
    takes = {"history": spec.architecture.history, "description": spec.base}
    if (options and not (bundle / TORCHSCRIPT).exists()) or not all(takes.get(name, True) for name in fields):
        return ""
    responder, posts = Responder(bundle, device="cpu", **options), random_posts(spec.tokenizer, tokens)
    makers = {
        "history": lambda turns: list(islice(posts, turns)),
        "description": lambda size: " ".join(islice(posts, size // tokens)),
    }
    requests = (
        {"post": post[:4000]}
        | STEPS
        | {name: makers.get(name, copy)(value) for name, value in fields.items()}
        for post in posts
    )
    alone, batched = (median_seconds(responder, requests, size, 0.4) for size in (1, 32))
    return f"{1000 * alone:.1f} ms, {32 / batched:.{int(batched > 1)}f}/s"


def command_line(bundle, lines):
    posts = islice(random_posts(ModelSpec.load(bundle).tokenizer, 12), lines)
    given, began = "".join(json.dumps({"post": post}) + "\n" for post in posts).encode(), time.perf_counter()
    command = [sys.executable, "-m", "persona_serve", "respond", bundle]
    answered = subprocess.run(command, input=given, stdout=subprocess.PIPE, check=True).stdout.count(b"\n")
    print(
        f"persona respond {bundle.name}: {answered} lines in {time.perf_counter() - began:.2f} s", flush=True
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("bundles", nargs="+", type=locate)
    parser.add_argument("--lines", type=int, default=100_000, help="for persona respond, on the first bundle")
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    options = parser.parse_args()
    print("| 12 steps |", " | ".join(bundle.name for bundle in options.bundles), "|")
    for name in options.cases:
        cells = (cell(bundle, *CASES[name]) for bundle in options.bundles)
        print(f"| {name} |", " | ".join(cells), "|", flush=True)
    for lines in (1, options.lines):
        command_line(options.bundles[0], lines)


if __name__ == "__main__":
    main()
