import json
import os
import subprocess
import sys

import pytest

TURNS = """scene,who,text,Mood
1,Ada,Hi,glad
1,Zoë,[bold]Yo\x1b[2J,sad
1,Ada,,glad
2,Zoë,One,sad
2,Ada,Three,
"""


@pytest.fixture
def inspect(tmp_path):
    (tmp_path / "turns.csv").write_text(TURNS, "utf-8")

    def run(*arguments, **environment):
        command = [sys.executable, "-m", "persona_serve", "inspect", "turns.csv", *arguments]
        return subprocess.run(
            command, cwd=tmp_path, capture_output=True, encoding="utf-8", env=os.environ | environment
        )

    return run


def test_json_has_the_counts_and_nothing_is_written(inspect, tmp_path):
    flags = "--speaker-column", "who", "--attributes", "mood", "--set", "data.merges.mood.sad=low", "--json"
    summary = json.loads(inspect(*flags).stdout)
    assert (summary["conversations"], summary["pairs"], summary["model"]) == (2, 2, "profile")
    assert summary["speakers"] == {"Ada": 1, "Zoë": 1}
    assert (summary["attributes"], summary["not_given"]) == ({"Mood": {"low": 1}}, {"Mood": 1})
    assert summary["dropped"] == {"empty text": 1}
    assert summary["characters"]["post"]["longest"] == 3
    assert {"profile": {}, "post": "One", "reply": "Three"} in summary["samples"]
    assert [path.name for path in tmp_path.iterdir()] == ["turns.csv"]


def test_the_report_places_dropped_rows_and_shows_text_as_text_in_any_locale(inspect):
    shown = inspect("--speaker-column", "who", LC_ALL="C", PYTHONUTF8="0", PYTHONCOERCECLOCALE="0").stdout
    assert "1 x empty text\n      turns.csv, line 4" in shown
    assert "  Ada: Hi\n  Zoë: [bold]Yo\\x1b[2J\n" in shown


def test_a_mistake_gets_one_line_and_a_failure_status(inspect):
    result = inspect("--text-column", "said")
    assert result.returncode == 1
    assert result.stderr.startswith("error: turns.csv has no column 'said' (--text-column).")
    assert result.stderr.count("\n") == 1


def test_the_report_opens_with_what_is_suspicious(inspect):
    assert inspect().stdout.startswith("warning: turns.csv: text in brackets is learned as speech.")
    assert json.loads(inspect("--directions", "keep", "--json").stdout)["warnings"] == []


def test_only_speaker_lists_nobody_else(inspect):
    shown = inspect("--only-speaker", "Ada", "--json").stdout
    assert json.loads(shown)["speakers"] == {"Ada": 1}
    assert "Zo" not in shown


def test_a_backbones_samples_have_their_profile_and_description(inspect, tmp_path):
    (tmp_path / "cast.csv").write_text("speaker,trade,Description\nAda,cook,Always tired.\n")
    flags = "--model", "character", "--speakers", "cast.csv"
    summary = json.loads(inspect(*flags, "--json").stdout)
    assert summary["attributes"] == {"trade": {"cook": 1}}
    described = {"speaker": "Ada", "profile": {"trade": "cook"}, "description": "Always tired."}
    assert described | {"addressee": "Zoë", "post": "One", "reply": "Three"} in summary["samples"]
    assert "  (Always tired.)\n  Zoë: One\n" in inspect(*flags).stdout
