"""Runs a task graph, a plan's or a delegated batch: each task starts when its needs are done."""

import asyncio
from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from pathlib import Path

from msgspec.structs import replace

from buzhen_tui.core.graph import Task, chain_lengths, ordered
from buzhen_tui.core.records import Job, Lane
from buzhen_tui.core.words import gist
from buzhen_tui.engine.flow import Flow, together
from buzhen_tui.project import plans, worktrees
from buzhen_tui.workflows.attempts import Attempts, Settled
from buzhen_tui.workflows.briefs import brief

OPEN_LANES = 64  # a larger plan's lanes come onto the board as there is room
EVERYTHING = ("**",)


class Graph:
    def __init__(
        self,
        flow: Flow,
        tasks: Sequence[Task],
        notepad: str,
        *,
        parent: str | None = None,
        plan: Path | None = None,
        prefix: str = "",
    ) -> None:
        self.flow, self.notepad, self.parent, self.plan = flow, notepad, parent, plan
        self.prefix = prefix  # tells its tasks from those of the run's other graphs
        self.check = flow.setup.settings.check
        self.check_was_failing = False
        self._commits = flow.options.commit_each
        self.on_change: Callable[[], None] = lambda: None
        self.tasks = {task.id: self._placed(task) for task in tasks}
        self._priority = chain_lengths(tasks)
        alone = [t.id for t in ordered(list(self.tasks.values())) if t.files == EVERYTHING]
        self._after = {later: earlier for earlier, later in pairwise(alone)}
        self._room = asyncio.Semaphore(0)
        self._settled: dict[str, asyncio.Future[Settled]] = {
            i: asyncio.Future() for i in self.tasks
        }

    def _writes(self, task: Task) -> bool:
        return self.flow.setup.catalog.agent(task.agent).mode == "write"

    def _placed(self, task: Task) -> Task:
        if task.done or not self._writes(task):
            return replace(task, files=())
        return replace(task, files=EVERYTHING) if self.plan and not task.files else task

    def verify_of(self, task: Task) -> str | None:
        by_default = self._writes(task) and not self.check_was_failing
        return task.verify or (self.check if by_default else None)

    def _attempts(self, task: Task) -> Attempts:
        flow, show = self.flow.under(task.id), partial(self._show, task)
        verify, priority = self.verify_of(task), self._priority[task.id]
        return Attempts(flow, task, verify, self.parent, self.notepad, priority, show)

    def lane_of(self, task: str) -> Lane | None:
        lane = self.flow.under(task).recall("lane:lane", str)
        return self.flow.e.board.lane(lane) if lane else None

    def job_id(self, task: str) -> str:
        return f"{self.flow.id}/{self.prefix}{task}"

    def _show(self, task: Task, state: str, note: str, lanes: Sequence[str]) -> None:
        board = self.flow.e.board
        job = board.get(Job, self.job_id(task.id))
        if (state, note, tuple(lanes)) != (job.state, job.note, job.lanes):
            board.change(job, state=state, note=gist(note, 200), lanes=tuple(lanes))
            self.on_change()
        if state == "checking":
            board.show(board.lane(lanes[-1]), activity=f"checking: {note}")

    def lay_out(self) -> None:
        """Puts the tasks on the board."""
        flow, open_tasks = self.flow, [task for task in self.tasks.values() if not task.done]
        if flow.recall("laid-out", bool):
            return
        with flow.e.journal.atomic():
            flow.remember("laid-out", True)
            if self.plan and self.plan.is_relative_to(flow.root):
                flow.e.board.change(flow.run, plan=str(self.plan.relative_to(flow.root)))
            if self.parent or len(open_tasks) <= min(OPEN_LANES, flow.e.lanes.room()):
                for task in open_tasks:
                    self._attempts(task).lane("lane")
            for task in self.tasks.values():
                self._add_job(task)

    def _add_job(self, task: Task) -> None:
        board, lane = self.flow.e.board, self.lane_of(task.id)
        earlier = dict.fromkeys([*task.needs, *filter(None, [self._after.get(task.id)])])
        ahead = [x.id for x in map(self.lane_of, earlier) if x]
        if lane and lane.state == "queued" and ahead:
            board.change(lane, reason=gist(f"after {', '.join(ahead)}"))
        job = Job(
            id=self.job_id(task.id),
            run=self.flow.id,
            task=self.prefix + task.id,
            title=gist(task.title),
            needs=tuple(self.prefix + need for need in task.needs),
            state="done" if task.done else "pending",
            lanes=(lane.id,) if lane else (),
        )
        board.add(job)

    async def run(self) -> list[Settled]:
        self.lay_out()
        if self.check and any(not t.done and self._writes(t) for t in self.tasks.values()):
            # Once for the run: a later batch would see an earlier one's edits.
            whole_run = Flow(self.flow.e, self.flow.id, "run", "", self.flow.setup)
            before = await whole_run.command("check-before", self.check)
            self.check_was_failing = not (before.ok or before.refused)
        open_lanes = (self.lane_of(task) for task in self.tasks)
        for _ in range(OPEN_LANES - sum(bool(lane and lane.keeps) for lane in open_lanes)):
            self._room.release()
        first = sorted(self.tasks.values(), key=lambda task: -self._priority[task.id])
        await together(self._settle(task) for task in first)
        return [settled.result() for settled in self._settled.values()]

    async def _settle(self, task: Task) -> None:
        flow = self.flow.under(task.id)
        if task.done:
            settled = Settled(task.id, "done", "", note="done before this run")
        elif known := flow.recall("settled", Settled):
            settled = known
        else:
            settled = await self._work(task)
            with flow.e.journal.atomic():
                flow.remember("settled", settled)
                note = settled.note if settled.state == "done" else settled.summary
                self._show(task, settled.state, note, settled.lanes)
                for lane in map(flow.e.board.lane, settled.lanes):
                    flow.e.lanes.release(lane)
                    flow.e.board.show(lane, activity=gist(settled.summary))
        self._settled[task.id].set_result(settled)

    async def _work(self, task: Task) -> Settled:
        needed = [await asyncio.shield(self._settled[need]) for need in task.needs]
        if missing := [need.task for need in needed if need.state != "done"]:
            why = f"not started: it needs {', '.join(missing)}, which did not pass"
            if (lane := self.lane_of(task.id)) and lane.state != "failed":
                self.flow.e.lanes.move(lane, "failed", why, keeps=False)
            return Settled(task.id, "blocked", why)
        if task.id in self._after:
            await asyncio.shield(self._settled[self._after[task.id]])
        if not self.lane_of(task.id):
            await self._room.acquire()
        settled = await self._attempts(task).run(self._brief(task, needed))
        self._room.release()
        if settled.state != "done":
            return settled
        await self.flow.thread(self._accept, task, settled)
        if settled.verified or not self._writes(task):
            return settled
        why = "`check` was failing before the run" if self.check_was_failing else "nothing to run"
        return replace(settled, note=f"unverified: {why}")

    def _brief(self, task: Task, needed: list[Settled]) -> str:
        return brief(
            task,
            tools=self.flow.setup.catalog.agent(task.agent).tools,
            writes=self._writes(task),
            verify=self.verify_of(task),
            reports=[f"{self.tasks[n.task].title}: {n.summary}" for n in needed if n.summary],
            notes=self.flow.e.shared.digest(self.notepad),
        )

    def _accept(self, task: Task, settled: Settled) -> None:
        """Harmless when it is done twice."""
        e, run = self.flow.e, self.flow.id
        if self._commits and settled.verified:
            paths = [p for p in e.tracker.changed(run, settled.lanes) if not e.is_secret(p)]
            worktrees.commit_all(self.flow.root, task.title, paths)
        if self.plan:
            plans.tick(self.plan, task)
