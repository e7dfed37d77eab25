"""Which lane ran, waited or was frozen, and when."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from itertools import groupby

from rich.cells import cell_len
from rich.text import Text

from buzhen_tui.api.messages import Span, Timeline
from buzhen_tui.cockpit import mirror
from buzhen_tui.cockpit.paint import INKS, fit, glyph, joined, line, role, spread
from buzhen_tui.cockpit.views.sheet import Line
from buzhen_tui.cockpit.views.view import Fetched
from buzhen_tui.core import words
from buzhen_tui.core.records import Lane, Run, State

# Later ones are drawn over earlier ones, where they share a cell.
_MARKS: dict[State, str] = {"queued": "·", "running": "▆", "frozen": "░", "waiting": "◆"}


class TimelineView(Fetched[list[Span]]):
    REST = 0.25
    _second = 0

    async def fetch(self, row: Lane | Run) -> list[Span]:
        return await self.cockpit.link.ask(Timeline(row.id))

    def stamp(self, row: Lane | Run) -> object:
        return self.known.shape

    def sync(self, row: Lane | Run | None) -> None:
        super().sync(row)
        if row and row.state == "running" and int(mirror.now()) != self._second:
            self._second = int(mirror.now())
            self.redraw()

    def present(self, reply: list[Span] | None) -> Sequence[Line]:
        assert self.row
        spans = [span for span in reply or () if span.state in _MARKS]
        if not spans:
            return self.note("No lane has started yet.")
        start = min(span.start for span in spans)
        end = max(max(span.end or mirror.now() for span in spans), start + 1)
        by_lane = defaultdict(list)
        for span in spans:
            by_lane[span.lane].append(span)
        lanes = self.known.lanes_of(self.row.id)
        ids = max((len(lane.id) for lane in lanes), default=0) + 1
        agents = min(max((len(role(lane.agent)) for lane in lanes), default=0), self.room // 8)
        titles = max((cell_len(lane.title) for lane in lanes), default=0)
        label = min(ids + agents + titles + 4, self.room * 2 // 5)
        key = joined([(f"{mark} {state}", INKS[state]) for state, mark in _MARKS.items()], "  ")
        total = line((words.elapsed(end - start), "muted"))
        axis = line(" " * label, spread(line(("0:00", "muted")), total, self.room - label))

        def row(lane_id: str) -> Text:
            lane = self.known.lanes[lane_id]
            who = fit((lane.id, "bold"), ids), fit((role(lane.agent), "muted"), agents)
            name = fit(line(glyph(lane.state), " ", *who, " ", lane.title), label - 1)
            return line(name, " ", _track(by_lane[lane.id], start, end, self.room - label))

        return [lambda: axis, *(partial(row, lane.id) for lane in lanes), line, lambda: key]


def _track(spans: list[Span], start: float, end: float, width: int) -> Text:
    cells: list[State | None] = [None] * width
    for span in sorted(spans, key=lambda span: list(_MARKS).index(span.state)):
        first, last = (width * (at - start) / (end - start) for at in (span.start, span.end or end))
        first = min(round(first), width - 1)
        # A moment in the queue is not worth a cell; a moment of anything else is.
        for x in range(first, max(round(last), first + (span.state != "queued"))):
            cells[x] = span.state
    stretches = ((state, len(list(same))) for state, same in groupby(cells))
    return line(*((_MARKS[state] * n, INKS[state]) if state else " " * n for state, n in stretches))
