"""What the command does before and after any subcommand."""

import subprocess

from benchmarks.processes import PERSONA, Service


def test_the_working_folders_modules_shadow_nothing(speaker_bundle, tmp_path, monkeypatch):
    for name in ("training", "service", "export", "model_core", "random", "socket", "typer"):
        (tmp_path / f"{name}.py").write_text("raise SystemExit('a script of the user ran')")
    (tmp_path / "turns.csv").write_text("post,reply\n" + "".join(f"Hi {n},Hello {n}\n" for n in range(30)))
    monkeypatch.chdir(tmp_path)
    done = subprocess.run([*PERSONA, "inspect", "turns.csv"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    with Service([speaker_bundle], tmp_path, workers=2) as service:
        assert service.respond("Hello")["response"]
    assert "a script of the user ran" not in service.log


def test_an_export_without_room_names_its_bundle_and_leaves_nothing(speaker_bundle, tmp_path):
    limited = ["sh", "-c", 'ulimit -f 1 && exec "$@"', "sh", *PERSONA]
    done = subprocess.run(
        [*limited, "export", speaker_bundle, "--out", tmp_path / "b"], capture_output=True, text=True
    )
    assert done.returncode == 1
    assert f"error: There is no room to write {tmp_path / 'b'} (File too large)." in done.stderr
    assert not list(tmp_path.iterdir())
