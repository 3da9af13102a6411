"""`persona train`."""

from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from model_core.personas import Kind
from persona_serve.commands.data_options import Speakers, with_data_flags
from persona_serve.locations import DEMO_NAMES, DEMOS, locate
from training.runs.interrupts import Interrupted
from training.settings.presets import FIRST_RELEASE, Preset

if TYPE_CHECKING:
    from training.corpus.corpus import Corpus

FEW_PAIRS = 5000


@with_data_flags
def train(
    data: Annotated[list[Path], typer.Argument(help="Files or folders of conversations.")],
    out: Annotated[Path, typer.Option(metavar="RUN", help="The run's folder. The same command resumes it.")],
    data_flags: dict[str, Any],
    speakers: Speakers = None,
    model: Annotated[Kind | None, typer.Option(help="By default, the one that suits the data.")] = None,
    cvae: Annotated[bool, typer.Option("--cvae", help="Add a latent variable, for varied replies.")] = False,
    preset: Annotated[Preset, typer.Option(help="`paper` has the papers' sizes, and wants a GPU.")] = "small",
    config: Annotated[Path | None, typer.Option(help="A TOML file of settings.")] = None,
    assignments: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="One setting: network.layers=2.")
    ] = None,
    epochs: Annotated[int | None, typer.Option(help="Passes over the data, in place of the budget.")] = None,
    max_minutes: Annotated[float | None, typer.Option(help="End with a usable model by then.")] = None,
    init: Annotated[
        str | None, typer.Option(metavar="RUN", help="A run, bundle or demo to start from.")
    ] = None,
    backbone: Annotated[
        str | None, typer.Option(metavar="NAME|FOLDER", help="A pretrained Llama-family model to adapt.")
    ] = None,
) -> None:
    """Train a model on conversations."""
    from model_core.errors import PersonaError
    from training.settings.applicability import given_keys, refuse, unused_by_kind, unused_by_training
    from training.settings.config import gather, merged, resolve
    from training.settings.starting_point import continued, pretrained

    limits = {"epochs": epochs, "max_minutes": max_minutes}
    flags = {
        "network": {"cvae": True} if cvae else {},
        "data": data_flags,
        "training": {key: value for key, value in limits.items() if value is not None},
    }
    given = gather(config, assignments or [], flags)
    if init and backbone:
        raise PersonaError("--init keeps its model's own network. Drop --init or --backbone.")
    start = None if init is None else locate(init)
    demo = start is not None and start.resolve().parent == DEMOS.resolve()
    base = continued(start, model, given, demo) if start else pretrained(backbone) if backbone else None
    if model == "character" and not (base and base.base):
        raise PersonaError(
            "A character model needs a pretrained one. Add --backbone or --init demo-character."
        )
    kind = model or (base.personas.kind if base else None)
    early = resolve(preset, given, kind, base)  # finds a bad setting before any slow work

    from training.corpus.prepare import prepare
    from training.learning.distributed import assemble
    from training.runs.folder import check_is_run, corpus_store, tidied_if_refused
    from training.runs.migration import began_earlier, earlier_corpus
    from training.runs.run import train_run

    check_is_run(out)
    keys = given_keys(given, speakers)
    if earlier := began_earlier(out):  # its command must work again, whatever that release let pass
        keys, given = [], merged(FIRST_RELEASE, given)
        early = resolve(preset, given, kind, base)
    if kind:
        refuse(keys, unused_by_kind(kind, early.data))
    refuse(keys, unused_by_training(early, start is not None))
    with assemble(early.training) as dist, tidied_if_refused(out) if dist.leads else nullcontext():
        with dist.leader_first():
            if earlier:
                corpus = earlier_corpus(out, data, speakers, early.data, kind, start)
            else:
                corpus = prepare(data, speakers, early.data, kind, corpus_store(out), base)
        refuse(keys, unused_by_kind(corpus.personas.kind, early.data))
        for line in _remarks(corpus, init, earlier) if dist.leads else ():
            typer.echo(line, err=True)
        try:
            settings = resolve(preset, given, corpus.personas.kind, base)
            train_run(out, corpus, settings, dist, start, base.base if base else None)
        except Interrupted as stop:
            if dist.leads:
                typer.echo(stop, err=True)
            raise typer.Exit(stop.exit_status) from None


def _remarks(corpus: "Corpus", init: str | None, earlier: bool) -> Iterator[str]:
    from training.corpus.report import warning_line

    yield from map(warning_line, corpus.warnings)
    if held_back := str(corpus.held_back):
        yield held_back
    if earlier:
        yield warning_line(
            "release 0.1.0 began this run, so it may learn contact details and recite lines. "
            "Train into another --out to prevent that."
        )
    pairs, better = len(corpus.split("train")), "For English, use --init demo-character."
    if pairs < FEW_PAIRS and init is None and corpus.personas.kind != "character":
        yield f"{pairs:,} pairs are too few for a recurrent network, which needs tens of thousands. {better}"
    elif pairs < FEW_PAIRS and init in DEMO_NAMES:
        yield f"{pairs:,} pairs are too few for {init} to give sensible replies. {better}"
    elif pairs < FEW_PAIRS and init is None:
        yield f"{pairs:,} pairs can teach a backbone a voice, but not to follow a profile. {better}"
