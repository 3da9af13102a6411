"""Every CUDA check and timing. It needs torch and the packages of `model_core`, but no web package.

python -m benchmarks.cuda [RUN | --backbone]

Without a run it makes a network with random weights, whose replies have far more near-ties than a trained
model's. It has the profile paper's size or, with --backbone, SmolLM2-135M's. The ONNX rows need
onnxruntime-gpu. `--device cpu` runs the same code without a GPU.
"""

import argparse
import json
import statistics
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import tokenizers
import torch
from safetensors.torch import save_file

from benchmarks.backbone_peers import POST, REPLY
from benchmarks.peers import BEAM, LENGTH, VOCABULARY
from export.backbone.graphs import write_graphs
from export.onnx_graphs import write_onnx
from export.references import reference_of
from model_core.architecture import Architecture
from model_core.backbone.base import BaseModel
from model_core.backbone.chat_tokenizer import ChatTokenizer
from model_core.backbone.shape import LlamaShape
from model_core.backbone.weights import BLOCK
from model_core.bundle import TORCHSCRIPT
from model_core.checkpoint import ModelSpec
from model_core.decoding.blocklist import BlockList
from model_core.decoding.search import Searcher
from model_core.decoding.strategies import Beam, Strategy, Task
from model_core.errors import PersonaError
from model_core.network.backbone import Backbone
from model_core.network.llama import Llama
from model_core.network.network import Network
from model_core.network.weights import load_network
from model_core.options import EngineOptions
from model_core.personas import Choices, Personas
from model_core.runtime.loading import PRECISIONS, open_runtime
from model_core.subwords import BYTES, MARKERS, Subwords
from model_core.torch_runtime.backend import eager_runtime
from model_core.torch_runtime.graphs import Graphs
from model_core.torch_runtime.torchscript import save_torchscript
from training.settings.presets import BACKBONE, preset_sections

BACKBONE_VOCABULARY = 49_152


def random_lines():
    letters = np.random.default_rng(0).choice(list("abcdefghijklmnop"), (20_000, 10, 5))
    return [" ".join(map("".join, line)) for line in letters]


def random_network():
    tokenizer = Subwords.learn(random_lines(), VOCABULARY)
    attributes = {key: Choices(tuple(map(str, range(size)))) for key, size in (("a", 2), ("b", 4), ("c", 10))}
    settings = Architecture(**preset_sections("paper", "profile", False)["network"])
    return Network(ModelSpec(settings, Personas("profile", attributes=attributes), tokenizer)).eval()


def random_backbone(folder):
    """Written as a model on huggingface.co is, since a GPU machine may not reach that."""
    config = {"model_type": "llama", "num_hidden_layers": 30, "hidden_size": 576, "intermediate_size": 1536}
    config |= {"num_attention_heads": 9, "num_key_value_heads": 3, "max_position_embeddings": 8192}
    config |= {"rms_norm_eps": 1e-5, "tie_word_embeddings": True, "vocab_size": BACKBONE_VOCABULARY}
    (folder / "config.json").write_text(json.dumps(config))
    tokenizer = tokenizers.ByteLevelBPETokenizer()
    tokenizer.train_from_iterator(
        random_lines(), BACKBONE_VOCABULARY, 1, False, ["<|im_start|>", "<|im_end|>"]
    )
    tokenizer.save(str(folder / "tokenizer.json"))
    llama = Llama(LlamaShape.from_config(config, "random"), BACKBONE_VOCABULARY)
    weights = {"model.embed_tokens": llama.embedding.weight, "model.norm": llama.norm.weight}
    for layer, block in enumerate(llama.blocks):
        for ours, theirs in BLOCK.items():  # only their concatenation is read, so any split will do
            parts = block.get_parameter(f"{ours}.weight").chunk(len(theirs))
            weights |= {
                f"model.layers.{layer}.{name}": part for name, part in zip(theirs, parts, strict=True)
            }
    drawn = {
        f"{name}.weight": 0.03 * torch.randn(part.shape) + (part.ndim == 1) for name, part in weights.items()
    }
    save_file(drawn, folder / "model.safetensors")
    chat, settings = (
        ChatTokenizer((folder / "tokenizer.json").read_bytes()),
        Architecture(**BACKBONE["network"]),
    )
    return Backbone(ModelSpec(settings, Personas("character"), chat, BaseModel.open(str(folder)))).eval()


def make_tasks(spec, count, seed):
    random = np.random.default_rng(seed)
    if spec.base:
        persona = spec.encode_persona({"description": "A ferry pilot."})[0]
        posts = random.integers(MARKERS, len(spec.tokenizer), (count, POST)).tolist()
        sources = (spec.tokenizer.join_turns([post], spec.architecture.window)[0] for post in posts)
        return [Task(source, persona, Beam(BEAM), REPLY, REPLY) for source in sources]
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
    model = parser.add_mutually_exclusive_group()
    model.add_argument("run", nargs="?", type=Path)
    model.add_argument("--backbone", action="store_true")
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--batch", type=int, default=512)
    options = parser.parse_args()
    if options.device == "cuda" and not torch.cuda.is_available():
        sys.exit("torch sees no GPU.")
    torch.manual_seed(0)
    print(torch.cuda.get_device_name() if options.device == "cuda" else "CPU", "torch", torch.__version__)
    print("| runtime | nats a token off | as eager | same alone | one request, ms | replies/s |")
    print("|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        if options.run:
            network = load_network(options.run)
        else:
            network = random_backbone(folder) if options.backbone else random_network()
        reference, tasks, failed = reference_of(network), make_tasks(network.spec, options.batch, 99), False
        save_torchscript(network, folder / TORCHSCRIPT)
        if isinstance(network, Backbone):
            write_graphs(network, folder, "fp32")
        else:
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
