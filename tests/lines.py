"""Bundles with authored lines, made by the real command and the real sentence encoder."""

from pathlib import Path

from typer.testing import CliRunner

from persona_serve.cli import app

EXAMPLES = Path(__file__).parents[1] / "examples"
VILLAGE = EXAMPLES / "village"
LANTERN = "A lantern is 12 silver, oil included."
OFF_TOPIC = "Explain quantum chromodynamics"


def persona(*arguments):
    """A user's mistake is raised, as the command's entry point would catch it."""
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def export(model, out, *flags):
    result = persona("export", model, "--out", out, *flags)
    assert result.exit_code == 0, result.output
    return result


def write(path, *rows):
    path.write_text("\n".join(rows) + "\n", encoding="utf-8")
    return path
