"""Ends the processes that an engine started, wherever they have gone since.

Each carries a mark in its environment, which survives `setsid` and the death of its parent.
"""

import os
import subprocess
import sys
from contextlib import suppress

MARK = "BUZHEN_OWNER"


def end(prefix: str) -> None:
    """Kills every process whose mark starts with `prefix`, and their descendants."""
    import psutil

    for _ in range(20):  # one of them may have forked meanwhile
        doomed: list[psutil.Process] = []
        for pid in psutil.pids():
            with suppress(psutil.Error, OSError):
                process = psutil.Process(pid)
                if process.environ().get(MARK, "").startswith(prefix):
                    doomed += [process, *process.children(recursive=True)]
        if not doomed:
            return
        for process in doomed:
            with suppress(psutil.Error):
                process.kill()


def undertaker(prefix: str) -> "subprocess.Popen[bytes]":
    """A sleeping shell that ends them when this process dies, by SIGKILL too."""
    sweep = [sys.executable, "-P", "-m", __name__, prefix]
    return subprocess.Popen(
        ["/bin/sh", "-c", 'read -r _ || exec "$@"', "sh", *sweep],
        stdin=subprocess.PIPE,
        env={name: value for name, value in os.environ.items() if name != MARK},
        start_new_session=True,
    )


if __name__ == "__main__":
    end(sys.argv[1])
