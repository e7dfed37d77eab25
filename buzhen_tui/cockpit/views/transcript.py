"""A lane's transcript, wrapped from its end backwards and only as far as it is read."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice, takewhile
from typing import TYPE_CHECKING

from rich.text import Text
from textual.strip import Strip

from buzhen_tui.cockpit import paint
from buzhen_tui.cockpit.paint import block, line
from buzhen_tui.cockpit.transcripts import Tail
from buzhen_tui.cockpit.views.sheet import BLANK, Line
from buzhen_tui.cockpit.views.view import View
from buzhen_tui.core.records import Lane, Run
from buzhen_tui.core.results import Entry

if TYPE_CHECKING:
    from buzhen_tui.cockpit.app import Cockpit

_PIECE = 2000  # a longer line is wrapped in pieces, so that a stream rewraps only its last
_OUTPUT_LINES, _BRIEF_LINES = 4, 6
_LOOKS = {
    "user": (("▌ ", "brand"), ""),
    "text": (("", ""), ""),
    "reasoning": (("┊ ", "faint"), "muted"),
    "error": (("✗ ", "bad"), "bad"),
}
_TOOLS = {"running": ("● ", "lively"), "ok": ("✓ ", "good"), "failed": ("✗ ", "bad")}
_MARKS = {"cold": re.compile(r"`[^`]+`"), "bold": re.compile(r"^#+ .*|\*\*[^*]+\*\*")}


class TranscriptView(View):
    """It follows the end. Scrolled back, it holds still until the reader returns there."""

    def __init__(self, cockpit: "Cockpit") -> None:
        super().__init__(cockpit)
        self._seen: object = None
        self._at_end = True
        self._earlier: Iterator[Strip] = iter(())
        # Only this layout's and the last's: a stream would fill any cache with its drafts.
        self._wraps: dict[object, list[Strip]] = {}
        self._last_wraps: dict[object, list[Strip]] = {}

    @property
    def _tail(self) -> Tail | None:
        return self.cockpit.deck.tails.by_lane.get(self.row.id) if self.row else None

    def sync(self, row: Lane | Run | None) -> None:
        other = (self.row and self.row.id) != (row and row.id)
        self.row = row
        tail = self._tail
        seen = tail, tail and tail.changes, row and row.state
        following = self.scroll_offset.y >= self.max_scroll_y
        self.badge = "" if following or seen == self._seen else "↓"
        if other or (following and seen != self._seen):
            self._seen = seen
            self.redraw()

    def redraw(self) -> None:
        super().redraw()
        self.scroll_to(y=self.max_scroll_y, animate=False, immediate=True)

    def on_resize(self) -> None:
        if self._at_end:  # a reader who has scrolled back keeps their place
            self.redraw()

    def notify_style_update(self) -> None:
        self._wraps, self._last_wraps = {}, {}
        super().notify_style_update()

    def lay_out(self) -> Sequence[Line]:
        tail = self._tail
        self._wraps, self._last_wraps = {}, self._wraps
        self._earlier = self._backwards(list(tail.entries.values()) if tail else [])
        if tail and tail.loaded and not tail.entries:
            return self.note(tail.problem or "Nothing has been said yet.")
        return list(islice(self._earlier, 3 * self.size.height))[::-1]

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        super().watch_scroll_y(old_value, new_value)
        self._at_end = new_value >= self.max_scroll_y
        if new_value < min(old_value, self.size.height, self.max_scroll_y):
            self.call_later(self._reach_back)
        elif new_value > old_value and self.badge:
            self.call_later(self.cockpit.repaint)

    def text(self) -> str:
        if self.text_selection or not self._tail:
            return super().text()
        entries = self._tail.entries.values()
        return "\n\n".join(f"{entry.text}\n{entry.detail}".strip() for entry in entries)

    def _reach_back(self) -> None:
        if more := list(islice(self._earlier, 300))[::-1]:
            self.put([*more, *self.lines])
            self.scroll_by(len(more))

    def _backwards(self, entries: list[Entry]) -> Iterator[Strip]:
        below: Entry | None = None
        for entry in reversed(entries):
            if not entry.text.strip():
                continue
            if below and not entry.kind == below.kind == "tool":
                yield BLANK
            for mark, text, style in reversed(_source_lines(entry)):
                for start in reversed(range(0, len(text) or 1, _PIECE)):
                    piece = text[start : start + _PIECE]
                    yield from reversed(self._wrapped(mark, piece, style))
            below = entry

    def _wrapped(self, mark: tuple[str, str], text: str, style: str) -> list[Strip]:
        key = mark, text, style, self.room
        self._wraps[key] = self._last_wraps.get(key) or self._wrap_line(*key)
        return self._wraps[key]

    def _wrap_line(self, mark: tuple[str, str], text: str, style: str, width: int) -> list[Strip]:
        said: Text = block(text, style)
        for ink, pattern in _MARKS.items() if not mark[0] else ():
            said.highlight_regex(pattern, ink)
        first = paint.strip(line(mark), self.app.console)
        rest = first if mark[0].strip() in "▌┊│" else Strip.blank(first.cell_length)
        wrapped = self.wrap(said, width - first.cell_length) or [BLANK]
        return [Strip.join([rest if at else first, row]) for at, row in enumerate(wrapped)]


def _source_lines(entry: Entry) -> list[tuple[tuple[str, str], str, str]]:
    """Each with its mark and its style."""
    if entry.kind == "tool":
        ink = "bad" if entry.status == "failed" else "muted"
        # What a file tool returns is for the model; a command's output and an error are news.
        detail = entry.detail * (entry.status == "failed" or entry.text.startswith("$"))
        output = detail[-_PIECE:].strip().splitlines()[-_OUTPUT_LINES:]
        call = _TOOLS[entry.status], " ".join(entry.text[:_PIECE].splitlines()), ""
        return [call, *((("  │ ", "faint"), text[:300], ink) for text in output)]
    mark, style = _LOOKS[entry.kind]
    texts = entry.text.strip().splitlines()
    if entry.kind == "user" and texts[0] == "## TASK":
        # Its first line is the lane's title, which stands just above.
        task = takewhile(lambda text: not text.startswith("## "), texts[1:_BRIEF_LINES])
        lines = [(mark, text, style) for text in task if text][1:]
        return [*lines, (mark, "… the whole task is under Brief", "muted")]
    return [(mark, text, style) for text in texts]
