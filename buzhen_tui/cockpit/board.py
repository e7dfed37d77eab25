"""The board: every run with its lanes, as one widget that repaints only the rows that changed."""

from typing import NamedTuple

from textual import events
from textual.geometry import Region, Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip

from buzhen_tui.cockpit import mirror, paint, rows
from buzhen_tui.cockpit.mirror import Mirror
from buzhen_tui.core.records import FINISHED, Lane, Run, number


class Slot(NamedTuple):
    id: str
    digit: int = 0  # the key that jumps to it
    status: bool = False  # the second line of a lane


class Board(ScrollView, can_focus=False):
    ALLOW_SELECT = False

    class Clicked(Message):
        def __init__(self, row: str, twice: bool) -> None:
            super().__init__()
            self.row, self.twice = row, twice

    def __init__(self, known: Mirror) -> None:
        super().__init__()
        self.known = known
        self.selected: str | None = None
        self.active = True  # the keys move its cursor
        self.filter = ""
        self.folded: set[str] = set()
        self.slots: list[Slot] = []
        self.columns = rows.columns(80, [])
        self._arranged: object = None
        self._drawn: dict[int, tuple[object, Strip]] = {}

    @property
    def order(self) -> list[str]:
        return [slot.id for slot in self.slots if not slot.status]

    def select(self, row_id: str) -> None:
        if lane := self.known.lanes.get(row_id):
            self.folded.discard(lane.run)
        self.selected = row_id
        self.sync()
        self.call_after_refresh(self._reveal)
        self._reveal()

    def move(self, by: int) -> None:
        if self.selected in (order := self.order):
            self.select(order[max(0, min(len(order) - 1, order.index(self.selected) + by))])

    def fold_ended(self, but: str | None) -> None:
        ended = (run.id for run in self.known.runs.values() if run.state in FINISHED)
        self.folded |= set(ended) - {but}

    def sync(self) -> None:
        width = self.scrollable_content_region.width
        arrangement = self.known.shape, width, self.filter, frozenset(self.folded)
        if arrangement != self._arranged:
            self._arranged = arrangement
            self._arrange(width)
        top, now = self.scroll_offset.y, mirror.now()
        for y in range(top, min(top + self.size.height, len(self.slots))):
            if y not in self._drawn or self._drawn[y][0] != self._stamp(y, now):
                self.refresh_line(y)

    def notify_style_update(self) -> None:
        super().notify_style_update()
        self._drawn.clear()

    def on_resize(self) -> None:
        self.sync()
        self._reveal()

    def on_click(self, event: events.Click) -> None:
        if (y := event.y + self.scroll_offset.y) < len(self.slots):
            self.post_message(self.Clicked(self.slots[y].id, event.chain > 1))

    def render_line(self, y: int) -> Strip:
        y += self.scroll_offset.y
        if y >= len(self.slots):
            return Strip.blank(self.size.width, self.rich_style)
        now = mirror.now()
        stamp = self._stamp(y, now)
        if y not in self._drawn or self._drawn[y][0] != stamp:
            self._drawn[y] = stamp, self._draw(self.slots[y], now)
        return self._drawn[y][1]

    def _arrange(self, width: int) -> None:
        groups = [self._group(run) for run in sorted(self.known.runs, key=number, reverse=True)]
        shown = [row for group in groups for row in group]
        shape = rows.columns(width, [row for row in shown if isinstance(row, Lane)])
        slots, lanes = [], 0
        for row in shown:
            lanes += isinstance(row, Lane)
            slots.append(Slot(row.id, lanes if isinstance(row, Lane) and lanes < 10 else 0))
            if isinstance(row, Lane) and not shape.status and rows.alarming(row):
                slots.append(Slot(row.id, status=True))
        if (slots, shape) != (self.slots, self.columns):
            self.slots, self.columns = slots, shape
            self.virtual_size = Size(0, len(slots))
            self._drawn.clear()
            self.refresh()
        if self.selected not in (order := self.order):
            run = self.known.run_of(self.known.find(self.selected))
            self.selected = run.id if run and run.id in order else next(iter(order), None)

    def _group(self, run_id: str) -> list[Lane | Run]:
        run = self.known.runs[run_id]
        if not self.filter:
            return [run, *([] if run_id in self.folded else self.known.lanes_of(run_id))]
        lanes = [
            lane
            for lane in self.known.lanes_of(run_id)
            if self._fits(lane.id, lane.agent, lane.title, lane.state, lane.model, *lane.claimed)
        ]
        if lanes:
            return [run, *lanes]
        fits = self._fits(run.id, run.workflow, run.title, run.state)
        return [run, *self.known.lanes_of(run_id)] if fits else []

    def _fits(self, *facts: str) -> bool:
        said = " ".join(facts).casefold()
        return all(word in said for word in self.filter.casefold().split())

    def _stamp(self, y: int, now: float) -> object:
        """All that a row's picture depends on."""
        row = self.known.find(self.slots[y].id)
        assert row
        chosen = row.id == self.selected and (self.active,)
        if isinstance(row, Lane):
            return row, chosen, int(row.clock.read(now)), self.known.runs[row.run].limits
        idle = (now - row.updated) // 3600
        return row, chosen, int(row.clock.read(now)), self._arranged, self.known.job_changes, idle

    def _draw(self, slot: Slot, now: float) -> Strip:
        row, chosen = self.known.find(slot.id), slot.id == self.selected
        assert row
        mark = ("▸", "lively.bold") if chosen else (str(slot.digit or " "), "faint")
        if isinstance(row, Run):
            folded = row.id in self.folded and not self.filter
            text = rows.run_row(row, self.known, mark, folded, self.columns, now)
        elif slot.status:
            text = rows.status_row(row, self.columns)
        else:
            text = rows.lane_row(row, self.known.runs[row.run], mark, self.columns, now)
        under = ("chosen" if self.active else "resting") if chosen else ""
        drawn = paint.strip(text, self.app.console, under)
        return paint.finish(drawn, self.size.width, self.rich_style)

    def _reveal(self) -> None:
        ys = [y for y, slot in enumerate(self.slots) if slot.id == self.selected]
        if ys:
            top, below = max(0, ys[0] - 1), 1
            if self.selected in self.known.runs and self.selected not in self.folded:
                below = len(self.known.lanes_of(self.selected))
            height = min(ys[-1] + below - top + 1, max(self.size.height, ys[-1] - top + 1))
            region = Region(0, top, 1, height)
            self.scroll_to_region(region, animate=False, immediate=True, x_axis=False)
