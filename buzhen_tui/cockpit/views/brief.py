"""What a lane was told to do, word for word."""

import re
from collections.abc import Sequence

from buzhen_tui.api.messages import Brief
from buzhen_tui.cockpit.paint import block
from buzhen_tui.cockpit.views.sheet import Line
from buzhen_tui.cockpit.views.view import Fetched
from buzhen_tui.core import words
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
        if len(reply) > _WRAPPED:
            return _chopped(words.plain(reply).expandtabs(4), self.room)
        text = block(reply)
        text.highlight_regex(r"(?m)^(#+ .*|[A-Z][A-Z ]{3,}:?)$", "lively.bold")
        return self.wrap(text)

    def text(self) -> str:
        return super().text() if self.text_selection else self.reply or ""


def _chopped(text: str, width: int) -> list[str]:
    """Without measuring, which is slow: a row that is not ASCII is taken to be all wide."""
    return re.findall(rf"(?m)[ -~]{{1,{width}}}$|[ -~]{{{width}}}|.{{1,{width // 2}}}|^$", text)
