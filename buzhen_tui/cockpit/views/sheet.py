"""Scrolling text of which only the lines in sight are drawn."""

import asyncio
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, ClassVar, Generic, NamedTuple, TypeVar

from rich.cells import cell_len
from rich.console import RenderableType
from rich.text import Text
from textual import events
from textual.geometry import Region, Size
from textual.scroll_view import ScrollView
from textual.selection import Selection
from textual.strip import Strip

from buzhen_tui.cockpit import paint
from buzhen_tui.core.errors import Problem
from buzhen_tui.core.records import Lane, Run
from buzhen_tui.core.results import Offer

if TYPE_CHECKING:
    from buzhen_tui.cockpit.app import Cockpit

T = TypeVar("T")
Line = Strip | Callable[[], Text]
BLANK = Strip([])


class Place(NamedTuple):
    path: str
    line: int
    apart: bool = False  # changed by no lane that we know of


class Sheet(ScrollView, can_focus=False):
    def __init__(self) -> None:
        super().__init__()
        self.lines: Sequence[Line] = ()
        self.cursor: int | None = None  # the line to mark
        self._laid_out = 0  # the width that `lines` are for

    @property
    def room(self) -> int:
        return max(8, self.scrollable_content_region.width)

    def lay_out(self) -> Sequence[Line]:
        raise NotImplementedError

    def redraw(self) -> None:
        """While it is hidden it has no width, so it is emptied now and laid out when shown."""
        self._laid_out = self.size.width and self.room
        self.put(self.lay_out() if self._laid_out else ())

    def put(self, lines: Sequence[Line]) -> None:
        before, self.lines = self.lines, lines
        # Setting it the usual way would lay out the whole screen for each streamed line.
        self.set_reactive(ScrollView.virtual_size, Size(0, len(lines)))
        if len(lines) != len(before):
            self._scroll_update(self.virtual_size)
        top = self.scroll_offset.y
        for y in range(top, min(top + self.size.height, max(len(before), len(lines)))):
            if y >= min(len(before), len(lines)) or before[y] is not lines[y]:
                self.refresh_line(y)

    def wrap(self, renderable: RenderableType, width: int | None = None) -> list[Strip]:
        return paint.strips(renderable, self.app.console, width or self.room)

    def note(self, text: str, style: str = "muted") -> list[Strip]:
        return self.wrap(paint.block(text, style))

    def scroll_by(self, lines: int) -> None:
        self.scroll_to(y=self.scroll_offset.y + lines, animate=False, immediate=True)

    def text(self) -> str:
        return "\n".join(self._strip(y).text.rstrip() for y in range(len(self.lines)))

    def get_selection(self, selection: Selection) -> tuple[str, str]:
        return selection.extract(self.text()), "\n"

    def on_resize(self) -> None:
        if self.room != self._laid_out:
            self.redraw()

    def on_show(self) -> None:
        self.on_resize()

    def notify_style_update(self) -> None:
        super().notify_style_update()
        self.call_later(self.redraw)

    def render_line(self, y: int) -> Strip:
        y += self.scroll_offset.y
        if y >= len(self.lines):
            return Strip.blank(self.size.width, self.rich_style)
        strip = self._strip(y)
        if y == self.cursor:
            strip = self._marked(strip.adjust_cell_length(self.room), 0, self.room)
        elif (selection := self.text_selection) and (span := selection.get_span(y)):
            said = strip.text
            end = cell_len(said if span[1] < 0 else said[: span[1]])
            strip = self._marked(strip, cell_len(said[: span[0]]), end)
        strip = paint.finish(strip, self.size.width, self.rich_style)
        return strip.apply_offsets(0, y) if self.ALLOW_SELECT else strip

    def _strip(self, y: int) -> Strip:
        line = self.lines[y]
        return line if isinstance(line, Strip) else paint.strip(line(), self.app.console)

    def _marked(self, strip: Strip, start: int, end: int) -> Strip:
        mark = self.app.console.get_style("chosen")
        middle = Strip(
            part._replace(style=part.style + mark if part.style else mark)
            for part in strip.crop(start, end)
        )
        return Strip.join([strip.crop(0, start), middle, strip.crop(end)])


class View(Sheet):
    """A sheet about the selected lane or run."""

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
