"""Starts runs: checks the request, casts the workflow, prepares a worktree, takes offers."""

import asyncio
import math
from functools import partial
from pathlib import Path

import msgspec
from msgspec.structs import replace

from buzhen_tui.core.errors import Problem, unknown
from buzhen_tui.core.ledger import over
from buzhen_tui.core.models import base_of
from buzhen_tui.core.records import FINISHED, Run
from buzhen_tui.core.results import MAX_PROMPT, Estimate, Options, Outcome
from buzhen_tui.engine.engine import Engine
from buzhen_tui.engine.flow import Flow
from buzhen_tui.engine.lanes import MAX_LANES
from buzhen_tui.engine.setup import Setup, run_flags
from buzhen_tui.opencode.risks import project_risks
from buzhen_tui.project import worktrees
from buzhen_tui.workflows import orchestrator
from buzhen_tui.workflows.base import ALONE, Cast, Draft, Workflow, cast_of, first_cast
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


async def cast(
    e: Engine, env: dict[str, str], name: str, text: str, options: Options
) -> tuple[Setup, Cast]:
    """Raises `Problem` for all that can be known to be wrong before a token is spent."""
    if name not in WORKFLOWS:
        raise Problem(unknown("workflow", name, WORKFLOWS))
    check_text(text, WORKFLOWS[name].asks)
    check_options(options)
    setup = await Setup.take(e, env)
    return setup, await WORKFLOWS[name].cast(Draft(e, setup, text, options))


def estimate(setup: Setup, cast: Cast, options: Options, *, propose: bool) -> Estimate:
    limits = setup.run_limits(cast.limits, options)
    if propose:
        limits = over(over(limits, cast.proposed), run_flags(options))
    priced = all(setup.e.host.model(base_of(model)).price for _, model in cast.seats)
    return Estimate(
        cast.seats,
        limits.cost if priced else None,
        int(limits.tokens or 0),
        (limits.seconds or 0) / 60,
        cast.independent,
        cast.note or ("" if cast.independent else ALONE),
    )


async def start(setup: Setup, name: str, cast: Cast, options: Options) -> str:
    e = setup.e
    e.journal.mend()
    e.lanes.need_room(1)
    run_id = e.board.new_id(Run)
    root, branch = Path(cast.root or e.places.project), None
    if options.worktree:
        root = e.places.state / "worktrees" / run_id
        branch = await asyncio.to_thread(_worktree, e.places.project, root, run_id, setup.trusted)
    title, limits = cast.title or cast.text or name, setup.run_limits(cast.limits, options)
    with e.journal.atomic():
        e.runs.create(run_id, setup, name, title, options, limits, root=root, branch=branch)
        e.runs.branch(run_id, name, msgspec.json.encode(cast).decode())
    e.journal.mend()
    return run_id


def _worktree(project: Path, root: Path, run: str, trusted: bool) -> str:
    """It starts from HEAD, which may hold plugins that the user has never been shown."""
    branch = worktrees.create(project, root, run)
    for path, _ in project_risks(root) if trusted else ():
        seen = project / path.relative_to(root) if path.is_relative_to(root) else path
        if not (seen.is_file() and seen.read_bytes() == path.read_bytes()):
            worktrees.remove(project, root, branch)
            raise Problem(
                f"{seen} runs code, and differs from the committed one that a worktree would "
                "use. Commit or restore it first."
            )
    return branch


async def _play(workflow: Workflow, flow: Flow) -> Outcome | None:
    if flow.run.branch and (command := flow.setup.settings.setup):
        ran = await flow.command("setup", command, trusted=True)
        if not ran.ok:
            flow.remember("setup", None)
            raise Problem(f"The worktree's setup `{command}` failed:\n{ran.output[-2000:]}")
    return await workflow.play(flow, cast_of(flow))


def offered(e: Engine, run_id: str, name: str) -> Outcome:
    run = e.board.run(run_id)
    outcome = e.runs.outcome(run) or Outcome()
    if name not in (offers := [offer.name for offer in outcome.offers]):
        raise Problem(f"{run.id} has an {unknown('offer', name, offers)}")
    if run.state not in FINISHED:
        raise Problem(f"{run.id} is {run.state}. Let it end first.")
    return outcome


def next_run(name: str, outcome: Outcome) -> tuple[str, Options]:
    """The text and options for an offer that is a workflow of its own."""
    if name == "execute" and outcome.plan:
        return outcome.plan, Options(detach=True)
    lead = "Replan what remains, in the light of this report:" if outcome.plan else "Carry out:"
    return f"{lead}\n\n{outcome.markdown}", Options(plan=outcome.plan, detach=True)


def home_of(e: Engine, run_id: str) -> str:
    """The run within which an offer goes on."""
    home = e.board.run(first_cast(e, run_id).home or run_id)
    if not Path(home.root).is_dir():
        raise Problem(f"The worktree of {home.id} is gone. To go on from here: review {home.id}.")
    return home.id


def sequel(e: Engine, run: Run, name: str) -> None:
    """Takes an offer, which is then gone."""
    outcome, home = offered(e, run.id, name), home_of(e, run.id)
    left = tuple(offer for offer in outcome.offers if offer.name != name)
    cast = replace(first_cast(e, run.id), previous=outcome)
    with e.journal.atomic():
        e.journal.remember(run.id, "outcome", replace(outcome, offers=left))
        e.board.change(run, results=run.results + 1)
        e.runs.branch(home, name, msgspec.json.encode(cast).decode())
