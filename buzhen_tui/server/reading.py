"""Requests that only look: status, history, spending, transcripts, plans."""

import asyncio
import json
import time
from pathlib import Path
from typing import Any

from buzhen_tui.api import messages as m
from buzhen_tui.core import words
from buzhen_tui.core.errors import Problem
from buzhen_tui.core.graph import Plan
from buzhen_tui.core.records import FINISHED, Item, Lane, Run, Used, number
from buzhen_tui.core.results import Entry, Options, Outcome
from buzhen_tui.engine.control import STALE_SECONDS
from buzhen_tui.engine.engine import Engine
from buzhen_tui.engine.journal import run_of
from buzhen_tui.engine.setup import Setup
from buzhen_tui.project import plans, tree
from buzhen_tui.server.connection import Connection, update_of
from buzhen_tui.workflows.base import Draft
from buzhen_tui.workflows.table import MORE, WORKFLOWS

RUNS = "SELECT id FROM records WHERE kind = 'Run' AND n < ? ORDER BY n DESC LIMIT ?"
SEARCH = """SELECT id FROM records AS r WHERE kind = 'Run' AND n < ?1 AND NOT EXISTS (
    SELECT 1 FROM json_each(?3) AS word WHERE NOT (
        EXISTS (SELECT 1 FROM memos WHERE run = r.id AND instr(lower(value), word.value)
                AND (key IN ('branches', 'outcome') OR key LIKE 'answer:%'))
        OR EXISTS (SELECT 1 FROM records WHERE run = r.id AND instr(lower(
            json_extract(CAST(body AS TEXT), '$.title') || ' ' || id), word.value))))
    ORDER BY n DESC LIMIT ?2"""
ALL = 2**62
LISTING_SECONDS = 10
_listing: tuple[float, list[str]] = (-LISTING_SECONDS, [])


def _spent(used: Used) -> dict[str, Any]:
    return {
        "tokens": used.tokens,
        "estimated": used.estimated,
        "billed_tokens": used.billed,
        "cost": None if used.unpriced and not used.cost else round(used.cost, 6),
        "cost_text": words.cost(used),
        "requests": used.steps,
    }


def _lane_json(lane: Lane, now: float) -> dict[str, Any]:
    fields = ("id", "agent", "model", "title", "state", "reason", "activity", "warning", "note")
    return {name: getattr(lane, name) for name in (*fields, "parent", "session")} | {
        **_spent(lane.used),
        "token_budget": lane.limits.tokens and int(lane.limits.tokens),
        "seconds": round(lane.clock.read(now), 1),
        "seconds_budget": lane.limits.seconds,
        "files": lane.claimed or lane.files,
    }


def _run_json(e: Engine, run_id: str) -> dict[str, Any]:
    rows, now = e.board.rows(run_id), time.time()
    run = next(row for row in rows if isinstance(row, Run))
    items = [row for row in rows if isinstance(row, Item) and row.answer is None]
    outcome = e.runs.outcome(run) or Outcome()
    fields = ("id", "state", "reason", "workflow", "title", "kind", "started", "branch")
    return {name: getattr(run, name) for name in (*fields, "refused", "questions")} | {
        **_spent(run.used),
        "token_budget": run.limits.tokens and int(run.limits.tokens),
        "cost_limit": run.limits.cost,
        "seconds": round(run.clock.read(now), 1),
        "paused": run.state not in FINISHED and now - run.updated > STALE_SECONDS,
        "result": outcome.result,
        "saved": outcome.saved,
        "inbox": [
            {name: getattr(i, name) for name in ("id", "lane", "kind", "text", "why", "choices")}
            for i in items
        ],
        "lanes": [_lane_json(row, now) for row in rows if isinstance(row, Lane)],
    }


async def status(c: Connection, ask: m.Status) -> list[dict[str, Any]]:
    if ask.run:
        one = _run_json(c.e, run_of(c.e.board.named(ask.run)))
        for lane in one["lanes"]:
            lane["answer"] = c.e.journal.recall(one["id"], f"answer:{lane['id']}", str)
        return [one]
    runs = {run for (run,) in c.e.journal.query(RUNS, ALL, ask.last or -1)}
    runs |= {
        run.id for run in c.e.board.runs.values() if run.state in ("running", "waiting", "frozen")
    }
    shown = []
    for run in sorted(runs, key=number):
        shown.append(_run_json(c.e, run))
        if len(shown) % 50 == 0:
            await asyncio.sleep(0)  # the gate must not wait for a long history
    return shown


async def history(c: Connection, ask: m.History) -> m.Update:
    sought = json.dumps(ask.words.lower().split())
    found = c.e.journal.query(SEARCH, number(ask.before) if ask.before else ALL, ask.limit, sought)
    return update_of(row for (run,) in found for row in c.e.board.rows(run))


async def timeline(c: Connection, ask: m.Timeline) -> list[m.Span]:
    query = """SELECT id, state, at, lead(at) OVER (PARTITION BY id ORDER BY seq) FROM events
        WHERE run = ? AND state NOT NULL ORDER BY seq"""
    return [m.Span(*row) for row in c.e.journal.query(query, c.e.board.run(ask.run).id)]


async def spending(c: Connection, ask: m.Spending) -> m.Spent:
    def by(what: str) -> dict[str, Used]:
        sums = "sum(tokens), sum(billed), sum(cost), sum(steps), max(estimated), sum(unpriced)"
        rows = c.e.journal.query(
            f"SELECT {what}, {sums} FROM spending GROUP BY 1 HAVING sum(steps)"
        )
        return {key: Used(t, b, cost, s, bool(guess), u) for key, t, b, cost, s, guess, u in rows}

    return m.Spent(by("agent"), by("model"), by("date(at, 'unixepoch', 'localtime')"))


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
    prompts = """SELECT json_extract(json_extract(value, '$[0].text'), '$.text') FROM records
        JOIN memos ON memos.run = id AND key = 'branches' WHERE kind = 'Run'
        AND json_extract(value, '$[0].program') = 'task' ORDER BY n DESC LIMIT 50"""
    return m.Choices(
        tuple(m.AgentInfo(a.name, a.description, a.mode, model(a.name)) for a in agents),
        tuple(m.WorkflowInfo(n, WORKFLOWS[n].summary, WORKFLOWS[n].asks) for n in MORE),
        tuple(setup.chooser.chosen()),
        tuple(setup.chooser.others()),
        tuple(dict.fromkeys(text for (text,) in c.e.journal.query(prompts))),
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
    last = e.journal.recall("", f"plan:{path}", str)
    status = "finished" if done == len(plan.tasks) else "paused" if done or last else "new"
    if last and (run := e.board.run(last)).state in ("running", "waiting", "frozen"):
        status = "active" if time.time() - run.updated < STALE_SECONDS else "paused"
    return m.SavedPlan(str(path), plan.title, done, len(plan.tasks), status, last)


async def saved_plans(c: Connection, ask: m.Plans) -> list[m.SavedPlan]:
    spellings = c.e.read_catalog().spellings()

    def read(path: Path) -> Plan | Problem:
        try:
            return plans.load(path, spellings)
        except Problem as problem:
            return problem

    paths = plans.saved(c.e.places.shared)
    return [_saved_plan(c.e, path, await asyncio.to_thread(read, path)) for path in paths]
