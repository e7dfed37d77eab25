"""The engine's process: `python -m buzhen_tui.server FD [warm]`, started by `api.launch`."""

import fcntl
import os
import socket
import sys
from contextlib import suppress
from pathlib import Path

from buzhen_tui.api.locate import locate
from buzhen_tui.core.errors import Problem
from buzhen_tui.engine.starter import Starter


def main() -> None:
    listener = socket.socket(fileno=int(sys.argv[1]))
    listener.set_inheritable(False)
    places = locate(Path.cwd())
    warm = "warm" in sys.argv[2:]
    with open(places.state / "engine.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # the last engine may still be closing
        starter = Starter(places)
        if warm:
            # It starts while the rest is imported. What is wrong is told at the next attempt.
            with suppress(Problem):
                starter.start_early()
        try:
            from buzhen_tui.server.app import serve

            serve(places, starter, listener, warm=warm)
        finally:
            starter.close()
    os._exit(0)  # a thread may still be reading a large tree


main()
