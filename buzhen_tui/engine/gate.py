"""The engine's answers to the relay, and its ear for opencode's events."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from buzhen_tui.core.errors import Refusal
from buzhen_tui.core.models import base_of
from buzhen_tui.core.records import ENDED, Lane
from buzhen_tui.core.results import Entry
from buzhen_tui.core.words import gist
from buzhen_tui.engine.calls import Calls
from buzhen_tui.engine.turns import Turn
from buzhen_tui.guard.paths import judge_read
from buzhen_tui.opencode import port

if TYPE_CHECKING:
    from buzhen_tui.engine.engine import Engine

Handler = Callable[[Turn, Any], Awaitable[str]]
STALE = "stale: opencode's events stopped; catching up"
USAGE_SECONDS = 0.5  # for a step's usage to follow the next request, before opencode is asked


class Gate:
    def __init__(self, engine: "Engine") -> None:
        self.e, self.board = engine, engine.board
        self.own: dict[str, tuple[port.Tool, Handler]] = {}
        self.on_entry: Callable[[str, Entry], None] = lambda lane, entry: None
        self._calls = Calls(engine)

    def _turn(self, session: str) -> Turn:
        lane = self.board.lane_in(session)
        if lane is None or lane.id not in self.e.turns.live:
            raise Refusal("This session is not running as a lane. Send it a message to go on.")
        return self.e.turns.live[lane.id]

    def tools(self) -> list[port.Tool]:
        return [tool for tool, _ in self.own.values()]

    async def prompted(self, session: str, directory: Path, text: str) -> None:
        lane = self.board.lane_in(session) or await self.e.runs.adopt(session, directory, text)
        live = self.e.turns.live
        await self.e.runs.setup(lane.run)
        await self.board.until(lane.id, lambda: lane.id not in live or not live[lane.id].halted)
        self.e.journal.mend()
        self.e.turns.ensure(lane, typed=True)
        live[lane.id].steered = True
        self.e.control.carry_on(lane)

    def offer(self, session: str) -> port.Offer:
        lane = self.board.lane(self._turn(session).lane)
        return self.e.runs.setups[lane.run].offer(lane)

    async def request(
        self, session: str, model: str, size: int, fresh: int, compaction: bool
    ) -> None:
        turn = self._turn(session)
        await self._await_usage(turn, session)
        self._calls.end_step(turn)
        if turn.failure:
            raise Refusal(turn.failure)
        if turn.report is not None and not (turn.void or turn.steered):
            # An interrupt, since opencode's TUI would show a refusal as an error.
            await (await self.e.host.ready()).interrupt(session)
            raise Refusal("The report is in, so this turn is over.")
        turn.report, turn.handed_in, turn.void, turn.stumbled = None, None, False, False
        lane = self.board.lane(turn.lane)
        if model != base_of(lane.model) and not compaction:
            # The user chose another one in the pane.
            self.board.change(lane, model=model)
        while not self.e.budget.begin(await self.e.turns.admitted(turn), size, fresh, compaction):
            pass
        lane = await self.e.turns.admitted(turn)  # which refuses if that was not journalled
        turn.steered, turn.compacting, turn.heard = False, compaction, time.monotonic()
        self.board.show(lane, activity="compacting its context" if compaction else "thinking")

    async def _await_usage(self, turn: Turn, session: str) -> None:
        """A step's usage and the next request arrive by different ways, in either order."""

        def settled() -> bool:
            return turn.halted or not self.board.lane(turn.lane).ledger.flight

        if not (settled() or turn.compacting):
            with suppress(TimeoutError):
                async with asyncio.timeout(USAGE_SECONDS):
                    await self.board.until(turn.lane, settled)
        if not settled():
            await self.e.turns.catch_up(turn, await self.e.host.ready(), session)
            self.e.budget.abandon(self.board.lane(turn.lane))

    async def fault(self, session: str, fault: port.Fault) -> float:
        return await self.e.faults.handle(self._turn(session), fault)

    async def before(self, session: str, call: port.Call) -> None:
        await self._calls.before(self._turn(session), call)

    async def permit(self, session: str, action: str, resources: list[str]) -> None:
        await self._calls.permit(self._turn(session), action, resources)

    async def run(self, session: str, tool: str, arguments: Any) -> str:
        turn = self._turn(session)
        await self.e.turns.admitted(turn)
        return await self.own[tool][1](turn, arguments)

    def may_read(self, session: str, path: str) -> bool:
        lane = self.board.lane(self._turn(session).lane)
        return judge_read(self.e.runs.setups[lane.run].scope_of(lane), path).action != "refuse"

    async def after(self, session: str, call: str, text: str, *, failed: bool) -> str:
        return await self._calls.after(self._turn(session), call, text, failed=failed)

    def hear(self, session: str, event: port.Event) -> None:
        if (lane := self.board.lane_in(session)) is None:
            return
        turn = self.e.turns.live.get(lane.id)
        if isinstance(event, port.Streamed):
            self.on_entry(lane.id, event.entry)
        if turn is None:
            return
        match event:
            case port.Streamed():
                self._streamed(lane, turn, event)
            case port.Stepped():
                self.e.budget.count(lane, event)
                if event.usage:
                    turn.faulted = False
                    self.e.faults.succeeded(lane)
            case port.Declined():
                self.e.budget.abandon(lane)
            case port.Ended():
                turn.ended = event
                self.e.turns.stir(lane.id)

    def _streamed(self, lane: Lane, turn: Turn, event: port.Streamed) -> None:
        entry = event.entry
        if entry.kind == "user":
            turn.answer = ""
            return
        turn.heard = time.monotonic()
        activity = lane.activity
        if entry.kind == "text" and not entry.append:
            turn.answer = entry.text or turn.answer
        elif entry.kind == "text" and entry.text.strip():
            activity = "writing"
        elif entry.kind == "tool" and entry.status == "running":
            activity = gist(entry.text)
        elif entry.kind == "tool":
            self._calls.finish(turn, entry.id, entry.detail, failed=entry.status == "failed")
        if lane.state not in ENDED:
            lane = self.board.show(lane, activity=activity, warning=None)
        if event.size:
            self.e.budget.stream(lane, event.size, cut=entry.kind != "tool")

    def stale(self, stale: bool) -> None:
        for turn in self.e.turns.live.values():
            if (lane := self.board.lane(turn.lane)).state not in ENDED:
                self.board.show(lane, warning=STALE if stale else None)
            if not stale:
                turn.doubt = True
                self.e.turns.stir(turn.lane)
