"""A lane's life on the board: made, given messages, scheduled, and ended."""

import asyncio
import secrets
from collections import defaultdict
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING, Any

from buzhen_tui.catalog.agents import ORCHESTRATOR
from buzhen_tui.core import schedule
from buzhen_tui.core.errors import Problem
from buzhen_tui.core.records import ENDED, FINISHED, Lane, State
from buzhen_tui.core.states import HELD
from buzhen_tui.core.words import gist
from buzhen_tui.opencode.port import Letter

if TYPE_CHECKING:
    from buzhen_tui.engine.engine import Engine

MAX_LANES = 256
ANY_LANE = "lanes"  # woken after each move


def letter(text: str, files: Sequence[str] = ()) -> Letter:
    return Letter(secrets.token_hex(12), text, tuple(files))


class Lanes:
    def __init__(self, engine: "Engine") -> None:
        self.e, self.board = engine, engine.board
        self._behind: dict[str, str] = {}  # a queued lane, and the lane that has its file
        self.writer_starts = 0
        self._want_quiet: set[str] = set()
        self._checking: dict[str, str] = {}  # by root, the lane whose check wants the tree quiet
        self._turn_to_check: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._due = False

    def room(self) -> int:
        return MAX_LANES - sum(lane.state not in ENDED for lane in self.board.open_lanes.values())

    def need_room(self, lanes: int) -> None:
        if lanes > (room := self.room()):
            raise Problem(
                f"That makes {MAX_LANES - room + lanes} lanes at once, and the limit is "
                f"{MAX_LANES}. Start fewer, or wait for some to end."
            )

    def move(self, lane: Lane, state: State, reason: str | None = None, **fields: Any) -> Lane:
        lane = self.board.lane(lane.id)
        if state in ENDED:
            kept = state == "done" and lane.keeps
            fields = {"owned": lane.owned if kept else (), "warning": None} | fields
            self.e.inbox.withdraw(lane.run, lane.id)
        lane = self.board.change(lane, state=state, reason=reason and gist(reason, 300), **fields)
        self.schedule()
        self.e.reckoning.moved(lane)
        return lane

    def queue(self, lane: Lane, **fields: Any) -> Lane:
        return self.move(lane, "queued", "starting", cut_off=False, **fields)

    def post(self, lane: Lane, message: Letter, *, wake: bool = True, **fields: Any) -> Lane:
        """Hands a lane a message. It never wakes one that is stopped, frozen or waiting."""
        lane = self.board.lane(lane.id)
        with self.e.journal.atomic():
            self.e.journal.remember(lane.run, f"letter:{message.id}", message)
            if not (lane.session or lane.outbox):
                self.e.journal.remember(lane.run, f"brief:{lane.id}", message.text)
            lane = self.board.change(lane, outbox=(*lane.outbox, message.id), **fields)
            if wake and lane.state in ("done", "failed", "queued"):
                return self.queue(lane, blocked=False)
            lane = self.board.change(lane, blocked=False)
        self.e.turns.stir(lane.id)
        return lane

    def abandon(self, lanes: Sequence[Lane], reason: str) -> None:
        """With no workflow to hear them, these would spend for nothing or wait for ever."""
        for lane in map(self.board.lane, (lane.id for lane in lanes)):
            self.release(lane)
            if lane.state not in FINISHED:
                self.e.turns.halt(lane.id)
                self.move(lane, "failed", reason, step=None, batches=0, outbox=())

    def release(self, lane: Lane) -> None:
        """Its checks are over, so its files are free."""
        lane = self.board.lane(lane.id)
        if lane.keeps:
            self.board.change(lane, keeps=False, owned=() if lane.state in ENDED else lane.owned)
            self.schedule()

    def writers_beside(self, lane: Lane) -> list[Lane]:
        """The other lanes that may have left the same tree half edited."""
        runs = self.board.runs
        return [
            other
            for other in self.board.open_lanes.values()
            if other.mode == "write"
            and (other.session or other.state == "running")
            and (other.owned or other.agent != ORCHESTRATOR)
            and other.id != lane.id
            and other.state not in ENDED
            and not (other.blocked or other.id in self._behind)
            and runs[other.run].root == runs[lane.run].root
        ]

    @asynccontextmanager
    async def quiet_tree(self, lane: Lane) -> AsyncIterator[None]:
        """Waits until no other writer is at work in the lane's tree, and keeps it so."""
        root = self.board.run(lane.run).root
        self._want_quiet.add(lane.id)
        self.schedule()
        try:
            async with self._turn_to_check[root]:
                self._checking[root] = lane.id
                try:
                    await self.board.until(ANY_LANE, lambda: not self.writers_beside(lane))
                    yield
                finally:
                    del self._checking[root]
        finally:
            self._want_quiet.discard(lane.id)
            self.schedule()

    def ahead(self, lane: Lane) -> list[Lane]:
        """The lanes for whose files, or whose rest, this one waits."""
        if lane.id in self._want_quiet:
            first = self._checking.get(self.board.run(lane.run).root, lane.id)
            return self.writers_beside(lane) or [self.board.lane(first)] * (first != lane.id)
        owner = self.board.open_lanes.get(self._behind.get(lane.id, ""))
        return [owner] if owner and lane.state == "queued" else []

    def _barred(self) -> dict[str, str]:
        """A check that waits for the user holds nobody else back."""
        checks = ((root, self.board.lane(lane)) for root, lane in self._checking.items())
        return {
            root: f"until the check of {lane.id} has had the tree to itself"
            for root, lane in checks
            if all(x.state not in HELD for x in (lane, *self.writers_beside(lane)))
            and not self.e.inbox.of(lane.run, None)
        }

    def schedule(self) -> None:
        if not self._due:
            self._due = True
            asyncio.get_running_loop().call_soon(self.admit)

    def _start(self, lane: Lane) -> None:
        owned = lane.owned or lane.files
        if (lane.step or lane.batches) and not self.e.runs.playing(lane.run):
            self.e.runs.revive(lane.run)  # it has waited since an earlier engine
        if lane.resting and not lane.outbox:  # it has its files back, and its checks go on
            self.move(lane, "done", resting=False, owned=owned if lane.keeps else ())
        else:
            self.writer_starts += lane.mode == "write"
            self.e.turns.ensure(self.move(lane, "running", resting=False, owned=owned))

    def admit(self) -> None:
        self._due = False
        lanes = self.board.open_lanes
        for lane in [lane for lane in lanes.values() if lane.state == "queued"]:
            if not lane.blocked:
                self.e.budget.check_time(lane)
        decisions = schedule.admit(
            lanes.values(),
            self.board.runs,
            self.e.settings.parallel,
            self.e.faults.widths(),
            self._barred(),
        )
        self._behind = {i: wait.behind for i, wait in decisions.items() if wait and wait.behind}
        for lane_id, wait in decisions.items():
            lane = lanes[lane_id]
            if wait is None:
                self._start(lane)
            elif wait.reason != lane.reason:
                self.board.show(lane, reason=wait.reason)
        self.board.wake(ANY_LANE)
        self.e.reckoning.soon(*(self.board.lane(x).run for x in (*decisions, *self._want_quiet)))
