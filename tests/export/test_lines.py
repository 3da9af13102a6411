import csv
import shutil
import subprocess
import sys

import pytest

from model_core.bundle import read_manifest
from model_core.lines import encoder
from model_core.lines.lookup import FILES
from model_core.lines.sheet import Sheet
from persona_serve import PersonaError, Responder
from persona_serve.cli import TRAIN_EXTRA
from tests.lines import LANTERN, VILLAGE, export, persona, write

HEADER = "speaker,cue,reply"


@pytest.mark.parametrize("profiles", [False, True])
def test_lines_are_added_without_the_train_extra(character_bundle, tmp_path, profiles):
    script = (
        f"import sys; sys.modules |= dict.fromkeys({TRAIN_EXTRA}); from persona_serve.cli import main; main()"
    )
    model = (character_bundle, "--speakers", VILLAGE / "speakers.csv") if profiles else ("demo-speaker",)
    arguments = "export", *model, "--lines", VILLAGE / "lines.csv", "--out", tmp_path / "cast"
    printed = subprocess.check_output([sys.executable, "-c", script, *arguments], text=True)
    assert "Lines: Hilda 15, Tobin 11" in printed
    assert Responder(tmp_path / "cast").respond("How much is a lantern?", speaker="Hilda").response == LANTERN


def test_a_run_takes_lines_and_exporting_again_keeps_them(speaker_bundle, tmp_path):
    run = shutil.copytree(speaker_bundle, tmp_path / "run", ignore=shutil.ignore_patterns("manifest.json"))
    sheet = write(
        tmp_path / "lines.csv", "Player Line,NPC Reply", "Who do I call?,Ring 555-123-4567 [nods] or a@b.org"
    )
    export(run, tmp_path / "cast", "--lines", sheet, "--compact", "--min-match", "0.6")
    export(tmp_path / "cast", tmp_path / "again", "--compact")
    first, again = (read_manifest(tmp_path / name) for name in ("cast", "again"))
    assert [again[name] for name in FILES] == [first[name] for name in FILES]
    responder = Responder(tmp_path / "again")
    assert responder.respond("who do i call").response == "Ring 555-123-4567 [nods] or a@b.org"
    assert responder.engines[0].describe()["lines"]["min_match"] == 0.6


def test_adding_a_character_changes_no_others_replies_and_keeps_their_profiles(village_bundle, tmp_path):
    bundle = shutil.copytree(village_bundle, tmp_path / "village")
    added = write(
        tmp_path / "more.csv", HEADER, "Abe,How much is a lamp?,99 gold.", "Abe,What's your name?,Abe."
    )
    export(bundle, bundle, "--lines", added, "--lines", VILLAGE / "lines.csv", "--attributes", "stage")
    questions = csv.DictReader((VILLAGE / "questions.csv").read_text().splitlines())
    requests = [
        {"post": row["question"], "speaker": row["speaker"], "source": "line", "n": 3} for row in questions
    ]
    before, after = (
        [reply.model_dump(exclude={"version"}) for reply in Responder(folder).respond_many(requests)]
        for folder in (village_bundle, bundle)
    )
    assert before == after
    assert list(Sheet.load(bundle).rows) == ["Abe", "Hilda", "Tobin"]
    assert Sheet.load(bundle).profiles == Sheet.load(village_bundle).profiles != {}


def test_export_names_blocked_lines_colliding_cues_and_rows_left_out(speaker_bundle, tmp_path):
    sheet = write(
        tmp_path / "lines.csv",
        HEADER,
        "Smith,You smell,Fuck off.",
        "Smith,How much is a sword?,50 gold.",
        "Smith,How much is the sword?,60 gold.",
        "Smith,Hello,Hi.",
        "Smith,Hello,Yes?",
        "Smith,Where is the inn?,North.",
        "Smith,Where's the inn?,North.",
        "Smith,Who are you?,",
        "Maid,How much is a sword?,Ask the smith.",
        ",Goodbye,Farewell.",
    )
    warnings = export(speaker_bundle, tmp_path / "cast", "--lines", sheet).stderr.splitlines()
    expected = ["empty text, first at", "stop 'Fuck off.'", "'How much is the sword?' collide", "no speaker"]
    assert all(text in warning for text, warning in zip(expected, warnings, strict=True))
    assert Responder(tmp_path / "cast").respond("You smell", speaker="Smith").response == "Fuck off."


def test_another_encoder_comes_from_a_folder(speaker_bundle, village_bundle, tmp_path):
    (folder := tmp_path / "mine").mkdir()
    flags = "--lines", VILLAGE / "lines.csv", "--encoder", folder
    shutil.copyfile(village_bundle / encoder.TOKENIZER, folder / "tokenizer.json")
    with pytest.raises(PersonaError, match=r"needs tokenizer\.json and one of"):
        export(speaker_bundle, tmp_path / "cast", *flags)
    shutil.copyfile(speaker_bundle / "join.onnx", folder / "model.onnx")
    with pytest.raises(PersonaError, match="does not run as a sentence encoder"):
        export(speaker_bundle, tmp_path / "cast", *flags)
    shutil.copyfile(village_bundle / encoder.GRAPH, folder / "model.onnx")
    export(speaker_bundle, tmp_path / "cast", *flags)
    shutil.rmtree(folder)
    export(tmp_path / "cast", tmp_path / "again", *flags[:2])
    assert Responder(tmp_path / "again").engines[0].describe()["lines"]["encoder"] == "mine"


def test_what_cannot_apply_is_refused(speaker_bundle, profile_bundle, character_bundle, tmp_path):
    lines, speakers = ("--lines", VILLAGE / "lines.csv"), ("--speakers", VILLAGE / "speakers.csv")
    wordy = write(tmp_path / "wordy.csv", "speaker,description", "Hilda," + "zq " * 2000)
    for model, flags, message in [
        (speaker_bundle, speakers, "--speakers applies only with --lines"),
        (speaker_bundle, ("--min-match", "0"), "--min-match applies only with --lines"),
        (speaker_bundle, ("--post-column", "cue"), "--post-column applies only with --lines"),
        (speaker_bundle, (*lines, *speakers), "model reads no profiles"),
        (profile_bundle, (*lines, *speakers), "row of Hilda. Unknown profile key 'job'"),
        (
            character_bundle,
            (*lines, "--speakers", wordy),
            "row of Hilda. The profile and the description take",
        ),
        (speaker_bundle, ("--lines", VILLAGE, *speakers), "would be read as lines"),
        (speaker_bundle, (*lines, "--attributes", "mood"), "--attributes names 'mood'"),
    ]:
        with pytest.raises(PersonaError, match=message):
            persona("export", model, "--out", tmp_path / "cast", *flags)
    assert not (tmp_path / "cast").exists()
