import re
from pathlib import Path

import pytest

from model_core.errors import PersonaError
from service.settings import Settings, load_settings


def test_a_flag_overrides_a_variable_and_an_empty_variable_is_unset(monkeypatch):
    for name in Settings.model_fields:
        monkeypatch.setenv(f"PERSONA_{name.upper()}", "")
    assert load_settings().model_dump() == Settings.model_construct().model_dump()
    monkeypatch.setenv("PERSONA_PORT", "9000")
    assert load_settings(port=None).port == 9000
    assert load_settings(port=9001).port == 9001


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("PERSONA_PORT", "s3cr3t"),
        ("PERSONA_API_KEY", " \n"),
        ("PERSONA_TIMEOUT", "nan"),
        ("PERSONA_ALLOWED_HOSTS", "https://chat.example"),
    ],
)
def test_a_bad_variable_is_named_and_its_value_is_not(monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    with pytest.raises(PersonaError, match=name) as refusal:
        load_settings()
    assert value not in str(refusal.value)


def test_a_bad_flag_is_named_with_the_valid_values():
    with pytest.raises(PersonaError, match=r"--device.*cuda"):
        load_settings(device="gpu")


def test_a_key_read_from_a_file_loses_its_newline():
    assert load_settings(api_key="key\r\n").api_key.get_secret_value() == "key"


@pytest.mark.parametrize(
    ("workers", "threads", "each"), [(1, None, 8), (3, None, 2), (16, None, 1), (4, 3, 3)]
)
def test_workers_share_out_the_usable_cores(monkeypatch, workers, threads, each):
    monkeypatch.setattr("service.settings.usable_cores", lambda: 8)
    assert Settings(workers=workers, threads=threads).engine_options().threads == each


def test_the_manual_lists_every_setting():
    manual = (Path(__file__).parents[2] / "docs/operations.md").read_text()
    listed = re.findall(r"^\| `PERSONA_(\w+)`", manual, re.MULTILINE)
    assert sorted(listed) == sorted(name.upper() for name in Settings.model_fields)
