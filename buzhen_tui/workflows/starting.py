"""Starts runs: checks the request, casts the workflow, prepares a worktree, takes offers."""

import asyncio
import math
from functools import partial
from pathlib import Path

import msgspec

from buzhen_tui.core.errors import Problem, unknown
from buzhen_tui.core.models import base_of
from buzhen_tui.core.records import Limits, Run
from buzhen_tui.core.results import MAX_PROMPT, Estimate, Options, Outcome
from buzhen_tui.engine.engine import Engine
from buzhen_tui.engine.flow import Flow
from buzhen_tui.engine.lanes import MAX_LANES
from buzhen_tui.engine.setup import Setup
from buzhen_tui.project import worktrees
from buzhen_tui.workflows import orchestrator
from buzhen_tui.workflows.base import ALONE, Cast, Draft, Workflow, cast_of
from buzhen_tui.workflows.table import SEQUELS, WORKFLOWS

AMOUNTS = ("tokens", "minutes", "run_tokens", "run_minutes", "max_cost", "parallel")


def install(engine: Engine) -> None:
    engine.runs.programs |= {name: partial(_play, w) for name, w in WORKFLOWS.items()}
    engine.runs.programs |= SEQUELS
    orchestrator.install(engine)


def check_text(text: str, asks: str | None) -> None:
    if len(text.encode()) > MAX_PROMPT:
        raise Problem("That text is over the limit of 1 MB. Put it in a file, and name the file.")
    if asks and not text.strip():
        raise Problem(f"The text is empty. Give {asks}.")


def check_options(options: Options) -> None:
    for name in AMOUNTS:
        if (value := getattr(options, name)) is not None and not 0 < value < math.inf:
            raise Problem(f"--{name.replace('_', '-')} must be more than 0, not {value}.")
    if (options.parallel or 0) > MAX_LANES:
        raise Problem(f"--parallel is at most {MAX_LANES}, the limit of lanes at once.")
    if options.commit_each and not options.worktree:
        raise Problem("--commit-each needs --worktree: only you commit in your own tree.")


async def _cast(
    e: Engine, env: dict[str, str], name: str, text: str, options: Options
) -> tuple[Setup, Cast, Limits]:
    if name not in WORKFLOWS:
        raise Problem(unknown("workflow", name, WORKFLOWS))
    check_text(text, WORKFLOWS[name].asks)
    check_options(options)
    setup = await Setup.take(e, env)
    cast = await WORKFLOWS[name].cast(Draft(e, setup, text, options))
    return setup, cast, setup.run_limits(cast.limits, options)


async def preview(
    e: Engine, env: dict[str, str], name: str, text: str, options: Options
) -> Estimate:
    _, cast, limits = await _cast(e, env, name, text, options)
    priced = all(e.host.model(base_of(model)).price for _, model in cast.seats)
    return Estimate(
        cast.seats,
        limits.cost if priced else None,
        int(limits.tokens or 0),
        (limits.seconds or 0) / 60,
        cast.independent,
        cast.note or ("" if cast.independent else ALONE),
    )


async def start(e: Engine, env: dict[str, str], name: str, text: str, options: Options) -> str:
    setup, cast, limits = await _cast(e, env, name, text, options)
    e.journal.mend()
    e.lanes.need_room(1)
    run_id = e.board.new_id(Run)
    root, branch = e.places.project, None
    if options.worktree:
        root = e.places.state / "worktrees" / run_id
        branch = await asyncio.to_thread(worktrees.create, e.places.project, root, run_id)
    title = cast.title or text or name
    with e.journal.atomic():
        e.runs.create(run_id, setup, name, title, options, limits, root=root, branch=branch)
        e.runs.branch(run_id, name, msgspec.json.encode(cast).decode())
    e.journal.mend()
    return run_id


async def _play(workflow: Workflow, flow: Flow) -> Outcome | None:
    if flow.run.branch and (command := flow.setup.settings.setup):
        ran = await flow.command("setup", command, trusted=True)
        if not ran.ok:
            flow.remember("setup", None)
            raise Problem(f"The worktree's setup `{command}` failed:\n{ran.output[-2000:]}")
    return await workflow.play(flow, cast_of(flow))


async def take(e: Engine, env: dict[str, str], run_id: str, name: str) -> str:
    """An offer either starts a workflow on the run's plan, or goes on within the run."""
    run = e.board.run(run_id)
    outcome = e.runs.outcome(run) or Outcome()
    if name not in (offers := [offer.name for offer in outcome.offers]):
        raise Problem(f"{run.id} has an {unknown('offer', name, offers)}")
    if run.state not in ("done", "failed"):
        raise Problem(f"{run.id} is {run.state}. Let it end first.")
    if name in WORKFLOWS:
        plan = outcome.plan and str(Path(e.places.project, outcome.plan))
        text = plan if name == "execute" and plan else outcome.markdown
        revised = plan if name == "plan" else None
        if revised:
            text = f"Replan what remains, in the light of this report:\n\n{text}"
        return await start(e, env, name, text, Options(plan=revised, detach=True))
    e.runs.setups[run.id] = await Setup.take(e, env)
    e.runs.branch(run.id, name, e.runs.branches(run.id)[0].text)
    return run.id
