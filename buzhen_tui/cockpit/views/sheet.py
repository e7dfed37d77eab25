"""Scrolling text of which only the lines in sight are drawn."""

from collections.abc import Callable, Sequence

from rich.cells import cell_len
from rich.console import RenderableType
from rich.text import Text
from textual.geometry import Size
from textual.scroll_view import ScrollView
from textual.selection import Selection
from textual.strip import Strip

from buzhen_tui.cockpit import paint

Line = Strip | str | Callable[[], Text]
BLANK = Strip([])


class Sheet(ScrollView, can_focus=False):
    def __init__(self) -> None:
        super().__init__()
        self.lines: Sequence[Line] = ()
        self.cursor: int | None = None  # the line to mark
        self._laid_out = 0  # the width that `lines` are for
        self._painted: dict[int, Text | None] = {}  # by line, what its function gave then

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
            if y >= min(len(before), len(lines)) or self._differs(y, before[y]):
                self.refresh_line(y)

    def _differs(self, y: int, before: Line) -> bool:
        line = self.lines[y]
        return line() != self._painted.get(y) if callable(line) else line is not before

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
        line = self.lines[y]
        text = self._painted[y] = line() if callable(line) else None
        strip = self._strip(y) if text is None else paint.strip(text, self.app.console)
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
        if isinstance(line, Strip):
            return line
        return paint.strip(paint.line(line) if isinstance(line, str) else line(), self.app.console)

    def _marked(self, strip: Strip, start: int, end: int) -> Strip:
        mark = self.app.console.get_style("chosen")
        middle = Strip(
            part._replace(style=part.style + mark if part.style else mark)
            for part in strip.crop(start, end)
        )
        return Strip.join([strip.crop(0, start), middle, strip.crop(end)])
