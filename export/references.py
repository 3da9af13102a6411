"""What the parity check holds a runtime to: the results of the code that trained the network."""

from collections.abc import Sequence

import torch
from torch import Tensor

from export.calibration import random_personas, sampled_replies, searcher_of, self_play
from export.parity import PAIRS, Reference
from model_core.network.backbone import Backbone
from model_core.network.network import Network
from model_core.network.trainable import Trainable
from model_core.pairs import Batch

OPENERS = 32
POSTS = (
    "Hello!",
    "What is your name, and where do you live?",
    "I missed the last train, so I walked home in the rain.",
    "How much for 3 loaves?",
)
PROFILES: Sequence[dict[str, str]] = (
    {},
    {"name": "Ada", "job": "ferry pilot"},
    {"description": "A tired baker who lives in Ghent."},
)
LEAST_TOKENS = 8


@torch.no_grad()
def reference_of(network: Trainable) -> Reference:
    noise = torch.randn(PAIRS, network.spec.architecture.latent_size)
    if isinstance(network, Network):
        batch, log_probs = _recurrent(network, noise)
    else:
        assert isinstance(network, Backbone)
        batch, log_probs = _backbone(network)
        noise = noise[:, :0]
    parts = log_probs.split([len(target) for target in batch.targets])
    openings = torch.stack([part[0] for part in parts]).topk(OPENERS)
    sources, personas, replies = ([list(row) for row in rows] for rows in batch)
    return Reference(
        sources,
        personas,
        noise.tolist(),
        replies,
        [part[list(range(len(part))), reply].tolist() for part, reply in zip(parts, replies, strict=True)],
        openings.indices.tolist(),
        openings.values.tolist(),
    )


def _recurrent(network: Network, noise: Tensor) -> tuple[Batch, Tensor]:
    tokenizer, window = network.spec.tokenizer, network.spec.architecture.window
    *rounds, replies = self_play(network, PAIRS)
    talk = [token for turns in rounds for turn in turns for token in turn]
    posts: list[Sequence[int]] = [[], talk * window, *rounds[-1][2:]]  # the shortest, the longest, usual ones
    batch = Batch(
        [tokenizer.join_turns([post], window)[0] for post in posts],
        random_personas(PAIRS, network.spec.personas.sizes).tolist(),
        [[*reply, tokenizer.eos] for reply in replies],
    )
    source, persona, target = network.collate(batch)
    context, condition = network.encode(source, persona)
    z = None if network.latent is None else network.latent.prior(condition).draw(noise)
    features = network.features(context, network.start(condition, z), target)
    return batch, network.vocabulary(features).log_softmax(-1)


def _backbone(network: Backbone) -> tuple[Batch, Tensor]:
    """One post is long enough to be read in several chunks, and one has history."""
    spec, batch = network.spec, Batch([], [], [])
    posts = spec.tokenizer.encode_many(list(POSTS))
    for number in range(PAIRS):
        turns = {1: [posts[2] * 8], 2: posts[:3]}.get(number, [posts[number % len(posts)]])
        batch.personas.append(spec.encode_persona(PROFILES[number % len(PROFILES)])[0])
        batch.sources.append(
            spec.tokenizer.join_turns(turns, spec.architecture.window, batch.personas[-1])[0]
        )
    replies = sampled_replies(searcher_of(network), batch.sources, batch.personas, LEAST_TOKENS)
    batch.targets.extend([*reply, spec.tokenizer.eos] for reply in replies)
    return batch, network.log_probs(network.predicting_states(*network.collate(batch)[2:]))
