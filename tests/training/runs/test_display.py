from training.learning.schedule import TrainingState
from training.runs import display
from training.runs.display import Display

STATE = TrainingState(step=7, tokens=9000, seconds=30, recent_nll=8, recent_tokens=2)


def test_a_log_gets_plain_lines_with_the_time_left(capsys, monkeypatch):
    monkeypatch.setenv("TTY_COMPATIBLE", "0")
    with Display() as shown:
        shown.advance(STATE, 0.1)  # too soon for a line
        monkeypatch.setattr(display, "LINE_SECONDS", 0)
        shown.advance(STATE, 0.25)
        shown.say("runs/[red]x")
    assert capsys.readouterr().err == " 25% step 7: loss 4.00, 300 tokens/s, 0:01:30 left\nruns/[red]x\n"


def test_a_terminal_gets_a_bar_with_the_time_left(capsys, monkeypatch):
    for name, value in {"TTY_COMPATIBLE": "1", "TERM": "xterm", "COLUMNS": "80"}.items():
        monkeypatch.setenv(name, value)
    with Display() as shown:
        shown.advance(STATE, 0.25)
    screen = capsys.readouterr().err
    assert all(part in screen for part in ("━", "25%", "0:01:30 left"))
