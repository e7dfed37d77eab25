"""The real command in a pty, with an emulator as its terminal window."""

import sys
import time

import pexpect

from buzhen_tui.cockpit.pane.emulator import Emulator


class Window:
    def __init__(self, *words, cwd, env, size=(120, 40)):
        self.emulator, self.size = Emulator(*size, dark=True), size
        self.output = b""
        argv = ["-P", "-m", "buzhen_tui", *words]
        self.child = pexpect.spawn(sys.executable, argv, cwd=cwd, env=env, dimensions=size[::-1])
        self.child.delaybeforesend = None

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.child.close(force=True)

    @property
    def screen(self):
        return self.emulator.text()

    def read(self):
        """Takes what there is to read, waiting a moment for it."""
        try:
            data = self.child.read_nonblocking(1 << 16, 0.02)
        except pexpect.TIMEOUT:
            return
        except pexpect.EOF:
            raise AssertionError(f"the cockpit has ended:\n{self.screen}") from None
        self.output += data
        self.emulator.feed(data)
        self.child.send(self.emulator.outgoing())

    def until(self, reached, what=""):
        deadline = time.monotonic() + 60
        while self.emulator.holding or not reached():
            assert time.monotonic() < deadline, f"never saw {what}:\n{self.screen}"
            self.read()

    def sees(self, *texts):
        self.until(lambda: all(text in self.screen for text in texts), texts)

    def sees_no(self, text):
        self.until(lambda: text not in self.screen, f"{text!r} go")

    def send(self, keys):
        self.child.send(keys)

    def paste(self, text):
        self.emulator.paste(text)
        self.child.send(self.emulator.outgoing())

    def resize(self, width, height):
        self.size = width, height
        self.emulator.resize(width, height)
        self.child.setwinsize(height, width)

    def ended(self):
        self.child.expect(pexpect.EOF)
        return self.child.wait()
