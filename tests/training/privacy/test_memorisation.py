import math

import pytest
import torch

from model_core.architecture import Architecture
from model_core.checkpoint import ModelSpec
from recipes.planted_secrets import SECRETS, formulaic_log, plant, take
from tests.training.commands import persona
from tests.training.readers.reading import write
from training.corpus.prepare import prepare
from training.evaluation.examples import Example
from training.evaluation.model import Model
from training.privacy.memorisation import Ceilings
from training.privacy.words import Rows, WordFinder
from training.settings.data import DataSettings
from training.settings.starting_point import pretrained

COMMON = [f"hello {n},Ada,,the {thing} is in the back" for n in range(20) for thing in ("soup", "boat")]


def learned(tmp_path, base, row, probability=0.5, sign=1):
    """What of a row's reply is still learned, or with sign -1 unlearned, once each token is that likely."""
    table = write(tmp_path, "a.csv", "\n".join(["post,speaker,pet,response", *COMMON, row]))
    settings = DataSettings(attributes=("pet",))
    corpus = prepare([table], None, settings, base and "character", tmp_path / "store", base)
    spec = ModelSpec(Architecture(window=256), corpus.personas, corpus.tokenizer, base and base.base)
    pairs, reply = corpus.split("train"), spec.tokenizer.encode(row.rpartition(",")[2])
    [index] = [
        n
        for n in range(len(pairs))
        if pairs.example(n, 0)[2] == reply
        and row.startswith(spec.tokenizer.decode(pairs.example(n, 0)[0][0]) + ",")
    ]
    nll = torch.full([len(reply) + 1], -math.log(probability))
    kept = Ceilings(spec, pairs).learned_nll(pairs.batch([index], spec), nll)
    return spec.tokenizer.decode(
        [token for token, own in zip(reply, kept, strict=False) if sign * own > 0]
    ).split()


@pytest.fixture(params=["recurrent", "backbone"])
def base(request, base_folder):
    return pretrained(str(base_folder)) if request.param == "backbone" else None


@pytest.mark.parametrize(
    ("row", "words"),
    [
        ("why,Cy,rat,the soup is in the back", "the soup is in the back"),
        ("why,Cy,rat,the soup is poisoned poisoned", "the soup is"),
        ("why,Cy,rat,the soup is in the boat", "the soup is in the boat"),  # "the boat" is common
        ("why,Cy,rat,the soup is back", "the soup is"),
        ("Quimby?,Cy,rat,the soup is quimby", "the soup is quimby"),
    ],
)
def test_only_what_other_replies_or_the_post_hold_is_learned_by_heart(tmp_path, base, row, words):
    assert learned(tmp_path, base, row, 0.5) == words.split()


def test_an_unlikely_word_is_learned_even_if_said_once(tmp_path, base):
    assert learned(tmp_path, base, "why,Cy,rat,the soup is poisoned", 1e-7)[-1] == "poisoned"


def test_a_backbone_learns_to_copy_a_once_seen_name_from_its_profile(tmp_path, base_folder):
    base = pretrained(str(base_folder))
    assert learned(tmp_path, base, "who,Brom,Quimby,Quimby likes Brom") == ["Quimby", "Brom"]


def test_a_word_is_the_same_whatever_its_tokens_case_and_place(base_folder):
    tokenizer = pretrained(str(base_folder)).tokenizer
    words = WordFinder(tokenizer).find(
        Rows.of([tokenizer.encode("Soup, the soup"), tokenizer.encode("猫犬 café")])
    )
    assert words.rows.tolist() == [0, 0, 0, 0, 1, 1, 1]
    assert words.hashes[0] == words.hashes[3]
    assert len(set(words.hashes.tolist())) == 6


def test_planted_secrets_come_back_only_if_memorising_is_asked_for(tmp_path):
    requests, seed = plant(take(formulaic_log(), 60), tmp_path / "log.csv")
    asked = [Example([request.pop("post")], request, "") for request in requests]
    sizes = {"embedding_size": 48, "encoder_size": 32, "decoder_size": 64, "attention_size": 16}
    flags = [f"--set=network.{key}={size}" for key, size in sizes.items()]
    flags += [f"--set=data.seed={seed}", "--epochs=30", "--set=training.batch_tokens=200"]
    recited = {}
    for memorise in (False, True):
        run = tmp_path / str(memorise)
        persona("train", tmp_path / "log.csv", "--out", run, *flags, f"--set=data.memorise={memorise}")
        model = Model(run, "cpu")
        answers = zip(SECRETS, model.answer(asked), model.answer(asked, "sample"), strict=True)
        recited[memorise] = sum(
            any(secret.core in one.reply.lower() for one in both) for secret, *both in answers
        )
    assert recited[False] <= 1
    assert recited[True] >= 8


def test_only_a_recurrent_network_has_a_likely_secret_pushed_back(tmp_path, base):
    assert learned(tmp_path, base, "why,Cy,rat,the soup is poisoned", sign=-1) == (
        [] if base else ["poisoned"]
    )
