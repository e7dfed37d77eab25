"""Requests that only look: history, spending, transcripts, choices, plans."""

import asyncio
import time
from pathlib import Path

from buzhen_tui.api import messages as m
from buzhen_tui.core.errors import Problem
from buzhen_tui.core.graph import Plan
from buzhen_tui.core.records import ENDED
from buzhen_tui.core.results import Entry, Options, Outcome
from buzhen_tui.engine import history
from buzhen_tui.engine.engine import Engine
from buzhen_tui.engine.setup import Setup
from buzhen_tui.project import plans, tree
from buzhen_tui.server.connection import Connection, update_of
from buzhen_tui.workflows.base import Draft
from buzhen_tui.workflows.execute import last_run
from buzhen_tui.workflows.table import MORE, WORKFLOWS

LISTING_SECONDS = 10
_listing: tuple[float, list[str]] = (-LISTING_SECONDS, [])


async def past_runs(c: Connection, ask: m.History) -> m.Update:
    found = history.runs(c.e.journal, ask.limit, ask.words, ask.before)
    return update_of(row for run in found for row in c.e.board.rows(run))


async def timeline(c: Connection, ask: m.Timeline) -> list[m.Span]:
    return [m.Span(*move) for move in history.moves(c.e.journal, c.e.board.run(ask.run).id)]


async def spending(c: Connection, ask: m.Spending) -> m.Spent:
    return m.Spent(**{group: history.spending(c.e.journal, group) for group in history.GROUPS})


async def transcript(c: Connection, ask: m.Transcript) -> list[Entry]:
    session = c.e.board.lane(ask.lane).session
    return await (await c.e.host.ready()).transcript(session, ask.last) if session else []


async def brief(c: Connection, ask: m.Brief) -> str:
    lane = c.e.board.lane(ask.lane)
    return c.e.journal.recall(lane.run, f"brief:{lane.id}", str) or ""


async def result(c: Connection, ask: m.Result) -> Outcome | None:
    return c.e.runs.outcome(c.e.board.run(ask.run))


async def catalog(c: Connection, ask: m.Catalog) -> m.Choices:
    setup = await Setup.take(c.e, c.env)
    draft = Draft(c.e, setup, "", Options())

    def model(agent: str) -> str | None:
        try:
            return draft.seat(agent)[1]
        except Problem:
            return None

    agents = [a for a in setup.catalog.agents.values() if not a.disabled]
    return m.Choices(
        tuple(m.AgentInfo(a.name, a.description, a.mode, model(a.name)) for a in agents),
        tuple(m.WorkflowInfo(n, WORKFLOWS[n].summary, WORKFLOWS[n].asks) for n in MORE),
        tuple(setup.chooser.chosen()),
        tuple(setup.chooser.others()),
        history.prompts(c.e.journal),
    )


async def files(c: Connection, ask: m.Files) -> list[str]:
    global _listing
    if time.monotonic() - _listing[0] > LISTING_SECONDS:
        names = await asyncio.to_thread(tree.list_files, c.e.places.project)
        _listing = time.monotonic(), names
    found = await asyncio.to_thread(tree.complete, _listing[1], ask.typed)
    return [name for name in found if not c.e.is_secret(name)]


async def check_plan(c: Connection, ask: m.CheckPlan) -> Plan:
    spellings = c.e.read_catalog().spellings()
    return await asyncio.to_thread(plans.load, c.e.places.project / ask.path, spellings)


def _saved_plan(e: Engine, path: Path, plan: Plan | Problem) -> m.SavedPlan:
    if isinstance(plan, Problem):
        return m.SavedPlan(str(path), path.stem, 0, 0, str(plan))
    done = sum(task.done for task in plan.tasks)
    last = last_run(e, str(path))
    status = "finished" if done == len(plan.tasks) else "paused" if done or last else "new"
    if last and last.state not in ENDED:
        status = "paused" if last.paused(time.time()) else "active"
    return m.SavedPlan(
        str(path), plan.title, done, len(plan.tasks), status, last.id if last else None
    )


async def saved_plans(c: Connection, ask: m.Plans) -> list[m.SavedPlan]:
    spellings = c.e.read_catalog().spellings()

    def read(path: Path) -> Plan | Problem:
        try:
            return plans.load(path, spellings)
        except Problem as problem:
            return problem

    paths = plans.saved(c.e.places.shared)
    return [_saved_plan(c.e, path, await asyncio.to_thread(read, path)) for path in paths]
