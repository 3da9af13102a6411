"""What `--init` gains over training from scratch, on a few hundred lines of one character.

    python -m recipes.fine_tune_gain TABLE --character NAME --out FOLDER [--init demo-character]

Both models train with default settings on the same post and reply pairs. They, and the base model as it
was, are scored on the character's replies in other conversations. The tokenizers differ, so only bits per
character compare directly; the last column turns them into a perplexity over the base model's tokens.
A backbone is scored as the compact bundle that would be served.
"""

import argparse
from pathlib import Path

import numpy as np

from model_core.checkpoint import ModelSpec
from model_core.errors import PersonaError
from model_core.personas import fold
from persona_serve.locations import locate
from recipes.files import write_table
from recipes.tables import compact_bundle, cost, likelihood_on, markdown, parser_for, run_recipe, train
from training.corpus.pairing import read_pairs
from training.settings.data import DataSettings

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
    models = scratch, locate(options.init), compact_bundle(tuned) if base.base else tuned
    replies = [reply for _, _, reply in test_rows]
    tokens = sum(len(reply) + 1 for reply in base.tokenizer.encode_many(replies))
    characters_a_token = sum(map(len, replies)) / tokens
    rows = []
    for name, model in zip((scratch.name, options.init, tuned.name), models, strict=True):
        figures = likelihood_on(model, test, options.tests)
        bits, low, high = figures["bits_per_character"]
        perplexities = f"{figures['perplexity'][0]:.1f}", f"{2 ** (bits * characters_a_token):.1f}"
        rows.append([name, f"{bits:.3f} [{low:.3f}, {high:.3f}]", *perplexities])
    return markdown(
        f"{options.character}: {len(train_rows)} lines to train on, {len(test_rows)} to test on",
        ["Model", "Bits per character", "Perplexity, own tokens", "Perplexity, base's tokens"],
        rows,
    ) + cost([scratch, tuned])


if __name__ == "__main__":
    parser = parser_for(__doc__)
    parser.add_argument("--character", required=True)
    parser.add_argument("--init", default="demo-character", help="a character or speaker model")
    parser.add_argument("--lines", type=int, default=500)
    parser.add_argument("--tests", type=int, default=1000)
    run_recipe(recipe, parser)
