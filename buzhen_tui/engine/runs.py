"""Runs and their workflows, which are played again from the journal to resume."""

import asyncio
import logging
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from msgspec import Struct, to_builtins
from msgspec.structs import replace

from buzhen_tui.catalog.agents import ORCHESTRATOR
from buzhen_tui.core.errors import Problem, Refusal
from buzhen_tui.core.records import ENDED, Item, Lane, Limits, Run
from buzhen_tui.core.results import Options, Outcome
from buzhen_tui.core.words import gist
from buzhen_tui.engine.flow import Flow, LaneFailed
from buzhen_tui.engine.inbox import WITHDRAWN
from buzhen_tui.engine.setup import Setup

if TYPE_CHECKING:
    from buzhen_tui.engine.engine import Engine

log = logging.getLogger(__name__)
BranchState = Literal["open", "over", "broke"]
Program = Callable[[Flow], Awaitable[Outcome | None]]


class Branch(Struct, frozen=True):
    """One workflow within a run: the first, a delegated batch, or an offer that was taken."""

    program: str
    text: str
    state: BranchState = "open"


class Runs:
    def __init__(self, engine: "Engine") -> None:
        self.e, self.board, self.journal = engine, engine.board, engine.journal
        self.programs: dict[str, Program] = {}
        self.setups: dict[str, Setup] = {}
        self._tasks: defaultdict[str, dict[int, asyncio.Task[None]]] = defaultdict(dict)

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
            with self.e.reckoning.working(run):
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

    def branch(self, run: str, program: str, text: str) -> int:
        branches = [*self.branches(run), Branch(program, text)]
        self.journal.remember(run, "branches", branches)
        self.revive(run)
        return len(branches) - 1

    def revive(self, run_id: str, flags: Options | None = None, *, retry: bool = False) -> None:
        """Plays the run's unfinished workflows again; with `retry`, those that broke too.
        Steps that are in the journal are skipped."""
        run = self.board.run(run_id)
        change: dict[str, Any] = {"halted": False, "cut_off": False, "updated": time.time()}
        if flags:
            change["allow"] = tuple(dict.fromkeys([*run.allow, *flags.allow]))
            change["parallel"] = flags.parallel or run.parallel
        for index, branch in enumerate(self.branches(run.id)):
            due = branch.state == "open" or (retry and branch.state == "broke")
            if due and index not in self._tasks[run.id]:
                self._mark(run.id, index, "open")
                self._tasks[run.id][index] = self.e.spawn(self._play(run.id, index, branch))
                change["verdict"] = None
        self.board.change(run, **change)
        self.e.reckoning.wake(run.id)

    def _mark(self, run: str, index: int, state: BranchState) -> None:
        if (branches := self.branches(run))[index].state != state:
            branches[index] = replace(branches[index], state=state)
            self.journal.remember(run, "branches", branches)

    def amend(self, run: str, **options: Any) -> None:
        """For the lanes and steps that are still to come."""
        given = {name: value for name, value in options.items() if value is not None}
        self.journal.remember(run, "options", replace(self.options(run), **given))

    def halt(self, run: Run, reason: str, *, crash: bool = False) -> None:
        for task in self._tasks.pop(run.id, {}).values():
            task.cancel()
        self.board.change(run, halted=True, reason=reason, cut_off=crash)
        self.e.reckoning.soon(run.id)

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
            self._mark(run, index, "broke" if broke else "over")
            if broke:
                self._give_up(run)
            if outcome:
                self.journal.remember(
                    run, "outcome", replace(outcome, result=to_builtins(outcome.result))
                )
                verdict = "done" if outcome.ok else "failed"
                row = self.board.run(run)
                self.board.change(row, verdict=verdict, results=row.results + 1)
        self.e.reckoning.soon(run)

    def supersede(self, run: str, by: str) -> None:
        """Ends a stopped run for good, so that resuming everything cannot do its work twice."""
        with self.journal.atomic():
            for index in range(len(self.branches(run))):
                self._mark(run, index, "over")
            self.journal.remember(run, "outcome", Outcome(False, reason=f"{by} took its place"))
            self.board.change(self.board.run(run), verdict="failed")
            self._give_up(run)
        self.e.reckoning.soon(run)

    def _give_up(self, run: str) -> None:
        self.e.lanes.abandon(self.board.of(run, Lane), "its run failed")
        self.e.inbox.withdraw(run, None)

    def playing(self, run: str) -> bool:
        return bool(self._tasks[run])

    def rest(self, run: str) -> None:
        """What changes in the tree from now on is not listed with the run."""
        if (setup := self.setups.get(run)) and setup.baseline:
            begun, setup.baseline = setup.baseline, None
            self.e.spawn(self._end_baseline(run, begun))

    async def _end_baseline(self, run: str, begun: "asyncio.Future[None]") -> None:
        await begun
        if self.board.run(run).state in ENDED:
            await asyncio.to_thread(self.e.tracker.end, run)
