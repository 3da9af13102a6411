"""A backend whose next-token probabilities come from a function of the source and the reply so far."""

from collections import Counter

import numpy as np

from model_core.architecture import Architecture
from model_core.checkpoint import ModelSpec
from model_core.decoding.blocklist import BlockList
from model_core.decoding.search import Searcher
from model_core.decoding.strategies import Task
from model_core.personas import Personas
from model_core.runtime.recurrent import RecurrentRuntime
from model_core.runtime.signatures import Backend
from model_core.subwords import MARKERS, Subwords
from tests.toy import tokenizer

POST = (300, Subwords.eos)


class TableBackend(Backend):
    device = "cpu"

    def __init__(self, probabilities):
        self.probabilities = probabilities

    def log_probs(self, source, said):
        row = np.full(len(tokenizer()), -1e3) - np.arange(len(tokenizer()))
        for token, probability in self.probabilities(source, said).items():
            row[token] = np.log(probability)
        return row

    def run(self, graph, inputs):
        if graph == "encode":
            return [[(tuple(row[row != Subwords.pad].tolist()), ()) for row in inputs[0]]]
        if graph == "select":
            return []
        if graph == "join":
            return [inputs[0] + inputs[1]]
        tokens, parents, slots, probes, hidden = inputs
        pairs = zip(parents.ravel(), tokens.ravel().tolist(), strict=True)
        hidden = [
            (hidden[parent][0], hidden[parent][1] + (token,) * (token != Subwords.bos))
            for parent, token in pairs
        ]
        rows = np.array([self.log_probs(*row) for row in hidden]).reshape(*tokens.shape, -1)
        best = np.argsort(-rows, -1)[..., : len(slots)]
        return (
            hidden,
            best,
            np.take_along_axis(rows, best, -1),
            np.take_along_axis(rows, probes, -1),
            rows[..., :0],
        )


def searcher(probabilities, blocked=(), **architecture):
    spec = ModelSpec(Architecture(**architecture), Personas("seq2seq"), tokenizer())
    return Searcher(RecurrentRuntime(TableBackend(probabilities), spec), BlockList(blocked))


def spelled(text):
    return [MARKERS + byte for byte in text.encode()]


def recites(*texts):
    """A model that likes each text ten times more than the next."""
    wishes = [(*spelled(text), Subwords.eos) for text in texts]

    def probabilities(_, said):
        weights = Counter()
        for rank, wish in enumerate(wishes):
            if wish[: len(said)] == said and len(said) < len(wish):
                weights[wish[len(said)]] += 0.1**rank
        return {token: weight / weights.total() for token, weight in weights.items()}

    return probabilities


def find(model, strategy, blocked=(), max_length=30, **task):
    return searcher(model, blocked).search([Task(POST, (), strategy, max_length, **task)])[0]
