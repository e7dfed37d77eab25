"""A lane's or a run's changes."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING

from rich.cells import cell_len, chop_cells
from rich.text import Text

from buzhen_tui.api.messages import Changes, Judged
from buzhen_tui.cockpit.paint import fit, joined, line, spread
from buzhen_tui.cockpit.views.code import Colourer
from buzhen_tui.cockpit.views.sheet import Line
from buzhen_tui.cockpit.views.view import Fetched, Place
from buzhen_tui.core import words
from buzhen_tui.core.records import Lane, Run
from buzhen_tui.core.results import Diff, FileDiff

if TYPE_CHECKING:
    from buzhen_tui.cockpit.app import Cockpit

_HUNK = re.compile(r"@@ -(\d+)(?:,\d+)? \+(\d+)(?:,\d+)? @@(.*)")
_SIGNS = {"+": ("good.bold", "added"), "-": ("bad.bold", "removed")}
_GUTTER = 8
Row = tuple[Line, Place | None]


class DiffView(Fetched[Diff]):
    REST = 1.0

    def __init__(self, cockpit: "Cockpit") -> None:
        super().__init__(cockpit)
        self._places: list[Place | None] = []
        self._sought: Place | None = None  # to move to, once the diff is here

    @property
    def place(self) -> Place | None:
        return self._places[self.at] if self.stops and self.at < len(self._places) else None

    async def fetch(self, row: Lane | Run) -> Diff:
        """A review that changed nothing itself shows what it judged."""
        judged = isinstance(row, Run) and row.workflow == "review" and not self.known.wrote(row)
        return await self.cockpit.link.ask(Judged(row.id) if judged else Changes(row.id))

    def stamp(self, row: Lane | Run) -> object:
        return row.state, row.used.steps, row.claimed if isinstance(row, Lane) else row.branch

    def step(self, lines: int) -> None:
        self.point(self.at + lines)

    def present(self, reply: Diff | None) -> Sequence[Line]:
        assert reply
        self.stops, rows, colour = [], list[Row](), Colourer(self.app.console)
        added, removed = sum(f.added for f in reply.files), sum(f.removed for f in reply.files)
        self.badge = f"+{added} −{removed}" if reply.files else ""
        if not reply.files:
            rows += [(row, None) for row in self.note("No changes.")]
        for apart, files in enumerate((reply.files, reply.apart)):
            if apart and files:
                why = "\nChanged meanwhile, by no lane that we know of. Undone only by name."
                rows += [(row, None) for row in self.note(why, "warn")]
            for file in files:
                rows += [(line, None)] * bool(rows)
                self.stops.append(len(rows))
                rows += _file_rows(file, bool(apart), self.room, colour)
        self._places = [place for _, place in rows]
        self.at = min(self.at, len(rows) - 1)
        return [row for row, _ in rows]

    def seek(self, place: Place | None) -> None:
        self._sought = place
        self.call_after_refresh(self.redraw)

    def redraw(self) -> None:
        super().redraw()
        if self._sought and self.loaded and self.lines:
            self._move_to(self._sought)

    def text(self) -> str:
        if self.text_selection or not self.reply:
            return super().text()
        return "".join(
            f"--- a/{file.old_path or file.path}\n+++ b/{file.path}\n{file.patch}"
            for file in self.reply.files
        )

    def _move_to(self, sought: Place) -> None:
        self._sought = None
        near = [
            (abs(place.line - sought.line), -y)
            for y, place in enumerate(self._places)
            if place and place.path == sought.path
        ]
        if near:
            self.point(-min(near)[1])
        else:
            edit = self.cockpit.keymap.first("edit")
            self.cockpit.say(f"{sought.path} is not in this diff. {edit} on the finding opens it.")


def _file_rows(file: FileDiff, apart: bool, width: int, colour: Colourer) -> Iterator[Row]:
    yield partial(_heading, file, width), Place(file.path, 1, apart)
    old = new = 1
    for text in file.patch.removesuffix("\n").split("\n") if file.patch else ():
        place = Place(file.path, max(new, 1), apart)
        if text.startswith("@@") and (hunk := _HUNK.match(text)):
            old, new = int(hunk[1]), int(hunk[2])
            if new > 1:
                yield partial(line, ("    ⋯  ", "faint"), (hunk[3], "muted")), place
            continue
        sign, code = text[:1], words.visible(text[1:].removesuffix("\r")).expandtabs(4)
        number = "" if sign == "\\" else str(old if sign == "-" else new)
        room = max(width - _GUTTER, 4)
        start = 0
        for piece in [code] if cell_len(code) <= room else chop_cells(code, room):
            part = partial(colour, file.path, code, start, start + len(piece))
            yield partial(_code, "↪" if start else number, sign, part, width), place
            start += len(piece)
        old += sign in (" ", "-")
        new += sign in (" ", "+")


def _heading(file: FileDiff, width: int) -> Text:
    name = f"{file.old_path} → {file.path}" if file.old_path else file.path
    hidden = "secret, shown by name only" if file.secret else "binary" if file.binary else ""
    counts = line((f"+{file.added}", "good"), " ", (f"−{file.removed}", "bad"))
    about = joined([(file.status, "muted"), (hidden, "muted") if hidden else counts])
    return line(spread(line((f" {name}", "bold"), " "), line(about, " "), width), style="resting")


def _code(number: str, sign: str, code: Callable[[], Text], width: int) -> Text:
    ink, tint = _SIGNS.get(sign, ("", ""))
    row = line((f"{number:>5} ", "muted" if tint else "faint"), (f"{sign:1} ", ink), code())
    return line(fit(row, width), style=tint)
