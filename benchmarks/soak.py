"""Two replicas behind nginx, with Redis, under steady traffic while one thing after another goes wrong.

python -m benchmarks.soak BUNDLE CHANGED_BUNDLE

It exits with 1 if a request failed or a reply was wrong.
"""

import argparse
import asyncio
import itertools
import json
import random
import shutil
import signal
import tempfile
import time
from collections import Counter
from pathlib import Path
from urllib.parse import urlsplit

import uvloop

from benchmarks.nginx import nginx
from benchmarks.processes import Redis, Service
from benchmarks.traffic import open_loop, percentile_ms, random_posts, resident_mb
from persona_serve import Responder


def mixed_requests(tokenizer, sent_at):
    """Half are repeats. `sent_at` gets the time of each."""
    posts, generator = random_posts(tokenizer, 6), random.Random(0)
    popular = list(itertools.islice(posts, 100))
    while True:
        sent_at.append(time.monotonic())
        yield {"post": generator.choice(popular) if generator.random() < 0.5 else next(posts), "n": 2}


def cause_faults(seconds, redis, replicas, live, changed):
    """Returns the time from which only the changed bundle may answer."""
    started, (kept, restarted) = time.monotonic(), replicas

    def at(share, event):
        time.sleep(max(0, started + share * seconds - time.monotonic()))
        memory = " | ".join(f"{resident_mb(replica.process.pid):.1f}" for replica in replicas)
        print(f"| {time.monotonic() - started:.0f} | {memory} | {event} |", flush=True)

    print("| s | MB, replica 1 | MB, replica 2 | then |\n|---|---|---|---|")
    at(0.1, "")
    at(0.2, "SIGKILL to Redis")
    redis.stop(signal.SIGKILL)
    at(0.25, "Redis starts")
    redis.start()
    at(0.35, "SIGSTOP to Redis")
    redis.send(signal.SIGSTOP)
    at(0.4, "SIGCONT to Redis")
    redis.send(signal.SIGCONT)
    at(0.5, "the bundle changes; SIGHUP to both")
    shutil.rmtree(live)
    shutil.copytree(changed, live)
    kept.reload()
    restarted.reload()
    reloaded = time.monotonic()
    for share, number in (0.65, signal.SIGTERM), (0.8, signal.SIGKILL):
        at(share, f"{number.name} to replica 2, which starts again")
        restarted.stop(number)
        restarted.start()
    at(0.9, "")
    at(1, "the end")
    return reloaded


def find_wrong(answers, sent_at, reloaded, old, new):
    """Replies that differ from their version's in-process reply, or are old after the reload."""
    wrong, by_version = [], {old.engines[0].version: [], new.engines[0].version: []}
    for answer, sent in zip(answers, sent_at, strict=True):
        if answer.status == 200:
            reply = json.loads(answer.body) | {"cached": False}
            if sent > reloaded and reply["version"] != new.engines[0].version:
                wrong.append(f"{answer.request} got the old version's {reply}")
            by_version[reply["version"]].append((answer.request, reply))
    for responder, pairs in zip((old, new), by_version.values(), strict=True):
        expected = responder.respond_many(request for request, _ in pairs)
        for (request, reply), right in zip(pairs, expected, strict=True):
            if reply != right.model_dump():
                wrong.append(f"{request} got {reply}, not {right.model_dump()}")
        print(f"Version {responder.engines[0].version}: {len(pairs)} replies checked.")
    return wrong


def soak(options, folder):
    places = zip(options.bundles, ("old", "new"), strict=True)
    first, changed = (shutil.copytree(bundle, folder / place / "model") for bundle, place in places)
    old, new, sent_at = Responder(first, threads=1), Responder(changed, threads=1), []
    live = shutil.copytree(first, folder / "model")
    requests = mixed_requests(old.engines[0].spec.tokenizer, sent_at)
    with (
        Redis(folder) as redis,
        Service([live], folder, redis_url=redis.url, drain_delay="") as one,
        Service([live], folder, redis_url=redis.url, drain_delay="") as two,
        nginx(folder, [one.port, two.port]) as url,
    ):

        async def run():
            return await asyncio.gather(
                open_loop(urlsplit(url).port, requests, options.rate, options.seconds),
                asyncio.to_thread(cause_faults, options.seconds, redis, (one, two), live, changed),
            )

        answers, reloaded = uvloop.run(run())
    print()
    wrong = find_wrong(answers, sent_at, reloaded, old, new)
    failed = Counter(answer.status for answer in answers if answer.status != 200)
    cached = [b'"cached":true' in answer.body for answer in answers]
    last = cached[-len(cached) // 10 :]
    print(f"{len(answers)} requests: {failed.total()} failed {dict(failed)}, {len(wrong)} wrong replies.")
    print(*(f"  {line}\n" for line in wrong[:5]), sep="", end="")
    print(f"Cached: {sum(cached) / len(cached):.0%}; in the last tenth {sum(last) / len(last):.0%}.")
    print(f"p50 {percentile_ms(answers, 50):.1f} ms, p99 {percentile_ms(answers, 99):.1f} ms.")
    return bool(failed or wrong)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("bundles", nargs=2, help="a bundle, and a different one to reload")
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("--rate", type=float, default=25, help="requests a second (25)")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        raise SystemExit(soak(options, Path(folder)))


if __name__ == "__main__":
    main()
