"""python -m recipes.chitchat OUT. Needs `pip install '.[demos]'`."""

import argparse
import json
from importlib.resources import files
from pathlib import Path

from faker.providers.person import en, en_US

from recipes.chitchat.corpus import write_corpus


def main() -> None:
    parser = argparse.ArgumentParser("python -m recipes.chitchat", description="Prepare the demos' corpus.")
    parser.add_argument("out", type=Path, help="folder for turns.csv and speakers.csv")
    folder = parser.parse_args().out
    dataset = json.loads((files("chitchat_dataset") / "dataset.json").read_bytes())
    names = [*en.Provider.first_names, *en_US.Provider.first_names, *en_US.Provider.last_names]
    rows = write_corpus(dataset, names, folder)
    print(f"Wrote {len(rows):,} rows by {len({row.speaker for row in rows}):,} speakers to {folder}")


if __name__ == "__main__":
    main()
