"""An HTTP load generator that takes little from the cores it shares with the server. For Linux."""

import asyncio
import json
import random
import re
import time
from collections import deque
from pathlib import Path
from typing import NamedTuple

TICK = 0.005


class Answer(NamedTuple):
    request: dict | None
    status: int
    """0 when the connection failed."""
    body: bytes
    seconds: float


class Client:
    """Keeps its connections to a loopback port open, and opens another when all are busy."""

    def __init__(self, port):
        self._port, self._idle = port, deque()

    async def send(self, request, path="/respond"):
        """POST a request, or with None, GET the path."""
        started = time.perf_counter()
        body = b"" if request is None else json.dumps(request).encode()
        head = f"{'POST' if body else 'GET'} {path} HTTP/1.1\r\nHost: localhost\r\n"
        head += f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n"
        try:
            reader, writer = await self._connection()
            writer.write(head.encode() + body)
            headers = (await reader.readuntil(b"\r\n\r\n")).lower()
            content = await reader.readexactly(int(re.search(rb"content-length: (\d+)", headers)[1]))
        except (OSError, EOFError) as error:
            return Answer(request, 0, repr(error).encode(), time.perf_counter() - started)
        if b"connection: close" in headers:
            writer.close()
        else:
            self._idle.append((reader, writer))
        return Answer(request, int(headers[9:12]), content, time.perf_counter() - started)

    async def _connection(self):
        while self._idle:
            reader, writer = self._idle.pop()
            if not reader.at_eof():
                return reader, writer
            writer.close()
        return await asyncio.open_connection("127.0.0.1", self._port)

    def __enter__(self):
        return self

    def __exit__(self, *error):
        for _, writer in self._idle:
            writer.close()


async def closed_loop(port, requests, connections, seconds, path="/respond"):
    """Each connection sends when its last answer is in. Returns the answers, and the time they took."""
    answers, started = [], time.perf_counter()

    async def repeat(client):
        while time.perf_counter() < started + seconds:
            answers.append(await client.send(next(requests), path))

    with Client(port) as client:
        await asyncio.gather(*(repeat(client) for _ in range(connections)))
    return answers, time.perf_counter() - started


async def open_loop(port, requests, rate, seconds, path="/respond"):
    """Sends `rate` requests a second, whether or not the earlier ones have been answered."""
    sent, started = [], time.perf_counter()
    with Client(port) as client:
        while (elapsed := time.perf_counter() - started) < seconds:
            due = int(elapsed * rate) + 1 - len(sent)
            sent += [asyncio.create_task(client.send(next(requests), path)) for _ in range(due)]
            await asyncio.sleep(max(TICK, 1 / rate))
        return [await task for task in sent]


def random_posts(tokenizer, tokens, seed=0):
    """Endless posts of `tokens` random words that are one token each."""
    pieces = [tokenizer.piece(token).decode(errors="replace").strip() for token in range(len(tokenizer))]
    words = sorted(
        {word for word in pieces if word.isalpha() and len(tokenizer.encode(f"{word} {word}")) == 2}
    )
    generator = random.Random(seed)
    while True:
        yield " ".join(generator.choices(words, k=tokens))


def percentile_ms(answers, percent):
    times = sorted(answer.seconds for answer in answers)
    return 1000 * times[len(times) * percent // 100] if times else float("nan")


def resident_mb(pid):
    """Of a process and its descendants."""
    own = int(re.search(r"VmRSS:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) * 1024 / 1e6
    children = Path(f"/proc/{pid}/task/{pid}/children")
    return own + sum(map(resident_mb, children.read_text().split() if children.exists() else ()))
