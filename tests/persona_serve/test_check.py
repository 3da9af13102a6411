import pytest

from persona_serve import PersonaError
from tests.lines import LANTERN, OFF_TOPIC, VILLAGE, persona, write


def test_the_example_cast_answers_its_questions(village_bundle):
    result = persona("check", village_bundle, VILLAGE / "questions.csv")
    assert result.exit_code == 0, result.output
    matches = [float(line[:4]) for line in result.stdout.splitlines() if line[0].isdigit()]
    assert matches == sorted(matches)
    assert len(matches) == 9
    assert f"Hilda: {LANTERN}\n" in result.stdout


def test_a_wrong_answer_comes_first_and_fails_the_command(village_bundle, tmp_path):
    rows = "NPC,Question,Expected", f"Tobin,{OFF_TOPIC},", "Hilda,How much is rope?,4 silver"
    result = persona("check", village_bundle, write(tmp_path / "questions.csv", *rows))
    assert result.exit_code == 1
    assert [line.strip() for line in result.stdout.splitlines()[:4]] == [
        "1.00 line      How much is rope?",
        "Hilda: Rope is 3 silver a coil.",
        "cue: How much is rope?",
        "WRONG, expected: 4 silver",
    ]


def test_a_text_files_questions_go_to_each_speaker_or_to_one(village_bundle, tmp_path):
    questions = write(tmp_path / "questions.txt", "Who are you?", "", "Well, goodbye")
    assert "Authored: 4. Generated: 0." in persona("check", village_bundle, questions).stdout
    assert "Authored: 2." in persona("check", village_bundle, questions, "--speaker", "tobin").stdout


def test_bad_input_is_named(village_bundle, speaker_bundle, tmp_path):
    for bundle, rows, message in [
        (speaker_bundle, ["question", "Hello"], "has no authored lines"),
        (village_bundle, ["speaker,remark", "Hilda,Hello"], "no column called question"),
        (village_bundle, ["speaker,question"], "has no questions"),
        (village_bundle, ["speaker,question", "Hilde,Hello"], "line 2: Unknown speaker 'Hilde'"),
    ]:
        with pytest.raises(PersonaError, match=message):
            persona("check", bundle, write(tmp_path / "questions.csv", *rows))
