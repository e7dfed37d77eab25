"""The report on a plan that has run, made by code."""

import time
from typing import Any

from buzhen_tui.core import ledger, words
from buzhen_tui.core.graph import Plan, Task
from buzhen_tui.core.results import Offer, Outcome
from buzhen_tui.engine.flow import Flow
from buzhen_tui.workflows import final
from buzhen_tui.workflows.attempts import Settled
from buzhen_tui.workflows.base import section, table
from buzhen_tui.workflows.tasks import Graph

HEAD = ("Task", "State", "Time", "Tokens", "Cost", "Note")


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


def _cells(row: dict[str, Any]) -> tuple[str, ...]:
    spent = words.elapsed(row["seconds"]), f"{row['tokens']:,}", row["cost"]
    return f"{row['id']} {row['title']}", row["state"], *spent, row["note"]


async def tally(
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
    markdown = (
        f"{done} of {words.plural(len(rows), 'task')} done in {words.elapsed(seconds)}, with "
        f"{flow.run.used.tokens:,} tokens ({words.cost(flow.run.used)}).\n\n"
        f"{table(HEAD, map(_cells, rows))}\n\n"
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
