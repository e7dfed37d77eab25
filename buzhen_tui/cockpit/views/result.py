"""What a run handed back: next steps, findings, answers side by side, and the report."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain, repeat, zip_longest
from typing import TYPE_CHECKING

from rich.padding import Padding
from textual.strip import Strip

from buzhen_tui.api.messages import CheckPlan, Result
from buzhen_tui.cockpit import paint
from buzhen_tui.cockpit.bars import clickable
from buzhen_tui.cockpit.paint import block, fit, line
from buzhen_tui.cockpit.views.graph import describe_task, graph
from buzhen_tui.cockpit.views.markdown import markdown
from buzhen_tui.cockpit.views.sheet import BLANK, Line
from buzhen_tui.cockpit.views.view import Fetched, Place
from buzhen_tui.core.errors import Problem
from buzhen_tui.core.graph import Task
from buzhen_tui.core.records import ENDED, Lane, Run
from buzhen_tui.core.results import Column, Finding, Offer, Outcome

if TYPE_CHECKING:
    from buzhen_tui.cockpit.app import Cockpit

_SEVERITY = {"critical": "bad.badge", "major": "warn.bold", "minor": "muted"}
_LEAST_COLUMN = 24
_OFFER_KEYS = ("offer", "other_offer")


class ResultView(Fetched[Outcome | None]):
    def __init__(self, cockpit: "Cockpit") -> None:
        super().__init__(cockpit)
        self._targets: dict[int, Finding | Offer] = {}
        self._tasks: Sequence[Task] = ()  # of the plan that the run wrote

    @property
    def target(self) -> Finding | Offer | None:
        return self._targets.get(self.at) if self.stops else None

    @property
    def place(self) -> Place | None:
        target = self.target
        return Place(target.path, target.line) if isinstance(target, Finding) else None

    async def fetch(self, row: Lane | Run) -> Outcome | None:
        outcome, tasks = await self.cockpit.link.ask(Result(row.id)), tuple[Task, ...]()
        if outcome and outcome.plan and not self.known.jobs[row.id]:
            with suppress(Problem):  # its file has gone or is broken, and the text still stands
                tasks = (await self.cockpit.link.ask(CheckPlan(outcome.plan))).tasks
        self._tasks = tasks
        return outcome

    def stamp(self, row: Lane | Run) -> object:
        return row.state, row.results if isinstance(row, Run) else 0

    def step(self, lines: int) -> None:
        """A single step goes from one finding or offer to the next, while one is in sight."""
        # It has no height of its own until the frame after the key that brought it back.
        top, height = self.scroll_offset.y, self.size.height or self.cockpit.deck.detail.size.height
        near = [stop for stop in self.stops if top - 3 <= stop < top + height + 3]
        if abs(lines) == 1 and any((stop - self.at) * lines > 0 for stop in near):
            self.jump(lines)
        else:
            self.scroll_by(lines)

    def present(self, reply: Outcome | None) -> Sequence[Line]:
        fresh, self._targets, self.stops = not self.stops, {}, []
        self.offers = reply.offers if reply else ()
        self.plan = reply.plan if reply else None
        self.wide = bool(reply and reply.columns)
        if reply is None:
            ended = self.row and self.row.state in ENDED
            return self.note("It ended without a result." if ended else "No result yet.")
        lines, report = list[Line](), self._markdown(reply.own_text, self.room)
        # What can be chosen comes first, so that it is in sight under any report.
        for target, rows in self._choosable(reply):
            after_offers = isinstance(target, Finding) and len(self._targets) == len(reply.offers)
            lines += [BLANK] * bool(lines and after_offers)
            self._targets[len(lines)] = target
            lines += rows
        self.stops = list(self._targets)
        if fresh or self.at not in self.stops:
            self.at = self.stops[len(reply.offers)] if reply.findings else 0
        plan = graph(self._tasks, describe_task, self.room)
        if plan:
            plan += self.note(f"{self.cockpit.keymap.first('plan')} edits it, or asks for changes.")
        saved = self.note(f"Saved as {reply.saved}") if reply.saved else []
        for part in plan, report, self._columns(reply.columns), saved:
            lines += [*[BLANK] * bool(lines and part), *part]
        return lines

    def text(self) -> str:
        return super().text() if self.text_selection or not self.reply else self.reply.markdown

    def _choosable(self, reply: Outcome) -> Iterator[tuple[Finding | Offer, list[Strip]]]:
        for offer, action in zip(reply.offers, chain(_OFFER_KEYS, repeat("")), strict=False):
            key = f" {self.cockpit.keymap.first(action)} " if action else " · "
            yield offer, self.wrap(clickable(line((key, "lively.badge"), " ", offer.label), action))
        for finding in reply.findings:
            yield finding, self._finding(finding)

    def _markdown(self, text: str, width: int) -> list[Strip]:
        rows = self.wrap(markdown(text), width)
        said = [y for y, row in enumerate(rows) if row.text.strip()]
        return rows[said[0] : said[-1] + 1] if said else []  # a list or table brings blank lines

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
