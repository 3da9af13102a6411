"""Other decoders at the profile paper's size, on random weights.

None is a dependency; docs/performance.md has the commands that install them.
Each gives a function from posts, as lists of token numbers, to the length of each reply.
"""

import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np

VOCABULARY, WIDTH, EMBEDDING, LENGTH, BEAM, BATCH = 40_000, 512, 100, 12, 3, 32

Decode = Callable[[list[list[int]]], list[int]]


def _words(post: list[int]) -> list[str]:
    return [f"w{token}" for token in post]


def ctranslate2(setting: str, folder: Path, cores: int, shortlist: int) -> Decode:
    """It has no recurrent models, so it gets a Transformer of the same depth, width and vocabulary."""
    from ctranslate2 import Translator

    model, replicas = folder / "ctranslate2", cores if setting == "int8, a replica a core" else 1
    if not model.exists():
        _write_transformer(model)
    (model / "vmap.txt").write_text("\t" + " ".join(_words(list(range(3, max(shortlist, 4))))) + "\n")
    translator = Translator(
        str(model), compute_type="int8", inter_threads=replicas, intra_threads=cores // replicas
    )

    def decode(posts: list[list[int]]) -> list[int]:
        results = translator.translate_batch(
            list(map(_words, posts)),
            max_batch_size=-(-len(posts) // replicas),
            beam_size=BEAM,
            min_decoding_length=LENGTH,
            max_decoding_length=LENGTH,
            use_vmap=bool(shortlist),
        )
        return [len(result.hypotheses[0]) for result in results]

    return decode


def _write_transformer(model: Path) -> None:
    from ctranslate2.specs import TransformerSpec

    random, spec = np.random.default_rng(0), TransformerSpec.from_config((2, 2), 8)
    matrices = [
        (table, VOCABULARY, WIDTH)
        for table in (*spec.encoder.embeddings, spec.decoder.embeddings, spec.decoder.projection)
    ]
    normalised = [spec.encoder, spec.decoder]
    for layer in (*spec.encoder.layer, *spec.decoder.layer):
        matrices += [(layer.ffn.linear_0, 2 * WIDTH, WIDTH), (layer.ffn.linear_1, WIDTH, 2 * WIDTH)]
        normalised.append(layer.ffn)
        for name, heights in (("self_attention", (3, 1)), ("attention", (1, 2, 1))):
            if block := getattr(layer, name, None):
                matrices += [
                    (linear, n * WIDTH, WIDTH) for linear, n in zip(block.linear, heights, strict=True)
                ]
                normalised.append(block)
    for holder, *shape in matrices:
        holder.weight = 0.05 * random.standard_normal(shape, np.float32)
    for block in normalised:
        block.layer_norm.gamma, block.layer_norm.beta = (
            np.ones(WIDTH, np.float32),
            np.zeros(WIDTH, np.float32),
        )
    for register in (spec.register_source_vocabulary, spec.register_target_vocabulary):
        register(["<unk>", "<s>", "</s>", *_words(list(range(3, VOCABULARY)))])
    spec.validate()
    spec.optimize("int8")
    model.mkdir()
    spec.save(str(model))


def marian(setting: str, folder: Path, cores: int, shortlist: int) -> Decode:
    """Its int8 products crash on recurrent models, so for those it gets CTranslate2's Transformer.

    Its GRU's output layer reads a 100-wide vector, a fifth of the others' work there.
    """
    from pymarian import Translator

    kind, products = setting.split(", ")
    words, text, trained = folder / "words.yml", folder / "marian.txt", folder / f"{kind}.npz"
    if not trained.exists():
        names = ["</s>", "<unk>", *_words(list(range(2, VOCABULARY)))]
        words.write_text("".join(f'"{name}": {number}\n' for number, name in enumerate(names)))
        text.write_text("w5 w6 w7\n" * 8)
        shape = {
            "GRU": f"s2s --dim-emb {EMBEDDING} --dim-rnn {WIDTH} --enc-type alternating "
            "--dec-cell-base-depth 2",
            "Transformer": f"transformer --dim-emb {WIDTH} --transformer-dim-ffn {2 * WIDTH}",
        }[kind]
        _marian(
            *("train", "--model", trained, "--train-sets", text, text, "--vocabs", words, words),
            *f"--type {shape} --enc-depth 2 --dec-depth 2".split(),
            *("--cpu-threads", 1, "--after-batches", 1, "--learn-rate", 0),
        )
    model = trained if products == "float32" else folder / f"{kind}.{products}.bin"
    if not model.exists():
        _marian("convert", "--from", trained, "--to", model, "--gemm-type", products)
    last = f"w{VOCABULARY - 1}"  # it crashes on a source word beyond the lexicon's last
    (folder / "lexicon.txt").write_text(f"{last} {last} 1.0\n")
    listing = f"--shortlist {folder / 'lexicon.txt'} {shortlist} 1" if shortlist else ""
    translator = Translator(
        f"--models {model} --vocabs {words} {words} --beam-size {BEAM} --cpu-threads {cores} --quiet "
        f"{listing} --mini-batch {BATCH // cores} --maxi-batch {cores} "
        f"--max-length-factor {LENGTH / (LENGTH + 1):.2f}"
    )
    return lambda posts: [
        len(r.split()) for r in translator.translate([" ".join(_words(post)) for post in posts])
    ]


def _marian(*arguments: object) -> None:
    subprocess.run([sys.executable, "-m", "pymarian", *map(str, arguments)], check=True, capture_output=True)


def joeynmt(setting: str, _: Path, cores: int, shortlist: int) -> Decode:
    """It has no int8 or shortlist, so it gets torch's dynamic int8 and a smaller target vocabulary."""
    import torch
    from joeynmt.model import build_model
    from joeynmt.search import beam_search

    torch.set_num_threads(cores)
    rnn = {"type": "recurrent", "rnn_type": "gru", "hidden_size": WIDTH, "num_layers": 2}
    rnn["embeddings"] = {"embedding_dim": EMBEDDING}
    decoder = {"attention": "bahdanau", "init_hidden": "bridge", "input_feeding": False}
    config = {"encoder": rnn | {"bidirectional": True, "hidden_size": WIDTH // 2}, "decoder": rnn | decoder}
    model = build_model(
        config, joeynmt_vocabulary(VOCABULARY), joeynmt_vocabulary(shortlist or VOCABULARY)
    ).eval()
    if setting == "int8":
        model = torch.ao.quantization.quantize_dynamic(model)

    @torch.inference_mode()
    def decode(posts: list[list[int]]) -> list[int]:
        source = torch.tensor(posts)
        mask, lengths = (source >= 0).unsqueeze(1), torch.full((len(posts),), LENGTH)
        states, last, *_ = model(return_type="encode", src=source, src_length=lengths, src_mask=mask)
        return list(map(len, beam_search(model, BEAM, states, last, mask, LENGTH, alpha=0.0)[0]))

    return decode


def joeynmt_vocabulary(size: int) -> object:
    from types import SimpleNamespace

    from joeynmt.vocabulary import Vocabulary

    specials = SimpleNamespace(sep_token=None, sep_id=None, lang_tags=[])
    for number, name in enumerate(("unk", "pad", "bos", "eos")):
        vars(specials).update({f"{name}_token": f"<{name}>", f"{name}_id": number})
    return Vocabulary(_words(list(range(4, size))), specials)


PEERS = {
    "CTranslate2": (ctranslate2, ["int8, one replica", "int8, a replica a core"]),
    "Marian": (
        marian,
        ["GRU, float32", "Transformer, intgemm8", "Transformer, packed8avx2", "Transformer, packed8avx512"],
    ),
    "JoeyNMT": (joeynmt, ["fp32", "int8"]),
}
