"""Every CUDA check and timing. It needs torch and the packages of `model_core`, but no web package.

python -m benchmarks.cuda [RUN]

Without a run it makes a network of the profile paper's size with random weights, whose replies have far
more near-ties than a trained model's. The ONNX rows need onnxruntime-gpu. `--device cpu` runs the same
code without a GPU.
"""

import argparse
import statistics
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import torch

from benchmarks.peers import BEAM, LENGTH, VOCABULARY
from export.onnx_graphs import write_onnx
from export.references import reference_of
from model_core.architecture import Architecture
from model_core.bundle import TORCHSCRIPT
from model_core.checkpoint import ModelSpec
from model_core.decoding.blocklist import BlockList
from model_core.decoding.search import Searcher
from model_core.decoding.strategies import Strategy, Task
from model_core.errors import PersonaError
from model_core.network.network import Network
from model_core.network.weights import load_network
from model_core.options import EngineOptions
from model_core.personas import Choices, Personas
from model_core.runtime.loading import PRECISIONS, open_runtime
from model_core.subwords import BYTES, MARKERS, Subwords
from model_core.torch_runtime.backend import eager_runtime
from model_core.torch_runtime.graphs import Graphs
from model_core.torch_runtime.torchscript import save_torchscript
from training.settings.presets import preset_sections


def random_network():
    letters = np.random.default_rng(0).choice(list("abcdefghijklmnop"), (20_000, 10, 5))
    tokenizer = Subwords.learn([" ".join(map("".join, line)) for line in letters], VOCABULARY)
    attributes = {key: Choices(tuple(map(str, range(size)))) for key, size in (("a", 2), ("b", 4), ("c", 10))}
    settings = Architecture(**preset_sections("paper", "profile", False)["network"])
    return Network(ModelSpec(settings, Personas("profile", attributes=attributes), tokenizer)).eval()


def make_tasks(spec, count, seed):
    random = np.random.default_rng(seed)
    posts = random.integers(MARKERS + BYTES, len(spec.tokenizer), (count, LENGTH)).tolist()
    personas = (random.random((count, len(spec.personas.sizes))) * spec.personas.sizes).astype(int).tolist()
    return [
        Task([*post, Subwords.eos], ids, Strategy(BEAM), LENGTH, LENGTH)
        for post, ids in zip(posts, personas, strict=True)
    ]


def seconds(searcher, count, repeats):
    times = []
    for seed in range(2 + repeats):
        tasks, began = make_tasks(searcher.runtime.spec, count, seed), time.perf_counter()
        searcher.search(tasks)
        times.append(time.perf_counter() - began)
    return statistics.median(times[2:])


def measure(runtime, reference, tasks, expected):
    difference, searcher = reference.check(runtime), Searcher(runtime, BlockList.read())
    together = [ranked[0].text for ranked in searcher.search(tasks)]
    alone = [searcher.search([task])[0][0].text for task in tasks]
    expected = expected or together
    backend, rate = runtime.backend, len(tasks) / seconds(searcher, len(tasks), 5)
    print(
        f"| {backend.name} {backend.precision} | {difference:.1g} | "
        f"{np.mean(np.equal(together, expected)):.1%} | "
        f"{np.mean(np.equal(together, alone)):.1%} | {1000 * seconds(searcher, 1, 21):.2f} | {rate:.0f} |",
        flush=True,
    )
    return expected


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("run", nargs="?", type=Path)
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--batch", type=int, default=512)
    options = parser.parse_args()
    if options.device == "cuda" and not torch.cuda.is_available():
        sys.exit("torch sees no GPU.")
    torch.manual_seed(0)
    network = load_network(options.run) if options.run else random_network()
    reference, tasks, failed = reference_of(network), make_tasks(network.spec, options.batch, 99), False
    print(torch.cuda.get_device_name() if options.device == "cuda" else "CPU", "torch", torch.__version__)
    print("| runtime | nats a token off | as eager | same alone | one request, ms | replies/s |")
    print("|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        save_torchscript(network, folder / TORCHSCRIPT)
        write_onnx(Graphs(network), folder, "fp32")
        expected = measure(eager_runtime(network, options.device), reference, tasks, None)
        for name in ("torchscript", "onnx"):
            for precision in set(PRECISIONS[name, options.device]) - {"int8"}:
                try:
                    runtime = open_runtime(
                        folder, network.spec, EngineOptions(options.device, name, precision)
                    )
                    measure(runtime, reference, tasks, expected)
                except (PersonaError, ImportError) as error:
                    failed = True
                    print(f"| {name} {precision} | FAILED: {error} |", flush=True)
    sys.exit(failed)


if __name__ == "__main__":
    main()
