"""What the recipes that measure share."""

import argparse
import json
import subprocess
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from model_core.errors import PersonaError
from model_core.storage import write_file
from training.evaluation.estimates import Estimate
from training.evaluation.examples import from_files
from training.evaluation.model import Model
from training.evaluation.prediction import Predictions, likelihood_figures
from training.runs.folder import corpus_of, load_checkpoint

Settings = Mapping[str, object]


def persona(*arguments: object) -> str:
    """Run a command, and end this program if it fails."""
    command = [sys.executable, "-m", "persona_serve", *map(str, arguments)]
    done = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
    if done.returncode:
        sys.exit(done.returncode)
    return done.stdout


def parser_for(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, help="the corpus")
    parser.add_argument("--out", type=Path, required=True, help="a folder for the runs; repeat to resume")
    parser.add_argument(
        "--set", action="append", default=[], metavar="KEY=VALUE", help="a setting for every training"
    )
    return parser


def run_recipe(recipe: Callable[[argparse.Namespace], str], parser: argparse.ArgumentParser) -> None:
    options = parser.parse_args()
    try:
        tables = recipe(options)
        write_file(options.out / "tables.md", tables.encode())
    except (PersonaError, OSError) as error:
        sys.exit(f"error: {error}")
    print(tables)


def train(options: argparse.Namespace, name: str, arguments: Sequence[object], settings: Settings) -> Path:
    run: Path = options.out / name
    assignments = [*(f"{key}={value}" for key, value in settings.items()), *options.set]
    print(f"Training {name}", file=sys.stderr)
    persona("train", *arguments, "--out", run, *(f"--set={each}" for each in assignments))
    return run


def compact_bundle(run: Path) -> Path:
    """A backbone scores several times faster as a bundle than as a run."""
    if not (bundle := run.with_name(f"{run.name}-bundle")).is_dir():
        persona("export", run, "--compact", "--out", bundle)
    return bundle


def likelihood_on(folder: Path, table: Path, most: int) -> dict[str, Estimate]:
    """What `persona evaluate` says of a model's predictions, without the time that its replies take."""
    model = Model(folder)
    return likelihood_figures(Predictions(model, from_files([table], None, {}, model.spec, most)))


def require_same_split(reference: Path, run: Path) -> None:
    """Else a row could be tested on pairs that it has been trained on."""
    first, second = corpus_of(reference), corpus_of(run)
    assert first is not None
    assert second is not None
    if not np.array_equal(first.split("train").replies, second.split("train").replies):
        raise PersonaError(f"{run} and {reference} were split differently. The corpus is too small.")


def remembered(file: Path, measure: Callable[[], Any]) -> Any:
    """A measurement that an interrupted recipe need not repeat."""
    if not file.is_file():
        write_file(file, json.dumps(measure()).encode())
    return json.loads(file.read_bytes())


def cost(runs: Iterable[Path]) -> str:
    states = {run.name: load_checkpoint(run)[0] for run in runs}
    rows = [[name, f"{state.tokens:,}", f"{state.seconds / 60:.1f}"] for name, state in states.items()]
    return markdown("Training", ["Run", "Target tokens", "Minutes"], rows)


def markdown(title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return f"## {title}\n\n" + "".join(f"| {' | '.join(line)} |\n" for line in lines) + "\n"
