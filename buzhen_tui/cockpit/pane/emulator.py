"""The only code that knows bittty: bytes in, rows out, and input encoded as the child asked."""

from collections.abc import Iterable
from functools import lru_cache
from itertools import groupby
from operator import itemgetter
from typing import Any

from bittty import Board, KeyEvent, KeyModifiers, MemoryConnection
from rich.color import Color
from rich.segment import Segment
from rich.style import Style
from textual import events
from textual.strip import Strip

from buzhen_tui.cockpit.actions import character
from buzhen_tui.cockpit.paint import pasted
from buzhen_tui.core import words

_SYNCHRONISED, _BRACKETED_PASTE = 2026, 2004
_WHEEL = {events.MouseScrollUp: 64, events.MouseScrollDown: 65}
_NO_BUTTON = 35


class Emulator:
    def __init__(self, width: int, height: int, dark: bool) -> None:
        self._board = Board(width=width, height=height)
        self._wire = MemoryConnection()
        self._board.host.attach(self._wire)
        self._page: Any = None
        self._epoch = 0
        self._cursor_row = 0
        if not dark:
            # opencode asks for these colours to choose between its own themes.
            self.feed(b"\x1b]10;#232831\x07\x1b]11;#fbfaf7\x07")

    @property
    def holding(self) -> bool:
        """The child is in the middle of a frame."""
        return self._is_set(_SYNCHRONISED)

    @property
    def listening(self) -> bool:
        """The child can tell a paste from typing."""
        return self._is_set(_BRACKETED_PASTE)

    def feed(self, data: bytes) -> None:
        self._board.feed_host_data(data)

    def outgoing(self) -> bytes:
        """Answers to the child's queries, and encoded input."""
        parts, self._wire.data = self._wire.data, []
        return b"".join(part.encode() if isinstance(part, str) else part for part in parts)

    def resize(self, width: int, height: int) -> None:
        self._board.resize_from_frontend(width, height)
        self._page = None

    def changed_rows(self) -> Iterable[int]:
        page, cursor = self._board.blitter.current_page, self._board.cursor.y
        rows = page.dirty_rows(self._epoch) if page is self._page else range(page.height)
        changed = {*rows, cursor, self._cursor_row}
        self._page, self._epoch, self._cursor_row = page, page.observe(), cursor
        return changed

    def row(self, y: int, cursor: Style | None = None) -> Strip:
        grid, board = self._board.blitter.current_page.grid, self._board
        if y >= len(grid):
            return Strip([])
        strip = Strip(
            Segment(words.plain("".join(cell[1] for cell in cells)), _style(style))
            for style, cells in groupby(grid[y], itemgetter(0))
        )
        if cursor and y == board.cursor.y and board.modes.cursor_visible:
            x = board.cursor.x
            under = Strip([Segment(strip.crop(x, x + 1).text, cursor)])
            return Strip.join([strip.crop(0, x), under, strip.crop(x + 1)])
        return strip

    def text(self) -> str:
        return str(self._board.capture_text())

    def key(self, event: events.Key) -> None:
        *held, name = event.key.split("+")
        modifiers = KeyModifiers.NONE
        for modifier in held:
            modifiers |= KeyModifiers[modifier.upper()]
        if event.is_printable and event.character and set(held) <= {"shift"}:
            self._board.input_text(event.character)
        elif name:
            sign = " " if name == "space" else character(name)
            self._board.input_key_event(KeyEvent(sign or name, modifiers))

    def paste(self, text: str) -> None:
        # Without escapes, no paste can close its own brackets and go on as keys.
        self._board.input_paste(pasted(text))

    def mouse(self, event: events.MouseEvent) -> None:
        held = {name for name in ("shift", "meta", "ctrl") if getattr(event, name)}
        kinds: dict[type, str] = {events.MouseUp: "release", events.MouseMove: "move"}
        button = _WHEEL.get(type(event), event.button - 1 if event.button else _NO_BUTTON)
        kind = kinds.get(type(event), "press")
        self._board.input_mouse(event.x + 1, event.y + 1, button, kind, held)

    def _is_set(self, mode: int) -> bool:
        return bool(self._board.modes.mode_status(True, mode) == 1)


@lru_cache(4096)
def _style(style: Any) -> Style:
    return Style(
        color=_colour(style.fg),
        bgcolor=_colour(style.bg),
        bold=style.bold,
        dim=style.dim,
        italic=style.italic,
        underline=style.underline,
        reverse=style.reverse or None,
        strike=style.strike,
    )


def _colour(colour: Any) -> Color | None:
    if colour is None or colour.mode == "default":
        return None
    return Color.from_rgb(*colour.value) if colour.mode == "rgb" else Color.from_ansi(colour.value)
