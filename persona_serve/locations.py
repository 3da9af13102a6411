"""Where the demo bundles are."""

from collections.abc import Sequence
from pathlib import Path

DEMOS = Path(__file__).parent / "demos"
DEMO_NAMES = ("demo-profile", "demo-speaker")
"""The demos that the package holds whole."""
CHARACTER = "demo-character"


def locate(model: str | Path) -> Path:
    """A path as given, or a demo's folder when the name is a demo's and no such path exists."""
    if str(model) not in (*DEMO_NAMES, CHARACTER) or Path(model).exists():
        return Path(model)
    if str(model) in DEMO_NAMES:
        return DEMOS / model
    from persona_serve.built_demo import built_bundle

    return built_bundle(Path(__file__).parent / "adapters" / CHARACTER)


def locate_all(models: Sequence[str | Path] | None) -> list[Path]:
    """When no model is named, the demos that need no download."""
    return [locate(model) for model in models] if models else [DEMOS / name for name in DEMO_NAMES]
