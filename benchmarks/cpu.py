"""Beam search on the CPU at the profile paper's size: ours and the peers', taking turns in one run.

python -m benchmarks.cpu WHOLE_BUNDLE SCREENED_BUNDLE

The bundles are one `--preset paper` profile run, exported with `--shortlist 0` and with the default.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.peers import BATCH, BEAM, LENGTH, PEERS, VOCABULARY
from benchmarks.race import lead, race, timed
from benchmarks.traffic import random_posts
from model_core.options import usable_cores

OURS = "persona-serve"
STRATEGIES = ("beam", "paper")


def ours(bundle, strategy):
    from persona_serve import Responder

    responder = Responder(bundle, device="cpu")
    spec = responder.engines[0].spec
    profile = {key: values.labels[0] for key, values in spec.personas.attributes.items()}
    fields = {
        "profile": profile,
        "strategy": strategy,
        "beam_size": BEAM,
        "min_length": LENGTH,
        "max_length": LENGTH,
    }
    posts = random_posts(spec.tokenizer, LENGTH)

    def decode(requests):
        replies = responder.respond_many(requests)
        return [LENGTH * (reply.candidates[0].finish_reason == "length") for reply in replies]

    return timed(decode, lambda count: [{"post": next(posts), **fields} for _ in range(count)], LENGTH)


def peer(name, setting, folder, shortlist):
    random = np.random.default_rng(0)
    decode = PEERS[name][0](setting, folder, usable_cores(), shortlist)
    return timed(decode, lambda count: random.integers(10, VOCABULARY, (count, LENGTH)).tolist(), LENGTH)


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
            for strategy in STRATEGIES:
                systems[OURS, strategy, scored] = (ours, bundle, strategy)
            for name in options.peers:
                for setting in PEERS[name][1]:
                    systems[name, setting, scored] = (
                        peer,
                        name,
                        setting,
                        options.keep or Path(scratch),
                        shortlist,
                    )
        found = race(systems, options.rounds, BATCH)
    print(
        f"| system | settings | scores | one request, ms | replies/s, batch {BATCH} |\n|---|---|---|---|---|"
    )
    for label, (milliseconds, rate) in found.items():
        print(f"| {' | '.join(label)} | {milliseconds:.1f} | {rate:.0f} |")
    for mine, theirs in (("all", "all"), ("shortlist", "all"), ("shortlist", "shortlist")):
        if rivals := [
            figures for (name, _, scored), figures in found.items() if name != OURS and scored == theirs
        ]:
            for strategy in STRATEGIES:
                ahead = lead(found[OURS, strategy, mine], rivals)
                print(f"ours ({strategy}, {mine}) against the fastest peer ({theirs}): {ahead}")


if __name__ == "__main__":
    main()
