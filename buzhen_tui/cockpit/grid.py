"""The live lanes, and those whose pane is open, side by side."""

import math
from typing import TYPE_CHECKING

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Container, Vertical

from buzhen_tui.cockpit import gauges, mirror, rows
from buzhen_tui.cockpit.bars import Bar
from buzhen_tui.cockpit.board import Board
from buzhen_tui.cockpit.paint import fit, glyph, joined, line, role
from buzhen_tui.cockpit.pane.pool import KEPT
from buzhen_tui.cockpit.pane.view import PaneView
from buzhen_tui.cockpit.views.transcript import TranscriptView
from buzhen_tui.core.records import ENDED, Lane, number

if TYPE_CHECKING:
    from buzhen_tui.cockpit.app import Cockpit

_LEAST_WIDTH, _LEAST_HEIGHT, _MOST = 38, 9, 12


class Glimpse(TranscriptView):
    ALLOW_SELECT = False  # marking each cell for the mouse would double the cost of a tile


class Tile(Vertical):
    def __init__(self, cockpit: "Cockpit") -> None:
        super().__init__()
        self.cockpit = cockpit
        self.lane: Lane | None = None
        self._gauges = Bar(self._draw_gauges)
        self._transcript, self._pane = Glimpse(cockpit), PaneView(cockpit)
        self._titles: object = None

    def compose(self) -> ComposeResult:
        yield from (self._gauges, self._transcript, self._pane)

    def on_click(self) -> None:
        if self.lane and not self.cockpit.deck.entered:
            self.post_message(Board.Clicked(self.lane.id, twice=False))

    def sync(self, lane: Lane | None, paned: bool, page: str) -> None:
        self.lane, self.display = lane, bool(lane)
        self._pane.display, self._transcript.display = paned, not paned
        self._pane.sync(lane if paned else None)
        self._transcript.sync(None if paned else lane)
        if lane:
            self._gauges.sync()
            self._entitle(lane, page)

    def notify_style_update(self) -> None:
        super().notify_style_update()
        self._titles = None

    def _entitle(self, lane: Lane, page: str) -> None:
        deck, keymap = self.cockpit.deck, self.cockpit.keymap
        chosen = lane.id == deck.board.selected
        self.set_class(chosen, "chosen")
        name = (lane.id, "bold"), " ", (role(lane.agent), "muted")
        title = line(glyph(lane.state), " ", *name, " ", lane.title)
        keys = f"{keymap.first('leave_pane')} leave  {keymap.first('panic')} stop all"
        below = line((keys if deck.entered else page) * chosen)
        if (title, below) != self._titles:
            self._titles = title, below
            self.border_title, self.border_subtitle = title, below

    def _draw_gauges(self, width: int) -> list[Text]:
        if not (lane := self.lane):
            return []
        run, bar = self.cockpit.known.runs[lane.run], 8 if width > 50 else 4
        both = gauges.tokens(lane, run, bar), gauges.time(lane, run, bar, mirror.now())
        # Always two lines: a change of height would lay out and repaint every tile.
        status = fit(line(" ", rows.status(lane), style="lively"), width)
        return [line(" ", joined([*both], "  ")), status]


class Grid(Container):
    def __init__(self, cockpit: "Cockpit") -> None:
        super().__init__()
        self.cockpit = cockpit
        self.order: list[str] = []  # a lane that ends keeps its place while the grid is open
        self.across = 1
        self._tiles: list[Tile] = []

    def move(self, by: int) -> None:
        board = self.cockpit.deck.board
        if board.selected in self.order:
            at = self.order.index(board.selected) + by
            board.select(self.order[max(0, min(len(self.order) - 1, at))])

    def sync(self, shown: bool) -> list[str]:
        """Returns the lanes whose transcript it shows."""
        self.display = shown
        self.order = self._members() if shown else []
        lanes, page = self._page()
        if not self.is_mounted:
            return []
        while len(self._tiles) < len(lanes):
            self._tiles.append(Tile(self.cockpit))
            self.mount(self._tiles[-1])
        pool = self.cockpit.deck.panes()
        if self.cockpit.looks.panes:
            tried = pool.closed | pool.terminals.keys()
            for lane in [lane for lane in lanes if lane.session and lane.id not in tried]:
                if sum(other.id in pool.terminals for other in lanes) < KEPT:
                    pool.open(lane.id, keep=[other.id for other in lanes])
        for at, tile in enumerate(self._tiles):
            held = lanes[at] if at < len(lanes) else None
            tile.styles.column_span = 1 + (-len(lanes) % self.across if at == len(lanes) - 1 else 0)
            tile.sync(held, bool(held and held.id in pool.terminals), page)
        return [lane.id for lane in lanes if lane.id not in pool.terminals]

    def _members(self) -> list[str]:
        deck, known = self.cockpit.deck, self.cockpit.known
        live = {lane.id for lane in known.lanes.values() if lane.state not in ENDED}
        members = live.union(self.order, deck.panes().terminals)
        if not members and deck.run:
            members = {lane.id for lane in known.lanes_of(deck.run.id)}
        order = sorted(members, key=number)
        if order and deck.board.selected not in order:
            deck.board.select(order[0])
        return order

    def _page(self) -> tuple[list[Lane], str]:
        """The lanes that fit around the selected one."""
        if not self.order:
            return [], ""
        width, height = self.app.size
        most_across = max(1, min(4, width // _LEAST_WIDTH))
        room = min(_MOST, most_across * max(1, (height - 3) // _LEAST_HEIGHT))
        selected = self.cockpit.deck.board.selected
        first = (self.order.index(selected) if selected in self.order else 0) // room * room
        ids = self.order[first : first + room]
        across = min(most_across, math.ceil(math.sqrt(min(room, len(self.order)))))
        if across != self.styles.grid_size_columns:
            self.across = self.styles.grid_size_columns = across
        page = f"{first + 1}-{first + len(ids)} of {len(self.order)}" * (len(self.order) > room)
        return [self.cockpit.known.lanes[lane] for lane in ids], page
