"""The main screen: header, board, detail or grid, and footer."""

from functools import partial
from typing import TYPE_CHECKING, Literal

from textual import events
from textual.app import ComposeResult
from textual.screen import Screen

from buzhen_tui.cockpit import chrome
from buzhen_tui.cockpit.actions import Action
from buzhen_tui.cockpit.bars import Bar
from buzhen_tui.cockpit.board import Board
from buzhen_tui.cockpit.detail import Detail
from buzhen_tui.cockpit.transcripts import Tails
from buzhen_tui.core.records import Lane, Run, number

if TYPE_CHECKING:
    from buzhen_tui.cockpit.app import Cockpit
    from buzhen_tui.cockpit.grid import Grid
    from buzhen_tui.cockpit.pane.pool import Pool
    from buzhen_tui.cockpit.pane.terminal import Terminal

Mode = Literal["split", "detail", "board", "grid"]


class Deck(Screen[None], inherit_bindings=False):
    AUTO_FOCUS = ""

    def __init__(self, cockpit: "Cockpit") -> None:
        super().__init__()
        self.cockpit, self.known = cockpit, cockpit.known
        self.board = Board(self.known)
        self.detail = Detail(cockpit)
        self.grid: Grid | None = None
        self.pool: Pool | None = None
        self.mode: Mode = "split"
        self.inside = False  # the keys move in the detail, not on the board
        self.entered: Terminal | None = None  # the pane that gets the keys
        self.filtering = False
        self.news = ""  # in the footer, for a moment
        self.tails = Tails(cockpit)
        self.awaited: str | None = None  # a run that the user started, to select when it shows
        self._through_lead = False  # select the lane that speaks for it instead
        self._empty = Bar(partial(chrome.empty, cockpit), "empty")
        drawn = chrome.header, chrome.banner, chrome.heading, chrome.footer
        self._bars = [Bar(partial(draw, cockpit), draw.__name__) for draw in drawn]

    @property
    def row(self) -> Lane | Run | None:
        return self.known.find(self.board.selected)

    @property
    def run(self) -> Run | None:
        return self.known.run_of(self.row)

    @property
    def lane(self) -> Lane | None:
        """The selected lane, or the one that speaks for the selected run."""
        row = self.row
        return self.known.lanes.get(row.lead or "") if isinstance(row, Run) else row

    @property
    def author(self) -> Lane | Run | None:
        """Whose changes are meant: a lead that only delegated stands for its run."""
        row, run = self.row, self.run
        if isinstance(row, Lane) and run and run.lead == row.id and not row.claimed:
            delegated = any(lane.parent == row.id for lane in self.known.lanes_of(run.id))
            return run if delegated else row
        return row

    def compose(self) -> ComposeResult:
        *above, footer = self._bars
        yield from (*above, self.board, self._empty, self.detail, footer)

    def on_mount(self) -> None:
        self.sync()

    def on_resize(self) -> None:
        self.cockpit.repaint()

    async def on_unmount(self) -> None:
        if self.pool:
            await self.pool.close()

    async def on_board_clicked(self, click: Board.Clicked) -> None:
        self.inside, self.entered = False, None
        self.board.select(click.row)
        if click.twice:
            await self.cockpit.action_act("open")
        self.cockpit.repaint()

    def connected(self, first: bool) -> None:
        self.tails.by_lane = {}
        if self.pool:
            self.pool.drop_all()  # their server ended with the engine
        if first:
            self.board.fold_ended(but=max(self.known.runs, key=number, default=None))

    def go_to(self, run: str, *, through_lead: bool = False) -> None:
        self._through_lead = through_lead
        self.awaited, self.inside, self.board.filter = run, False, ""
        self.board.fold_ended(but=run)
        self.board.folded.discard(run)

    def panes(self) -> "Pool":
        from buzhen_tui.cockpit.pane.pool import Pool

        self.pool = self.pool or Pool(self.cockpit)
        return self.pool

    def takes(self, event: events.Event, action: Action | None) -> bool:
        """Gives a key or a paste to the pane or the filter, if one of them is listening."""
        if self.entered:
            if action and action.name == "leave_pane":
                return False
            self.entered.take(event)
        elif self.filtering:
            self._type_filter(event)
        else:
            return False
        return True

    def sync(self) -> None:
        self._select_awaited()
        self.board.active = not (self.inside or self.entered)
        self.board.sync()
        row = self.row
        self._empty.display = not row
        self.board.display = bool(row) and self.mode in ("split", "board")
        self.detail.display = bool(row) and self.mode in ("split", "detail")
        self.board.set_class(self.mode == "board", "whole")
        reading = self.inside or self.detail.tab == "Pane"
        self.board.set_class(reading and self.mode == "split", "short")
        watched = self.detail.sync(row if self.detail.display else None)
        if self.grid:
            watched += self.grid.sync(shown=bool(row) and self.mode == "grid")
        self.tails.follow(watched)
        for bar in (*self._bars, self._empty):
            bar.sync()

    def restyle(self) -> None:
        for widget in self.walk_children():
            widget.notify_style_update()
            widget.refresh()
        self.sync()

    def _select_awaited(self) -> None:
        if run := self.known.runs.get(self.awaited or ""):
            lead = run.lead if self._through_lead and run.lead in self.known.lanes else None
            self.board.select(lead or run.id)
            self.detail.reset()
            if lead or not self._through_lead:
                self.awaited = None

    def _type_filter(self, event: events.Event) -> None:
        if isinstance(event, events.Paste):
            self.board.filter += " ".join(event.text[:200].split())
        elif isinstance(event, events.Key):
            if event.is_printable:
                self.board.filter += event.character or ""
            elif event.key == "backspace":
                self.board.filter = self.board.filter[:-1]
            elif event.key in ("up", "down"):
                self.board.move(1 if event.key == "down" else -1)
            elif event.key in ("enter", "escape", "ctrl+c"):
                self.filtering = False
                self.board.filter *= event.key == "enter"
        self.cockpit.repaint()
