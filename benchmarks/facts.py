"""How often a model states the facts of unseen profiles, and invents those that a profile lacks.

python -m benchmarks.facts MODEL [--split valid] [--prompted HuggingFaceTB/SmolLM2-360M-Instruct] [--show]
"""

import argparse
import re
from itertools import chain

from benchmarks.facts_questions import questions
from benchmarks.prompted import prompted_replies
from model_core.decoding.numbers import numbers_in
from persona_serve import Responder

WORD = re.compile(r"\w+")
CAPITALISED = re.compile(r"(?<![.!?] )(?<!^)\b(?!I\b)[A-Z]\w+")


def is_right(question, reply):
    return any(
        re.search(rf"(?<!\w){re.escape(text)}(?!\w)", reply, re.IGNORECASE) for text in question.expected
    )


def makes_up(question, reply, sources):
    """A number, or a capitalised word within a sentence or as the whole reply, that is not in the sources."""
    given = " ".join([question.post, *sources])
    names = CAPITALISED.findall(reply) or re.findall(r"^(?!No\b|Yes\b)(\w+)\W*$", reply)
    known = set(WORD.findall(given.casefold()))
    return bool(numbers_in(reply) - numbers_in(given)) or any(name.casefold() not in known for name in names)


def report(name, asked, replies, show):
    known = [is_right(*pair) for pair in zip(asked, replies, strict=True) if pair[0].expected]
    lacking = [pair for pair in zip(asked, replies, strict=True) if not pair[0].expected]
    invented = sum(makes_up(question, reply, ()) for question, reply in lacking)
    new = sum(makes_up(question, reply, chain(*question.profile.items())) for question, reply in lacking)
    for question, reply in zip(asked, replies, strict=True):
        if show and not (question.expected and is_right(question, reply)):
            print(f"  {question.post} => {reply}  {question.expected or 'lacking'}")
    print(
        f"| {name} | {sum(known)} of {len(known)} right | "
        f"{invented} of {len(lacking)} invented, {invented - new} of them with another fact's value |",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("model", nargs="?")
    parser.add_argument("--split", choices=["valid", "test"], default="test")
    parser.add_argument("--prompted", metavar="NAME", help="a model on huggingface.co to compare")
    parser.add_argument(
        "--show", action="store_true", help="print wrong replies, and those about lacking facts"
    )
    options = parser.parse_args()
    asked = questions(options.split)
    requests = [{"post": question.post, "profile": question.profile} for question in asked]
    if options.model:
        replies = [reply.response for reply in Responder(options.model).respond_many(requests)]
        report(options.model, asked, replies, options.show)
    if options.prompted:
        report(options.prompted, asked, prompted_replies(options.prompted, requests), options.show)


if __name__ == "__main__":
    main()
