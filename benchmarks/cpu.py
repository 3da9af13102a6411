"""Beam search on the CPU at the profile paper's size: ours and the peers', taking turns in one run.

python -m benchmarks.cpu WHOLE_BUNDLE SCREENED_BUNDLE

The bundles are one `--preset paper` profile run, exported with `--shortlist 0` and with the default.
"""

import argparse
import multiprocessing
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.peers import BATCH, BEAM, LENGTH, PEERS, VOCABULARY
from benchmarks.traffic import random_posts
from model_core.options import usable_cores

OURS = "persona-serve"


def ours(bundle):
    from persona_serve import Responder

    responder = Responder(bundle, device="cpu")
    spec = responder.engines[0].spec
    profile = {key: values.labels[0] for key, values in spec.personas.attributes.items()}
    fields = {
        "profile": profile,
        "strategy": "paper",
        "beam_size": BEAM,
        "min_length": LENGTH,
        "max_length": LENGTH,
    }
    posts = random_posts(spec.tokenizer, LENGTH)

    def decode(requests):
        replies = responder.respond_many(requests)
        return [LENGTH * (reply.candidates[0].finish_reason == "length") for reply in replies]

    return decode, lambda count: [{"post": next(posts), **fields} for _ in range(count)]


def peer(name, setting, folder, shortlist):
    random = np.random.default_rng(0)
    decode = PEERS[name][0](setting, folder, usable_cores(), shortlist)
    return decode, lambda count: random.integers(10, VOCABULARY, (count, LENGTH)).tolist()


def serve_timings(pipe, start, arguments):
    """Each system has a process of its own, so that none shares a thread pool or a crash with another."""
    decode, make_posts = start(*arguments)
    while True:
        count, repeats = pipe.recv()
        times = []
        for _ in range(10 + 2 * repeats):
            posts, began = make_posts(count), time.perf_counter()
            lengths = decode(posts)
            if statistics.median(lengths) == LENGTH:  # Marian has no least length, so it may end early
                times.append(time.perf_counter() - began)
            if len(times) > repeats:  # the first warms the caches
                break
        else:
            raise SystemExit(f"{arguments} does not take {LENGTH} steps: {lengths}")
        pipe.send(times[1:])


def ask(pipe, count, repeats):
    pipe.send((count, repeats))
    times = pipe.recv()
    time.sleep(0.2)  # its threads stop spinning
    return times


def race(systems, rounds):
    """For each system, its milliseconds for one request and its replies a second in batches."""
    context, pipes = multiprocessing.get_context("spawn"), {}
    for label, (start, *arguments) in systems.items():
        pipe, other = context.Pipe()
        context.Process(target=serve_timings, args=(other, start, arguments), daemon=True).start()
        other.close()
        try:
            ask(pipe, 1, 0)
            ask(pipe, BATCH, 0)
            pipes[label] = pipe
        except (EOFError, OSError):
            print(f"{label} failed, and is left out", flush=True)
    alone, batched = ({label: [] for label in pipes} for _ in range(2))
    for _ in range(rounds):
        for label, pipe in pipes.items():
            alone[label] += ask(pipe, 1, 6)
            batched[label] += ask(pipe, BATCH, 1)
    for process in context.active_children():
        process.kill()
    return {
        label: (1000 * statistics.median(alone[label]), BATCH / statistics.median(batched[label]))
        for label in pipes
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("whole")
    parser.add_argument("screened")
    parser.add_argument("--shortlist", type=int, default=2048, help="the screened bundle's (2048)")
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=list(PEERS))
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--keep", type=Path, help="a folder that keeps the peers' models for the next run")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        systems = {}
        for scored, shortlist, bundle in (
            ("all", 0, options.whole),
            ("shortlist", options.shortlist, options.screened),
        ):
            systems[OURS, "int8", scored] = (ours, bundle)
            for name in options.peers:
                for setting in PEERS[name][1]:
                    systems[name, setting, scored] = (
                        peer,
                        name,
                        setting,
                        options.keep or Path(scratch),
                        shortlist,
                    )
        found = race(systems, options.rounds)
    print(
        f"| system | settings | scores | one request, ms | replies/s, batch {BATCH} |\n|---|---|---|---|---|"
    )
    for label, (milliseconds, rate) in found.items():
        print(f"| {' | '.join(label)} | {milliseconds:.1f} | {rate:.0f} |")
    for mine, theirs in (("all", "all"), ("shortlist", "all"), ("shortlist", "shortlist")):
        if rivals := [
            figures for (name, _, scored), figures in found.items() if name != OURS and scored == theirs
        ]:
            (milliseconds, rate), (times, rates) = found[OURS, "int8", mine], zip(*rivals, strict=True)
            print(
                f"ours ({mine}) against the fastest peer ({theirs}): "
                f"{min(times) / milliseconds:.2f}x, {rate / max(rates):.2f}x"
            )


if __name__ == "__main__":
    main()
