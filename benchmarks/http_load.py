"""One bundle in process, behind `persona serve` and behind LitServe, on the cores of the load generator.

python -m benchmarks.http_load BUNDLE --fields '{"strategy": "paper"}' --litserve PYTHON_WITH_LITSERVE
"""

import argparse
import asyncio
import itertools
import json
import resource
import signal
import tempfile
import time
from collections import Counter
from contextlib import ExitStack

import uvloop

from benchmarks.processes import Process, Redis, Service, free_port, wait_until
from benchmarks.traffic import Client, closed_loop, open_loop, percentile_ms, random_posts, resident_mb
from model_core.options import usable_cores
from persona_serve import Responder

CONNECTIONS = 64
OVERLOAD = 5


def parse_options():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("bundle")
    parser.add_argument("--fields", type=json.loads, default={}, help="JSON, added to every request")
    parser.add_argument("--post-tokens", type=int, default=12, help="length of the random posts (12)")
    parser.add_argument("--seconds", type=float, default=5, help="length of each measurement (5)")
    parser.add_argument("--workers", type=int, default=1, help="PERSONA_WORKERS (1)")
    parser.add_argument("--redis", action="store_true", help="cache in a redis-server, not in the process")
    parser.add_argument("--litserve", metavar="PYTHON", help="an interpreter with LitServe and this project")
    return parser.parse_args()


def report(name, answers, seconds):
    """Print a row, and return its rate."""
    if failed := [answer for answer in answers if answer.status != 200]:
        raise SystemExit(f"{name}: {len(failed)} requests failed, such as {failed[0]}")
    rate, cached = len(answers) / seconds, sum(b'"cached":true' in answer.body for answer in answers)
    times = " | ".join(f"{percentile_ms(answers, percent):.2f}" for percent in (50, 99))
    print(f"| {name} | {rate:.0f} | {times} | {cached / len(answers):.0%} |", flush=True)
    return rate


def measure(name, port, requests, connections, seconds):
    uvloop.run(closed_loop(port, requests, connections, seconds / 5))
    return report(name, *uvloop.run(closed_loop(port, requests, connections, seconds)))


def in_process(responder, requests, size, seconds):
    responder.respond_many(itertools.islice(requests, size))
    times, started = [], time.perf_counter()
    while (before := time.perf_counter()) < started + seconds:
        for outcome in responder.respond_many(itertools.islice(requests, size)):
            if isinstance(outcome, Exception):
                raise SystemExit(f"The request is refused: {outcome}")
        times.append(time.perf_counter() - before)
    rate, median = size * len(times) / sum(times), 1000 * sorted(times)[len(times) // 2]
    print(f"| in process, {size} a call | {rate:.0f} | {median:.2f} | | |", flush=True)
    return rate


async def status_of(port, path):
    with Client(port) as client:
        return (await client.send(None, path)).status


async def overload(service, requests, rate, seconds):
    async def sample_memory():
        return [await asyncio.sleep(seconds / 4) or resident_mb(service.process.pid) for _ in range(4)]

    started = time.perf_counter()
    answers, checks, memory = await asyncio.gather(
        open_loop(service.port, requests, rate, seconds),
        open_loop(service.port, itertools.repeat(None), 20, seconds, "/healthz"),
        sample_memory(),
    )
    took, statuses = time.perf_counter() - started, Counter(answer.status for answer in answers)
    accepted, refused = ([answer for answer in answers if answer.status == status] for status in (200, 503))
    return [
        f"Overload: {len(answers) / seconds:.0f} requests/s for {seconds:g} s; statuses {dict(statuses)}",
        f"  accepted: {len(accepted) / took:.0f} replies/s, p99 {percentile_ms(accepted, 99):.0f} ms",
        f"  503: {len(refused) / len(answers):.0%} of requests, p99 {percentile_ms(refused, 99):.1f} ms",
        f"  /healthz: p50 {percentile_ms(checks, 50):.1f} ms, p99 {percentile_ms(checks, 99):.1f} ms, "
        f"{sum(check.status != 200 for check in checks)} failed",
        f"  resident MB after each quarter: {', '.join(f'{mb:.0f}' for mb in memory)}",
    ]


def ours(options, requests, folder):
    """The rate of misses, and lines to print below the table."""
    with ExitStack() as stack:
        redis_url = stack.enter_context(Redis(folder)).url if options.redis else ""
        started = time.perf_counter()
        settings = {"threads": "", "workers": options.workers, "redis_url": redis_url}
        service = stack.enter_context(Service([options.bundle], folder, **settings))
        wait_until(
            lambda: "Ready at" in service.log and uvloop.run(status_of(service.port, "/readyz")) == 200
        )
        ready, idle = time.perf_counter() - started, resident_mb(service.process.pid)

        port, seconds = service.port, options.seconds
        repeats = itertools.cycle(list(itertools.islice(requests, CONNECTIONS)))
        measure("HTTP, 1 connection, misses", port, requests, 1, seconds / 2)
        rate = measure(f"HTTP, {CONNECTIONS} connections, misses", port, requests, CONNECTIONS, seconds * 2)
        measure(f"HTTP, {CONNECTIONS} connections, hits", port, repeats, CONNECTIONS, seconds / 2)
        measure("HTTP, 1 connection, hits", port, repeats, 1, seconds / 5)
        loaded = resident_mb(service.process.pid)
        notes = [
            f"Ready after {ready:.2f} s, with {idle:.0f} MB resident; {loaded:.0f} MB after the rows above."
        ]
        return rate, notes + uvloop.run(overload(service, requests, OVERLOAD * rate, seconds * 2))


def litserve_rate(options, requests, folder, workers, batch, wait, fast_queue):
    port = free_port()
    command = [options.litserve, "-m", "benchmarks.litserve_peer", options.bundle]
    peer = Process([*command, port, workers, batch, wait, int(fast_queue)], folder, port)
    peer.start()
    try:
        wait_until(lambda: uvloop.run(status_of(port, "/health")) == 200)
        name = f"LitServe, {workers} workers, batch {batch}, wait {wait:g} s, fast_queue {fast_queue}"
        return measure(name, port, requests, CONNECTIONS, options.seconds)
    finally:
        peer.stop(signal.SIGINT)  # the signal on which it ends its own workers


def main():
    options = parse_options()
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    responder = Responder(options.bundle)
    posts = random_posts(responder.engines[0].spec.tokenizer, options.post_tokens)
    requests = ({"post": post, **options.fields} for post in posts)
    print(f"{responder.engines[0].name}, {usable_cores()} cores, fields {json.dumps(options.fields)}\n")
    print("| | replies/s | p50 ms | p99 ms | cached |\n|---|---|---|---|---|")
    in_process(responder, requests, 1, options.seconds / 5)
    direct = max(in_process(responder, requests, size, options.seconds * 0.6) for size in (32, 256))
    with tempfile.TemporaryDirectory() as folder:
        rate, notes = ours(options, requests, folder)
        notes.insert(0, f"HTTP keeps {rate / direct:.0%} of the best in-process rate.")
        if options.litserve:
            cores = usable_cores()
            tried = [(1, CONNECTIONS, 0.01, True), (1, CONNECTIONS // 2, 0.005, True)]
            tried += [(cores, max(2, CONNECTIONS // cores), 0.01, fast) for fast in (True, False)]
            tried += [(cores, max(2, CONNECTIONS // cores // 2), 0.005, True)]
            best = max(litserve_rate(options, requests, folder, *settings) for settings in tried)
            notes.insert(1, f"That is {rate / best:.2f} times LitServe's best.")
    print("", *notes, sep="\n")


if __name__ == "__main__":
    main()
