"""The arguments of `evaluate` and `rate write`: models, and then any data."""

from collections.abc import Mapping, Sequence
from itertools import takewhile
from pathlib import Path
from typing import Any

from model_core.errors import PersonaError
from persona_serve.locations import locate

METAVAR = "RUN|BUNDLE... [DATA...]"


def models_and_data(
    paths: Sequence[str], speakers: Path | None, data_flags: Mapping[str, Any]
) -> tuple[list[Path], list[Path]]:
    from model_core.checkpoint import MODEL, ModelSpec

    models = [locate(paths[0]), *takewhile(lambda path: (path / MODEL).is_file(), map(locate, paths[1:]))]
    for model in models:
        ModelSpec.load(model)  # a wrong path is found before any slow work
    data = [Path(path) for path in paths[len(models) :]]
    if not data and (speakers or data_flags):
        raise PersonaError("The flags for reading data need DATA after the models. Add it, or drop them.")
    return models, data
