"""A sheet about the selected lane or run, with a cursor, and one that asks the engine."""

import asyncio
from collections.abc import Sequence
from typing import TYPE_CHECKING, ClassVar, Generic, NamedTuple, TypeVar

from textual import events
from textual.geometry import Region

from buzhen_tui.cockpit.views.sheet import Line, Sheet
from buzhen_tui.core.errors import Problem
from buzhen_tui.core.records import Lane, Run
from buzhen_tui.core.results import Offer

if TYPE_CHECKING:
    from buzhen_tui.cockpit.app import Cockpit

T = TypeVar("T")


class Place(NamedTuple):
    path: str
    line: int
    apart: bool = False  # changed by no lane that we know of


class View(Sheet):
    def __init__(self, cockpit: "Cockpit") -> None:
        super().__init__()
        self.cockpit, self.known = cockpit, cockpit.known
        self.row: Lane | Run | None = None
        self.active = False  # the keys move in it
        self.stops: list[int] = []  # lines worth jumping to
        self.at = 0  # where the cursor is while it is active
        self.offers: tuple[Offer, ...] = ()
        self.plan: str | None = None  # the plan file that it is about
        self.badge = ""  # beside its tab's name
        self.wide = False  # it needs the whole width

    @property
    def place(self) -> Place | None:
        """The file and line under the cursor."""
        return None

    def sync(self, row: Lane | Run | None) -> None:
        """`row` is None while the view is hidden."""
        raise NotImplementedError

    def forget(self) -> None:
        """What it shows is to be asked for again."""

    def step(self, lines: int) -> None:
        self.scroll_by(lines)

    def jump(self, direction: int) -> None:
        ahead = [stop for stop in self.stops if (stop - self.at) * direction > 0]
        if ahead:
            self.point(min(ahead, key=lambda stop: abs(stop - self.at)))

    def point(self, y: int) -> None:
        self.at = max(0, min(y, len(self.lines) - 1))
        around = Region(0, max(0, self.at - 2), 1, min(6, self.size.height))
        self.scroll_to_region(around, animate=False, immediate=True, x_axis=False)
        self.mark()

    def mark(self) -> None:
        cursor = self.at if self.active and self.stops else None
        if cursor != self.cursor:
            self.cursor = cursor
            self.refresh()

    def on_click(self, event: events.Click) -> None:
        if self.stops and not self.has_class("second"):
            self.cockpit.deck.inside = True
            self.at = min(event.y + self.scroll_offset.y, len(self.lines) - 1)
            self.cockpit.repaint()


class Fetched(View, Generic[T]):
    """A view of one reply, asked for again whenever `stamp` says that it is stale."""

    REST: ClassVar[float] = 0.0  # seconds between two requests about one row

    def __init__(self, cockpit: "Cockpit") -> None:
        super().__init__(cockpit)
        self.reply: T | None = None
        self.problem = ""
        self.loaded = False
        self._asked: object = None
        self._asking = False

    async def fetch(self, row: Lane | Run) -> T:
        raise NotImplementedError

    def stamp(self, row: Lane | Run) -> object:
        raise NotImplementedError

    def present(self, reply: T | None) -> Sequence[Line]:
        raise NotImplementedError

    def forget(self) -> None:
        self._asked = None

    def sync(self, row: Lane | Run | None) -> None:
        if row is None:
            self.forget()
            return
        before, self.row = self.row, row
        if not before or before.id != row.id:
            self.reply, self.problem, self.loaded, self._asked = None, "", False, None
            self._asking, self.at, self.badge, self.offers, self.stops = False, 0, "", (), []
            self.plan = None
            self.workers.cancel_node(self)
            self.put(())
        stamp = self.stamp(row), self.cockpit.outage
        if stamp != self._asked and not self._asking:
            self._asked, self._asking = stamp, True
            self.run_worker(self._refetch, description="fetch")  # type: ignore[arg-type]
        self.mark()

    def redraw(self) -> None:
        super().redraw()
        self.cockpit.repaint_soon()  # its badge and offers show elsewhere

    def lay_out(self) -> Sequence[Line]:
        if self.problem:
            return self.note(self.problem, "bad")
        return self.present(self.reply) if self.loaded and self.row else ()

    async def _refetch(self) -> None:
        assert self.row
        before = self.reply, self.problem, self.loaded
        try:
            self.reply, self.problem = await self.fetch(self.row), ""
        except Problem as problem:
            self.problem = str(problem)
        self.loaded = True
        if before != (self.reply, self.problem, self.loaded) or self.reply is None:
            self.redraw()
        await asyncio.sleep(self.REST)
        self._asking = False
        self.sync(self.row if self.display else None)
