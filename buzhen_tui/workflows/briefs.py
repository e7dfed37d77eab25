"""A task as a model states it, as a lane is briefed on it, and as that lane reports it."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta, Struct

from buzhen_tui.catalog.agents import ORCHESTRATOR
from buzhen_tui.catalog.catalog import Catalog
from buzhen_tui.catalog.models import LADDER
from buzhen_tui.core.errors import Problem, unknown
from buzhen_tui.core.graph import Task, ordered
from buzhen_tui.core.words import gist
from buzhen_tui.engine.reports import Report
from buzhen_tui.workflows.base import Text, about

MAX_REPORTS = 24_000  # characters of other tasks' reports in one brief


class Work(Report, frozen=True):
    status: Annotated[Literal["done", "blocked"], about("`done` only if all of it is done")]
    summary: Annotated[Text, about("The answer or the changes, what was verified, what is open")]


def inside(patterns: Iterable[str], project: Path) -> tuple[str, ...]:
    """File patterns from the project's top. Raises `Problem` for one that leaves it."""
    kept = []
    for pattern in patterns:
        relative = os.path.relpath(os.path.join(project, os.path.expanduser(pattern)), project)
        if not pattern.strip() or relative.split("/")[0] == "..":
            raise Problem(
                f"{pattern!r} is outside the project. Give paths or patterns from its top, "
                "such as src/limit.py or src/routes/**."
            )
        kept.append("**" if relative == "." else relative)
    return tuple(kept)


class Spec(Struct, frozen=True):
    """A task as a model states it. All may be missing, so that the error can say what to add."""

    id: Annotated[str, about("For `needs`: T1, T2…")] = ""
    agent: str = ""
    title: str = ""
    goal: Annotated[str, about("All that the agent must know to do it")] = ""
    outcome: str = ""
    files: Annotated[tuple[str, ...], about("Paths or globs that it will change")] = ()
    needs: tuple[str, ...] = ()
    verify: Annotated[str, about("A command that passes only when it is done")] = ""
    must_do: tuple[str, ...] = ()
    must_not_do: tuple[str, ...] = ()
    context: str = ""
    review: bool = False
    tier: str = ""
    skills: tuple[str, ...] = ()
    tokens: Annotated[int, Meta(ge=0)] = 0
    minutes: Annotated[float, Meta(ge=0)] = 0


def _task(spec: Spec, place: int, catalog: Catalog, project: Path, skills: Sequence[str]) -> Task:
    agents = catalog.workers()
    if not spec.agent.strip():
        raise Problem(f"it names no agent. Set `agent` to one of: {', '.join(agents)}.")
    if (agent := catalog.agent(spec.agent).name) == ORCHESTRATOR:
        raise Problem(f"the orchestrator takes no tasks. Choose from: {', '.join(agents)}.")
    if not spec.goal.strip():
        raise Problem("its `goal` is empty. Say what the agent is to do.")
    if spec.tier and spec.tier not in LADDER:
        raise Problem(unknown("tier", spec.tier, LADDER))
    if wrong := [skill for skill in spec.skills if skill not in skills]:
        raise Problem(unknown("skill", wrong[0], skills))
    return Task(
        spec.id.strip() or f"T{place}",
        gist(spec.title or spec.goal, 120),
        agent=agent,
        files=inside(spec.files, project),
        needs=tuple(dict.fromkeys(need.strip() for need in spec.needs)),
        verify=spec.verify.strip() or None,
        review=spec.review,
        brief=spec.goal,
        outcome=spec.outcome,
        must_do=spec.must_do,
        must_not_do=spec.must_not_do,
        context=spec.context,
        tier=next((tier for tier in LADDER if tier == spec.tier), None),
        skills=spec.skills,
        tokens=spec.tokens or None,
        minutes=spec.minutes or None,
    )


def tasks_of(
    specs: Sequence[Spec], catalog: Catalog, project: Path, skills: Sequence[str] = ()
) -> list[Task]:
    """Raises `Problem` with the fix and the valid choices."""
    tasks = []
    for place, spec in enumerate(specs, 1):
        try:
            tasks.append(_task(spec, place, catalog, project, skills))
        except Problem as problem:
            raise Problem(f"Task {place}: {problem}") from None
    ordered(tasks)
    return tasks


def _list(items: Iterable[str]) -> str:
    return "\n".join(f"- {item}" for item in items if item)


def brief(
    task: Task,
    *,
    tools: Sequence[str],
    writes: bool,
    verify: str | None,
    reports: Sequence[str],
    notes: str,
) -> str:
    own = "" if task.files in ((), ("**",)) else ", ".join(task.files)
    share = MAX_REPORTS // max(1, len(reports))
    must = [
        *task.must_do,
        f"Work in: {own}" if own else "",
        "Report `blocked`, with the reason, if you cannot finish.",
    ]
    must_not = [
        *task.must_not_do,
        "Do not go beyond the task, or delete, skip or weaken a test." if writes else "",
        "Do not commit." if writes else "Do not change any file.",
    ]
    context = [task.context, *(r[:share] for r in reports), notes and f"Notes so far:\n{notes}"]
    outcome = [task.outcome, verify and f"`{verify}` passes. It is run again when you report."]
    sections = {
        "TASK": f"{task.title}\n\n{task.brief}",
        "EXPECTED OUTCOME": "\n".join(filter(None, outcome)) or "The task is done, and reported.",
        "REQUIRED TOOLS": ", ".join(tools),
        "MUST DO": _list(must),
        "MUST NOT DO": _list(must_not),
        "CONTEXT": "\n\n".join(filter(None, context)) or "None.",
    }
    return "\n\n".join(f"## {name}\n{body.strip()}" for name, body in sections.items())
