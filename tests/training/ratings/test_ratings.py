import csv
import json
import zipfile

import fastexcel
import numpy as np
import pytest

from model_core.errors import PersonaError
from tests.training.commands import persona
from training.evaluation.examples import Example
from training.ratings.results import kappas, tally
from training.ratings.study import Study
from training.ratings.writing import make_study, write_study

HOSTILE = ['=HYPERLINK("x")', "+1+1", "-2", "@SUM(A1)", "007", "1/2", "{=A1}", "https://example.com"]


def answers(**systems):
    return {
        name: [Example(["Before", f"Post {n}"], {"speaker": "Ada"}, text) for n, text in enumerate(texts)]
        for name, texts in systems.items()
    }


def cells(sheet):
    table = fastexcel.read_excel(sheet).load_sheet(0, header_row=None, dtypes="string").to_polars()
    return [list(row) for row in table.fill_null("").iter_rows()]


def fill(sheet, score, delimiter=","):
    """As a rater who saves the sheet as CSV would."""
    rows = cells(sheet)
    top = next(at for at, row in enumerate(rows) if row[0] == "item") + 1
    rows[top:] = [[*row[:5], *score(row[4])] for row in rows[top:]]
    with sheet.with_suffix(".csv").open("w", newline="", encoding="utf-8-sig") as file:
        csv.writer(file, delimiter=delimiter).writerows(rows)
    return sheet.with_suffix(".csv")


@pytest.fixture
def folder(tmp_path):
    study = make_study(answers(alpha=["good", "good", "same"], beta=["bad", "bad", "same"]), "liang")
    write_study(study, tmp_path / "study", 3)
    return tmp_path / "study"


def read(*arguments):
    return json.loads(persona("rate", "read", *arguments, "--json").stdout)


def test_kappas_of_a_table_worked_by_hand():
    # Agreement is (1 + 1/3 + 1/3 + 1) / 4 = 2/3. The scores have shares 1/2, 1/2 and 0, of three possible.
    counts = np.array([[3, 0, 0], [2, 1, 0], [1, 2, 0], [0, 3, 0], [0, 0, 1]])
    assert kappas(counts) == pytest.approx(((2 / 3 - 1 / 2) / (1 / 2), (2 / 3 - 1 / 3) / (2 / 3)))
    assert kappas(np.array([[3, 0], [3, 0]])) == (None, 1)
    assert kappas(np.array([[1, 0], [0, 1]])) == (None, None)


def test_the_counts_of_liangs_table_viii_give_its_acceptance_rate():
    scores = np.repeat([-2, -1, 0, 1, 2], [23, 43, 21, 48, 15]).reshape(3, 50).tolist()
    study = make_study(answers(cvae=map(str, range(50))), "liang")
    rated = tally(study, [dict(zip(study.items, own, strict=True)) for own in scores]).systems["cvae"]
    assert (rated.ratings, rated.acceptance.value, rated.mean.value) == pytest.approx((150, 0.42, -11 / 150))


def test_sheets_are_blind_shuffled_and_hold_every_text_as_text(tmp_path):
    write_study(make_study(answers(alpha=HOSTILE, beta="abcdefgh"), "zheng"), tmp_path / "study", 2)
    sheets = sorted((tmp_path / "study" / "sheets").iterdir())
    first, second = ([row[4] for row in cells(sheet) if row[3].startswith("Post")] for sheet in sheets)
    assert first != second
    assert sorted(first) == sorted(second) == sorted([*HOSTILE, *"abcdefgh"])
    with zipfile.ZipFile(sheets[0]) as book:
        xml = b"".join(map(book.read, book.namelist()))
    assert not any(text in xml for text in (b"<f>", b"<f ", b"<hyperlink", b"alpha<", b"beta"))


def test_scores_come_back_to_their_systems_however_the_sheets_were_saved(folder):
    fill(folder / "sheets/rater-1.xlsx", lambda reply: [{"good": 2, "same": 0, "bad": -2}[reply]])
    spelled = {"good": " +1 ", "same": "", "bad": "\N{MINUS SIGN}2,0"}
    fill(folder / "sheets/rater-2.xlsx", lambda reply: [spelled[reply]], ";")
    (folder / "sheets/~$rater-1.xlsx").write_text("a lock file")
    found = read(folder)
    figures = {
        name: (each["ratings"], each["mean"], each["acceptance"]) for name, each in found["systems"].items()
    }
    assert figures == {"alpha": (5, 6 / 5, 4 / 5), "beta": (5, -8 / 5, 0)}
    assert (found["raters"], found["unrated"], found["randolph_kappa"]) == (2, 1, pytest.approx(0.375))
    assert "80.0%" in persona("rate", "read", folder).stdout


@pytest.mark.parametrize("score", ["3", "1.5", "yes", "1 2"])
def test_a_score_off_the_scale_is_refused_with_its_place(folder, score):
    fill(folder / "sheets/rater-1.xlsx", lambda _: [score])
    with pytest.raises(PersonaError, match=r"rater-1.csv, line \d+: quality is .* from -2 to 2"):
        read(folder)


def test_sheets_that_would_be_miscounted_are_refused(folder, tmp_path):
    with pytest.raises(PersonaError, match="No sheet has a score"):
        read(folder)
    sheet = fill(folder / "sheets/rater-1.xlsx", lambda _: [1])
    with pytest.raises(PersonaError, match="one rater's"):
        read(folder, sheet, sheet)
    write_study(make_study(answers(alpha=["good"]), "liang"), tmp_path / "other", 1)
    with pytest.raises(PersonaError, match="no item of this study"):
        read(tmp_path / "other", sheet)
    code = next(iter(Study.load(folder).items))
    for text, cause in [
        (f"item,quality\n{code},1\n{code},2", "another quality"),
        ("item,score\n", "'quality'"),
        (f"item,quality\n{code},1,2", "line 2: its cells"),
    ]:
        sheet.write_text(text)
        with pytest.raises(PersonaError, match=cause):
            read(folder)


def test_write_asks_each_model_and_strategy_and_never_overwrites(trained_run, speaker_bundle, tmp_path):
    flags = ["--out", tmp_path / "study", "--posts=4", "--strategy=beam", "--strategy=paper"]
    persona("rate", "write", trained_run, speaker_bundle, *flags)
    study = Study.load(tmp_path / "study")
    assert study.systems == ["plain (beam)", "plain (paper)", "toy-speaker (beam)", "toy-speaker (paper)"]
    for system in study.systems:
        assert sorted(item.post for item in study.items.values() if system in item.systems) == [0, 1, 2, 3]
    with pytest.raises(PersonaError, match="may hold ratings"):
        persona("rate", "write", trained_run, *flags)


def test_a_model_named_twice_is_refused_before_any_sheet_is_written(trained_run, tmp_path):
    with pytest.raises(PersonaError, match="named twice"):
        persona("rate", "write", trained_run, trained_run, "--out", tmp_path / "study")
    assert not (tmp_path / "study").exists()


def test_a_character_bundle_is_rated_on_given_data_alone_or_beside_another_kind(
    character_bundle, profile_bundle, talk, tmp_path
):
    (tmp_path / "who.csv").write_text("speaker,place,mood\nAda,north,glad\nBo,south,sad\nCy,south,sad\n")
    flags = [talk, "--speakers", tmp_path / "who.csv", "--posts=3", "--raters=1", "--out"]
    studies = []
    for models in ([character_bundle], [profile_bundle, character_bundle]):
        persona("rate", "write", *models, *flags, tmp_path / str(len(models)))
        studies.append(Study.load(tmp_path / str(len(models))))
    assert [len(study.items) for study in studies] == [3, 6]
    alone, beside = ({(item.post, item.persona) for item in study.items.values()} for study in studies)
    assert alone == beside  # one persona a post, whichever model replied
    assert all("mood: " in who and "speaker: " in who for _, who in beside)
