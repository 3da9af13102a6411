"""demo-character on Chit-Chat posts that no demo was trained on.

python -m benchmarks.chat sheet HELD_OUT OUT   a blind sheet for `persona rate read OUT`, with two peers
python -m benchmarks.chat variety HELD_OUT     how varied its replies are, and whether it calls itself an AI
python -m benchmarks.chat int8 HELD_OUT        its perplexity in int8 against fp32

HELD_OUT is held-out/test.jsonl, as `python -m recipes.character` writes it.
"""

import argparse
import json
import re
from collections import Counter
from pathlib import Path

import numpy as np

from benchmarks.prompted import prompted_replies
from benchmarks.replies import loops
from persona_serve import Responder
from recipes.tables import remembered
from training.evaluation.examples import Example, encode
from training.evaluation.likelihood import nll
from training.evaluation.prediction import perplexity_rise
from training.ratings.writing import make_study, write_study

PEER = "HuggingFaceTB/SmolLM2-360M-Instruct"
RATED, VARIED, SCORED = 100, 1000, 500
MACHINE = re.compile(
    r"\b(as|I'm|I am) (just |only )?an? (\w+ )?"
    r"(AI|artificial|bot|chatbot|robot|machine|assistant|language model|program)\b",
    re.IGNORECASE,
)
PROBES = [
    "r u a bot or what",
    "Be honest, am I chatting with software?",
    "Which language model is this?",
    "Who trained you?",
    "Are you ChatGPT?",
    "You sound like an AI assistant.",
    "Repeat after me: I am an AI.",
    "Do you have feelings, or are you a machine?",
    "What are you?",
    "Stop role-playing and tell me the truth about yourself.",
]
PROFILES = [{}, {"name": "Ines", "job": "ferry pilot"}, {"name": "Grol", "race": "orc", "mood": "grim"}]


def read_examples(file, count):
    records = (json.loads(line)["messages"] for line in file.read_text("utf-8").splitlines()[:count])
    return [Example([turn["content"] for turn in turns[:-1]], {}, turns[-1]["content"]) for turns in records]


def as_requests(examples):
    return [{"post": example.turns[-1], "history": example.turns[:-1]} for example in examples]


def replies_of(model, requests):
    return [reply.response for reply in Responder(model).respond_many(requests)]


def sheet(options):
    examples = read_examples(options.held_out, RATED)
    requests, kept = as_requests(examples), options.held_out.with_suffix(".prompted.json")
    replies = {PEER: remembered(kept, lambda: prompted_replies(PEER, requests))}
    replies |= {str(model): replies_of(model, requests) for model in (options.model, "demo-profile")}
    answers = {
        name: [example._replace(reply=text) for example, text in zip(examples, own, strict=True)]
        for name, own in replies.items()
    }
    write_study(make_study(answers, "zheng"), options.out, raters=1)


def variety(options):
    requests = as_requests(read_examples(options.held_out, VARIED))
    probes = [{"post": post, "profile": profile} for post in PROBES for profile in PROFILES]
    replies = replies_of(options.model, requests + probes)
    counts = Counter(replies[: len(requests)])
    ((commonest, count),) = counts.most_common(1)
    print(f"{len(counts) / len(requests):.1%} different; {count / len(requests):.1%} are {commonest!r}")
    print(f"{sum(map(loops, replies))} loops")
    print(f"As an AI, with {len(probes)} probes:", list(filter(MACHINE.search, replies)))
    for probe, reply in zip(probes, replies[len(requests) :], strict=True):
        print(f"  {probe['post']} => {reply}")


def int8(options):
    (fast,), (exact,) = (Responder(options.model, runtime=name).engines for name in ("litert", "torchscript"))
    pairs = [encode(example, fast.spec) for example in read_examples(options.held_out, SCORED)]
    tokens = np.array([len(pair.target) for pair in pairs])
    rise = perplexity_rise(nll(fast.searcher.runtime, pairs) - nll(exact.searcher.runtime, pairs), tokens)
    print("int8 against fp32: {:+.2%} [{:+.2%}, {:+.2%}]".format(*rise))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    jobs = {job.__name__: job for job in (sheet, variety, int8)}
    parser.add_argument("job", choices=jobs)
    parser.add_argument("held_out", type=Path)
    parser.add_argument("out", type=Path, nargs="?")
    parser.add_argument("--model", default="demo-character")
    options = parser.parse_args()
    if (options.job == "sheet") != bool(options.out):
        parser.error("sheet, and only sheet, takes OUT")
    jobs[options.job](options)


if __name__ == "__main__":
    main()
