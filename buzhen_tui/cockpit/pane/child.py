"""A program in a pty, read and written without ever blocking the screen."""

import asyncio
import os
from collections.abc import Callable

import pexpect

from buzhen_tui.api.messages import Command
from buzhen_tui.core.errors import Problem


class Child:
    def __init__(
        self,
        command: Command,
        size: tuple[int, int],
        heard: Callable[[bytes], None],
        ended: Callable[[], None],
    ) -> None:
        env = {name: value for name, value in command.env.items() if name != "TMUX"}
        env |= {"TERM": "xterm-256color", "COLORTERM": "truecolor"}
        program, *arguments = command.argv
        try:
            self.process = pexpect.spawn(
                program, arguments, cwd=command.cwd, env=env, dimensions=(size[1], size[0])
            )
        except (pexpect.ExceptionPexpect, OSError) as error:
            raise Problem(f"The pane could not start {program}: {error}") from None
        self._heard, self._ended = heard, ended
        self._unsent = bytearray()
        self._fd: int = self.process.child_fd
        self._loop = asyncio.get_running_loop()
        os.set_blocking(self._fd, False)
        self._loop.add_reader(self._fd, self._read)

    def send(self, data: bytes) -> None:
        if data:
            self._unsent += data
            self._loop.add_writer(self._fd, self._write)

    def resize(self, width: int, height: int) -> None:
        self.process.setwinsize(height, width)

    def close(self) -> "asyncio.Future[None]":
        self._loop.remove_reader(self._fd)
        self._loop.remove_writer(self._fd)
        # pexpect sleeps while it waits for the program to end.
        return self._loop.run_in_executor(None, self.process.close)

    def _read(self) -> None:
        try:
            data = os.read(self._fd, 65536)
        except BlockingIOError:
            return
        except OSError:  # how Linux says that the program has ended
            data = b""
        if data:
            self._heard(data)
        else:
            self._ended()

    def _write(self) -> None:
        try:
            del self._unsent[: os.write(self._fd, self._unsent)]
        except BlockingIOError:
            return
        except OSError:  # it has ended, and the reader says so
            self._unsent.clear()
        if not self._unsent:
            self._loop.remove_writer(self._fd)
