import json
import os
import signal
import subprocess
from contextlib import suppress

import pytest

from benchmarks.processes import Service, wait_until
from service.log_writer import MAX_UNWRITTEN, LogWriter
from tests.service.calls import Call


@pytest.fixture
def full_pipe():
    """Its two ends. It is full of line breaks."""
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    with suppress(BlockingIOError):
        while True:
            os.write(writer, b"\n" * 4096)
    os.set_blocking(writer, True)
    yield reader, writer
    os.close(reader)
    os.close(writer)


@pytest.mark.parametrize("workers", [1, 2])
def test_a_log_that_nobody_reads_stops_neither_requests_nor_sigterm(
    speaker_bundle, tmp_path, full_pipe, workers
):
    class Unread(Service):
        def launch(self):
            self.log_path.touch()
            self.process = subprocess.Popen(self.command, env=self.env, stderr=full_pipe[1])

    with Unread([speaker_bundle], tmp_path, workers=workers) as service:
        assert {Call(service, post="Hello").finish()[0] for _ in range(30)} == {200}
        assert service.stop(signal.SIGTERM) == 0


@pytest.mark.parametrize("blocking", [True, False])
def test_a_late_reader_gets_the_newest_lines_and_the_number_lost(full_pipe, blocking):
    reader, descriptor = full_pipe
    os.set_blocking(descriptor, blocking)
    os.set_blocking(reader, False)
    writer, total, text = LogWriter(lambda lost: f"{-lost}\n"), 3 * MAX_UNWRITTEN, bytearray()
    for number in range(total):
        writer.add(f"{number}\n")
    writer.start(descriptor)

    def read_to_the_end():
        with suppress(BlockingIOError):
            text.extend(os.read(reader, 1 << 20))
        return text.endswith(b"%d\n" % (total - 1))

    wait_until(read_to_the_end)
    writer.stop()
    assert list(map(json.loads, text.split())) == [
        MAX_UNWRITTEN - total,
        *range(total - MAX_UNWRITTEN, total),
    ]
