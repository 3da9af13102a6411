"""Time and memory to prepare a generated corpus: `python -m benchmarks.prepare 1000000 10000000`."""

import argparse
import csv
import resource
import tempfile
import time
import tracemalloc
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import TypeVar

import numpy as np

from model_core.architecture import Architecture
from model_core.checkpoint import ModelSpec
from training.corpus.corpus import Corpus
from training.corpus.prepare import prepare
from training.settings.data import DataSettings

T = TypeVar("T")

WORDS = 50_000
SPEAKERS = 100_000
CONVERSATIONS_AT_ONCE = 20_000
SYLLABLES = [start + vowel for start in "bdfghklmnprstvwz" for vowel in ("a", "e", "i", "o", "u", "an", "er")]


def generate(folder: Path, pairs: int) -> None:
    """Conversations of 2 to 4 turns, with 3 to 17 Zipf-distributed words a turn."""
    random = np.random.default_rng(0)
    words = ["".join(random.choice(SYLLABLES, 1 + len(str(rank)) // 2)) for rank in range(WORDS)]
    shares = 1 / np.arange(1, WORDS + 1)
    with (folder / "speakers.csv").open("w", newline="") as file:
        rows = ((f"user{n}", "FM"[n % 2], 18 + n % 53, f"region{n % 35}") for n in range(SPEAKERS))
        csv.writer(file).writerows([("speaker", "gender", "age", "location"), *rows])
    with (folder / "turns.csv").open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(("conversation", "speaker", "text"))
        conversation = 0
        while pairs:
            drawn = random.choice(WORDS, (CONVERSATIONS_AT_ONCE, 4, 17), p=shares / shares.sum()).tolist()
            lengths = random.integers(3, 18, (CONVERSATIONS_AT_ONCE, 4)).tolist()
            people = random.integers(SPEAKERS, size=(CONVERSATIONS_AT_ONCE, 2)).tolist()
            for turns, sizes, both in zip(drawn, lengths, people, strict=True):
                conversation += 1
                replies = min(pairs, 1 + conversation % 3)
                pairs -= replies
                for turn in range(replies + 1 if replies else 0):
                    text = " ".join([words[word] for word in turns[turn][: sizes[turn]]])
                    text = text.replace(" ", ", ", sizes[turn] % 2)  # so that half of the cells are quoted
                    writer.writerow((conversation, f"user{both[turn % 2]}", text + "."))


def timed_prepare(folder: Path) -> tuple[Path, float, float]:
    start = time.perf_counter()
    corpus = prepare([folder / "turns.csv"], folder / "speakers.csv", DataSettings(), None, folder / "store")
    return (
        corpus.folder,
        time.perf_counter() - start,
        resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6 * 1.024,
    )


def batch_memory(corpus: Path) -> float:
    """MB allocated while opening the corpus and drawing batches. Mapped pages belong to the page cache."""
    random = np.random.default_rng(0)
    opened = Corpus(corpus)
    spec = ModelSpec(Architecture(), opened.personas, opened.tokenizer)
    tracemalloc.start()
    pairs = Corpus(corpus).split("train")
    for _ in range(100):
        pairs.batch(random.integers(len(pairs), size=128), spec)
    return tracemalloc.get_traced_memory()[1] / 1e6


def in_fresh_process(function: Callable[..., T], *arguments: object) -> T:
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pairs", type=int, nargs="+")
    parser.add_argument(
        "--scratch", type=Path, help="a folder on disk with room for 3 GB for each 10 million"
    )
    arguments = parser.parse_args()
    print(
        "| pairs | CSV | time | peak memory | time to reuse | memory to draw batches |\n" + "|---" * 6 + "|"
    )
    for pairs in arguments.pairs:
        with tempfile.TemporaryDirectory(dir=arguments.scratch) as scratch:
            folder = Path(scratch)
            in_fresh_process(generate, folder, pairs)
            corpus, seconds, peak = in_fresh_process(timed_prepare, folder)
            _, again, _ = in_fresh_process(timed_prepare, folder)
            found = sum(len(Corpus(corpus).split(name)) for name in ("train", "valid", "test"))
            size = (folder / "turns.csv").stat().st_size / 1e6
            print(
                f"| {found:,} | {size:,.0f} MB | {seconds:.0f} s | {peak:.2f} GB "
                f"| {again:.1f} s | {in_fresh_process(batch_memory, corpus):.1f} MB |",
                flush=True,
            )


if __name__ == "__main__":
    main()
