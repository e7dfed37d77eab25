"""Runs in the form of `status --json`, which users' scripts rely on."""

import asyncio
import time
from typing import Any

from buzhen_tui.api import messages as m
from buzhen_tui.core import words
from buzhen_tui.core.records import ENDED, Item, Lane, Run, Used, number
from buzhen_tui.core.results import Outcome
from buzhen_tui.engine import history
from buzhen_tui.engine.engine import Engine
from buzhen_tui.engine.journal import run_of
from buzhen_tui.server.connection import Connection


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
        "paused": run.paused(now),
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
    runs = {run.id for run in c.e.board.runs.values() if run.state not in ENDED}
    runs.update(history.runs(c.e.journal, ask.last))
    shown = []
    for run in sorted(runs, key=number):
        shown.append(_run_json(c.e, run))
        if len(shown) % 50 == 0:
            await asyncio.sleep(0)  # the gate must not wait for a long history
    return shown
