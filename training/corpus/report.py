"""A corpus's summary, laid out for a terminal."""

from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any

from training.corpus.held_back import HeldBack

LISTED = 20
WIDTH = 200


def report(summary: Mapping[str, Any]) -> str:
    return "\n".join(map(_printable, _lines(summary)))


def warning_line(warning: str) -> str:
    return _printable(f"warning: {warning}")


def _lines(summary: Mapping[str, Any]) -> Iterator[str]:
    if summary["warnings"]:
        yield from (*map(warning_line, summary["warnings"]), "")
    for path, reading in summary["files"].items():
        yield f"{path}: {reading}"
    yield ""
    yield "{conversations:,} conversations, {turns:,} turns, {pairs:,} pairs; model: {model}".format_map(
        summary
    )
    yield f"Split: {_listing(summary['splits']) or 'none; training needs at least 3 pairs'}"
    for side, spread in summary["characters"].items():
        yield f"Characters in a {side}: {_listing(spread)}"
    yield from ("", "Replies")
    for key, counts in [("speaker", summary["speakers"]), *summary["attributes"].items()]:
        notes = {"not given": summary["not_given"].get(key), "folded into other": summary["folded"].get(key)}
        shown = _listing({note: count for note, count in notes.items() if count})
        yield f"  by {key}: {_listing(counts) or 'none'}" + (f" ({shown})" if shown else "")
    yield from ("", "Dropped" if summary["dropped"] else "Dropped: nothing")
    for reason, count in summary["dropped"].items():
        places = summary["dropped_at"][reason]
        yield f"  {count:,} x {reason}"
        yield from (f"      {place}" for place in dict.fromkeys(places))
    if held_back := str(HeldBack(**summary["held_back"])):
        yield from ("", held_back)
    for sample in summary["samples"]:
        replier = sample.get("speaker") or ", ".join(sample.get("profile", {}).values()) or "reply"
        yield ""
        if "description" in sample:
            yield f"  ({_shortened(sample['description'])})"
        yield f"  {sample.get('addressee', 'post')}: {_shortened(sample['post'])}"
        yield f"  {_shortened(replier)}: {_shortened(sample['reply'])}"


def _listing(counts: Mapping[str, int]) -> str:
    shown = ", ".join(f"{_shortened(name)} {count:,}" for name, count in islice(counts.items(), LISTED))
    return shown + (f" and {len(counts) - LISTED:,} more" if len(counts) > LISTED else "")


def _shortened(text: str) -> str:
    return text if len(text) <= WIDTH else text[:WIDTH] + "..."


def _printable(line: str) -> str:
    """Control characters in the data are shown, not obeyed."""
    return "".join(mark if mark.isprintable() or mark == "\u200d" else ascii(mark)[1:-1] for mark in line)
