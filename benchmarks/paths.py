"""Every other way to ask for a reply: strategies, beam sizes, post lengths, runtimes and the command line.

python -m benchmarks.paths BUNDLE...
"""

import argparse
import json
import statistics
import subprocess
import sys
import time
from itertools import islice
from pathlib import Path

from benchmarks.traffic import random_posts
from persona_serve import Responder

STEPS = {"min_length": 12, "max_length": 12}
CASES = {  # post tokens, request fields, options
    "default": (12, {}, {}),
    "`paper`": (12, {"strategy": "paper"}, {}),
    "`sample`": (12, {"strategy": "sample"}, {}),
    "beam 1": (12, {"beam_size": 1}, {}),
    "beam 16": (12, {"beam_size": 16}, {}),
    "1-token post": (1, {}, {}),
    "500-token post": (500, {}, {}),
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
    if options.get("precision") and not (bundle / "step.fp32.onnx").exists():
        return ""
    responder = Responder(bundle, device="cpu", **options)
    posts = random_posts(responder.engines[0].spec.tokenizer, tokens)
    requests = ({"post": post[:4000]} | STEPS | fields for post in posts)
    alone, batched = (median_seconds(responder, requests, size, 0.4) for size in (1, 32))
    return f"{1000 * alone:.1f} ms, {32 / batched:.0f}/s"


def command_line(bundle, lines):
    posts = islice(random_posts(Responder(bundle).engines[0].spec.tokenizer, 12), lines)
    given, began = "".join(json.dumps({"post": post}) + "\n" for post in posts).encode(), time.perf_counter()
    command = [sys.executable, "-m", "persona_serve", "respond", bundle]
    answered = subprocess.run(command, input=given, stdout=subprocess.PIPE, check=True).stdout.count(b"\n")
    print(
        f"persona respond {bundle.name}: {answered} lines in {time.perf_counter() - began:.2f} s", flush=True
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("bundles", nargs="+", type=Path)
    parser.add_argument("--lines", type=int, default=100_000, help="for persona respond, on the first bundle")
    options = parser.parse_args()
    print("| 12 steps |", " | ".join(bundle.name for bundle in options.bundles), "|")
    for name, case in CASES.items():
        print(f"| {name} |", " | ".join(cell(bundle, *case) for bundle in options.bundles), "|", flush=True)
    for lines in (1, options.lines):
        command_line(options.bundles[0], lines)


if __name__ == "__main__":
    main()
