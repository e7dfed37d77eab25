"""One task: its lane, the engine's checks, the retries, the escalation."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from itertools import count
from typing import Any, Literal

from msgspec import Struct

from buzhen_tui.core.errors import Problem
from buzhen_tui.core.graph import Task
from buzhen_tui.core.records import Lane
from buzhen_tui.core.results import Diff
from buzhen_tui.core.words import gist
from buzhen_tui.engine.flow import Flow, LaneFailed
from buzhen_tui.engine.setup import limits
from buzhen_tui.engine.shell import Ran
from buzhen_tui.project.weakening import weakened_tests
from buzhen_tui.workflows.base import fenced
from buzhen_tui.workflows.briefs import Work
from buzhen_tui.workflows.reviewing import ORDER, Review

TRIES = 3


class Settled(Struct, frozen=True):
    task: str
    state: Literal["done", "failed", "blocked"]
    summary: str  # the lane's report, or why it failed
    lanes: tuple[str, ...] = ()  # that worked on it
    verified: bool = False
    note: str = ""
    set_aside: bool = False


class GaveUp(Exception):
    """A failure that another try would not mend."""


@dataclass
class Attempts:
    flow: Flow
    task: Task
    verify: str | None
    parent: str | None
    notepad: str
    priority: int = 0
    show: Callable[[str, str, list[str]], None] = lambda *_: None  # a job's state, note and lanes
    lanes: list[Lane] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)

    def lane(self, key: str, **fields: Any) -> Lane:
        task = self.task
        return self.flow.lane(
            key,
            task.agent,
            task.title if self.parent else f"{task.id} {task.title}",
            tier=task.tier,
            limits=limits(task.tokens, task.minutes),
            files=task.files,
            skills=task.skills,
            parent=self.parent,
            notepad=self.notepad,
            priority=self.priority,
            keeps=True,
            **fields,
        )

    @property
    def _ids(self) -> list[str]:
        return [lane.id for lane in self.lanes]

    def _show(self, state: str, note: str = "") -> None:
        self.show(state, note, self._ids)

    async def run(self, brief: str, *, continued: bool = False) -> Settled:
        """A lane that is `continued` has earlier work that stands, so it is never replaced."""
        self.lanes = [self.lane("lane")]
        try:
            work = await self._tries("first", brief, TRIES)
            if work is None and not continued and self.lanes[0].mode == "write":
                work = await self._tries("second", await self._escalate(brief), 1)
            if work is None:
                raise GaveUp(self.failures[-1])
            if await self.flow.thread(self.flow.e.tracker.is_undone, self.flow.id, self._ids):
                raise GaveUp("its changes were undone")
        except (GaveUp, LaneFailed) as failure:
            return await self._fail(str(failure), keep=continued)
        ids = tuple(self._ids)
        return Settled(self.task.id, "done", work.summary, ids, verified=bool(self.verify))

    async def _tries(self, name: str, text: str, tries: int) -> Work | None:
        lane = self.lanes[-1]
        for n in range(1, tries + 1):
            step = self.flow.under(f"{name}{n}")
            self._show("working", f"try {n} of {tries}" * (n > 1))
            work = await step.turn("work", lane, text, Work)
            if work.status != "done":
                raise GaveUp(f"{lane.id} could not finish: {work.summary}")
            if not (failure := await self._settled_check(step, lane)):
                return work
            self.failures.append(failure)
            text = f"{failure}\n\nFind the cause and fix it. Do not weaken the check."
        return None

    async def _settled_check(self, flow: Flow, lane: Lane) -> str | None:
        """A check counts only if the user has not messaged the lane, or undone it, since."""
        for n in count():
            step = flow.under(f"check{n}")
            if (nudges := step.recall("nudges", int)) is None:
                nudges = step.remember("nudges", (await flow.at_rest(lane)).nudges)
            failure = await self._check(step, lane)
            if (stands := step.recall("stands", bool)) is None:
                stands = step.remember("stands", (await flow.at_rest(lane)).nudges == nudges)
            if stands:
                break
        return failure

    async def _check(self, flow: Flow, lane: Lane) -> str | None:
        """What is wrong with the lane's work, in words for the lane."""
        if failure := await self._verify(flow.under("verify"), lane):
            return failure
        if lane.mode != "write":
            return None
        diff = partial(flow.e.tracker.diff, flow.id, self._ids)
        weakened = await flow.once("weakened", list[str], lambda: weakened_tests(diff().files))
        if (self.task.review or weakened) and await self._review(flow, lane, diff, weakened):
            return await self._verify(flow.under("verify-fix"), lane)
        return None

    async def _verify(self, flow: Flow, lane: Lane) -> str | None:
        if not self.verify:
            return None
        self._show("checking", f"$ {gist(self.verify)}")
        ran = await verified(flow, self.verify, lane, partial(self._show, "checking"))
        if ran.refused:
            raise GaveUp(f"`{self.verify}` could not be run. {ran.output}")
        return None if ran.ok else f"`{self.verify}` failed:\n{fenced(ran.output)}"

    async def _review(
        self, flow: Flow, lane: Lane, diff: Callable[[], Diff], weakened: list[str]
    ) -> int:
        """Returns the rounds of fixes."""
        self._show("checking", "in review")
        await flow.at_rest(lane)
        doubts = f" These look like weakened tests: {'; '.join(weakened[:20])}." * bool(weakened)
        review = Review(
            f"{self.task.title}\n{self.task.brief}",
            (flow.e.board.lane(lane.id).model,),
            title=f"Review {lane.id}",
            focus=ORDER + doubts,
            parent=lane.id,
        )
        reviewed, fixes = await review.gate(flow, [lane], diff)
        if not reviewed.passed:
            raise GaveUp(f"the review says {reviewed.verdict}: {reviewed.summary}")
        return fixes

    async def _escalate(self, brief: str) -> str:
        """The oracle diagnoses, and a fresh lane a tier up takes the files over."""
        flow, first = self.flow, self.lanes[0]
        tried = "\n\n".join(f"Try {n}: {text[-3000:]}" for n, text in enumerate(self.failures, 1))
        self._show("working", "the oracle diagnoses")
        await flow.at_rest(first)
        asked = (
            f"A lane failed this task {TRIES} times, and its edits are in the tree. Find the real "
            f"cause and say how to fix it.\n\n{fenced(brief)}\n\n{tried}"
        )
        title = f"Diagnose {first.id}"
        diagnosis = await flow.ask("oracle", "bz-oracle", title, asked, Work, parent=first.id)
        await flow.at_rest(first)
        with flow.e.journal.atomic():
            fresh = self.lane("fresh", up=1, owned=flow.e.board.lane(first.id).owned)
            self._mark_failed(first, f"failed its check {TRIES} times; {fresh.id} takes over")
        self.lanes.append(fresh)
        return (
            f"{brief}\n\nAn earlier lane failed at this, and its edits are in the tree.\n\n"
            f"{tried}\n\nThe oracle's diagnosis:\n{diagnosis.summary}"
        )

    def _mark_failed(self, lane: Lane, why: str) -> None:
        if (lane := self.flow.e.board.lane(lane.id)).keeps and lane.state == "done":
            self.flow.e.lanes.move(lane, "failed", why, keeps=False)
        self.flow.e.lanes.release(lane)

    async def _fail(self, why: str, *, keep: bool) -> Settled:
        flow, ids = self.flow, self._ids
        await flow.at_rest(self.lanes[-1])

        def set_aside() -> bool:
            tracker = flow.e.tracker
            try:
                undone = tracker.undo(flow.id, ids, confirmed=False)
                if undone.paths and not (undone.later or undone.redo):
                    tracker.undo(flow.id, ids, confirmed=True)
            except Problem:  # the user has changed one of its files since
                return False
            return tracker.is_undone(flow.id, ids)

        aside = not keep and await flow.once("aside", bool, set_aside)
        self._mark_failed(self.lanes[-1], why)
        note = f"its changes are set aside; `undo {ids[-1]}` restores them" * aside
        return Settled(self.task.id, "failed", why, tuple(ids), note=note, set_aside=aside)


async def verified(flow: Flow, command: str, lane: Lane, say: Callable[[str], None]) -> Ran:
    """Lanes share a tree, so a failure counts only with no other writer at work."""
    lanes = flow.e.lanes
    replayed = flow.recall("run", Ran) is not None
    crowded, starts = bool(lanes.writers_beside(lane)), lanes.writer_starts
    ran = await flow.check("run", command, lane)
    if ran.ok or ran.refused:
        return ran
    if (again := flow.recall("again", bool)) is None:
        again = flow.remember("again", replayed or crowded or starts != lanes.writer_starts)
    if not again:
        return ran
    say("failed beside other writers; runs again when they rest")
    return await flow.check("alone", command, lane, alone=True)
