"""Requests made from the pairs that a run never trained on."""

import random

from model_core.checkpoint import ModelSpec
from model_core.personas import ROLES
from training.corpus.corpus import Pairs


def request_fields(personas, labels):
    """A speaker that the model does not list is left out."""
    roles = {role: labels[role] for role in ROLES if role in labels and personas.has_speaker(labels[role])}
    profile = {key: value for key, value in labels.items() if key not in ROLES}
    return roles | ({"profile": profile} if profile else {})


def held_out(run, bundle, count, seed=0):
    """Up to `count` different posts, each as a request with its true persona, and the true reply's tokens."""
    personas = ModelSpec.load(bundle).personas
    spec, pairs = ModelSpec.load(run), Pairs.load(run / "test")
    found = {}
    for index in random.Random(seed).sample(range(len(pairs)), len(pairs)):
        turns, ids, reply = pairs.example(index, 0)
        post = spec.tokenizer.decode(turns[-1])
        found.setdefault(
            post, ({"post": post, **request_fields(personas, pairs.labels(spec.personas, ids))}, reply)
        )
    return list(found.values())[:count]
