"""Runs: their workflows, which are replayed from the journal to resume, and their state."""

import asyncio
import logging
import time
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec import Struct, to_builtins
from msgspec.structs import replace

from buzhen_tui.catalog.agents import ORCHESTRATOR
from buzhen_tui.core.errors import Problem, Refusal
from buzhen_tui.core.records import ENDED, Item, Lane, Limits, Run, State
from buzhen_tui.core.results import Options, Outcome
from buzhen_tui.core.states import HELD, run_state
from buzhen_tui.core.words import gist
from buzhen_tui.engine.flow import Flow, LaneFailed
from buzhen_tui.engine.inbox import WITHDRAWN
from buzhen_tui.engine.setup import Setup

if TYPE_CHECKING:
    from buzhen_tui.engine.engine import Engine

log = logging.getLogger(__name__)
Program = Callable[[Flow], Awaitable[Outcome | None]]
HOPS = 12  # turns of the event loop in which a workflow gets from one step to its next


class Branch(Struct, frozen=True):
    """One workflow within a run: the first, a delegated batch, or an offer that was taken."""

    program: str
    text: str
    over: bool = False


class Runs:
    def __init__(self, engine: "Engine") -> None:
        self.e, self.board, self.journal = engine, engine.board, engine.journal
        self.programs: dict[str, Program] = {}
        self.setups: dict[str, Setup] = {}
        self._tasks: defaultdict[str, dict[int, asyncio.Task[None]]] = defaultdict(dict)
        self._working: Counter[str] = Counter()
        self._dirty: set[str] = set()
        self._reckoning: asyncio.Task[None] | None = None

    def create(
        self,
        run_id: str,
        setup: Setup,
        workflow: str,
        title: str,
        options: Options,
        limits: Limits,
        *,
        root: Path,
        branch: str | None = None,
    ) -> Run:
        now = time.time()
        run = Run(
            id=run_id,
            branch=branch,
            workflow=workflow,
            title=gist(title),
            root=str(root),
            started=now,
            updated=now,
            limits=limits,
            allowance=limits,
            parallel=options.parallel or setup.settings.parallel,
            unattended=options.unattended,
            detached=options.detach,
            allow=options.allow,
        )
        self.setups[run.id] = setup
        self.journal.remember(run.id, "options", options)
        return self.board.add(run)

    async def adopt(self, session: str, directory: Path, text: str) -> Lane:
        """A session that the user opened in a pane becomes a run with the default limits."""
        if directory != self.e.places.project:
            raise Refusal(f"Only sessions in {self.e.places.project} can run here.")
        setup, options = await Setup.take(self.e, self.e.host.env), Options(detach=True)
        with self.journal.atomic():
            new, limits = self.board.new_id(Run), setup.run_limits(Limits(), options)
            run = self.create(new, setup, "task", text, options, limits, root=directory)
            lane = Flow(self.e, run.id, "pane", text, setup).lane("lead", ORCHESTRATOR, text)
            self.board.change(run, lead=lane.id)
            return self.board.change(lane, session=session)

    async def setup(self, run: str) -> Setup:
        if run not in self.setups:
            with self.working(run):
                self.setups.setdefault(run, await Setup.take(self.e, self.e.host.env))
        return self.setups[run]

    def options(self, run: str) -> Options:
        return self.journal.recall(run, "options", Options) or Options()

    def branches(self, run: str) -> list[Branch]:
        return self.journal.recall(run, "branches", list[Branch]) or []

    def outcome(self, run: Run) -> Outcome | None:
        if outcome := self.journal.recall(run.id, "outcome", Outcome):
            return outcome
        answer = run.lead and self.journal.recall(run.id, f"answer:{run.lead}", str)
        return Outcome(result=answer, markdown=answer) if answer else None

    def item(self, run: str, key: str) -> Item | None:
        """What a workflow asked under this key, open or answered."""
        items = self.board.of(run, Item)
        return next((i for i in items if i.key == key and i.answer != WITHDRAWN), None)

    def mask(self, run: str, text: str) -> str:
        setup = self.setups.get(run)
        return setup.secrets(Path(self.board.run(run).root)).mask(text) if setup else text

    def start_baseline(self, run: str) -> "asyncio.Future[None]":
        setup, root = self.setups[run], Path(self.board.run(run).root)
        if setup.baseline is None:
            setup.baseline = self.e.spawn(asyncio.to_thread(self.e.tracker.begin, run, root))
        return setup.baseline

    async def baseline(self, run: str) -> None:
        await asyncio.shield(self.start_baseline(run))

    @contextmanager
    def working(self, run: str) -> Iterator[None]:
        """While the engine itself works for a run, the run is `running`."""
        self._working[run] += 1
        self.reckon_soon(run)
        try:
            yield
        finally:
            self._working[run] -= 1
            self.reckon_soon(run)

    def branch(self, run: str, program: str, text: str) -> int:
        branches = [*self.branches(run), Branch(program, text)]
        self.journal.remember(run, "branches", branches)
        self.revive(run)
        return len(branches) - 1

    def revive(self, run_id: str, flags: Options | None = None, *, retry: bool = False) -> None:
        """Plays the run's unfinished workflows again. Steps that are in the journal are skipped."""
        run = self.board.run(run_id)
        change: dict[str, Any] = {"halted": False, "cut_off": False, "updated": time.time()}
        if flags and flags != Options():
            given = {k: getattr(flags, k) for k in ("tokens", "minutes") if getattr(flags, k)}
            self.journal.remember(run.id, "options", replace(self.options(run.id), **given))
            change["allow"] = tuple(dict.fromkeys([*run.allow, *flags.allow]))
            change["parallel"] = flags.parallel or run.parallel
        broke = self.journal.recall(run.id, "broke", bool)
        if retry or not broke:
            self.journal.remember(run.id, "broke", None)
            for index, branch in enumerate(self.branches(run.id)):
                if not branch.over and index not in self._tasks[run.id]:
                    self._tasks[run.id][index] = self.e.spawn(self._play(run.id, index, branch))
                    change["verdict"] = None
        self.board.change(run, **change)
        self.reckon(run.id, settled=False)

    def halt(self, run: Run, reason: str, *, crash: bool = False) -> None:
        for task in self._tasks.pop(run.id, {}).values():
            task.cancel()
        self.board.change(run, halted=True, reason=reason, cut_off=crash)
        self.reckon_soon(run.id)

    async def _play(self, run: str, index: int, branch: Branch) -> None:
        broke = True
        try:
            flow = Flow(self.e, run, str(index), branch.text, await self.setup(run))
            outcome, broke = await self.programs[branch.program](flow), False
        except (LaneFailed, Problem) as error:
            if isinstance(error, LaneFailed):
                self.journal.remember(run, error.step, None)  # so that resuming tries it again
            outcome = Outcome(False, str(error), str(error), reason=str(error))
        except Exception as error:
            log.exception("a workflow failed")
            words = f"a fault in buzhen-tui: {error!r}; see {self.e.places.log}"
            outcome = Outcome(False, words, words, reason=words)
        self._tasks[run].pop(index, None)
        with self.journal.atomic():
            branches = self.branches(run)
            branches[index] = replace(branch, over=not broke)
            self.journal.remember(run, "branches", branches)
            if broke:
                self.journal.remember(run, "broke", True)
                self._give_up(run)
            if outcome:
                self.journal.remember(
                    run, "outcome", replace(outcome, result=to_builtins(outcome.result))
                )
                verdict = "done" if outcome.ok else "failed"
                row = self.board.run(run)
                self.board.change(row, verdict=verdict, results=row.results + 1)
        self.reckon_soon(run)

    def supersede(self, run: str, by: str) -> None:
        """Ends a stopped run for good, so that resuming everything cannot do its work twice."""
        with self.journal.atomic():
            self.journal.remember(
                run, "branches", [replace(b, over=True) for b in self.branches(run)]
            )
            self.journal.remember(run, "outcome", Outcome(False, reason=f"{by} took its place"))
            self.board.change(self.board.run(run), verdict="failed")
            self._give_up(run)
        self.reckon_soon(run)

    def _give_up(self, run: str) -> None:
        """With no workflow to hear them, its lanes would spend for nothing or wait for ever."""
        for lane in self.board.of(run, Lane):
            self.e.lanes.release(lane)
            if lane.state not in ("done", "failed"):
                self.e.turns.halt(lane.id)
                self.e.lanes.move(lane, "failed", "its run failed", step=None, batches=0)
        self.e.inbox.withdraw(run, None)

    def moved(self, lane: Lane) -> None:
        run, now = self.board.run(lane.run), time.time()
        lanes = self.board.open_lanes.values()
        ticking = any(x.run == run.id and x.state == "running" for x in lanes)
        results = run.results + (lane.id == run.lead and lane.state == "done")
        self.board.show(run, clock=run.clock.set(ticking, now), updated=now, results=results)
        if lane.state in ("running", "queued") and run.state != "running":
            self.reckon(run.id, settled=False)
        if ticking:
            self.e.budget.watch()
        self.reckon_soon(run.id)

    def reckon_soon(self, run: str | None = None) -> None:
        """With no run named, those whose lanes are queued, which another run may hold up."""
        queued = (x.run for x in self.board.open_lanes.values() if x.state == "queued")
        self._dirty.update([run] if run else queued)
        self._hops = HOPS
        if self._reckoning is None:
            self._reckoning = self.e.spawn(self._reckon_later())

    async def _reckon_later(self) -> None:
        while self._hops:
            self._hops -= 1
            await asyncio.sleep(0)
        self._reckoning = None
        while self._dirty:
            self.reckon(self._dirty.pop())

    def reckon_all(self) -> None:
        for run in list(self.board.runs):
            self.reckon(run)

    def reckon(self, run_id: str, *, settled: bool = True) -> None:
        """Until it is `settled` that no workflow is between two steps, a run can only start."""
        run = self.board.run(run_id)
        lanes = [lane for lane in self.board.open_lanes.values() if lane.run == run.id]
        holds: list[tuple[State, str]] = []
        progressing = self._working[run.id] > 0 or (not settled and bool(self._tasks[run.id]))
        for lane in lanes:
            ahead = self.board.open_lanes.get(self.e.lanes.behind.get(lane.id, ""))
            turn = self.e.turns.live.get(lane.id)
            if lane.state in HELD:
                holds.append((lane.state, lane.reason or ""))
                progressing |= bool(turn and turn.halted and lane.state != "stopped")
            elif lane.state == "queued" and ahead and ahead.state in HELD:
                holds += [("waiting", f"{lane.id} is queued {lane.reason}")] * (ahead.run != run.id)
            else:
                progressing |= lane.state == "running" or (
                    lane.state == "queued"
                    and not lane.blocked
                    and not (ahead and ahead.state == "done" and ahead.run == run.id)
                )
        holds += [
            ("frozen" if item.kind == "frozen" else "waiting", self.e.inbox.reason(item))
            for item in self.e.inbox.of(run.id, None)
            if item.kind != "frozen" or holds
        ]
        state, reason = run_state(self._with_verdict(run), holds, progressing=progressing)
        if (settled or state == "running") and (state, reason) != (run.state, run.reason):
            self._enter(run, state, reason)

    def _with_verdict(self, run: Run) -> Run:
        if self._tasks[run.id]:
            return replace(run, verdict=None)
        lead = self.board.lane(run.lead) if run.lead and not run.verdict else None
        return (
            replace(run, verdict=lead.state) if lead and lead.state in ("done", "failed") else run
        )

    def _enter(self, run: Run, state: State, reason: str | None) -> None:
        if state == "failed":
            outcome = self.journal.recall(run.id, "outcome", Outcome)
            reason = outcome.reason if outcome else run.lead and self.board.lane(run.lead).reason
        if (state, reason) == (run.state, run.reason):
            return
        self.board.change(run, state=state, reason=reason)
        if state in ("done", "failed") and state != run.state:
            self.e.inbox.withdraw(run.id, None)
            self.e.on_notice(f"{run.id} {state}: {run.title}")
        if state in ENDED and (setup := self.setups.get(run.id)) and setup.baseline:
            begun, setup.baseline = setup.baseline, None
            self.e.spawn(self._rest(run.id, begun))

    async def _rest(self, run: str, begun: "asyncio.Future[None]") -> None:
        await begun
        if self.board.run(run).state in ENDED:
            await asyncio.to_thread(self.e.tracker.end, run)
