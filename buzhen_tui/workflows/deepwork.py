"""deepwork: a few phases, each run as a plan and closed by the oracle's review gate."""

from functools import partial
from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct

from buzhen_tui.core.graph import Plan, Task
from buzhen_tui.core.results import Outcome
from buzhen_tui.engine.flow import Flow
from buzhen_tui.engine.reports import Report
from buzhen_tui.project import plans
from buzhen_tui.project.shared import slug
from buzhen_tui.workflows.base import Cast, Draft, Text, Workflow, about, saved, section, table
from buzhen_tui.workflows.plan import PLANNER, draft_plan, save_plan
from buzhen_tui.workflows.reviewing import Review
from buzhen_tui.workflows.tasks import Graph

ORACLE = "bz-oracle"


class Phase(Struct, frozen=True):
    title: Text
    goal: Annotated[Text, about("What holds when it is over")]


class Phased(Report, frozen=True):
    title: Text
    phases: Annotated[tuple[Phase, ...], Meta(min_length=1, max_length=6)]


async def cast(draft: Draft) -> Cast:
    """The name of earlier work, or its file, goes on at its first open phase."""
    folder, name = draft.e.places.shared / "deepwork", draft.text.strip()
    name = Path(name).stem if name.endswith(".md") else name
    earlier = {f.stem: f for f in folder.glob("*.md")}
    # A long name with its number is more than a slug holds.
    if file := earlier.get(name) or earlier.get(slug(name)):
        plans.load(file, draft.setup.catalog.spellings())
    seats = draft.lead(PLANNER), draft.seat("bz-fixer"), draft.seat(ORACLE)
    return Cast(draft.text, seats, data=str(file) if file else None)


async def _phases(flow: Flow, cast: Cast) -> str:
    brief = (
        f"Split this into a few phases, each of which leaves the project working:\n\n{cast.text}"
    )
    phased = await flow.ask("phases", PLANNER, "Phases", brief, Phased, model=flow.options.model)
    tasks = [Task(f"P{n}", p.title, brief=p.goal) for n, p in enumerate(phased.phases, 1)]
    text = plans.render(phased.title, tasks, cast.text)
    return await flow.once("file", str, save_plan, flow, "deepwork", phased.title, text)


async def _run_phase(flow: Flow, work: Plan, phase: Task) -> str | None:
    """Returns why it did not close."""
    e, spellings = flow.e, flow.setup.catalog.spellings()
    wanted = f'Phase {phase.id} of "{work.title}", and no other: {phase.title}\n\n{phase.brief}'
    whole = section("All the phases", [f"{task.id} {task.title}" for task in work.tasks])
    title, text = await draft_plan(flow, f"{wanted}\n\n{whole}", f"Plan {phase.id}")
    path = Path(await flow.once("path", str, save_plan, flow, "plans", title, text))
    plan = await flow.once("plan", Plan, plans.load, path, spellings)
    graph = Graph(flow, plan.tasks, Path(work.path).stem, plan=path, prefix=f"{phase.id}.")
    results = await graph.run()
    if failed := [result for result in results if result.state != "done"]:
        return f"{failed[0].task} {failed[0].state}: {failed[0].summary}"
    ids = [lane for result in results for lane in result.lanes]
    lanes = [e.board.lane(result.lanes[-1]) for result in results]
    authors = [lane for lane in lanes if lane.mode == "write"] or lanes
    review = Review(
        wanted, tuple(x.model for x in authors), ORACLE, f"Gate {phase.id}", tier="deep"
    )
    reviewed, fixes = await review.gate(flow, authors, partial(e.tracker.diff, flow.id, ids))
    if not reviewed.passed:
        return f"the gate says {reviewed.verdict}: {reviewed.summary}"
    for n, command in enumerate(dict.fromkeys(t.verify for t in plan.tasks if t.verify and fixes)):
        if not (await flow.command(f"after-fixes{n}", command)).ok:
            return f"`{command}` fails after the gate's fixes"
    return None


async def play(flow: Flow, cast: Cast) -> Outcome:
    file = Path(cast.data or await _phases(flow, cast))
    work = await flow.once("work", Plan, plans.load, file, flow.setup.catalog.spellings())
    states, reason = {phase.id: "done" if phase.done else "open" for phase in work.tasks}, None
    for phase in (phase for phase in work.tasks if not phase.done):
        if why := await _run_phase(flow.under(phase.id), work, phase):
            states[phase.id], reason = "failed", f"{phase.id}: {why}"
            break
        await flow.thread(plans.tick, file, phase)
        states[phase.id] = "done"
    rows = [(f"{phase.id} {phase.title}", states[phase.id]) for phase in work.tasks]
    more = reason and f"{reason}\n\nGo on with `buzhen-tui deepwork {file.stem}`."
    markdown = f"{table(('Phase', 'State'), rows)}\n\n{section('Open', more or '')}"
    result = {"file": str(file), "phases": states}
    return await saved(flow, "reports", cast, Outcome(reason is None, result, markdown, reason))


WORKFLOW = Workflow("deepwork", "Large work in reviewed phases", "the goal", cast, play)
