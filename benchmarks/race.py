"""Systems timed in turns. Each has a process of its own, so that none shares a thread pool or a crash."""

import multiprocessing
import statistics
import time


def timed(decode, make_posts, length):
    """A system: from a number of requests to their seconds. `decode` gives each reply's length."""

    def seconds(count):
        for _ in range(10):
            posts, began = make_posts(count), time.perf_counter()
            lengths = decode(posts)
            if statistics.median(lengths) == length:  # Marian has no least length, so it may end early
                return time.perf_counter() - began
        raise SystemExit(f"It does not take {length} steps: {lengths}")

    return seconds


def _serve(pipe, start, arguments):
    seconds = start(*arguments)
    while True:
        count, repeats = pipe.recv()
        pipe.send([seconds(count) for _ in range(1 + repeats)][1:])  # the first warms the caches


def _ask(pipe, count, repeats):
    pipe.send((count, repeats))
    times = pipe.recv()
    time.sleep(0.2)  # its threads stop spinning
    return times


def race(systems, rounds, batch):
    """For each (function that starts a system, *arguments): ms for one request, and replies a second.

    A system that crashes keeps the times that it gave before.
    """
    context, pipes = multiprocessing.get_context("spawn"), {}
    alone, batched = ({label: [] for label in systems} for _ in range(2))

    def turn(label, singles, batches):
        try:
            alone[label] += _ask(pipes[label], 1, singles)
            batched[label] += _ask(pipes[label], batch, batches)
        except (EOFError, OSError):
            print(f"{label} failed after {len(batched[label])} batches", flush=True)
            del pipes[label]

    for label, (start, *arguments) in systems.items():
        pipes[label], other = context.Pipe()
        context.Process(target=_serve, args=(other, start, arguments), daemon=True).start()
        other.close()
        turn(label, 0, 0)
    for _ in range(rounds):
        for label in list(pipes):
            turn(label, 6, 2)
    for process in context.active_children():
        process.kill()
    return {
        label: (1000 * statistics.median(alone[label]), batch / statistics.median(times))
        for label, times in batched.items()
        if times
    }


def lead(ours, rivals):
    """Our speed over the fastest rival's, for one request and in batches."""
    times, rates = zip(*rivals, strict=True)
    return f"{min(times) / ours[0]:.2f}x, {ours[1] / max(rates):.2f}x"
