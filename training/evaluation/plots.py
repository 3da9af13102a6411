"""Figures with their intervals, as HTML and inline SVG. The browser draws the names, in any script."""

from collections.abc import Mapping, Sequence
from html import escape

from training.evaluation.estimates import Estimate
from training.evaluation.metrics import METRICS, Metric

COLOURS = ("#1f77b4", "#d95f02", "#1b9e77", "#c2185b", "#7570b3", "#8c564b")
STYLE = """\
.plots { display: grid; grid-template-columns: repeat(auto-fill, minmax(18rem, 1fr)); gap: 1rem 2rem }
figure { display: grid; grid-template-columns: fit-content(45%) 1fr; gap: 0 .75rem; align-content: start }
figure { margin: 1rem 0 0; font-size: .85rem; overflow-wrap: anywhere }
figcaption { grid-column: span 2; font-weight: 600 }
svg { width: 100%; height: 1.25rem; overflow: visible }
.axis { grid-column: 2; display: flex; justify-content: space-between; border-top: 1px solid #999 }"""

Series = tuple[str, Mapping[str, Estimate]]  # a model's name and its figures


def plots(models: Sequence[Series], from_zero: bool = False) -> str:
    """One for each figure that some model has. `from_zero` draws a line at zero, for differences."""
    keys = [key for key in METRICS if any(key in figures for _, figures in models)]
    drawn = (_plot(METRICS[key], [(name, own.get(key)) for name, own in models], from_zero) for key in keys)
    return f'<div class="plots">{"".join(drawn)}</div>'


def _plot(metric: Metric, rows: Sequence[tuple[str, Estimate | None]], from_zero: bool) -> str:
    ends = [end for _, estimate in rows for end in estimate or ()] + [0.0] * from_zero
    least, most = min(ends), max(ends)

    def at(value: float) -> str:
        return f"{(value - least) / (most - least) if most > least else 0.5:.1%}"

    zero = f'<line x1="{at(0)}" x2="{at(0)}" y2="100%" stroke="#999"/>' if from_zero else ""
    parts = [f"<figcaption>{metric.label}</figcaption>"]
    for place, (name, estimate) in enumerate(rows):
        if estimate:
            value, low, high = map(at, estimate)
            colour = COLOURS[place % len(COLOURS)]
            parts.append(
                f'<span dir="auto">{escape(name)}</span><svg stroke="{colour}" fill="{colour}">{zero}'
                f'<line x1="{low}" x2="{high}" y1="50%" y2="50%" stroke-width="2"/>'
                f'<circle cx="{value}" cy="50%" r="3.5"/></svg>'
            )
    axis = "".join(f"<span>{end:{metric.style}}</span>" for end in (least, most))
    return f'<figure>{"".join(parts)}<div class="axis">{axis}</div></figure>\n'
