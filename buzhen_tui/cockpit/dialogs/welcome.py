"""The first start: who sees the code, and what the engine proposes to set up."""

from itertools import groupby

from rich.text import Text
from textual.app import ComposeResult

from buzhen_tui.api.messages import Accept, Welcome
from buzhen_tui.cockpit.dialogs.base import Dialog, Keys, Words
from buzhen_tui.cockpit.dialogs.lists import Ticks
from buzhen_tui.cockpit.paint import line
from buzhen_tui.core.words import price_in_full


class WelcomeDialog(Dialog[bool]):
    def __init__(self, welcome: Welcome) -> None:
        super().__init__("Welcome to 布阵", "wide")
        self._model = welcome.model
        self._ticks = Ticks()
        self._ticks.add_class("prose")
        rows: list[tuple[Text, str | None]] = []
        for group, proposals in groupby(welcome.proposals, lambda proposal: proposal.group):
            rows += [
                (line((group, "lively.bold")), None),
                *((line(p.label), p.id) for p in proposals),
            ]
        self._ticks.offer(rows, (proposal.id for proposal in welcome.proposals if proposal.ticked))

    def content(self) -> ComposeResult:
        if model := self._model:
            cost = price_in_full(model)
            seen = line("Your code will go to ", (model.id, "bold"), (f" ({cost})", "muted"), ".")
            yield Words(seen, "spaced")
        yield self._ticks

    def keys(self) -> Keys:
        ticks = [("Enter", "save what is ticked"), ("Space", "tick")]
        return [*(ticks if self._ticks.values else [("Enter", "go on")]), ("Esc", "skip")]

    def action_submit(self) -> None:
        self.send(self._save)

    async def _save(self) -> None:
        await self.cockpit.link.ask(Accept(tuple(self._ticks.ticked)))
        self.close(True)
