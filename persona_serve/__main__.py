"""Where `persona` and `python -m persona_serve` start: what must happen before the slow imports."""

import os
import sys


def main() -> None:
    if sys.argv[1:2] == ["serve"]:
        import signal

        from service.signals import on_hangup

        on_hangup(signal.SIG_IGN)  # nothing is loaded yet, so there is nothing to reload
    from persona_serve import cli

    cli.main()


def _leave_out_working_folder() -> None:
    """`python -m` searches it first, so a user's training.py or random.py would be imported."""
    # pathlib's own imports could already come from that folder.
    installed_in = os.path.dirname(os.path.dirname(__file__))  # noqa: PTH120
    if not sys.flags.safe_path and sys.path[0] != installed_in:
        del sys.path[0]


if __name__ == "__main__":
    _leave_out_working_folder()
    main()
