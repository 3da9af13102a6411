"""Zheng's Tables 2 and 3 on another corpus: python -m recipes.zheng FOLDER --out WORK [--rows NAME...]

FOLDER holds turns.csv.gz (conversation, speaker, text) and speakers.csv (speaker, gender, age or birth_year,
location).
"""

import argparse
from functools import cache, partial
from pathlib import Path
from typing import Any

from model_core.checkpoint import ModelSpec
from recipes.tables import cost, markdown, parser_for, remembered, require_same_split, run_recipe, train
from recipes.zheng_data import ATTRIBUTES, write_corpus
from training.attributes.accuracy import accuracy
from training.attributes.attribute_eval import TRAINED_REPLIES, AttributeEval
from training.attributes.classifiers import Classifiers
from training.evaluation.examples import Example, from_files
from training.evaluation.generation import variety_figures
from training.evaluation.model import Model
from training.evaluation.prediction import Predictions, likelihood_figures

POSTS = 600
UNSEEN_PAIRS = 8000  # of both speakers; the unseen one gives about half
STRATEGIES = ("paper", "beam")
PROTOCOL = {
    "data.memorise": True,
    "data.keep_contact_details": True,
    "data.valid_share": 0.015,
    "data.test_share": 0.1,
    "data.max_held_out": 8000,
    "network.history": 0,
    "network.decoder_size": 192,
    "network.dropout": 0,
    "training.max_tokens": 3_000_000,
    "training.learning_rate": 0.016,
    "training.state_rate": 0.25,
    "training.start_rate": 0.25,
    "training.validate_every": 1_000_000,
}
ROWS = {
    "seq2seq": ["--model=seq2seq"],
    **{
        f"{key}-glba": ["--model=profile", f"--attributes={key}", "--set=network.fusion=average"]
        for key in ATTRIBUTES
    },
    **{
        f"{fusion}-{entry}": [
            "--model=profile",
            f"--set=network.fusion={fusion}",
            f"--set=network.entry={entry}",
        ]
        for entry in ("paa", "pab")
        for fusion in ("average", "concatenation", "attention")
    },
}
REFERENCE = "attention-pab"  # the run whose splits the classifiers use


class Judges:
    """Classifiers of the speakers whom the models saw, and others that know only those whom they did not."""

    def __init__(self, out: Path) -> None:
        self.out, self.spec = out, ModelSpec.load(out / REFERENCE)
        self.trial, self.strangers = AttributeEval(out / REFERENCE, POSTS), Classifiers(self.spec)
        self.strangers.learn_or_load(out / "unseen.safetensors", partial(self._unseen, "unseen-train.csv"))
        self.unseen_test = self._unseen("unseen-test.csv", UNSEEN_PAIRS)

    def _unseen(self, name: str, most: int = TRAINED_REPLIES) -> list[Example]:
        speakers = self.out / "unseen-speakers.csv"
        examples = from_files([self.out / name], speakers, {}, self.spec, most)
        return [example for example in examples if example.persona]

    def on_real(self) -> dict[str, Any]:
        trial = self.trial
        cases = {
            "learned from seen speakers, on seen ones": (trial.classifiers, trial.test),
            "learned from seen speakers, on unseen ones": (trial.classifiers, self.unseen_test),
            "learned from unseen speakers, on seen ones": (self.strangers, trial.test),
        }
        real = {
            name: {key: accuracy(judge, key, examples) for key in ATTRIBUTES}
            for name, (judge, examples) in cases.items()
        }
        return {"classifiers": real, "golden": trial.on_biased(list)}

    def on_model(self, run: Path) -> dict[str, Any]:
        model, trial = Model(run), self.trial
        found: dict[str, Any] = {
            "seen": likelihood_figures(Predictions(model, trial.test))["perplexity"],
            "unseen": likelihood_figures(Predictions(model, self.unseen_test))["perplexity"],
        }
        for strategy in STRATEGIES:
            answer = partial(model.answer, strategy=strategy)
            found[strategy] = {
                "unbiased": trial.on_unbiased(answer),
                "strangers": trial.on_unbiased(answer, self.strangers),
                "biased": trial.on_biased(answer),
                **variety_figures([example.reply for example in answer(trial.posts)]),
            }
        return found


def percentages(accuracies: dict[str, list[float] | None]) -> list[str]:
    shown = (accuracies[key] for key in ATTRIBUTES)
    return [f"{100 * each[0]:.1f} ± {50 * (each[2] - each[1]):.0f}" if each else "-" for each in shown]


def distinct(figures: dict[str, list[float]]) -> list[str]:
    return [f"{figures[key][0]:.3f}" if key in figures else "-" for key in ("distinct_1", "distinct_2")]


def tables(real: dict[str, Any], results: dict[str, dict[str, Any]]) -> str:
    rows = [[name, *percentages(each)] for name, each in real["classifiers"].items()]
    text = markdown("Classifiers on real replies", ["", *ATTRIBUTES], rows)
    rows = [[name, f"{each['seen'][0]:.2f}", f"{each['unseen'][0]:.2f}"] for name, each in results.items()]
    text += markdown("Perplexity", ["Model", "Seen speakers", "Unseen speakers"], rows)
    for strategy in STRATEGIES:
        found = {name: each[strategy] for name, each in results.items()}
        rows = [[name, *distinct(each), *percentages(each["unbiased"])] for name, each in found.items()]
        text += markdown(f"Table 2, `{strategy}`", ["Model", "Distinct-1", "Distinct-2", *ATTRIBUTES], rows)
        rows = [[name, *percentages(each["strangers"])] for name, each in found.items()]
        text += markdown(
            f"Table 2 by unseen speakers' classifiers, `{strategy}`", ["Model", *ATTRIBUTES], rows
        )
        rows = [[name, *percentages(each["biased"])] for name, each in found.items()]
        rows.append(["real replies", *percentages(real["golden"])])
        text += markdown(f"Table 3, `{strategy}`", ["Model", *ATTRIBUTES], rows)
    return text


def recipe(options: argparse.Namespace) -> str:
    out = options.out
    write_corpus(options.data, out)
    names = [name for name in ROWS if name in (*options.rows, REFERENCE)]
    for name in reversed(names):  # the reference first
        speakers = [] if name == "seq2seq" else ["--speakers", out / "seen-speakers.csv"]
        require_same_split(
            out / REFERENCE, train(options, name, [out / "seen.csv", *speakers, *ROWS[name]], PROTOCOL)
        )
    judges = cache(lambda: Judges(out))
    real = remembered(out / "real.json", lambda: judges().on_real())
    results = {
        name: remembered(out / name / "figures.json", lambda name=name: judges().on_model(out / name))
        for name in names
    }
    return tables(real, results) + cost(out / name for name in names)


if __name__ == "__main__":
    parser = parser_for(__doc__)
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=ROWS, help="by default, all ten")
    run_recipe(recipe, parser)
