"""What a lane was told to do, word for word."""

from collections.abc import Sequence
from functools import partial

from rich.cells import chop_cells

from buzhen_tui.api.messages import Brief
from buzhen_tui.cockpit.paint import block, line
from buzhen_tui.cockpit.views.sheet import Fetched, Line
from buzhen_tui.core.records import Lane, Run

_WRAPPED = 30_000  # characters; beyond, lines are broken without looking for spaces


class BriefView(Fetched[str]):
    async def fetch(self, row: Lane | Run) -> str:
        return await self.cockpit.link.ask(Brief(row.id))

    def stamp(self, row: Lane | Run) -> object:
        return row.state == "queued"

    def present(self, reply: str | None) -> Sequence[Line]:
        if not reply:
            return self.note("The brief is written when the lane starts.")
        text = block(reply)
        if len(reply) > _WRAPPED:
            rows = (chop_cells(row, self.room) or [""] for row in text.plain.splitlines())
            return [partial(line, piece) for row in rows for piece in row]
        text.highlight_regex(r"(?m)^(#+ .*|[A-Z][A-Z ]{3,}:?)$", "lively.bold")
        return self.wrap(text)

    def text(self) -> str:
        return super().text() if self.text_selection else self.reply or ""
