"""The report as one HTML file that loads nothing else."""

from collections.abc import Sequence
from html import escape

from training.evaluation.comparison import differences
from training.evaluation.evaluation import Evaluation
from training.evaluation.examples import fullest, same_pairs
from training.evaluation.plots import STYLE, plots
from training.evaluation.tables import difference_rows, notes, rows
from training.learning.batches import sample

SHOWN_REPLIES = 15
PAIRED = "Each resample of the pairs scores both models. If an interval holds 0, either may be ahead."
PAGE = """<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<title>Evaluation</title>
<style>
body {{ font: 15px/1.45 system-ui, sans-serif; max-width: 64rem; margin: 2rem auto; padding: 0 1rem }}
table {{ border-collapse: collapse; font-variant-numeric: tabular-nums }}
th, td {{ text-align: left; vertical-align: top; padding: .25rem .75rem; border-bottom: 1px solid #ddd }}
{style}
</style>
<h1>Evaluation</h1>
{body}
</html>
"""


def html_report(evaluations: Sequence[Evaluation]) -> str:
    parts = [_table(rows(evaluations)), *(f"<p>{escape(note)}</p>" for note in notes(evaluations))]
    parts.append(plots([(each.name, each.figures) for each in evaluations]))
    if compared := difference_rows(evaluations):
        parts += ["<h2>Paired differences</h2>", f"<p>{PAIRED}</p>", _table(compared)]
        parts.append(plots([(each.name, differences(each, evaluations[0])) for each in evaluations], True))
    parts.append("<h2>Unselected replies</h2>")
    together = same_pairs(each.examples for each in evaluations)
    parts += [_replies(evaluations)] if together else [_replies([each]) for each in evaluations]
    return PAGE.format(style=STYLE, body="\n".join(parts))


def _replies(evaluations: Sequence[Evaluation]) -> str:
    """A row for each post, and a column for each model."""
    lines = [["Persona", "Post", "True reply", *(each.name for each in evaluations)]]
    for row in sample(len(evaluations[0].replies), SHOWN_REPLIES):
        versions, replies = zip(*(each.replies[row] for each in evaluations), strict=True)
        pair = fullest(versions)
        lines.append([pair.who, pair.turns[-1], pair.reply, *replies])
    return _table(lines)


def _table(cells: list[list[str]]) -> str:
    def line(tag: str, row: list[str]) -> str:
        return "<tr>" + "".join(f'<{tag} dir="auto">{escape(cell)}</{tag}>' for cell in row) + "</tr>"

    return "\n".join(["<table>", line("th", cells[0]), *(line("td", row) for row in cells[1:]), "</table>"])
