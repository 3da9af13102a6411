"""The classes of Zheng's three attributes in two other corpora, and the speakers kept out of training."""

import random
from collections import Counter
from pathlib import Path

from model_core.personas import OTHER, fold
from recipes.files import write_table
from training.readers.formats import read_turns
from training.readers.source import Source
from training.readers.speakers import read_speakers
from training.settings.data import DataSettings

ATTRIBUTES = ("gender", "age", "location")
KEPT = {"gender": 2, "age": 4, "location": 7}  # classes, those with most turns first
UNSEEN_ONE_IN = 5
AGE_BANDS = {"-19": "under 30", "20-29": "under 30", "50-59": "50 and over", "60-69": "50 and over"}

Profile = tuple[str, ...]


def age_band(person: dict[str, str]) -> str:
    if "birth_year" not in person:
        return AGE_BANDS.get(person["age"], person["age"])
    decade = int(person["birth_year"]) // 10 * 10
    return "born before 1940" if decade < 1940 else "born from 1960" if decade >= 1960 else f"born {decade}s"


def profiles(people: dict[str, dict[str, str]], turns: Counter[str]) -> dict[str, Profile]:
    columns = []
    for key in ATTRIBUTES:
        values = {name: age_band(person) if key == "age" else person[key] for name, person in people.items()}
        sizes: Counter[str] = Counter()
        for name, value in values.items():
            sizes[value] += turns[name]
        kept = dict(sizes.most_common(KEPT[key]))
        columns.append([value if value in kept else OTHER for value in values.values()])
    return dict(zip(people, zip(*columns, strict=True), strict=True))


def unseen_speakers(table: dict[str, Profile]) -> set[str]:
    """Every fifth in the order of place, age and gender, so that each class gives about its share."""
    names = random.Random(0).sample(sorted(table), len(table))
    return set(sorted(names, key=lambda name: table[name][::-1])[UNSEEN_ONE_IN // 2 :: UNSEEN_ONE_IN])


def write_corpus(folder: Path, out: Path) -> None:
    """seen.csv has the conversations without an unseen speaker. The rest are shared between two files."""
    turns = list(read_turns(Source(folder / "turns.csv.gz", DataSettings())))
    counts = Counter(fold(turn.speaker) for turn in turns)
    people = read_speakers(Source(folder / "speakers.csv", DataSettings()), counts.keys())
    table = profiles({name: dict(attributes) for name, attributes in people.items()}, counts)
    unseen = unseen_speakers(table)
    met = list(dict.fromkeys(turn.conversation for turn in turns if fold(turn.speaker) in unseen))
    files = dict.fromkeys(met, "unseen-train") | dict.fromkeys(met[::UNSEEN_ONE_IN], "unseen-test")
    for name in ("seen", "unseen-train", "unseen-test"):
        own = (turn for turn in turns if files.get(turn.conversation, "seen") == name)
        rows = ((turn.conversation, turn.speaker, turn.text) for turn in own)
        write_table(out / f"{name}.csv", ("conversation", "speaker", "text"), rows)
    for name, names in (("seen", table.keys() - unseen), ("unseen", unseen)):
        write_table(
            out / f"{name}-speakers.csv", ("speaker", *ATTRIBUTES), ((n, *table[n]) for n in sorted(names))
        )
