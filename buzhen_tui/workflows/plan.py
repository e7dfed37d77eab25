"""plan: the planner reads the repository and reports a task graph. Nothing is executed."""

import difflib
from collections.abc import Sequence
from itertools import count
from pathlib import Path
from typing import Annotated

from msgspec import Meta
from msgspec.structs import replace

from buzhen_tui.catalog.catalog import Catalog
from buzhen_tui.core.errors import Problem
from buzhen_tui.core.graph import Plan, Task
from buzhen_tui.core.results import Offer, Outcome
from buzhen_tui.engine.flow import Flow
from buzhen_tui.engine.reports import Report
from buzhen_tui.project import contents, plans
from buzhen_tui.project.shared import slug
from buzhen_tui.workflows.base import Cast, Draft, Text, Workflow, about, fenced, section, trial
from buzhen_tui.workflows.briefs import Spec, tasks_of

PLANNER = "bz-planner"
HOW = (
    "Read what you need of the repository, then report the tasks. Each is for an agent that sees "
    "only that task, so its `goal` must stand alone. Give each writer its `files` and a `verify` "
    "command, and use `needs` only for a real dependency: all else runs in parallel. A final "
    "review is added for you. Agents: "
)


class Drafted(Report, frozen=True):
    title: Annotated[Text, about("A few words")]
    tasks: Annotated[tuple[Spec, ...], Meta(min_length=1, max_length=2000)]
    notes: Annotated[str, about("Assumptions and risks")] = ""


def revised_tasks(
    specs: Sequence[Spec], earlier: Sequence[Task], catalog: Catalog, project: Path
) -> list[Task]:
    """Finished tasks stay as they were, and only the user or a check ticks one."""
    ticked = [task for task in earlier if task.done]
    done = {task.id for task in ticked}
    taken = done | {spec.id for spec in specs}
    spare = (f"T{n}" for n in count(len(done) + 1) if f"T{n}" not in taken)
    filled = [
        replace(
            spec,
            id=spec.id or next(spare),
            agent=spec.agent or "bz-fixer",
            goal=spec.goal or spec.title,
            needs=tuple(need for need in spec.needs if need not in done),
        )
        for spec in specs
        if spec.id not in done
    ]
    new = tasks_of(filled, catalog, project, [skill for task in earlier for skill in task.skills])
    ids = done | {task.id for task in new}
    return [*(replace(t, needs=tuple(n for n in t.needs if n in ids)) for t in ticked), *new]


async def draft_plan(
    flow: Flow, wanted: str, title: str, earlier: Plan | None = None
) -> tuple[str, str]:
    """A checked plan's title and Markdown."""
    catalog, project = flow.setup.catalog, flow.e.places.project

    def tasks(drafted: Drafted) -> list[Task]:
        return revised_tasks(drafted.tasks, earlier.tasks if earlier else (), catalog, project)

    def check(drafted: Drafted) -> None:
        text = plans.render(drafted.title, tasks(drafted))
        with trial(flow, f"{flow.id}.md", text) as file:
            plans.load(file, catalog.spellings())

    brief = f"Plan this:\n\n{wanted}\n\n{HOW}{', '.join(catalog.workers())}."
    if earlier:
        now = plans.render(earlier.title, earlier.tasks)
        brief += f"\n\nIt changes this plan. Report each task that is not ticked:\n{fenced(now)}"
    drafted = await flow.ask(
        "planner", PLANNER, title, brief, Drafted, model=flow.options.model, check=check
    )
    return drafted.title, plans.render(drafted.title, tasks(drafted), drafted.notes)


def save_plan(flow: Flow, folder: str, title: str, text: str) -> str:
    return str(flow.e.shared.save(f"{folder}/{slug(title)}.md", text, fresh=True))


async def cast(draft: Draft) -> Cast:
    if draft.options.plan:
        plans.load(draft.e.places.project / draft.options.plan, draft.setup.catalog.spellings())
    return Cast(draft.text, (draft.lead(PLANNER),))


async def play(flow: Flow, cast: Cast) -> Outcome:
    e, spellings = flow.e, flow.setup.catalog.spellings()
    revised = flow.options.plan and e.places.project / flow.options.plan
    earlier = await flow.once("earlier", Plan, plans.load, revised, spellings) if revised else None
    before = await flow.once("before", str, _text, revised) if revised else ""
    title, text = await draft_plan(flow, cast.text, f"Plan: {cast.text}", earlier)
    changes = ""
    if revised:
        path = await flow.once("path", str, _replace, flow, revised, before, text)
        sides = before.splitlines(), text.splitlines()
        diff = "\n".join(difflib.unified_diff(*sides, "was", "is", lineterm=""))
        changes = section("Changes", fenced(diff, "diff") if diff else "None.")
    else:
        path = await flow.once("path", str, save_plan, flow, "plans", title, text)
    tasks = (await flow.thread(plans.load, Path(path), spellings)).tasks
    shown = path.removeprefix(f"{e.places.project}/")
    result = {"plan": shown, "title": title, "tasks": tasks}
    offers = (Offer("execute", "Start this plan"),)
    return Outcome(True, result, f"{text}\n{changes}", offers=offers, saved=shown, plan=path)


def _text(path: Path) -> str:
    try:
        return path.read_text("utf-8-sig", errors="replace")
    except OSError as error:
        raise Problem(f"{path} cannot be read: {error.strerror}.") from None


def _replace(flow: Flow, path: Path, before: str, text: str) -> str:
    """The old text is kept. A plan that the user has edited meanwhile is left alone."""
    if _text(path) not in (before, text):
        return save_plan(flow, "plans", path.stem, text)
    save_plan(flow, "earlier-plans", path.stem, before)
    contents.write(path.resolve(), text.encode())
    return str(path)


WORKFLOW = Workflow("plan", "The planner writes a task graph", "what to plan", cast, play)
