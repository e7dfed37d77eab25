"""Requests about the files that lanes changed: diff, undo, commit, land."""

import asyncio
from pathlib import Path

import msgspec

from buzhen_tui.api import messages as m
from buzhen_tui.core.errors import Problem
from buzhen_tui.core.records import ENDED, Lane, Run, number
from buzhen_tui.core.results import Diff
from buzhen_tui.core.words import plural
from buzhen_tui.engine.engine import Engine
from buzhen_tui.project import worktrees
from buzhen_tui.server.connection import Connection
from buzhen_tui.workflows.base import first_cast
from buzhen_tui.workflows.review import Subject


def _whose(e: Engine, row_id: str | None) -> tuple[Run | Lane, str, list[str] | None]:
    if not (row_id or e.board.runs):
        raise Problem("Nothing has run in this project yet, so there are no changes.")
    named = e.board.named(row_id or max(e.board.runs, key=number))
    return (named, named.run, [named.id]) if isinstance(named, Lane) else (named, named.id, None)


def _need_rest(named: Run | Lane, doing: str) -> None:
    if named.state not in ENDED:
        raise Problem(f"{named.id} is {named.state}. Stop it, or let it end, before you {doing}.")


async def changes(c: Connection, ask: m.Changes) -> Diff:
    _, run, lanes = _whose(c.e, ask.id)
    return await asyncio.to_thread(c.e.tracker.diff, run, lanes)


async def judged(c: Connection, ask: m.Judged) -> Diff:
    run = c.e.board.run(ask.run)
    if run.workflow != "review":
        raise Problem(f"{run.id} is not a review.")
    return msgspec.convert(first_cast(c.e, run.id).data, Subject).diff


async def undo(c: Connection, ask: m.Undo) -> m.Undoing:
    named, run, lanes = _whose(c.e, ask.id)
    _need_rest(named, "undo it")
    undone = await asyncio.to_thread(c.e.tracker.undo, run, lanes, paths=ask.paths, confirmed=False)
    for later in undone.later:
        _need_rest(c.e.board.lane(later), f"undo {named.id}, whose files it has changed")
    if ask.confirmed:
        await asyncio.to_thread(c.e.tracker.undo, run, lanes, paths=ask.paths, confirmed=True)
        for lane in c.e.board.of(run, Lane):
            if lane.keeps and lane.id in (lanes or [lane.id]):  # its check is no longer true
                c.e.board.change(lane, nudges=lane.nudges + 1)
        c.e.audit("redo" if undone.redo else "undo", run, of=named.id, files=len(undone.paths))
    return m.Undoing(undone.paths, undone.later, undone.redo)


async def commit(c: Connection, ask: m.Commit) -> str:
    named, run, lanes = _whose(c.e, ask.id)
    _need_rest(named, "commit it")
    message = ask.message or named.title
    made = await asyncio.to_thread(c.e.tracker.commit, run, lanes, message)
    return f"Committed the changes of {named.id} as {made}."


async def land(c: Connection, ask: m.Land) -> str:
    run = c.e.board.run(_whose(c.e, ask.run)[1])
    if not run.branch:
        raise Problem(f"{run.id} has no worktree to land: its changes are in your tree already.")
    for other in (other for other in c.e.board.runs.values() if other.root == run.root):
        _need_rest(other, f"land {run.id}")  # a review may be reading the worktree
    where = c.e.places.project, Path(run.root), run.branch, c.e.tracker.changed(run.id)
    landed = await asyncio.to_thread(worktrees.land, *where)
    said = f"Landed {plural(len(landed), 'file')} of {run.id}."
    if not await asyncio.to_thread(worktrees.remove, *where):
        return f"{said} Its worktree {run.root} still holds work, so it stays."
    c.e.board.change(run, branch=None)
    return f"{said} Its worktree is removed."
