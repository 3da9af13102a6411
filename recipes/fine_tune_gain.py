"""What `--init` gains over training from scratch, on a few hundred lines of one character.

    python -m recipes.fine_tune_gain TABLE --character NAME --out FOLDER [--init demo-speaker]

Both models train with default settings on the same post and reply pairs. They, and the base model as it
was, are scored on the character's replies in other conversations. The tokenizers differ, so only bits per
character compare directly; the last column turns them into a perplexity over the base model's tokens.
"""

import argparse
import json
from pathlib import Path

import numpy as np

from model_core.checkpoint import ModelSpec
from model_core.errors import PersonaError
from model_core.personas import fold
from persona_serve.locations import locate
from recipes.files import write_table
from recipes.tables import markdown, parser_for, persona, run_recipe, train
from training.corpus.pairing import read_pairs
from training.data_settings import DataSettings

COLUMNS = ("post", "speaker", "response")

Row = tuple[str, str, str]


def character_pairs(table: Path, character: str, lines: int, tests: int) -> tuple[list[Row], list[Row]]:
    """(post, speaker, response) rows to train and to test on, which share no conversation."""
    with read_pairs([table], None, DataSettings(self_replies=False), "speaker") as pairing:
        named = np.array([fold(name) == fold(character) for name in pairing.cast.speakers])
        own = np.flatnonzero(named[pairing.transcript.voice[pairing.replies]])
        own = own[np.argsort(pairing.keys[own], kind="stable")]  # whole conversations, in a seeded order
        later = own[lines:][~np.isin(pairing.keys[own[lines:]], pairing.keys[own[:lines]])][:tests]
        if not len(later):
            raise PersonaError(
                f"{table} has too few conversations with {character}: {len(own)} replies in all."
            )
        replies = pairing.replies[np.concatenate([own[:lines], later])]
        posts, responses = (pairing.transcript.texts(turns) for turns in (pairing.parents[replies], replies))
    rows = [(post, character, response) for post, response in zip(posts, responses, strict=True)]
    return rows[:lines], rows[lines:]


def recipe(options: argparse.Namespace) -> str:
    base, out = ModelSpec.load(locate(options.init)), options.out
    train_rows, test_rows = character_pairs(options.data, options.character, options.lines, options.tests)
    lines = write_table(out / "train.csv", COLUMNS, train_rows)
    scratch = train(options, "from-scratch", [lines], {})
    tuned = train(options, "fine-tuned", [lines, "--init", options.init], {})
    test = write_table(out / "test.csv", COLUMNS, test_rows)
    results = persona("evaluate", scratch, options.init, tuned, test, "--json")
    replies = [reply for _, _, reply in test_rows]
    tokens = sum(len(reply) + 1 for reply in base.tokenizer.encode_many(replies))
    characters_a_token = sum(map(len, replies)) / tokens
    rows = []
    for result in map(json.loads, results.splitlines()):
        bits, (low, high) = result["bits_per_character"], result["intervals"]["bits_per_character"]
        perplexities = f"{result['perplexity']:.1f}", f"{2 ** (bits * characters_a_token):.1f}"
        rows.append([result["model"], f"{bits:.3f} [{low:.3f}, {high:.3f}]", *perplexities])
    return markdown(
        f"{options.character}: {len(train_rows)} lines to train on, {len(test_rows)} to test on",
        ["Model", "Bits per character", "Perplexity, own tokens", "Perplexity, base's tokens"],
        rows,
    )


if __name__ == "__main__":
    parser = parser_for(__doc__)
    parser.add_argument("--character", required=True)
    parser.add_argument("--init", default="demo-speaker", help="a speaker model: run, bundle or demo")
    parser.add_argument("--lines", type=int, default=500)
    parser.add_argument("--tests", type=int, default=1000)
    run_recipe(recipe, parser)
