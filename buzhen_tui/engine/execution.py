"""Runs one command of the engine's own to its end, keeping the end of its output."""

import asyncio
from pathlib import Path

from buzhen_tui.core.words import span
from buzhen_tui.engine import strays
from buzhen_tui.opencode.port import Launch

KEPT_BYTES = 48_000


class _Tail(asyncio.SubprocessProtocol):
    def __init__(self) -> None:
        self.output = b""
        self.exited, self.closed = asyncio.Event(), asyncio.Event()

    def pipe_data_received(self, fd: int, data: bytes | str) -> None:
        assert isinstance(data, bytes)
        self.output = (self.output + data)[-KEPT_BYTES:]

    def process_exited(self) -> None:
        self.exited.set()

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        self.closed.set()


async def execute(
    launch: Launch, command: str, cwd: Path, seconds: float, *, sandboxed: bool
) -> tuple[str, str]:
    """Its output, and how it failed, or nothing. All that it started ends with it."""
    process, tail = await asyncio.get_running_loop().subprocess_exec(
        _Tail,
        *(*launch.argv, "-c", command),
        cwd=cwd,
        env=launch.env,
        stdin=asyncio.subprocess.DEVNULL,
        stderr=asyncio.subprocess.STDOUT,
        start_new_session=True,
    )
    try:
        await asyncio.wait_for(tail.exited.wait(), seconds)
        failure = f"Exited with code {code}" if (code := process.get_returncode()) else ""
    except TimeoutError:
        failure = f"Ended after {span(seconds)}"
    finally:
        if not (sandboxed and tail.exited.is_set()):
            await asyncio.shield(asyncio.to_thread(strays.end, launch.env[strays.MARK]))
        await asyncio.wait([asyncio.create_task(tail.closed.wait())], timeout=1)
        process.close()
    return tail.output.decode(errors="replace"), failure
