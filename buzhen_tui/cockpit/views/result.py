"""What a run handed back: next steps, findings, answers side by side, and the report."""

from collections.abc import Sequence
from itertools import zip_longest
from typing import TYPE_CHECKING

from rich.padding import Padding
from textual.strip import Strip

from buzhen_tui.api.messages import Result
from buzhen_tui.cockpit import paint
from buzhen_tui.cockpit.bars import clickable
from buzhen_tui.cockpit.paint import block, fit, line
from buzhen_tui.cockpit.views.markdown import markdown
from buzhen_tui.cockpit.views.sheet import BLANK, Fetched, Line, Place
from buzhen_tui.core.records import ENDED, Lane, Run
from buzhen_tui.core.results import Column, Finding, Offer, Outcome

if TYPE_CHECKING:
    from buzhen_tui.cockpit.app import Cockpit

_SEVERITY = {"critical": "bad.badge", "major": "warn.bold", "minor": "muted"}
_LEAST_COLUMN = 24


class ResultView(Fetched[Outcome | None]):
    def __init__(self, cockpit: "Cockpit") -> None:
        super().__init__(cockpit)
        self._targets: dict[int, Finding | Offer] = {}

    @property
    def target(self) -> Finding | Offer | None:
        return self._targets.get(self.at) if self.stops else None

    @property
    def place(self) -> Place | None:
        target = self.target
        return Place(target.path, target.line) if isinstance(target, Finding) else None

    def request(self, row: Lane | Run) -> Result:
        return Result(row.id)

    def stamp(self, row: Lane | Run) -> object:
        return row.state, row.results if isinstance(row, Run) else 0

    def step(self, lines: int) -> None:
        """A single step goes from one finding or offer to the next, while one is in sight."""
        top = self.scroll_offset.y
        near = [stop for stop in self.stops if top - 3 <= stop < top + self.size.height + 3]
        if abs(lines) == 1 and any((stop - self.at) * lines > 0 for stop in near):
            self.jump(lines)
        else:
            self.scroll_by(lines)

    def present(self, reply: Outcome | None) -> Sequence[Line]:
        self._targets, self.stops = {}, []
        self.offers, self.wide = (reply.offers, bool(reply.columns)) if reply else ((), False)
        if reply is None:
            ended = self.row and self.row.state in ENDED
            return self.note("It ended without a result." if ended else "No result yet.")
        lines = list[Line]()
        for finding in reply.findings:
            self._targets[len(lines)] = finding
            lines += self._finding(finding)
        for offer, action in zip_longest(
            reply.offers, ("offer", "other_offer")[: len(reply.offers)]
        ):
            self._targets[len(lines)] = offer
            key = f" {self.cockpit.keymap.first(action)} " if action else " · "
            lines += self.wrap(
                clickable(line((key, "lively.badge"), " ", offer.label), action or "")
            )
        self.stops = list(self._targets)
        self.at = self.at if self.at in self.stops else 0
        saved = self.note(f"Saved as {reply.saved}") if reply.saved else []
        for part in (
            self._markdown(reply.markdown, self.room),
            self._columns(reply.columns),
            saved,
        ):
            lines += [*[BLANK] * bool(lines and part), *part]
        return lines

    def text(self) -> str:
        return super().text() if self.text_selection or not self.reply else self.reply.markdown

    def _markdown(self, text: str, width: int) -> list[Strip]:
        return self.wrap(markdown(text, self.app.current_theme.dark), width) if text else []

    def _finding(self, finding: Finding) -> list[Strip]:
        severity = fit((finding.severity, _SEVERITY[finding.severity]), 9)
        where = line(severity, (f"{finding.path}:{finding.line}", "cold"))
        return [*self.wrap(where), *self.wrap(Padding(block(finding.text), (0, 0, 0, 9)))]

    def _columns(self, columns: Sequence[Column]) -> list[Strip]:
        across = max(1, min(len(columns), (self.room + 3) // (_LEAST_COLUMN + 3)))
        width = (self.room + 3) // across - 3
        between = paint.strip(line((" │ ", "faint")), self.app.console)
        lines: list[Strip] = []
        for first in range(0, len(columns), across):
            lines += [BLANK] * bool(first)
            texts = [self._column(column, width) for column in columns[first : first + across]]
            for cells in zip_longest(*texts, fillvalue=BLANK):
                parts = [
                    part for cell in cells for part in (between, cell.adjust_cell_length(width))
                ]
                lines.append(Strip.join(parts[1:]))
        return lines

    def _column(self, column: Column, width: int) -> list[Strip]:
        title = line(fit((f" {column.title}", "bold"), width), style="resting")
        return [paint.strip(title, self.app.console), *self._markdown(column.text, width)]
