"""Requests made from the pairs that a run never trained on."""

import random

from model_core.checkpoint import Blueprint
from model_core.personas import FIELDS
from training.corpus.corpus import Pairs


def persona_fields(personas, ids):
    if personas.kind == "profile":
        values = zip(personas.attributes.items(), ids, strict=True)
        return {"profile": {key: choices.labels[id_ - 1] for (key, choices), id_ in values if id_}}
    return {role: id_ for role, id_ in zip(FIELDS[personas.kind], ids, strict=True) if id_}


def held_out(run, count, seed=0):
    """Up to `count` different posts, each as a request with its true persona, and the true reply's tokens."""
    blueprint, pairs = Blueprint.load(run), Pairs.load(run / "test")
    found = {}
    for index in random.Random(seed).sample(range(len(pairs)), len(pairs)):
        turns, ids, reply = pairs.example(index, 0)
        post = blueprint.tokenizer.decode(turns[-1])
        found.setdefault(post, ({"post": post, **persona_fields(blueprint.personas, ids)}, reply))
    return list(found.values())[:count]
