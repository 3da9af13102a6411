"""python -m recipes.character SPC_CSV --out FOLDER. Needs `pip install '.[train,demos]'`.

SPC_CSV is a file of github.com/google-research-datasets/Synthetic-Persona-Chat, plain or gzipped.
"""

import argparse
import json
from importlib.resources import files
from pathlib import Path

from faker.providers.person import en, en_US

from recipes.character.corpus import write_corpus


def main() -> None:
    parser = argparse.ArgumentParser(
        "python -m recipes.character", description="Prepare demo-character's data."
    )
    parser.add_argument("spc", type=Path, help="Synthetic-Persona-Chat's table of conversations")
    parser.add_argument("--out", type=Path, required=True, help="the folder to write to")
    parser.add_argument("--scale", type=float, default=1, help="1 gives about 46,000 replies")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    if not options.spc.is_file():
        parser.error(f"{options.spc} is not a file")
    if options.scale <= 0:
        parser.error("--scale must be above 0")
    dataset = json.loads((files("chitchat_dataset") / "dataset.json").read_bytes())
    names = [*en.Provider.first_names, *en_US.Provider.first_names, *en_US.Provider.last_names]
    counts = write_corpus(options.spc, dataset, names, options.out, options.scale, options.seed)
    for name, count in counts.items():
        print(f"Wrote {count:,} replies to {options.out / name}.jsonl")


if __name__ == "__main__":
    main()
