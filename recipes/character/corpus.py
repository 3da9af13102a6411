"""The mix of the parts, and the files that hold them."""

import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from random import Random
from typing import Any

from recipes.character import chat
from recipes.character.generated import Maker, either_records, facts_records, identity_records, talk_records
from recipes.character.phrases import Phrases
from recipes.character.records import Record, learned_replies, write_records
from recipes.character.rewritten import rewritten_records
from recipes.character.spc import spc_records
from recipes.character.unfamiliar import unfamiliar_records
from recipes.chitchat.corpus import write_corpus as write_chitchat

REPLIES = {"facts": 12_000, "identity": 700, "talk": 2_200, "spc": 3_500, "chitchat": 800, "rewritten": 9_000}
LATER_STAGES = {
    "finishing": {
        "unfamiliar": 8_500,
        "facts": 1_000,
        "identity": 150,
        "either": 120,
        "talk": 400,
        "rewritten": 1_500,
    },
    "polishing": {"unfamiliar": 2_000, "identity": 60, "either": 40, "talk": 250, "rewritten": 4_000},
}
"""The second stage is for facts under unknown keys. The third wins back the chat that it costs."""
CHAT_FILES = {"finishing": "chat_replies.tsv", "polishing": "more_chat_replies.tsv"}
MAKERS: dict[str, Maker] = {"facts": facts_records, "identity": identity_records, "talk": talk_records}
HELD_OUT_PAIRS = 1_200


def write_corpus(
    spc: Path,
    chitchat: Mapping[str, Any],
    names: Iterable[str],
    folder: Path,
    scale: float = 1,
    seed: int = 0,
) -> dict[str, int]:
    """Write a folder for each stage and held-out, and return each file's number of learned replies."""
    wanted = {part: round(count * scale) for part, count in REPLIES.items()}
    phrases = {part: Phrases(Random(f"{seed} {part}")) for part in REPLIES}
    files = {f"train/{part}": generate(maker, phrases[part], wanted[part]) for part, maker in MAKERS.items()}
    files["train/spc"] = list(spc_records(spc, phrases["spc"], wanted["spc"]))

    with tempfile.TemporaryDirectory() as scratch:
        rows = write_chitchat(chitchat, names, Path(scratch))
        held_out = chat.held_out_conversations(Path(scratch) / "turns.csv", rows)
    pairs, unseen = list(chat.adjacent_pairs(rows)), held_out["valid"] | held_out["test"]
    for split, conversations in held_out.items():
        own = [pair for pair in pairs if pair.conversation in conversations]
        files[f"held-out/{split}"] = chat.held_out_records(own, Random(seed), HELD_OUT_PAIRS)
    seen = [pair for pair in pairs if pair.conversation not in unseen]
    files["train/chitchat"] = list(chat.chat_records(seen, phrases["chitchat"], wanted["chitchat"]))
    files["train/rewritten"] = list(rewritten_records(seen, phrases["rewritten"], wanted["rewritten"]))

    makers = MAKERS | {"unfamiliar": unfamiliar_records, "either": either_records}
    for stage, counts in LATER_STAGES.items():
        later = Phrases(Random(f"{seed} {stage}"))
        for part, count in counts.items():
            if part == "rewritten":
                records = list(rewritten_records(seen, later, round(count * scale), CHAT_FILES[stage]))
            else:
                records = generate(makers[part], later, round(count * scale))
            files[f"{stage}/{part}"] = records

    for name, records in files.items():
        write_records(folder / f"{name}.jsonl", records)
    return {name: len(learned_replies(records)) for name, records in sorted(files.items())}


def generate(maker: Maker, phrases: Phrases, wanted: int) -> list[Record]:
    """Whole characters, until they have this many replies between them."""
    records: list[Record] = []
    while wanted > 0:
        made = list(maker(phrases))
        records += made
        wanted -= len(learned_replies(made))
    return records
