"""codemap: describes the source folders that are new or changed, and folds them into one map."""

import asyncio

from msgspec.structs import replace

from buzhen_tui.core.errors import Problem
from buzhen_tui.core.records import Limits
from buzhen_tui.core.results import Offer, Outcome
from buzhen_tui.engine.flow import Flow, LaneFailed, together
from buzhen_tui.engine.reports import Report
from buzhen_tui.project import codemap
from buzhen_tui.project.codemap import Described, Folder
from buzhen_tui.workflows.base import Cast, Draft, Text, Workflow, cast_of, section

EXPLORER = "bz-explorer"
LIMITS = Limits(tokens=100_000, seconds=30 * 60)
LISTED_FILES = 40


class Mapped(Report, frozen=True):
    purpose: Text
    design: str = ""
    flow: str = ""
    links: str = ""


async def cast(draft: Draft) -> Cast:
    folders = await asyncio.to_thread(codemap.survey, draft.e.places.project, draft.e.is_secret)
    if not folders:
        raise Problem("This project has no source files to map.")
    stale = len(codemap.stale(folders, codemap.load(draft.e.shared)))
    note = f"{stale} of {len(folders)} folders are new or changed."
    return Cast("", (draft.lead(EXPLORER),), "Code map", limits=LIMITS, note=note)


def _brief(folder: Folder, described: dict[str, Described]) -> str:
    more = len(folder.files) - LISTED_FILES
    files = [*folder.files[:LISTED_FILES], *([f"and {more} more"] if more > 0 else [])]
    inner = [f"{c}: {described[c].description[:400]}" for c in folder.children if c in described]
    return (
        f"Describe the folder `{folder.path}` for a code map: its purpose, design, flow, and links "
        "to other folders, a sentence or two each. Read only the start of its few main files.\n\n"
        + section("Files", files)
        + section("Folders inside it, already described", inner)
    )


async def play(flow: Flow, cast: Cast) -> Outcome:
    shared, model = flow.e.shared, flow.options.model
    folders = await flow.once("folders", list[Folder], codemap.survey, flow.root, flow.e.is_secret)
    known = {folder.path for folder in folders}
    described = {path: d for path, d in codemap.load(shared).items() if path in known}
    stale = await flow.once("stale", list[Folder], codemap.stale, folders, described)
    over, failures = {folder.path: asyncio.Event() for folder in stale}, []

    async def describe(folder: Folder) -> None:
        for child in (child for child in folder.children if child in over):
            await over[child].wait()
        brief = _brief(folder, described)
        try:
            said = await flow.ask(
                folder.path, EXPLORER, f"Map {folder.path}", brief, Mapped, model=model
            )
            parts = {
                "": said.purpose,
                "Design: ": said.design,
                "Flow: ": said.flow,
                "Links: ": said.links,
            }
            text = "\n\n".join(label + part for label, part in parts.items() if part)
            described[folder.path] = Described(folder.hash, text)
            codemap.save(shared, described)
        except LaneFailed as failure:
            failures.append(f"{folder.path}: {failure}")
        over[folder.path].set()

    await together(map(describe, stale))
    codemap.save(shared, described)
    file = shared.save(codemap.MAP, mapped := codemap.root_map(folders, described))
    markdown = f"{mapped}\n{section('Not described', failures)}"
    pointed = codemap.has_pointer(flow.root)
    return Outcome(
        not failures,
        {"described": [f.path for f in stale], "folders": len(folders), "failed": failures},
        markdown,
        next(iter(failures), None),
        offers=() if pointed else (Offer("pointer", "Point to the map from AGENTS.md"),),
        saved=str(file.relative_to(flow.e.places.project)),
        prose=markdown.partition("\n")[2],
    )


async def pointer(flow: Flow) -> Outcome:
    await flow.thread(codemap.add_pointer, flow.root)
    previous = cast_of(flow).previous
    assert previous
    return replace(previous, offers=())


WORKFLOW = Workflow("codemap", "Describes new and changed source folders", None, cast, play)
