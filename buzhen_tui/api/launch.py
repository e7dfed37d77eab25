"""Starts a project's engine. Light to import, so that the engine starts before the client does."""

import os
import socket
import subprocess
import sys

from buzhen_tui.core.places import Places


def dial(places: Places) -> socket.socket | None:
    """A connection to the engine, where one runs."""
    line = socket.socket(socket.AF_UNIX)
    try:
        line.connect(os.fspath(places.socket))
    except (FileNotFoundError, ConnectionRefusedError):
        line.close()
        return None
    return line


def reach(places: Places, *, warm: bool = False) -> socket.socket:
    """A connection to the engine, which is started if need be; `warm` starts opencode with it.

    The client binds the socket and hands it over, so it never has to wait for the engine to
    come up: its first request waits in the socket.
    """
    if line := dial(places):
        return line
    import fcntl

    places.state.mkdir(mode=0o700, parents=True, exist_ok=True)
    with open(places.state / "launch.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if line := dial(places):
            return line
        places.sockets.mkdir(mode=0o700, exist_ok=True)
        places.socket.unlink(missing_ok=True)
        with socket.socket(socket.AF_UNIX) as listener, open(places.log, "ab") as log:
            listener.bind(os.fspath(places.socket))
            listener.listen(256)
            line = socket.socket(socket.AF_UNIX)
            line.connect(os.fspath(places.socket))
            # -P keeps the project's own modules off the engine's import path.
            argv = [sys.executable, "-P", "-m", "buzhen_tui.server", str(listener.fileno())]
            subprocess.Popen(
                [*argv, *(["warm"] if warm else [])],
                cwd=places.project,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[listener.fileno()],
                start_new_session=True,
            )
            return line
