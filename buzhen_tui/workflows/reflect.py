"""reflect: finds work that repeats, and proposes the smallest agent, command or rule for it."""

from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta, Struct
from msgspec.structs import asdict

from buzhen_tui.catalog.agents import load_agents
from buzhen_tui.core.errors import Problem
from buzhen_tui.core.records import Run
from buzhen_tui.core.results import Outcome
from buzhen_tui.core.words import gist
from buzhen_tui.engine.flow import Flow
from buzhen_tui.engine.history import runs as latest_runs
from buzhen_tui.engine.reports import Report
from buzhen_tui.project import contents
from buzhen_tui.project.shared import slug
from buzhen_tui.workflows.base import (
    Cast,
    Draft,
    Text,
    Workflow,
    about,
    fenced,
    saved,
    section,
    trial,
)

ORACLE = "bz-oracle"
LAST = 50
HOW = (
    "Find work that repeats in this project's history. For each, propose the smallest thing that "
    "would save it: a rule (a line for AGENTS.md), a command (a prompt to reuse), or an agent "
    "(Markdown, with `description`, `mode` and `tier` as front matter). Proposing nothing is fine."
)


class Idea(Struct, frozen=True):
    kind: Literal["rule", "command", "agent"]
    name: Text
    content: Text
    evidence: Annotated[tuple[str, ...], Meta(min_length=2), about("The runs or sessions")]


class Reflected(Report, frozen=True):
    summary: Text
    proposals: Annotated[tuple[Idea, ...], Meta(max_length=5)] = ()


async def cast(draft: Draft) -> Cast:
    e = draft.e
    rows = (row for run in latest_runs(e.journal, LAST) for row in e.board.rows(run))
    runs = [r for r in rows if isinstance(r, Run) and r.workflow != "reflect"]
    history = [f"{run.id} ({run.workflow}, {run.state}): {run.title}" for run in runs]
    mask = draft.setup.secrets(e.places.project).mask
    asked = await (await e.host.ready()).requests(LAST)
    history += [
        f"session {n}: {gist(' '.join(mask(t).split()), 300)}" for n, t in enumerate(asked, 1)
    ]
    if len(history) < 2:
        raise Problem("This project has fewer than two runs or sessions, so nothing repeats yet.")
    return Cast("", (draft.lead(ORACLE),), "Reflection", data=history)


def _file(project: Path, idea: Idea) -> Path:
    folder = {"agent": ".bu-zhen/agents", "command": ".opencode/commands"}.get(idea.kind)
    file = project / folder / f"{slug(idea.name)}.md" if folder else project / "AGENTS.md"
    if file.resolve() != file or (folder and file.exists()):
        raise Problem(f"{file} is a link, or is there already. Choose another name or kind.")
    return file


def _write(project: Path, idea: Idea) -> str:
    contents.add_paragraph(file := _file(project, idea), idea.content.strip())
    return str(file.relative_to(project))


async def play(flow: Flow, cast: Cast) -> Outcome:
    project = flow.e.places.project

    def check(reflected: Reflected) -> None:
        files = [_file(project, idea) for idea in reflected.proposals]
        for idea, file in zip(reflected.proposals, files, strict=True):
            if idea.kind != "rule" and files.count(file) > 1:
                raise Problem(f"Two proposals are named {file.stem}. Give each its own name.")
            if idea.kind == "agent":
                with trial(flow, file.name, idea.content) as draft:
                    load_agents([draft])

    brief = f"{HOW}\n\n{flow.e.runs.mask(flow.id, section('History', cast.data))}"
    reflected = await flow.ask(
        "reflect", ORACLE, "Reflect", brief, Reflected, model=flow.options.model, check=check
    )
    markdown, proposals = f"{reflected.summary}\n\n", []
    for n, idea in enumerate(reflected.proposals):
        shown = f"{fenced(idea.content)}\n\nEvidence: {'; '.join(idea.evidence)}"
        asked, written = f"Add the {idea.kind} {idea.name}?", None
        if (
            flow.options.yes
            or await flow.decide(f"accept{n}", asked, ("accept", "skip"), shown) == "accept"
        ):
            written = await flow.once(f"write{n}", str, _write, project, idea)
        markdown += section(f"{idea.kind} {idea.name}: {written or 'skipped'}", shown)
        proposals.append(asdict(idea) | {"written": written})
    result = {"summary": reflected.summary, "proposals": proposals}
    return await saved(flow, "reflections", cast, Outcome(True, result, markdown))


WORKFLOW = Workflow("reflect", "Proposes a shortcut for work that repeats", None, cast, play)
