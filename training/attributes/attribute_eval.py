"""Zheng's Tables 2 and 3: the attribute accuracy of models, on the test split of one run."""

from collections.abc import Callable, Sequence
from pathlib import Path

from model_core.checkpoint import ModelSpec
from model_core.errors import PersonaError
from training.attributes.accuracy import accuracy, biased_set, under_each_value
from training.attributes.classifiers import Classifiers
from training.evaluation.estimates import Estimate
from training.evaluation.examples import Example, from_pairs, from_run
from training.learning.batches import sample
from training.runs.folder import TEST_SPLIT, corpus_of

TRAINED_REPLIES = 300_000
POOL = 50_000
CLASSIFIERS = "classifiers-2.safetensors"  # raise the number when the network or its training changes

Answer = Callable[[Sequence[Example]], Sequence[Example]]
"""Puts a model's replies in the place of the true ones."""
Accuracies = dict[str, Estimate | None]


class AttributeEval:
    """The classifiers learn from the run's training split alone, and are kept with its corpus."""

    def __init__(self, run: Path, posts: int) -> None:
        spec = ModelSpec.load(run)
        if (corpus := corpus_of(run)) is None:
            raise PersonaError(
                f"The classifiers need the training data of {run}. Name a run first, not a bundle. If its "
                "corpus was deleted, repeating its `persona train` command rebuilds it."
            )
        self.test = from_run(run, POOL)
        self.classifiers = classifiers = Classifiers(spec, self.test)
        classifiers.learn_or_load(
            corpus.folder / CLASSIFIERS,
            lambda: from_pairs(spec, corpus.split("train"), TRAINED_REPLIES, history=0),
        )
        self.posts = [self.test[row] for row in sample(len(self.test), posts)]
        self.biased = {key: biased_set(classifiers, key, self.test) for key in classifiers.classes}

    def is_fair_to(self, model: Path) -> bool:
        """False for a run that held out other pairs. A bundle does not tell."""
        if not (model / TEST_SPLIT).is_dir():
            return True
        return [each.reply for each in from_run(model, POOL)] == [each.reply for each in self.test]

    def on_real(self) -> Accuracies:
        return {key: accuracy(self.classifiers, key, self.test) for key in self.classifiers.classes}

    def on_unbiased(self, answer: Answer, classifiers: Classifiers | None = None) -> Accuracies:
        """Table 2: the same posts under each value."""
        judge = classifiers or self.classifiers
        return {
            key: accuracy(judge, key, answer(under_each_value(self.posts, key, values)), len(values))
            for key, values in judge.classes.items()
        }

    def on_biased(self, answer: Answer) -> Accuracies:
        """Table 3: each post with its true responder's profile."""
        return {key: accuracy(self.classifiers, key, answer(pairs)) for key, pairs in self.biased.items()}
