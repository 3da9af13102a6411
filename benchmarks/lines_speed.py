"""The time to export 150 authored lines, and to get one over HTTP among 150 and among 100,000.

    python -m benchmarks.lines_speed LARGE_BUNDLE

LARGE_BUNDLE is written if it is not there, which takes a few minutes. All its lines are one speaker's, which
is the slowest case. No post is a cue or comes twice, so each runs the encoder and none is cached.
"""

import argparse
import csv
import http.client
import itertools
import json
import random
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.processes import PERSONA, Service
from persona_serve.locations import CHARACTER, locate

SPEAKER = "Trader"
WARM_UP, TIMED = 100, 1000
CUES = (
    "How much is the {}?|Where can I find the {}?|Who made the {}?|Can you repair my {}?|I have lost my {}",
    "old|new|cursed|blessed|broken|heavy|tiny|royal|stolen|dwarven|elven|plain|ancient|shining|cheap|rare"
    "|painted|enchanted|rusty|foreign",
    "red|blue|green|black|white|grey|yellow|purple|brown|pink",
    "iron|silver|oak|leather|glass",
    "sword|shield|helmet|ring|lantern|bow|axe|boot|flute|key|crown|mirror|saddle|cup|mask|chain|hammer|staff"
    "|bell|chest",
)
POSTS = (
    "what does the {} cost",
    "tell me where the {} is",
    "could you fix this {} for me",
    "who crafted that {}",
)


def write_sheet(path, count):
    rows = random.Random(0).sample(list(itertools.product(*(part.split("|") for part in CUES))), count)
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["speaker", "cue", "reply"])
        for number, (cue, *thing) in enumerate(rows):
            writer.writerow([SPEAKER, cue.format(" ".join(thing)), f"Look it up on page {number % 997}."])
    return path


def export(count, out, folder):
    """Seconds that the whole command takes."""
    sheet, start = write_sheet(folder / "lines.csv", count), time.perf_counter()
    subprocess.run(
        [*PERSONA, "export", CHARACTER, "--lines", sheet, "--out", out], check=True, capture_output=True
    )
    return time.perf_counter() - start


def latencies(bundle, folder):
    """Milliseconds for one request at a time, on one connection."""
    things = itertools.product(POSTS, *(part.split("|") for part in CUES[1:]))
    times = []
    with Service([bundle], folder, threads="") as service:
        connection = http.client.HTTPConnection("127.0.0.1", service.port)
        for post, *thing in random.Random(1).sample(list(things), WARM_UP + TIMED):
            body = json.dumps({"post": post.format(" ".join(thing)), "speaker": SPEAKER, "source": "line"})
            start = time.perf_counter()
            connection.request("POST", "/respond", body.encode(), {"Content-Type": "application/json"})
            reply = json.load(connection.getresponse())
            times.append(1000 * (time.perf_counter() - start))
            assert (reply["source"], reply["cached"]) == ("line", False), reply
        connection.close()
    return times[WARM_UP:]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("large", type=Path)
    large = parser.parse_args().large
    locate(CHARACTER)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if not large.exists():
            print(f"export, 100,000 lines: {export(100_000, large, folder):.0f} s")
        # The first may download the encoder.
        exports = [export(150, folder / "small", folder) for _ in range(4)][1:]
        print(f"export, 150 lines: median {np.median(exports):.1f} s")
        for label, bundle in (("150", folder / "small"), ("100,000", large)):
            median, slow = np.percentile(latencies(bundle, folder), [50, 99])
            print(f"reply, {label} lines: median {median:.1f} ms, 99th percentile {slow:.1f} ms")


if __name__ == "__main__":
    main()
