"""Copy a run with only the speakers that have a pseudonym: python -m recipes.keep_pseudonyms RUN OUT

Training gives an id to some of the numbered speakers too, and folds the rest into "other".
"""

import sys
from dataclasses import replace
from pathlib import Path

from model_core.network.network import Network
from model_core.network.weights import load_network, save_weights
from model_core.personas import NOT_GIVEN, Choices
from recipes.chitchat.corpus import PSEUDONYMS


def main(run: Path, out: Path) -> None:
    old = load_network(run)
    personas, names = old.spec.personas, tuple(PSEUDONYMS)
    rows = [NOT_GIVEN, *(personas.speakers.require(name, "speaker") for name in names)]
    new = Network(replace(old.spec, personas=replace(personas, speakers=Choices(names))))
    weights, table = old.state_dict(), "persona.tables.0.weight"
    new.load_state_dict(weights | {table: weights[table][rows]})
    out.mkdir(parents=True, exist_ok=True)
    new.spec.save(out)
    save_weights(new, out)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
