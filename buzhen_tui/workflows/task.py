"""One agent on what the user typed. Its answer is the result, and a message continues it."""

import os
from pathlib import Path

from buzhen_tui.catalog.agents import ORCHESTRATOR
from buzhen_tui.core.errors import Problem
from buzhen_tui.core.models import base_of
from buzhen_tui.engine.flow import Flow
from buzhen_tui.guard.paths import judge_read
from buzhen_tui.workflows.base import Cast, Draft, Workflow
from buzhen_tui.workflows.briefs import Work, inside

PICTURES = (".png", ".jpg", ".jpeg", ".gif", ".webp", ".pdf")
MAX_ATTACHMENT = 20 * 2**20
OBSERVER = "bz-observer"


def check_attachments(draft: Draft) -> None:
    scope = draft.setup.scope(draft.e.places.project, "read")
    for path in draft.options.attachments:
        if not os.path.isfile(path) or os.path.getsize(path) > MAX_ATTACHMENT:
            raise Problem(f"{path} is not a file of at most 20 MB, so it cannot be attached.")
        if judge_read(scope, path).action == "refuse":
            raise Problem(f"{path} may hold secrets, so it is never sent to a model.")


def _pictures(attachments: tuple[str, ...]) -> list[str]:
    return [path for path in attachments if path.lower().endswith(PICTURES)]


async def cast(draft: Draft) -> Cast:
    check_attachments(draft)
    inside(draft.options.files, draft.e.places.project)
    seats = [draft.lead(draft.options.agent or ORCHESTRATOR)]
    sees = draft.e.host.model(base_of(seats[0][1])).vision
    if _pictures(draft.options.attachments) and not sees:
        try:
            seats.append(draft.seat(OBSERVER))
        except Problem as problem:
            raise Problem(f"{seats[0][1]} cannot see pictures, and {problem}") from None
    return Cast(draft.text, tuple(seats), limits=draft.limits_of(seats[0][0]))


async def play(flow: Flow, cast: Cast) -> None:
    options, text = flow.options, cast.text
    files = inside(options.files, flow.e.places.project)
    lane = flow.lane("lead", cast.seats[0][0], text, model=options.model, files=files)
    flow.e.board.change(flow.run, lead=lane.id, fence=files)
    attached = list(options.attachments)
    if len(cast.seats) > 1:
        pictures = _pictures(options.attachments)
        attached = [path for path in attached if path not in pictures]
        text += f"\n\n{await _observed(flow, text, pictures)}"
    if files and lane.mode == "write":
        text += f"\n\nChange only these files: {', '.join(files)}"
    flow.tell("task", lane, text, attached)


async def _observed(flow: Flow, task: str, pictures: list[str]) -> str:
    names = ", ".join(Path(path).name for path in pictures)
    observer = flow.lane("observer", OBSERVER, f"Describe {names}")
    brief = f"Describe the attachments for a model that cannot see them. Its task is:\n\n{task}"
    seen = await flow.turn("observed", observer, brief, Work, files=pictures)
    return f"The user attached {names}. An observer describes them:\n{seen.summary}"


WORKFLOW = Workflow("task", "One agent on one task", "the task", cast, play)
