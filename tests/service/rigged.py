"""The real `persona` command, with faults that a test can switch on.

In the folder that RIG names, a file `gate` holds every decoder step for as long as it exists, and a
file `slow` slows each. A request for POISON candidates makes its batch raise.
"""

import os
import sys
import time
from pathlib import Path

from model_core.decoding.search import Search
from persona_serve.cli import main

PROGRAM = (sys.executable, __file__)
POISON = 13
SECRET = "what the user wrote"


def rig(folder):
    add, step = Search.add, Search.step

    def rigged_add(batch, jobs):
        batch.poisoned = any(job.n == POISON for job in jobs)
        add(batch, jobs)

    def rigged_step(batch):
        if (folder / "gate").exists():
            (folder / "held").touch()
        while (folder / "gate").exists():
            time.sleep(0.005)
        if (folder / "slow").exists():
            time.sleep(0.02)
        if batch.poisoned:
            raise RuntimeError(SECRET)
        return step(batch)

    Search.add, Search.step = rigged_add, rigged_step


if __name__ == "__main__":
    rig(Path(os.environ["RIG"]))
    main()
