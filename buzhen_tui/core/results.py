"""What a run is asked for, and what it hands back."""

from collections.abc import Iterable
from typing import Any, Literal

from msgspec import Struct

from buzhen_tui.core.records import Effort
from buzhen_tui.core.words import visible

MAX_PROMPT = 2**20  # bytes


class Options(Struct, frozen=True, omit_defaults=True):
    agent: str | None = None
    files: tuple[str, ...] = ()  # patterns, relative to the project
    models: tuple[str, ...] = ()
    effort: Effort | None = None
    attachments: tuple[str, ...] = ()  # absolute paths
    plan: str | None = None  # for `plan`: the saved plan to revise
    tokens: int | None = None
    minutes: float | None = None
    run_tokens: int | None = None
    run_minutes: float | None = None
    max_cost: float | None = None
    parallel: int | None = None
    allow: tuple[str, ...] = ()
    unattended: bool = False
    detach: bool = False
    worktree: bool = False
    commit_each: bool = False
    review: bool = True
    yes: bool = False  # answers the workflow's confirmations

    @property
    def model(self) -> str | None:
        """The user's choice, for a workflow that takes one."""
        return next(iter(self.models), None)


class Finding(Struct, frozen=True):
    severity: Literal["critical", "major", "minor"]
    path: str
    line: int
    text: str


class Column(Struct, frozen=True):
    """One of several answers that are shown side by side."""

    title: str
    text: str


class Offer(Struct, frozen=True):
    """A next step that the user can take with one key."""

    name: str
    label: str


class Outcome(Struct, frozen=True, omit_defaults=True):
    ok: bool = True
    result: Any = None  # `result` in the JSON: the final answer, or the workflow's report
    markdown: str = ""  # the whole report, as it is printed and saved
    reason: str | None = None  # why it is not ok
    findings: tuple[Finding, ...] = ()
    columns: tuple[Column, ...] = ()
    offers: tuple[Offer, ...] = ()  # the likeliest first
    saved: str | None = None  # the Markdown file, relative to the project
    plan: str | None = None  # the plan file that it wrote or ran
    prose: str | None = None  # the report less its title, findings and columns, where that differs

    @property
    def own_text(self) -> str:
        """What to show beside the run's title, the findings and the columns."""
        return self.markdown if self.prose is None else self.prose


class Estimate(Struct, frozen=True):
    """Shown before a workflow starts."""

    seats: tuple[tuple[str, str], ...]  # agent and model
    max_cost: float | None  # None where a model has no price
    run_tokens: int
    run_minutes: float
    independent: bool = True
    note: str = ""


class Entry(Struct, frozen=True, omit_defaults=True):
    """One block of a transcript. A later entry with the same id replaces it, or adds to it."""

    id: str
    kind: Literal["user", "text", "reasoning", "tool", "error"]
    text: str  # for a tool, one line: `edit src/limit.py`, `$ pytest`
    detail: str = ""  # the end of a tool's output, or its error
    status: Literal["running", "ok", "failed"] = "ok"
    append: bool = False


class FileDiff(Struct, frozen=True):
    path: str
    status: Literal["added", "modified", "deleted", "renamed"]
    patch: str = ""  # hunks from the first `@@`; empty for a binary or secret file
    added: int = 0
    removed: int = 0
    old_path: str | None = None
    binary: bool = False
    secret: bool = False  # shown by name only

    @property
    def heading(self) -> str:
        """What stands above the patch. Where that is not shown, `git apply` skips the file."""
        old, new = (
            visible(p).replace("\n", "\\n") for p in (self.old_path or self.path, self.path)
        )
        if self.secret or self.binary:
            what = f"renamed from {old}" if self.old_path else self.status
            return f"{'Secret' if self.secret else 'Binary'} file {new} {what}, not shown\n"
        if self.status == "modified" and not self.patch:
            return f"Only the mode of {new} changed\n"
        source, target, note = {
            "added": ("/dev/null", f"b/{new}", "new file mode 100644\n"),
            "deleted": (f"a/{old}", "/dev/null", "deleted file mode 100644\n"),
            "renamed": (f"a/{old}", f"b/{new}", f"rename from {old}\nrename to {new}\n"),
            "modified": (f"a/{old}", f"b/{new}", ""),
        }[self.status]
        sides = f"--- {source}\n+++ {target}\n" if self.patch else ""
        return f"diff --git a/{old} b/{new}\n{note}{sides}"


def unified(files: Iterable[FileDiff]) -> str:
    return "".join(file.heading + file.patch for file in files)


class Diff(Struct, frozen=True):
    files: tuple[FileDiff, ...] = ()
    apart: tuple[FileDiff, ...] = ()  # changed meanwhile, but by no lane that we know of
