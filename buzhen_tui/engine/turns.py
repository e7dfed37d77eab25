"""Drives a lane's session through one turn: from a prompt until opencode is idle again."""

import asyncio
import logging
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from buzhen_tui.core.errors import Problem, Refusal
from buzhen_tui.core.loops import Loops, Seen
from buzhen_tui.core.records import ENDED, Lane
from buzhen_tui.core.words import gist
from buzhen_tui.engine.lanes import letter
from buzhen_tui.engine.setup import Setup
from buzhen_tui.opencode.port import Call, Ended, Letter

if TYPE_CHECKING:
    from buzhen_tui.engine.engine import Engine
    from buzhen_tui.opencode.adapter import Adapter

log = logging.getLogger(__name__)
GO_ON = "Go on from where you were. If a tool call was cut off, check its effect first."
DOUBT_SECONDS = 5  # without a sign of life, after which opencode is asked how the session stands
STUBBORN = 8  # interrupts, after which the server itself is ended


@dataclass
class Pending:
    """A tool call that has passed the gate and has no result yet."""

    call: Call
    seen: Seen | None = None
    written: list[str] = field(default_factory=list)
    absent: list[Path] = field(default_factory=list)  # what its command must not make
    offline: bool = False  # a command that runs without the network


@dataclass
class Turn:
    lane: str
    typed: bool = False  # the user started it in a pane
    halted: bool = False  # being interrupted: nothing more passes the gate
    lost: bool = False  # its server is gone
    doubt: bool = False  # events may have been missed
    faulted: bool = False  # its latest request failed at the provider
    steered: bool = False  # it has a message that no request has carried yet
    commands: bool = False  # it has run some
    ended: Ended | None = None
    failure: str | None = None
    answer: str = ""
    heard: float = field(default_factory=time.monotonic)
    stirred: asyncio.Event = field(default_factory=asyncio.Event)
    loops: Loops = field(default_factory=Loops)
    corrected: bool = False  # unattended, and told once about a loop
    calls: dict[str, Pending] = field(default_factory=dict)
    # Of the present step:
    compacting: bool = False
    stumbled: bool = False  # a call failed or was refused
    handed_in: Any = None  # the input of its first `report` call
    void: bool = False  # something after that call spoilt it
    report: Any = None
    bad_reports: int = 0


class Turns:
    def __init__(self, engine: "Engine") -> None:
        self.e, self.board = engine, engine.board
        self.live: dict[str, Turn] = {}

    def ensure(self, lane: Lane, *, typed: bool = False) -> None:
        if lane.id not in self.live:
            self.live[lane.id] = turn = Turn(lane.id, typed)
            self.e.spawn(self._drive(turn))
        self.stir(lane.id)

    def stir(self, lane: str) -> None:
        if turn := self.live.get(lane):
            turn.stirred.set()
        self.board.wake(lane)

    def halt(self, lane: str) -> None:
        """Drops the stream, refuses what is held, and ends the lane's commands."""
        if turn := self.live.get(lane):
            turn.halted = True
            self.stir(lane)

    async def quiet(self, lanes: Iterable[str]) -> None:
        """Waits until these lanes' halted turns are over."""
        for turn in [self.live[lane] for lane in lanes if lane in self.live]:
            await self.board.until(turn.lane, lambda t=turn: self.live.get(t.lane) is not t)  # type: ignore[misc]

    def lose(self) -> None:
        for turn in self.live.values():
            turn.lost = True
            self.halt(turn.lane)

    async def admitted(self, turn: Turn) -> Lane:
        """Holds until the lane is running. Raises `Refusal` where its turn is over."""
        await self.board.until(
            turn.lane, lambda: turn.halted or self.board.lane(turn.lane).state == "running"
        )
        lane = self.board.lane(turn.lane)
        if turn.halted or self.e.journal.broken:
            raise Refusal(f"This lane is {lane.state}, so that did not run.")
        return lane

    async def _drive(self, turn: Turn) -> None:
        try:
            ended = await self._play(turn)
        except Problem as problem:
            ended = Ended("failed", str(problem))
            if server := self.e.host.server:
                # A request that failed may be the first sign of the server's death.
                with suppress(TimeoutError):
                    await asyncio.wait_for(self.board.until(turn.lane, lambda: turn.lost), 0.5)
                if not turn.lost and (session := self.board.lane(turn.lane).session):
                    self.e.spawn(server.interrupt(session))
        except Exception as error:
            log.exception("a turn failed")
            ended = Ended("failed", f"a fault in buzhen-tui: {error!r}; see {self.e.places.log}")
        interrupted, turn.halted = turn.halted, True
        self.board.wake(turn.lane)
        try:
            await self.e.shell.tidy(turn, interrupted=interrupted)
        finally:
            self.e.budget.land(turn)
            del self.live[turn.lane]
            self._conclude(turn, ended, interrupted)
            if (lane := self.board.lane(turn.lane)).state == "running":
                self.ensure(lane)
            self.board.wake(turn.lane)
            self.e.reckoning.soon(lane.run)

    async def _play(self, turn: Turn) -> Ended:
        try:
            setup = await self.e.runs.setup(self.board.lane(turn.lane).run)
            server = await self.e.host.ready()
        except Problem as problem:  # no fault of the task's, so it can be resumed
            self.e.control.stop(turn.lane, str(problem))
            return Ended("interrupted")
        turn.lost = False
        session = await self._session(turn, server, setup)
        if not turn.typed:
            if turn.halted:
                return Ended("interrupted")
            turn.ended = None
            if not await self._deliver(turn, server, session):
                await server.prompt(session, letter(GO_ON), self.board.lane(turn.lane).model)
        interrupts = 0
        while not turn.lost:
            turn.stirred.clear()
            if turn.ended and not turn.ended.unheard:
                return turn.ended
            if turn.halted:
                interrupts += 1
                await (server.interrupt(session) if interrupts < STUBBORN else self.e.host.close())
            elif not turn.ended:
                await self._deliver(turn, server, session)
            if (turn.ended and turn.ended.unheard) or turn.doubt:
                turn.ended, turn.doubt = None, False
                if ended := await self.catch_up(turn, server, session):
                    return ended
            try:
                await asyncio.wait_for(turn.stirred.wait(), 0.5 if turn.halted else None)
            except TimeoutError:
                turn.doubt = True
        return Ended("interrupted")

    async def _session(self, turn: Turn, server: "Adapter", setup: Setup) -> str:
        lane = self.board.lane(turn.lane)
        root = Path(self.board.run(lane.run).root)
        if not root.is_dir():
            raise Problem(f"its folder {root} is gone; start a new task")
        if lane.session is None:
            title = f"{lane.id} {lane.title}"
            session = await server.create(root, title, lane.model, setup.offer(lane))
            self.board.change(lane, session=session)
            return session
        await server.enter(root)
        if not turn.typed:
            await server.switch(lane.session, lane.model)
        return lane.session

    async def _deliver(self, turn: Turn, server: "Adapter", session: str) -> bool:
        sent = False
        while (lane := self.board.lane(turn.lane)).outbox and not (sent and turn.halted):
            first = lane.outbox[0]
            message = self.e.journal.recall(lane.run, f"letter:{first}", Letter)
            assert message
            sent = turn.steered = True
            await server.prompt(session, message, lane.model)
            with self.e.journal.atomic():
                left = tuple(key for key in self.board.lane(lane.id).outbox if key != first)
                self.board.change(lane, outbox=left)
                self.e.journal.remember(lane.run, f"letter:{first}", None)
        return sent

    async def catch_up(self, turn: Turn, server: "Adapter", session: str) -> Ended | None:
        """Takes from opencode's own store what the events may have missed."""
        recap = await server.recap(session)
        for step in recap.steps:
            self.e.budget.count(self.board.lane(turn.lane), step)
        if recap.ended:
            turn.answer = recap.answer
        return recap.ended

    def _conclude(self, turn: Turn, ended: Ended, interrupted: bool) -> None:
        lane, lanes = self.board.lane(turn.lane), self.e.lanes
        if lane.state in ENDED:
            return
        if turn.failure:
            self._finish(lane, "failed", turn.failure)
        elif turn.report is not None and not turn.void and not interrupted:
            self._finish(lane, "done", turn.answer, turn.report)
        elif interrupted or ended.unheard or (ended.how == "failed" and turn.faulted):
            pass  # it goes on by a prompt when it next runs
        elif ended.how == "interrupted":
            self.e.control.stop(lane.id, "interrupted in its pane")
        elif ended.how == "failed":
            self._finish(
                lane, "failed", self.e.host.without_keys(ended.error) or "opencode gave no reason"
            )
        elif lane.outbox:
            pass
        elif lane.batches:
            lanes.move(lane, "queued", "for the lanes that it delegated to", blocked=True, owned=())
        elif not (lane.step and lane.report):
            self._finish(lane, "done", turn.answer)
        elif lane.reminded:
            self._finish(lane, "failed", "it ended twice without a report")
        else:
            reminder = "You ended without a report. Finish the task, then call `report`."
            lanes.post(lane, letter(reminder), reminded=True)

    def _finish(self, lane: Lane, state: str, words: str, report: Any = None) -> None:
        """`words` is a done lane's answer, or why it failed."""
        journal, done = self.e.journal, state == "done"
        summary = gist(words if report is None else self.e.reports.gist(report) or words)
        with journal.atomic():
            if lane.step:
                result = {"report": words if report is None else report}
                journal.remember(lane.run, lane.step, result if done else {"failure": words})
            elif (run := self.board.run(lane.run)).lead == lane.id:
                # The conversation has moved on from whatever a workflow last said in this run.
                journal.remember(run.id, "outcome", None)
                self.board.change(run, verdict=None)
            if done:
                journal.remember(lane.run, f"answer:{lane.id}", words)
                lane = self.e.lanes.move(lane, "done", step=None, activity=summary)
            else:
                lane = self.e.lanes.move(lane, "failed", words, step=None, activity="")
            if done and lane.outbox:
                self.e.lanes.queue(lane)
