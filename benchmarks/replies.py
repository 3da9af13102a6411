"""How varied and how personal a model's replies to unseen posts are.

python -m benchmarks.replies RUN BUNDLE
"""

import argparse
import random
import re
import time
from collections import Counter
from pathlib import Path
from statistics import fmean

from benchmarks.held_out import held_out, request_fields
from persona_serve import Responder
from recipes.chitchat.style import TRAITS

SETTINGS = {
    "default": {},
    "default, `pick: 2`": {"pick": 2},
    "`sample`": {"strategy": "sample", "seed": 0},
    "`paper`": {"strategy": "paper"},
    "`paper`, `pick: 2`": {"strategy": "paper", "pick": 2},
}
# A word three times running, or two or more words twice running.
LOOP = re.compile(r" (\S+) \1 \1 | (\S+(?: \S+)+) \2 ")
TIMED = 100


def loops(text):
    return bool(LOOP.search(" {} ".format(" ".join(re.findall(r"[\w'’]+", text.casefold())))))


def two_personas(personas, generator):
    """Two different speakers, or two profiles that differ in every attribute."""
    places = personas.sizes if personas.kind == "profile" else personas.sizes[:1]
    pairs = [generator.sample(range(1, size), 2) for size in places]
    pairs += [(0, 0)] * (len(personas.sizes) - len(places))
    return [request_fields(personas, personas.labels(ids)) for ids in zip(*pairs, strict=True)]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("run", type=Path)
    parser.add_argument("bundle", type=Path)
    parser.add_argument("--posts", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=2)
    options = parser.parse_args()
    responder, generator = Responder(options.bundle), random.Random(options.seed)
    personas = responder.engines[0].spec.personas
    requests = [request for request, _ in held_out(options.run, options.bundle, options.posts, options.seed)]
    posts = [{"post": request["post"]} for request in requests]
    changes = [two_personas(personas, generator) for _ in posts]

    def texts(batch, fields):
        return [reply.response for reply in responder.respond_many(request | fields for request in batch)]

    print(f"| {len(posts)} posts | different | commonest | loops | changed by persona | words | ms alone |")
    for name, fields in SETTINGS.items():
        replies = texts(requests, fields)
        sides = [
            texts([post | pair[side] for post, pair in zip(posts, changes, strict=True)], fields)
            for side in (0, 1)
        ]
        counts, began = Counter(replies), time.perf_counter()
        for request in requests[:TIMED]:
            texts([request], fields)
        milliseconds = 1000 * (time.perf_counter() - began) / TIMED
        print(
            f"| {name} | {len(counts) / len(replies):.0%} | {max(counts.values()) / len(replies):.1%} | "
            f"{sum(map(loops, replies))} | {fmean(map(str.__ne__, *sides)):.0%} | "
            f"{fmean(len(reply.split()) for reply in replies):.1f} | {milliseconds:.1f} |",
            flush=True,
        )
    for trait in sorted(TRAITS.keys() & personas.attributes.keys()):
        measure, levels = TRAITS[trait]
        means = [fmean(map(measure, texts(posts, {"profile": {trait: level}}))) for level in levels]
        print(trait, *(f"{level} {mean:.2f}" for level, mean in zip(levels, means, strict=True)))


if __name__ == "__main__":
    main()
