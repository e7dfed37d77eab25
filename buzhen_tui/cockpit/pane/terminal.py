"""One lane's pane: the program, and the screen that it draws on. It outlives its widgets."""

import asyncio
from collections.abc import Callable, Iterable

from textual import events

from buzhen_tui.api.messages import Command
from buzhen_tui.cockpit.pane.child import Child
from buzhen_tui.cockpit.pane.emulator import Emulator

_FRAME, _LONGEST_HOLD = 1 / 30, 0.25


class Terminal:
    def __init__(self, dark: bool, ended: Callable[["Terminal"], None]) -> None:
        self.emulator = Emulator(80, 24, dark)
        self.child: Child | None = None
        self.painter: Callable[[Iterable[int]], None] | None = None  # of the widget that shows it
        self.drawn = False  # the program has put something on its screen
        self._ended = ended
        self._size = 80, 24
        self._sized = asyncio.Event()
        self._early: list[events.Event] = []
        self._due: asyncio.TimerHandle | None = None

    async def start(self, command: Command) -> None:
        await self._sized.wait()
        self.child = Child(command, self._size, self._hear, lambda: self._ended(self))

    def resize(self, width: int, height: int) -> None:
        if width < 1 or height < 1:
            return
        self._sized.set()
        if (width, height) != self._size:
            self._size = width, height
            self.emulator.resize(width, height)
            if self.child:
                self.child.resize(width, height)
            self._send()

    def take(self, event: events.Event) -> None:
        if not (self.drawn and self.emulator.listening):
            # Sent now, it would arrive in one burst, where a `!` makes opencode run a command.
            self._early += [event] * isinstance(event, events.Key | events.Paste)
        elif isinstance(event, events.Paste):
            self.emulator.paste(event.text)
        elif isinstance(event, events.MouseEvent):
            self.emulator.mouse(event)
        elif isinstance(event, events.Key) and event.key != "ctrl+z":  # it would hang, suspended
            self.emulator.key(event)
        self._send()

    async def close(self) -> None:
        child, self.child = self.child, None
        if self._due:
            self._due.cancel()
        if child:
            await child.close()

    def _hear(self, data: bytes) -> None:
        self.emulator.feed(data)
        self._send()
        if self._due is None:
            self._paint_in(_FRAME, _LONGEST_HOLD)

    def _paint_in(self, seconds: float, patience: float) -> None:
        self._due = asyncio.get_running_loop().call_later(seconds, self._paint, patience - seconds)

    def _paint(self, patience: float) -> None:
        if self.emulator.holding and patience > 0:
            return self._paint_in(_FRAME / 4, patience)
        self._due = None
        if not self.drawn and self.emulator.listening and self.emulator.text().strip():
            self.drawn = True
            self._catch_up()
        if self.painter:
            self.painter(self.emulator.changed_rows())

    def _catch_up(self) -> None:
        """What was typed while it started goes into its prompt, and is not sent."""
        typed = "".join(
            event.text if isinstance(event, events.Paste) else event.character or ""
            for event in self._early
            if isinstance(event, events.Paste)
            or (isinstance(event, events.Key) and event.is_printable)
        )
        self._early.clear()
        if typed:
            self.take(events.Paste(typed))

    def _send(self) -> None:
        if self.child:
            self.child.send(self.emulator.outgoing())
