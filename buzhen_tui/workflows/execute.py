"""execute: runs a plan's tasks, then the final review, and writes the report."""

import asyncio
from functools import partial
from pathlib import Path

import msgspec
from msgspec.structs import replace

from buzhen_tui.catalog.agents import ORCHESTRATOR
from buzhen_tui.core.errors import Problem
from buzhen_tui.core.graph import Plan
from buzhen_tui.core.records import ENDED, Job, Limits, Run
from buzhen_tui.core.results import Outcome
from buzhen_tui.engine.engine import Engine
from buzhen_tui.engine.flow import Flow
from buzhen_tui.project import plans
from buzhen_tui.workflows import final
from buzhen_tui.workflows.base import (
    Cast,
    Draft,
    Workflow,
    cast_of,
    first_cast,
    saved,
    section,
)
from buzhen_tui.workflows.boulder import Boulder
from buzhen_tui.workflows.tally import tally
from buzhen_tui.workflows.tasks import Graph


def last_run(e: Engine, path: str) -> Run | None:
    last = e.journal.recall("", f"plan:{path}", str)
    return e.board.run(last) if last else None


def _stopped_run(e: Engine, plan: Plan) -> Run | None:
    run = last_run(e, plan.path)
    if run and run.state not in ENDED:
        raise Problem(f"{run.id} is running this plan, and is {run.state}. Resume or stop it.")
    return run if run and run.state == "stopped" else None


def _is_same(draft: Draft, run: Run, plan: Plan) -> bool:
    """Whether the file still holds that run's tasks, and no tick but the run's own."""
    cast = first_cast(draft.e, run.id)
    done = {job.task for job in draft.e.board.of(run.id, Job) if job.state == "done"}
    was = [replace(t, line=0, done=t.id in done) for t in msgspec.convert(cast.data, Plan).tasks]
    same_tree = bool(run.branch) == draft.options.worktree
    return same_tree and was == [replace(task, line=0) for task in plan.tasks]


async def cast(draft: Draft) -> Cast:
    path = (draft.e.places.project / draft.text).resolve()
    plan = await asyncio.to_thread(plans.load, path, draft.setup.catalog.spellings())
    plan, seats = replace(plan, path=str(path)), {}
    given = draft.options
    if given.models or given.agent or given.files or given.attachments:
        raise Problem("With --plan, leave out --agent, --files, --attach and --model.")
    for task in (task for task in plan.tasks if not task.done):
        try:
            if task.agent == ORCHESTRATOR:
                raise Problem("the orchestrator takes no tasks. Name another agent.")
            if task.agent not in seats:
                seats[task.agent] = draft.seat(task.agent)
        except Problem as problem:
            raise Problem(f"{path}:{task.line}: {problem}") from None
    if seats and draft.options.review:
        seats["final"] = draft.seat("bz-oracle")
    stopped, usual = _stopped_run(draft.e, plan), draft.setup.settings
    lanes = sum(not task.done for task in plan.tasks) + 4 * draft.options.review
    tokens = max(usual.run.tokens, lanes * usual.lane.tokens)
    minutes = max(usual.run.minutes, lanes * usual.lane.minutes / 2)
    return Cast(
        str(path),
        tuple(dict.fromkeys(seats.values())),
        plan.title,
        data=plan,
        proposed=Limits(tokens, minutes * 60),
        resumes=stopped.id if stopped and _is_same(draft, stopped, plan) else None,
    )


async def play(flow: Flow, cast: Cast) -> Outcome:
    plan, journal = msgspec.convert(cast.data, Plan), flow.e.journal
    if (last := last_run(flow.e, plan.path)) and last.id != flow.id and last.state == "stopped":
        flow.e.runs.supersede(last.id, flow.id)
    journal.remember("", f"plan:{plan.path}", flow.id)
    graph = Graph(flow, plan.tasks, Path(plan.path).stem, plan=Path(plan.path))
    with Boulder(flow, plan, graph) as boulder:
        results = await graph.run()
        complete = all(result.state == "done" for result in results)
        review = None
        if complete and flow.options.review and any(result.lanes for result in results):
            review = await final.review(flow.under("final"), plan, graph)
        outcome = await tally(flow, plan, graph, results, review)
        boulder.status = "completed" if outcome.ok else "failed"
    return await saved(flow, "reports", cast, outcome)


async def restore(flow: Flow) -> Outcome:
    previous = cast_of(flow).previous
    assert previous
    tracker, restored = flow.e.tracker, []
    for task in previous.result["tasks"]:
        if task["set_aside"] and await flow.thread(tracker.is_undone, flow.id, task["lanes"]):
            await flow.thread(partial(tracker.undo, flow.id, task["lanes"], confirmed=True))
            restored.append(task["id"])
    offers = tuple(offer for offer in previous.offers if offer.name != "restore")
    added = f"\n{section('Restored', restored)}"
    markdown, prose = previous.markdown + added, previous.own_text + added
    return replace(previous, offers=offers, markdown=markdown, prose=prose)


WORKFLOW = Workflow("execute", "Runs a plan", "the plan's file", cast, play)
