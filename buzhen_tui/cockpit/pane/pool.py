"""The panes that stay open: those last used."""

import asyncio
from collections.abc import Sequence
from typing import TYPE_CHECKING

from buzhen_tui.api.messages import Pane
from buzhen_tui.core.errors import Problem

if TYPE_CHECKING:
    from buzhen_tui.cockpit.app import Cockpit
    from buzhen_tui.cockpit.pane.terminal import Terminal

KEPT = 4


class Pool:
    def __init__(self, cockpit: "Cockpit") -> None:
        self.cockpit = cockpit
        self.terminals: dict[str, Terminal] = {}  # by lane, the last used last
        self.closed: set[str] = set()  # ended or failed, so not opened again unasked

    def open(self, lane: str, keep: Sequence[str] = ()) -> "Terminal":
        from buzhen_tui.cockpit.pane.terminal import Terminal

        self.closed.discard(lane)
        terminal = self.terminals.pop(lane, None)
        if terminal is None:
            terminal = Terminal(self.cockpit.current_theme.dark, self._drop)
            self.cockpit.attempt(self._start(lane, terminal))
        if len(self.terminals) >= KEPT:
            self._drop(self.terminals[min(self.terminals, key=lambda other: other in keep)])
        self.terminals[lane] = terminal
        return terminal

    def drop_all(self) -> None:
        for terminal in list(self.terminals.values()):
            self._drop(terminal)
        self.closed.clear()

    async def close(self) -> None:
        await asyncio.gather(*(terminal.close() for terminal in self.terminals.values()))

    async def _start(self, lane: str, terminal: "Terminal") -> None:
        try:
            await terminal.start(await self.cockpit.link.ask(Pane(lane)))
        except Problem:
            self._drop(terminal)
            raise
        if terminal not in self.terminals.values():
            await terminal.close()

    def _drop(self, terminal: "Terminal") -> None:
        self.closed |= {lane for lane, other in self.terminals.items() if other is terminal}
        self.terminals = {lane: t for lane, t in self.terminals.items() if t is not terminal}
        if self.cockpit.deck.entered is terminal:
            self.cockpit.deck.entered = None
        self.cockpit.attempt(terminal.close())
