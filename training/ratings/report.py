"""A question's result, for a terminal and as JSON."""

from typing import Any

from training.evaluation.tables import cell, print_rows
from training.ratings.results import Result


def as_record(question: str, raters: int, result: Result) -> dict[str, Any]:
    systems = {
        name: {
            "ratings": rated.ratings,
            "mean": rated.mean.value,
            "acceptance": rated.acceptance.value,
            "intervals": {"mean": rated.mean[1:], "acceptance": rated.acceptance[1:]},
        }
        for name, rated in result.systems.items()
    }
    return {"question": question, "raters": raters, **result._asdict(), "systems": systems}


def print_result(question: str, raters: int, result: Result) -> None:
    rows = [
        [name, str(rated.ratings), cell(rated.mean, ".2f"), cell(rated.acceptance, ".1%")]
        for name, rated in result.systems.items()
    ]
    fleiss, randolph = (
        "-" if k is None else f"{k:.2f}" for k in (result.fleiss_kappa, result.randolph_kappa)
    )
    note = (
        f"Raters: {raters}. Blank cells: {result.unrated}. Kappa: {fleiss} (Fleiss), {randolph} (Randolph)."
    )
    print_rows([[question.capitalize(), "Ratings", "Mean", "Accepted"], *rows], [note, ""])
