"""execute: runs a plan's tasks, then the final review, and writes the report."""

import asyncio
import time
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from buzhen_tui.catalog.agents import ORCHESTRATOR
from buzhen_tui.core import ledger, words
from buzhen_tui.core.errors import Problem
from buzhen_tui.core.graph import Plan, Task
from buzhen_tui.core.records import Limits, Run
from buzhen_tui.core.results import Offer, Outcome
from buzhen_tui.engine.flow import Flow
from buzhen_tui.project import plans
from buzhen_tui.workflows import final
from buzhen_tui.workflows.attempts import Settled
from buzhen_tui.workflows.base import Cast, Draft, Workflow, cast_of, saved, section, table
from buzhen_tui.workflows.boulder import Boulder
from buzhen_tui.workflows.tasks import Graph


def _last_run(draft: Draft, plan: Plan) -> Run | None:
    last = draft.e.journal.recall("", f"plan:{plan.path}", str)
    run = draft.e.board.run(last) if last else None
    if run and run.state in ("running", "waiting", "frozen"):
        raise Problem(f"{run.id} is running this plan, and is {run.state}. Resume or stop it.")
    return run if run and run.state == "stopped" else None


def _is_same(draft: Draft, run: Run, plan: Plan) -> bool:
    """Whether the file still holds that run's tasks, and no tick but the run's own."""
    cast = msgspec.json.decode(draft.e.runs.branches(run.id)[0].text, type=Cast)
    rows = draft.e.board.rows(run.id)
    done = {getattr(row, "task", None) for row in rows if getattr(row, "state", None) == "done"}
    was = [replace(t, line=0, done=t.id in done) for t in msgspec.convert(cast.data, Plan).tasks]
    same_tree = bool(run.branch) == draft.options.worktree
    return same_tree and was == [replace(task, line=0) for task in plan.tasks]


async def cast(draft: Draft) -> Cast:
    path = (draft.e.places.project / draft.text).resolve()
    plan = await asyncio.to_thread(plans.load, path, draft.setup.catalog.spellings())
    plan, seats = replace(plan, path=str(path)), {}
    if draft.options.models or draft.options.agent or draft.options.files:
        raise Problem(
            "A plan names its own agents and files: leave out --agent, --files and --model."
        )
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
    stopped, usual = _last_run(draft, plan), draft.setup.settings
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
    last = journal.recall("", f"plan:{plan.path}", str)
    if last and last != flow.id and flow.e.board.run(last).state == "stopped":
        flow.e.runs.supersede(last, flow.id)
    journal.remember("", f"plan:{plan.path}", flow.id)
    graph = Graph(flow, plan.tasks, Path(plan.path).stem, plan=Path(plan.path))
    with Boulder(flow, plan, graph) as boulder:
        results = await graph.run()
        complete = all(result.state == "done" for result in results)
        review = None
        if complete and flow.options.review and any(result.lanes for result in results):
            review = await final.review(flow.under("final"), plan, graph)
        outcome = await _report(flow, plan, graph, results, review)
        boulder.status = "completed" if outcome.ok else "failed"
    return await saved(flow, "reports", cast, outcome)


def _row(flow: Flow, task: Task, result: Settled) -> dict[str, Any]:
    lanes = [flow.e.board.lane(lane) for lane in result.lanes]
    used = ledger.total(lane.used for lane in lanes)
    return {
        "id": task.id,
        "title": task.title,
        "state": result.state,
        "verified": result.verified,
        "note": result.note,
        "lanes": result.lanes,
        "set_aside": result.set_aside,
        "seconds": round(sum(lane.clock.read(time.time()) for lane in lanes), 1),
        "tokens": used.tokens,
        "cost": words.cost(used),
    }


async def _report(
    flow: Flow, plan: Plan, graph: Graph, results: list[Settled], review: final.Final | None
) -> Outcome:
    rows = [_row(flow, task, result) for task, result in zip(plan.tasks, results, strict=True)]
    files = await flow.thread(flow.e.tracker.changed, flow.id)
    faults = [f"{r.task} {r.state}: {r.summary}" for r in results if r.state != "done"]
    faults += review.faults if review else ()
    unverified = [r.task for r in results if r.note.startswith("unverified")]
    still_open = [words.gist(fault, 400) for fault in faults]
    still_open += [f"Unverified: {', '.join(unverified)}"] * bool(unverified)
    still_open += [f"`{graph.check}` was failing before the run"] * graph.check_was_failing
    seconds, done = flow.run.clock.read(time.time()), sum(r.state == "done" for r in results)
    verdicts = {name: r.verdict for name, r in review.verdicts.items()} if review else {}
    cells = [
        (
            f"{r['id']} {r['title']}",
            r["state"],
            words.elapsed(r["seconds"]),
            f"{r['tokens']:,}",
            r["cost"],
            r["note"],
        )
        for r in rows
    ]
    markdown = (
        f"{done} of {words.plural(len(rows), 'task')} done in {words.elapsed(seconds)}, with "
        f"{flow.run.used.tokens:,} tokens ({words.cost(flow.run.used)}).\n\n"
        f"{table(('Task', 'State', 'Time', 'Tokens', 'Cost', 'Note'), cells)}\n\n"
        + section(
            "Final review", [f"{n} {final.CHECKS[n].title}: {v}" for n, v in verdicts.items()]
        )
        + section("Files changed", [f"`{file}`" for file in files])
        + section("Open", still_open)
    )
    result = {"plan": plan.path, "seconds": round(seconds, 1), "done": done, "tasks": rows}
    result |= {"review": verdicts, "files": files, "unverified": unverified, "open": still_open}
    offers = [Offer("plan", "Replan what remains")] * bool(faults)
    offers += [Offer("restore", "Restore the changes set aside")] * any(
        r.set_aside for r in results
    )
    reason = words.gist(faults[0], 200) if faults else None
    findings = tuple(f for r in review.verdicts.values() for f in r.findings) if review else ()
    return Outcome(
        not faults, result, markdown, reason, findings, (), tuple(offers), plan=plan.path
    )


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
