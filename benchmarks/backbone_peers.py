"""Other engines on the backbone's base model. None is a dependency; docs/performance.md says how to get them.

They are given token numbers, and only CTranslate2 has to attend to a persona.
"""

import json
import subprocess
import sys

import numpy as np

from benchmarks.race import timed

PERSONA, POST, REPLY, BATCH = 40, 16, 16, 16
RANDOM = np.random.default_rng(0)


def _posts(count, length=POST):
    return RANDOM.integers(1000, 30_000, (count, length), np.int32)


def ctranslate2(base, folder, cores, beams):
    from ctranslate2 import Generator
    from ctranslate2.converters import TransformersConverter

    if not (model := folder / "ctranslate2-backbone").exists():
        TransformersConverter(base).convert(str(model), quantization="int8")
    generator = Generator(str(model), intra_threads=cores)
    pieces = np.array(json.loads((model / "vocabulary.json").read_bytes()))
    settings = {
        "beam_size": beams,
        "min_length": REPLY,
        "max_length": REPLY,
        "include_prompt_in_result": False,
    }
    settings["static_prompt"] = pieces[_posts(1, PERSONA)[0]].tolist()

    def decode(posts):
        return [len(each.sequences_ids[0]) for each in generator.generate_batch(posts, **settings)]

    return timed(decode, lambda count: pieces[_posts(count)].tolist(), REPLY)


def genai(base, folder, beams):
    import onnxruntime_genai

    if not (built := folder / "genai-int4").exists():
        builder = [sys.executable, "-m", "onnxruntime_genai.models.builder", "--model_name", base]
        builder += ["--output", built, "--precision", "int4", "--execution_provider", "cpu"]
        builder += ["--cache_dir", folder / "cache", "--extra_options", "hf_token=false"]
        subprocess.run(builder, check=True, capture_output=True)
    model = onnxruntime_genai.Model(str(built))

    def decode(posts):
        settings = onnxruntime_genai.GeneratorParams(model)
        lengths = dict.fromkeys(("min_length", "max_length"), POST + REPLY)
        settings.set_search_options(
            batch_size=len(posts), num_beams=beams, past_present_share_buffer=beams == 1, **lengths
        )
        generator = onnxruntime_genai.Generator(model, settings)
        generator.append_tokens(posts)
        while not generator.is_done():
            generator.generate_next_token()
        return [len(generator.get_sequence(row)) - POST for row in range(len(posts))]

    return timed(decode, _posts, REPLY)


def llama_cpp(programs, gguf, cores):
    """Its own timing, which leaves out choosing tokens. It has no beam search."""

    def seconds(count):
        command = [
            programs / "llama-batched-bench",
            "--model",
            gguf,
            "--threads",
            cores,
            "--flash-attn",
            "on",
        ]
        command += ["--ctx-size", 4096, "-npp", POST, "-ntg", REPLY - 1, "-npl", f"{count},{count}"]
        printed = subprocess.check_output(
            [*map(str, command), "--output-format", "jsonl"], stderr=subprocess.DEVNULL
        )
        return json.loads(printed.strip().splitlines()[-1])["t"]

    return seconds
