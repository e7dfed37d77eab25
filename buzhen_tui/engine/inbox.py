"""Everything that waits for the user, and what their answers set off."""

from typing import TYPE_CHECKING, Any

from buzhen_tui.core.errors import Problem, Refusal, unknown
from buzhen_tui.core.records import Item, ItemKind, Lane
from buzhen_tui.core.results import Options
from buzhen_tui.core.words import gist, visible
from buzhen_tui.engine.lanes import letter
from buzhen_tui.engine.turns import Turn

if TYPE_CHECKING:
    from buzhen_tui.engine.engine import Engine

WITHDRAWN = "(withdrawn)"
ALLOWS = ("allow", "allow-run", "allow-project")
UNATTENDED = "(unattended)"


def _understood(item: Item, answer: str) -> str:
    """One of the choices, however it was typed; or else the user's own words."""
    meanings = {choice.casefold(): choice for choice in item.choices}
    if item.kind != "question":
        meanings = dict.fromkeys(("y", "yes", "allow"), item.choices[0]) | meanings
        meanings = dict.fromkeys(("n", "no", "deny"), item.choices[-1]) | meanings
    word = answer.strip().casefold()
    if item.kind == "loop" and word == "deny":
        return word
    return meanings.get(word, answer)


class Inbox:
    def __init__(self, engine: "Engine") -> None:
        self.e, self.board = engine, engine.board
        self._held: set[str] = set()  # items for whose answer a tool call is waiting

    def open(
        self,
        run: str,
        lane: Lane | None,
        kind: ItemKind,
        text: str,
        why: str = "",
        choices: tuple[str, ...] = (),
        **fields: Any,
    ) -> Item:
        fields |= {"kind": kind, "text": text, "why": why, "choices": choices}
        item = Item(id=self.board.new_id(Item), run=run, lane=lane.id if lane else None, **fields)
        self.board.add(item)
        self.e.lanes.schedule()
        self.e.reckoning.soon(run)
        self.e.on_notice(f"{item.lane or run} needs you: {self.reason(item)}")
        return item

    @staticmethod
    def reason(item: Item) -> str:
        return f"allow `{gist(visible(item.text), 200)}`?" if item.kind == "approval" else item.text

    def of(self, run: str, lane: str | None) -> list[Item]:
        return [i for i in self.board.open_items.values() if (i.run, i.lane) == (run, lane)]

    def withdraw(self, run: str, lane: str | None) -> None:
        for item in self.of(run, lane):
            self.board.change(item, answer=WITHDRAWN)

    async def hold(self, turn: Turn, item: Item) -> str:
        """Makes the lane wait for the answer, and then for a slot."""
        lane = self.board.lane(turn.lane)
        self._held.add(item.id)
        try:
            if lane.state in ("running", "queued"):
                self.e.lanes.move(lane, "waiting", self.reason(item))
            await self.board.until(
                lane.id, lambda: turn.halted or item.id not in self.board.open_items
            )
        finally:
            self._held.discard(item.id)
        await self.e.turns.admitted(turn)
        if (answer := self.board.get(Item, item.id).answer) in (None, WITHDRAWN):
            raise Refusal("The user did not answer, so that did not run.")
        return answer

    def answer(
        self, item_id: str, answer: str, patterns: tuple[str, ...] = (), env_files: bool = False
    ) -> Item:
        item = self.board.get(Item, item_id)
        if item.answer is not None:
            raise Problem(f"{item.id} is no longer open: {item.answer}.")
        if not answer.strip():
            raise Problem(f"The answer is empty. Choices: {', '.join(item.choices) or 'any text'}.")
        answer = _understood(item, answer)
        if item.kind in ("frozen", "provider") and answer not in item.choices:
            raise Problem(unknown("answer", answer, item.choices))
        self.board.change(self.board.run(item.run), detached=True)
        if (item.kind, answer) == ("loop", "stop"):
            self.e.control.stop(item.lane)
        elif item.kind not in ("frozen", "provider"):
            self.e.approvals.note(item, answer, patterns, env_files)
            self.close(item, answer)
            self.e.approvals.release_matching()
        elif answer == "go" and item.lane:
            self.e.control.resume(item.lane, Options(), alone=True)
        elif answer == "go":
            self.e.control.thaw(self.board.run(item.run), Options())
        else:
            self.e.control.stop(item.lane or item.run)
        return item

    def close(self, item: Item, answer: str) -> None:
        with self.e.journal.atomic():
            self.board.change(item, answer=answer)
            if item.lane:
                lane = self.board.lane(item.lane)
                if item.id not in self._held:
                    self._tell(lane, item, answer)
                if others := self.of(item.run, item.lane):
                    self.board.change(lane, reason=gist(self.reason(others[0]), 300))
                elif lane.state == "waiting":
                    self.e.lanes.queue(lane)
                self.board.wake(lane.id)
        self.e.runs.revive(item.run)

    def _tell(self, lane: Lane, item: Item, answer: str) -> None:
        """The call that asked was lost with its server, so the answer goes as a message."""
        if item.kind == "question":
            news = f"You asked: {item.text}\nThe user's answer: {answer}"
        elif answer in ALLOWS:
            self.e.approvals.once.add((lane.id, item.text))
            news = f"The user has allowed this, which has not run yet. Call it again: {item.text}"
        else:
            news = f"The user did not allow this: {item.text}\nTheir answer: {answer}"
        self.e.lanes.post(lane, letter(news))

    def unattend(self, run: str) -> None:
        """Settles what is open as if the run had been unattended from the start."""
        for item in list(self.board.open_items.values()):
            if item.run == run and item.kind in ("approval", "question", "loop"):
                self.close(item, UNATTENDED)
