"""Works out each run's state from its lanes, its inbox and its workflows."""

import asyncio
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from msgspec.structs import replace

from buzhen_tui.core.records import ENDED, FINISHED, Lane, Run, State
from buzhen_tui.core.results import Outcome
from buzhen_tui.core.states import HELD, run_state
from buzhen_tui.core.words import gist

if TYPE_CHECKING:
    from buzhen_tui.engine.engine import Engine

HOPS = 12  # turns of the event loop in which a workflow gets from one step to its next


class Reckoning:
    def __init__(self, engine: "Engine") -> None:
        self.e, self.board = engine, engine.board
        self._working: Counter[str] = Counter()
        self._due: set[str] = set()
        self._hops = 0

    @contextmanager
    def working(self, run: str) -> Iterator[None]:
        """While the engine itself works for a run, the run is `running`."""
        self._working[run] += 1
        self.soon(run)
        try:
            yield
        finally:
            self._working[run] -= 1
            self.soon(run)

    def moved(self, lane: Lane) -> None:
        run, now = self.board.run(lane.run), time.time()
        lanes = self.board.open_lanes.values()
        ticking = any(x.run == run.id and x.state == "running" for x in lanes)
        results = run.results + (lane.id == run.lead and lane.state == "done")
        self.board.show(run, clock=run.clock.set(ticking, now), updated=now, results=results)
        if lane.state in ("running", "queued") and run.state != "running":
            self.wake(run.id)
        if ticking:
            self.e.budget.watch()
        self.soon(run.id)

    def wake(self, run: str) -> None:
        """A run starts at once. It comes to rest only when no workflow is between two steps."""
        if self.e.runs.playing(run) or self._state(run)[0] == "running":
            self._enter(self.board.run(run), "running", None)
        self.soon(run)

    def soon(self, *runs: str) -> None:
        if runs and not self._due:
            self.e.spawn(self._later())
        self._due.update(runs)
        self._hops = HOPS

    async def _later(self) -> None:
        while self._hops:
            self._hops -= 1
            await asyncio.sleep(0)
        due, self._due = self._due, set()
        self.now(*due)

    def now(self, *runs: str) -> None:
        for run in runs:
            self._enter(self.board.run(run), *self._state(run))

    def _state(self, run_id: str) -> tuple[State, str | None]:
        lanes = [lane for lane in self.board.open_lanes.values() if lane.run == run_id]
        holds = [hold for hold in map(self._hold, lanes) if hold]
        asked = [item for item in self.e.inbox.of(run_id, None) if item.kind != "frozen"]
        holds += [("waiting", self.e.inbox.reason(item)) for item in asked]
        progressing = self._working[run_id] > 0 or any(map(self._progresses, lanes))
        run = self._with_verdict(self.board.run(run_id))
        state, reason = run_state(run, holds, progressing=progressing)
        if state != "failed":
            return state, reason
        outcome = self.e.journal.recall(run.id, "outcome", Outcome)
        return state, outcome.reason if outcome else run.lead and self.board.lane(run.lead).reason

    def _moves(self, other: Lane) -> bool:
        """Whether a lane of another run will get out of the way by itself."""
        return other.state not in HELD and self.board.run(other.run).state == "running"

    def _hold(self, lane: Lane) -> tuple[State, str] | None:
        if lane.state in HELD:
            return lane.state, lane.reason or ""
        others = (other for other in self.e.lanes.ahead(lane) if other.run != lane.run)
        if stuck := next((other for other in others if not self._moves(other)), None):
            return "waiting", f"{lane.id} waits for {stuck.id}, which is held up in {stuck.run}"
        return None

    def _progresses(self, lane: Lane) -> bool:
        if lane.state == "frozen":  # not at rest until its stream has been dropped
            return bool((turn := self.e.turns.live.get(lane.id)) and turn.halted)
        if ahead := self.e.lanes.ahead(lane):
            return any(other.run != lane.run and self._moves(other) for other in ahead)
        return lane.state == "running" or (lane.state == "queued" and not lane.blocked)

    def _with_verdict(self, run: Run) -> Run:
        if self.e.runs.playing(run.id):
            return replace(run, verdict=None)
        lead = self.board.lane(run.lead) if run.lead and not run.verdict else None
        if lead and lead.state in FINISHED:
            return replace(run, verdict=lead.state)
        return run

    def _enter(self, run: Run, state: State, reason: str | None) -> None:
        if (state, reason) == (run.state, run.reason):
            return
        self.board.change(run, state=state, reason=reason)
        if state in FINISHED and state != run.state:
            self.e.inbox.withdraw(run.id, None)
            why = f" ({gist(reason)})" if reason else ""
            self.e.on_notice(f"{run.id} {state}: {run.title}{why}")
        self.soon(*(other.id for other in self.board.runs.values() if other.state not in ENDED))
        if state in ENDED:
            self.e.runs.rest(run.id)
