"""Where the demo bundles are."""

from collections.abc import Sequence
from pathlib import Path

DEMOS = Path(__file__).parent / "demos"
DEMO_NAMES = ("demo-profile", "demo-speaker")


def locate(model: str | Path) -> Path:
    """A path as given, or a demo's folder when the name is a demo's and no such path exists."""
    return DEMOS / model if str(model) in DEMO_NAMES and not Path(model).exists() else Path(model)


def locate_all(models: Sequence[str | Path] | None) -> list[Path]:
    """The demos, when no model is named."""
    return [locate(model) for model in models] if models else [DEMOS / name for name in DEMO_NAMES]
