"""The report as one HTML file that loads nothing else."""

import base64
import io
import math
from collections.abc import Sequence
from html import escape

from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from training.batches import sample
from training.evaluation.evaluation import Evaluation
from training.evaluation.tables import METRICS, notes, rows

SHOWN_REPLIES = 15
PLOTS_ACROSS = 3
PAGE = """<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<title>Evaluation</title>
<style>
body {{ font: 15px/1.45 system-ui, sans-serif; max-width: 64rem; margin: 2rem auto; padding: 0 1rem }}
table {{ border-collapse: collapse; font-variant-numeric: tabular-nums }}
th, td {{ text-align: left; vertical-align: top; padding: .25rem .75rem; border-bottom: 1px solid #ddd }}
img {{ max-width: 100% }}
</style>
<h1>Evaluation</h1>
{body}
</html>
"""


def html_report(evaluations: Sequence[Evaluation]) -> str:
    parts = [_table(rows(evaluations)), *(f"<p>{escape(note)}</p>" for note in notes(evaluations))]
    picture = base64.b64encode(_plots(evaluations)).decode()
    parts.append(f'<img alt="The figures above, with their intervals" src="data:image/png;base64,{picture}">')
    for each in evaluations:
        shown = (each.replies[row] for row in sample(len(each.replies), SHOWN_REPLIES))
        lines = [[", ".join(pair.persona.values()), pair.turns[-1], pair.reply, text] for pair, text in shown]
        parts.append(f"<h2>Unselected replies of {escape(each.name)}</h2>")
        parts.append(_table([["Persona", "Post", "True reply", "Model's reply"], *lines]))
    return PAGE.format(body="\n".join(parts))


def _table(cells: list[list[str]]) -> str:
    def line(tag: str, row: list[str]) -> str:
        return "<tr>" + "".join(f'<{tag} dir="auto">{escape(cell)}</{tag}>' for cell in row) + "</tr>"

    return "\n".join(["<table>", line("th", cells[0]), *(line("td", row) for row in cells[1:]), "</table>"])


def _plots(evaluations: Sequence[Evaluation]) -> bytes:
    """Models are numbered by column: the plot's font may lack the characters of their names."""
    keys = [key for key in METRICS if any(key in each.figures for each in evaluations)]
    down, count = math.ceil(len(keys) / PLOTS_ACROSS), len(evaluations)
    figure = Figure(figsize=(10, down * (0.9 + 0.25 * count)), layout="constrained")
    for place, key in enumerate(keys, 1):
        axes = figure.add_subplot(down, PLOTS_ACROSS, place, ylim=(count - 0.5, -0.5))
        axes.set_title(METRICS[key].label, fontsize=10)
        axes.locator_params("x", nbins=4)
        if METRICS[key].style.endswith("%"):
            axes.xaxis.set_major_formatter(PercentFormatter(1))
        axes.set_yticks(range(count), [f"column {row + 1}" for row in range(count)] if count > 1 else [""])
        for row, each in enumerate(evaluations):
            if estimate := each.figures.get(key):
                axes.plot([estimate.low, estimate.high], [row, row], color=f"C{row}")
                axes.plot(estimate.value, row, "o", color=f"C{row}")
    picture = io.BytesIO()
    figure.savefig(picture, format="png")
    return picture.getvalue()
