"""Checks each thing that a run needs, and gives the fix for what is missing."""

import shutil
import sys
from collections.abc import AsyncIterator, Iterator

from buzhen_tui.api.messages import Check
from buzhen_tui.catalog.agents import ORCHESTRATOR
from buzhen_tui.catalog.files import SETTINGS
from buzhen_tui.core.errors import Problem
from buzhen_tui.core.words import plural
from buzhen_tui.engine.engine import Engine
from buzhen_tui.engine.setup import Setup
from buzhen_tui.engine.starter import Standing
from buzhen_tui.opencode import program

GET = "brew install" if sys.platform == "darwin" else "sudo apt-get install"


def _failed(name: str, problem: Problem) -> Check:
    cause, _, fix = str(problem).partition(". ")
    return Check(name, "failed", cause, fix)


async def _opencode(e: Engine, env: dict[str, str]) -> AsyncIterator[Check]:
    """Each of these needs the one before it."""
    name = "settings"
    try:
        e.read_catalog()
        yield Check(name, "ok", str(e.places.config / SETTINGS))
        name = "opencode"
        found = program.find(env, e.places.state)
        yield Check(name, "ok", f"{found} at {found.path}")
        name = "trust"
        standing = Standing.of(e.places)
        said = "trusted" if standing.trusted() else "its own config is ignored"
        yield Check(name, "ok", said if standing.risks else "the project brings no code to run")
        name = "relay"
        setup = await Setup.take(e, env)
        yield Check(name, "ok", "loaded, and reported in")
        name = "models"
        first = setup.chooser.choose(setup.catalog.agents[ORCHESTRATOR])[0]
        yield Check(name, "ok", f"{plural(len(e.host.models), 'model')}; tasks start on {first}")
    except Problem as problem:
        yield _failed(name, problem)
        return
    if gone := setup.chooser.gone():
        fix = "See `buzhen-tui preset status`, and change those entries or log in to the provider."
        yield Check("preset", "warning", f"no model fits {', '.join(gone)}", fix)
    else:
        yield Check("preset", "ok", setup.settings.preset)


def _programs(env: dict[str, str]) -> Iterator[Check]:
    for name, file, without in (
        ("git", "git", "reviews of commits, `commit` and worktrees do not work"),
        ("ripgrep", "rg", "opencode must download it before it can search"),
    ):
        if path := shutil.which(file, path=env.get("PATH")):
            yield Check(name, "ok", path)
        else:
            yield Check(name, "warning", f"not on PATH, so {without}", f"Run `{GET} {name}`.")


def _terminal(env: dict[str, str]) -> Check:
    term = env.get("TERM", "")
    locale = env.get("LC_ALL") or env.get("LC_CTYPE") or env.get("LANG", "")
    if term in ("", "dumb"):
        return Check("terminal", "warning", "none that the cockpit can draw on", "Set TERM.")
    if "utf" not in locale.lower():
        return Check("terminal", "warning", f"{term}, not set to UTF-8", "Set LANG=C.UTF-8.")
    return Check("terminal", "ok", f"{term}, {env.get('COLORTERM') or 'indexed colour'}")


async def examine(e: Engine, env: dict[str, str]) -> AsyncIterator[Check]:
    async for check in _opencode(e, env):
        yield check
    for check in _programs(env):
        yield check
    if isinstance(why := await e.shell.sandbox(), str):
        fix = (
            "macOS has none. Approve your test and build commands once, for the project."
            if sys.platform == "darwin"
            else f"Run `{GET} bubblewrap`, allow user namespaces, and leave `sandbox` at auto."
        )
        yield Check("sandbox", "warning", f"{why}, so commands need approval", fix)
    else:
        yield Check("sandbox", "ok", "bubblewrap: a write outside failed, and one inside worked")
    yield _terminal(env)
    yield Check("approvals", "ok", str(e.approvals.file))
    yield Check("log", "ok", str(e.places.log))
