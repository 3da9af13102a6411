"""A classifier for each attribute of a profile model, learned from real replies."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from torch import Tensor
from torch.nn import functional as F

from model_core.checkpoint import ModelSpec
from model_core.errors import PersonaError
from model_core.personas import OTHER, fold
from model_core.storage import write_file
from training.attributes.rcnn import Rcnn
from training.evaluation.examples import Example
from training.learning.batches import Indices
from training.learning.schedule import learning_rate
from training.settings.training import TrainingSettings

JOINED = 20  # replies in one input
NO_CLASS = -1
TURN_TOKENS = 64
BATCH_TURNS = 1024
BATCH_GROUPS = 256  # for each attribute
LEAST_STEPS = 100
TRAINING = TrainingSettings(epochs=3, learning_rate=1e-2, warmup_steps=20, weight_decay=0.1)

Predict = Callable[[Indices], Tensor]
"""Groups [n, JOINED] of places among some examples -> probabilities [n, classes]."""


def draw_groups(rows: Indices, count: int, random: np.random.Generator) -> Indices:
    """[count, JOINED], using all rows equally. A row recurs in a group only if there are too few."""
    each = max(1, len(rows) // JOINED)
    shuffles = random.permuted(np.tile(rows, (-(-count // each), 1)), axis=1)
    return shuffles[:, np.arange(each * JOINED) % len(rows)].reshape(-1, JOINED)[:count]


def top_up(rows: Indices, labels: Indices, random: np.random.Generator) -> Indices:
    """The batch, with more rows of each class that could not fill a group. labels [attributes, all rows].

    Groups of a few replies repeated would teach that all repetitive text, such as a model's, is that class.
    """
    for own in labels:
        counts = np.bincount(own[rows] - NO_CLASS, minlength=own.max() + 2)[1:]
        for label in np.flatnonzero(counts < JOINED):
            spare = np.setdiff1d(np.flatnonzero(own == label), rows, assume_unique=True)
            added = random.choice(spare, min(JOINED - counts[label], len(spare)), replace=False)
            rows = np.concatenate([rows, added])
    return rows


class Classifiers:
    """The classes are an attribute's values but `other`. The attributes share all layers but the last."""

    def __init__(self, spec: ModelSpec, judged: Sequence[Example] | None = None) -> None:
        """A value that no `judged` example has is left out: to name it could only ever be wrong."""
        named: dict[str, list[str]] = {}
        self.left_out: list[str] = []
        for key, values in spec.personas.attributes.items():
            labels = [label for label in values.labels if fold(label) != OTHER]
            found = labels if judged is None else {each.persona.get(fold(key)) for each in judged}
            named[fold(key)] = [label for label in labels if label in found]
            self.left_out += [f"{key}: {label}" for label in labels if label not in found]
        self.classes = {key: labels for key, labels in named.items() if len(labels) > 1}
        if not self.classes:
            raise PersonaError(
                "The first run must be a recurrent profile model, with several values of an attribute in its "
                "test split."
            )
        self._tokenizer = spec.tokenizer
        torch.manual_seed(0)
        self._network = Rcnn(len(self._tokenizer), [len(labels) for labels in self.classes.values()])

    def labels(self, attribute: str, examples: Sequence[Example]) -> Indices:
        numbers = {label: number for number, label in enumerate(self.classes[attribute])}
        return np.array([numbers.get(each.persona.get(attribute, ""), NO_CLASS) for each in examples], int)

    @torch.no_grad()
    def predictor(self, attribute: str, examples: Sequence[Example]) -> Predict:
        features, head = self._network.read(self._turns(examples)), list(self.classes).index(attribute)
        return lambda groups: self._network(features, torch.from_numpy(groups), head).detach().softmax(1)

    def learn_or_load(self, file: Path, examples: Callable[[], Sequence[Example]]) -> None:
        if not file.is_file():
            self.learn(examples())
            write_file(file, safetensors.torch.save(self._network.state_dict()))
        try:
            safetensors.torch.load_model(self._network, file)
        except (safetensors.SafetensorError, RuntimeError) as error:
            raise PersonaError(f"{file} is damaged. Delete it, and it is learned again.") from error

    def learn(self, examples: Sequence[Example]) -> None:
        turns, random = self._turns(examples), np.random.default_rng(0)
        labels = np.stack([self.labels(attribute, examples) for attribute in self.classes])
        optimiser = torch.optim.AdamW(self._network.parameters(), weight_decay=TRAINING.weight_decay)
        steps = max(LEAST_STEPS, TRAINING.epochs * len(turns) // BATCH_TURNS)
        for step in range(steps):
            rows = random.choice(len(turns), min(BATCH_TURNS, len(turns)), replace=False)
            rows = top_up(rows, labels, random)
            features = self._network.read([turns[row] for row in rows])
            losses = [self._loss(features, head, found, random) for head, found in enumerate(labels[:, rows])]
            torch.stack(losses).sum().backward()
            optimiser.param_groups[0]["lr"] = learning_rate(step, step / steps, TRAINING)
            optimiser.step()
            optimiser.zero_grad()

    def _loss(self, features: Tensor, head: int, labels: Indices, random: np.random.Generator) -> Tensor:
        """Every class that is present gets as many groups, which balances them."""
        present = np.setdiff1d(labels, NO_CLASS)
        if not len(present):
            return 0 * features.sum()
        count = max(1, BATCH_GROUPS // len(present))
        groups = np.concatenate([draw_groups(np.flatnonzero(labels == k), count, random) for k in present])
        logits = self._network(features, torch.from_numpy(groups), head)
        return F.cross_entropy(logits, torch.from_numpy(present.repeat(count)))

    def _turns(self, examples: Sequence[Example]) -> list[list[int]]:
        replies = self._tokenizer.encode_many([example.reply for example in examples])
        return [[*reply[:TURN_TOKENS], self._tokenizer.eos] for reply in replies]
