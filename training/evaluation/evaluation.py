"""Evaluating a run or a bundle."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from model_core.lines.sheet import SHEET
from training.evaluation.budget import Budget, read_budget
from training.evaluation.estimates import Estimate
from training.evaluation.examples import Example
from training.evaluation.generation import copy_figures, variety_figures
from training.evaluation.model import Model
from training.evaluation.prediction import Predictions, likelihood_figures, mismatch_figures
from training.learning.batches import sample
from training.runs.folder import corpus_of

GENERATED = 1000  # Distinct-n falls as replies are added, so their number is fixed


@dataclass(frozen=True)
class Evaluation:
    name: str
    runtime: str
    base: str | None
    budget: Budget | None
    tokenizer: bytes = field(repr=False)
    examples: Sequence[Example]
    figures: dict[str, Estimate]
    """A figure that does not apply, or cannot be computed, is absent."""
    replies: list[tuple[Example, str]]
    notes: list[str]


def evaluate_model(model: Model, examples: Sequence[Example], samples: int) -> Evaluation:
    spec, backend = model.spec, model.runtime.backend
    true = Predictions(model, examples)
    figures = likelihood_figures(true, samples) | mismatch_figures(true)
    asked = [examples[row] for row in sample(len(examples), GENERATED)]
    replies = [example.reply for example in model.answer(asked)]
    figures |= variety_figures(replies)
    notes = []
    if (corpus := corpus_of(model.folder)) is not None:
        figures |= copy_figures(spec.tokenizer.encode_many(replies), corpus.split("train"))
    else:
        notes.append("its training data is not at hand, so copies were not counted")
    if (model.folder / SHEET).is_file():
        notes.append("only its generator was measured, without its authored lines")
    if spec.architecture.cvae:
        source = "its prior" if model.network is None else "its recognition network, importance-weighted"
        notes.append(f"its perplexity is an upper bound, by {samples} draws from {source}")
    if strangers := sum(pair.unknown for pair in true.pairs):
        notes.append(f'{strangers:,} pairs have a speaker or value that it lacks, scored as "not given"')
    return Evaluation(
        name=model.name,
        runtime=f"{backend.name} {backend.precision}",
        base=spec.base.name if spec.base else None,
        budget=read_budget(model.folder),
        tokenizer=spec.tokenizer.model,
        examples=examples,
        figures=figures,
        replies=list(zip(asked, replies, strict=True)),
        notes=notes,
    )
