import re
from dataclasses import asdict
from pathlib import Path

import pytest

from model_core.architecture import Architecture
from model_core.checkpoint import ModelSpec
from model_core.errors import PersonaError
from model_core.personas import Personas
from tests.toy import tokenizer
from training.settings.config import gather, resolve
from training.settings.training import Config, TrainingSettings


def config(*assignments, preset="small", kind=None, base=None, file=None, flags=None):
    return resolve(preset, gather(file, assignments, flags or {}), kind, base)


def test_small_is_the_defaults():
    assert config() == Config()


def test_flags_override_set_which_overrides_the_file(tmp_path):
    file = tmp_path / "settings.toml"
    text = "[training]\r\nseed = 1\r\nepochs = 1\r\npatience = 1\r\n[data.edges]\r\nage = [30]\r\n"
    file.write_bytes(text.encode("utf-8-sig"))
    assignments = ["training.epochs=2", "training.patience = 2", "data.edges.height=[1.5, 1.8]"]
    found = config(*assignments, file=file, flags={"training": {"patience": 3}})
    assert (found.training.seed, found.training.epochs, found.training.patience) == (1, 2, 3)
    assert found.data.edges == {"age": (30,), "height": (1.5, 1.8)}


def test_values_take_their_settings_types():
    found = config("network.cell=lstm", "network.cvae=true", "training.learning_rate=1e-3", "data.sheet=2024")
    assert (found.network.cell, found.network.cvae) == ("lstm", True)
    assert (found.training.learning_rate, found.data.sheet) == (0.001, "2024")


def test_epochs_replace_the_token_budget_unless_both_are_given():
    assert config("training.epochs=30").training.max_tokens == 0
    assert config("training.epochs=30", "training.max_tokens=99").training.max_tokens == 99


def test_a_given_batch_size_is_kept_as_it_is():
    training = config("training.batch_tokens=8000", preset="paper").training
    assert (training.batch_tokens, training.batch_pairs, training.least_steps) == (8000, 0, 0)


@pytest.mark.parametrize(
    ("assignment", "message"),
    [
        ("training.learnig_rate=1", "Did you mean training.learning_rate"),
        ("layers=2", "Did you mean network.layers"),
        ("model.layers=2", "Did you mean network.layers"),
        ("training.seed", "KEY=VALUE"),
        ("network.cell=rnn", "network.cell cannot be 'rnn'.*'gru' or 'lstm'"),
        ("network.layers=1.5", "network.layers cannot be"),
        ("network.layers=0", "network.layers is 0"),
        ("training.learning_rate=nan", "learning_rate is nan"),
        ("training.max_minutes=0", "above 0"),
        ("training.seed=-1", "0 or more"),
        ("training.persona_dropout=2", "from 0 to 1"),
        ("data.attributes=[a", "not TOML"),
    ],
)
def test_a_bad_setting_is_named(assignment, message):
    with pytest.raises(PersonaError, match=message):
        config(assignment)


def test_a_file_that_is_not_toml_is_named(tmp_path):
    (tmp_path / "c.yaml").write_text("training:\n  seed: 1\n")
    with pytest.raises(PersonaError, match=r"c\.yaml is not TOML"):
        config(file=tmp_path / "c.yaml")


@pytest.mark.parametrize(
    ("kind", "cvae", "expected"),
    [
        ("profile", False, ("gru", 2, 100, 512, 512, 90, 120, 1e-3)),
        ("seq2seq", False, ("gru", 2, 100, 512, 512, 90, 120, 1e-3)),
        ("speaker", False, ("lstm", 4, 512, 400, 400, 512, 96, 1e-2)),
        ("speaker-addressee", False, ("lstm", 4, 512, 512, 512, 128, 96, 1e-2)),
        ("speaker", True, ("lstm", 4, 512, 300, 512, 128, 64, 1e-2)),
        ("speaker-addressee", True, ("lstm", 4, 512, 400, 400, 128, 64, 1e-2)),
    ],
)
def test_paper_has_each_models_published_sizes(kind, cvae, expected):
    found = config(f"network.cvae={cvae}", preset="paper", kind=kind)
    net, training = found.network, found.training
    sizes = (net.cell, net.layers, net.embedding_size, net.encoder_size, net.decoder_size, net.persona_size)
    assert (*sizes, training.batch_pairs, training.learning_rate) == expected
    assert found.data == config(preset="paper").data


def test_init_keeps_the_architecture_and_lowers_the_rate():
    base = ModelSpec(Architecture(layers=3, cvae=True), Personas("seq2seq"), tokenizer())
    found = config("network.history=0", base=base)
    assert found.network == Architecture(layers=3, cvae=True, history=0)
    assert found.training.learning_rate == pytest.approx(0.024 / 3)
    with pytest.raises(PersonaError, match=r"network\.layers is 3"):
        config("network.layers=2", base=base)
    with pytest.raises(PersonaError, match=r"network\.latent_size is 32"):
        config("network.latent_size=2", base=base)


def test_init_from_a_one_way_encoder_cannot_add_a_latent():
    base = ModelSpec(Architecture(bidirectional=False), Personas("seq2seq"), tokenizer())
    assert config("network.fusion=average", base=base).network.fusion == "average"
    with pytest.raises(PersonaError, match="both directions"):
        config("network.cvae=true", base=base)


def test_the_manual_lists_every_training_setting_with_its_default():
    manual = (Path(__file__).parents[3] / "docs" / "training.md").read_text()
    listed = dict(re.findall(r"^\| `training\.(\w+)` \| (.*?) \|", manual, re.MULTILINE))
    assert listed == {key: str(value).lower() for key, value in asdict(TrainingSettings()).items()}
