"""A task's brief, in the six sections that every delegated lane gets, and the report it gives."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated, Literal

from buzhen_tui.core.errors import Problem
from buzhen_tui.core.graph import Task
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
