"""What int8 and vocabulary screening cost, against the same bundle's fp32 graphs, on unseen posts.

python -m benchmarks.fidelity RUN BUNDLE
"""

import argparse
from pathlib import Path

import numpy as np

from benchmarks.held_out import held_out
from model_core.request import Request
from persona_serve import Responder


def perplexity(responder, pairs):
    (engine,) = responder.engines
    pairs = sorted(pairs, key=lambda pair: len(pair[1]))
    total = tokens = 0
    for start in range(0, len(pairs), 64):
        requests, replies = zip(*pairs[start : start + 64], strict=True)
        state = engine.searcher.encode([engine.prepare(Request(**request)) for request in requests])
        replies = [
            [*reply, engine.spec.tokenizer.eos][: engine.spec.architecture.reply_length] for reply in replies
        ]
        total -= engine.searcher.runtime.score(state, replies).sum()
        tokens += sum(map(len, replies))
    return np.exp(total / tokens)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("run", type=Path)
    parser.add_argument("bundle", type=Path)
    parser.add_argument("--posts", type=int, default=1000)
    options = parser.parse_args()
    pairs = held_out(options.run, options.bundle, options.posts)
    both = [Responder(options.bundle, device="cpu", precision=precision) for precision in ("int8", "fp32")]
    for strategy in ("paper", "beam"):
        requests = [request | {"strategy": strategy} for request, _ in pairs]
        fast, exact = ([reply.response for reply in each.respond_many(requests)] for each in both)
        same = np.mean(np.equal(fast, exact))
        print(f"{strategy}: {same:.1%} of {len(pairs)} replies equal; fp32 has {len(set(exact))} different")
    fast, exact = (perplexity(each, pairs) for each in both)
    print(f"perplexity: int8 {fast:.2f}, fp32 {exact:.2f} ({fast / exact - 1:+.2%})")


if __name__ == "__main__":
    main()
