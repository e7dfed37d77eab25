"""The widget that shows a lane's pane."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from textual import events
from textual.strip import Strip

from buzhen_tui.cockpit import paint
from buzhen_tui.cockpit.views.sheet import Line
from buzhen_tui.cockpit.views.view import View
from buzhen_tui.core.records import Lane, Run

if TYPE_CHECKING:
    from buzhen_tui.cockpit.app import Cockpit
    from buzhen_tui.cockpit.pane.terminal import Terminal


class PaneView(View):
    ALLOW_SELECT = False

    def __init__(self, cockpit: "Cockpit") -> None:
        super().__init__(cockpit)
        self.terminal: Terminal | None = None
        self._entered = self._drawn = False

    def sync(self, row: Lane | Run | None) -> None:
        self.row, deck = row, self.cockpit.deck
        terminal = deck.panes().terminals.get(row.id) if row else None
        entered = bool(terminal) and deck.entered is terminal
        if (terminal, entered) == (self.terminal, self._entered):
            return
        if self.terminal and self.terminal.painter == self._paint:
            self.terminal.painter = None
        self.terminal, self._entered = terminal, entered
        if terminal:
            terminal.painter = self._paint
            self.call_after_refresh(self.on_resize)
        self.redraw()

    def lay_out(self) -> Sequence[Line]:
        key = self.cockpit.keymap.first("open")
        starting = "\n Starting opencode…"
        return self.note(starting if self.terminal else f"\n {key} opens opencode on this lane.")

    def text(self) -> str:
        return self.terminal.emulator.text() if self.terminal else ""

    def on_resize(self) -> None:
        if self.terminal:
            self.terminal.resize(*self.size)

    async def on_event(self, event: events.Event) -> None:
        kinds = events.MouseDown | events.MouseUp | events.MouseMove
        wheel = isinstance(event, events.MouseScrollUp | events.MouseScrollDown)
        if self.terminal and (wheel or (self._entered and isinstance(event, kinds))):
            self.terminal.take(event)
        elif isinstance(event, events.Click) and self.row and not self._entered:
            self.cockpit.deck.board.select(self.row.id)
            await self.cockpit.action_act("open")
        else:
            await super().on_event(event)

    def render_line(self, y: int) -> Strip:
        if not (self.terminal and self.terminal.drawn):
            return super().render_line(y)
        cursor = self.app.console.get_style("lively.badge") if self._entered else None
        row = self.terminal.emulator.row(y, cursor)
        return paint.finish(row, self.size.width, self.rich_style)

    def _paint(self, rows: Iterable[int]) -> None:
        assert self.terminal
        if self.terminal.drawn != self._drawn:
            self._drawn = self.terminal.drawn
            self.refresh()
        for y in rows:
            self.refresh_line(y)
