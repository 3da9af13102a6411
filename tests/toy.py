"""A made-up corpus in which the reply depends on both the post and the persona, and tiny models of it."""

import functools
import itertools

import torch

from export.bundle import export_bundle
from model_core.architecture import Architecture
from model_core.checkpoint import ModelSpec
from model_core.network.network import Network
from model_core.network.weights import save_weights
from model_core.personas import Choices, Personas
from model_core.runtime.runtime import pad
from model_core.subwords import Subwords

TOPICS = {
    "How is the soup?": "the soup",
    "Did you see the boat?": "that boat",
    "Tell me about the rain today": "this rain",
}
OPENINGS = ["Well,", "Ahoy!", "Hmm.", "Listen:"]
CLOSINGS = ["is fine", "is grand", "is odd", "is late"]
SPEAKERS = Choices(("Ada", "Bo", "Cy"))
ATTRIBUTES = {"mood": Choices(("glad", "sad")), "place": Choices(("north", "south"))}
SIZES = {
    "embedding_size": 24,
    "encoder_size": 20,
    "decoder_size": 48,
    "attention_size": 12,
    "persona_size": 10,
    "latent_size": 3,
    "bow_size": 8,
    "dropout": 0.0,
    "window": 24,
    "reply_length": 12,
}

VARIANTS = {
    "seq2seq": {"kind": "seq2seq"},
    "glba": {"kind": "profile", "attributes": {"mood": ATTRIBUTES["mood"]}, "fusion": "average"},
    **{
        f"{fusion}-{entry}": {"kind": "profile", "fusion": fusion, "entry": entry}
        for fusion in ("attention", "average", "concatenation")
        for entry in ("paa", "pab")
    },
    **{
        kind + "-cvae" * cvae: {"kind": kind, "cvae": cvae, "cell": "lstm"}
        for kind in ("speaker", "speaker-addressee")
        for cvae in (False, True)
    },
    "deep-gru": {
        "kind": "profile",
        "attributes": {"mood": ATTRIBUTES["mood"]},
        "fusion": "average",
        "layers": 2,
        "bidirectional": False,
        "tie_embeddings": False,
    },
    "deep-lstm-cvae": {"kind": "profile", "cell": "lstm", "layers": 2, "cvae": True, "entry": "input"},
}


def reply_to(post, persona):
    first, second = (*persona, 0, 0)[:2]
    return f"{OPENINGS[first]} {TOPICS[post]} {CLOSINGS[second]}"


@functools.cache
def tokenizer():
    replies = [reply_to(post, ids) for post in TOPICS for ids in itertools.product(range(4), repeat=2)]
    return Subwords.learn([*TOPICS, *replies], 400)


def make_network(kind="speaker-addressee", seed=0, attributes=ATTRIBUTES, **architecture):
    torch.manual_seed(seed)
    speakers = SPEAKERS if kind.startswith("speaker") else Choices()
    personas = Personas(kind, speakers, attributes if kind == "profile" else {})
    return Network(ModelSpec(Architecture(**SIZES | architecture), personas, tokenizer())).eval()


def fit(network):
    """Whether the network learned the corpus."""
    encode = network.spec.tokenizer.encode
    pairs = list(itertools.product(TOPICS, itertools.product(*map(range, network.spec.personas.sizes))))
    rows = [(tokenizer().join_turns([encode(post)], 24)[0], ids, reply_to(post, ids)) for post, ids in pairs]
    rows += [([Subwords.eos], [0] * len(ids), reply) for _, ids, reply in rows[::2]]  # the prior over replies
    sources, personas, replies = zip(*rows, strict=True)
    source, persona = torch.from_numpy(pad(sources)), torch.tensor(personas, dtype=torch.long)
    target = torch.from_numpy(pad([[*encode(reply), Subwords.eos] for reply in replies]))
    optimiser = torch.optim.Adam(network.train().parameters(), 0.02, fused=True)
    for _ in range(250):
        losses = network(source, persona, target)
        if (losses.nll + losses.kl.sum(1))[: len(pairs)].max() < 0.05:
            return True
        optimiser.zero_grad()
        (losses.nll + losses.kl.sum(1) + 0.01 * losses.bow).mean().backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimiser.step()
    return False


def trained_network(seed=0, **variant):
    """So small a network sometimes sticks in a local optimum, and where depends on the CPU's rounding."""
    for attempt in range(4):
        if fit(network := make_network(seed=seed + 1000 * attempt, **variant)):
            return network.eval()
    raise AssertionError(f"{variant} does not learn the toy corpus")


def write_run(network, folder):
    folder.mkdir(parents=True, exist_ok=True)
    network.spec.save(folder)
    save_weights(network, folder)
    return folder


def write_bundle(folder, seed=0, kind="speaker-addressee", **architecture):
    """Train a toy model and export it to `folder`, replacing any bundle there."""
    run = write_run(trained_network(seed, kind=kind, **architecture), folder.with_name(f".{folder.name}.run"))
    export_bundle(run, folder)
    return folder
