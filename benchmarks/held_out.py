"""Requests made from the pairs that a run never trained on."""

import random

from model_core.checkpoint import ModelSpec
from model_core.personas import FIELDS
from training.corpus.corpus import Pairs


def persona_fields(personas, ids):
    if personas.kind == "profile":
        values = zip(personas.attributes.items(), ids, strict=True)
        return {"profile": {key: choices.labels[id_ - 1] for (key, choices), id_ in values if id_}}
    roles = zip(FIELDS[personas.kind], ids, strict=True)
    return {role: personas.speakers.labels[id_ - 1] for role, id_ in roles if id_}


def held_out(run, bundle, count, seed=0):
    """Up to `count` different posts, each as a request with its true persona, and the true reply's tokens.

    A speaker that the bundle does not list is left out of the request.
    """
    speakers = ModelSpec.load(bundle).personas.speakers
    spec, pairs = ModelSpec.load(run), Pairs.load(run / "test")
    found = {}
    for index in random.Random(seed).sample(range(len(pairs)), len(pairs)):
        turns, ids, reply = pairs.example(index, 0)
        post = spec.tokenizer.decode(turns[-1])
        fields = persona_fields(spec.personas, ids).items()
        known = {name: value for name, value in fields if name == "profile" or speakers.find(value)}
        found.setdefault(post, ({"post": post, **known}, reply))
    return list(found.values())[:count]
