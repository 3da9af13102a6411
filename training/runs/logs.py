"""A run's metrics, as JSON Lines, TensorBoard events and a picture.

Each is rewritten whole from the history, so after a resumption it holds no step twice.
"""

import io
import json
import time
from pathlib import Path

from matplotlib.figure import Figure
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.record_writer import RecordWriter

from model_core.storage import write_file
from training.learning.schedule import Record

METRICS = "metrics.jsonl"
CURVES = "curves.png"
EVENTS = "events.out.tfevents.0"
PANELS = {
    "nats a token": ("train_loss", "valid_loss", "valid_reconstruction"),
    "learning rate": ("learning_rate",),
    "KL in nats a reply, and active units": ("valid_kl", "active_units"),
}


def write_logs(run: Path, history: list[Record]) -> None:
    write_file(run / METRICS, "".join(json.dumps(record) + "\n" for record in history).encode())
    write_file(run / EVENTS, _events(history))
    write_file(run / CURVES, _curves(history))


def _events(history: list[Record]) -> bytes:
    """Not through a SummaryWriter, whose thread dies with a traceback when the disk is full."""
    file = io.BytesIO()
    writer, began = RecordWriter(file), time.time() - history[-1]["seconds"]
    writer.write(Event(wall_time=began, file_version="brain.Event:2").SerializeToString())
    for record in history:
        values = [Summary.Value(tag=tag, simple_value=record[tag]) for tag in record if tag != "step"]
        event = Event(wall_time=began + record["seconds"], step=record["step"], summary=Summary(value=values))
        writer.write(event.SerializeToString())
    return file.getvalue()


def _curves(history: list[Record]) -> bytes:
    panels = {title: keys for title, keys in PANELS.items() if keys[0] in history[0]}
    figure = Figure(figsize=(4.5 * len(panels), 3.4))
    figure.subplots_adjust(left=0.07, right=0.98, bottom=0.15, wspace=0.25)
    steps = [record["step"] for record in history]
    for axes, (title, keys) in zip(figure.subplots(1, len(panels)), panels.items(), strict=True):
        for key in filter(history[0].__contains__, keys):
            axes.plot(steps, [record[key] for record in history], marker=".", label=key)
        axes.set(title=title, xlabel="step")
        axes.legend(loc="best")
    picture = io.BytesIO()
    figure.savefig(picture, format="png")
    return picture.getvalue()
