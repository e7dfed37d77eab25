"""Lanes on named models, of which some may fail while the workflow goes on."""

from collections.abc import Sequence
from typing import TypeVar

from buzhen_tui.core.records import Lane
from buzhen_tui.engine.flow import Flow, LaneFailed, together
from buzhen_tui.engine.reports import Report
from buzhen_tui.workflows.base import Seat

R = TypeVar("R", bound=Report)
LETTERS = "ABCDE"


def seat(flow: Flow, seats: Sequence[Seat], title: str) -> list[Lane]:
    return [
        flow.lane(
            f"seat{n}", agent, f"{title} {LETTERS[n]}", model=model, mode="read", optional=True
        )
        for n, (agent, model) in enumerate(seats)
    ]


async def hear(
    flow: Flow, key: str, asked: Sequence[tuple[Lane, str]], report: type[R]
) -> tuple[dict[str, R], list[str]]:
    """All at once. Returns the reports by lane, and each failure in words."""
    failures = []

    async def one(lane: Lane, text: str) -> R | None:
        try:
            return await flow.turn(f"{key}-{lane.id}", lane, text, report)
        except LaneFailed as failure:
            failures.append(str(failure))
            return None

    reports = await together(one(lane, text) for lane, text in asked)
    heard = {lane.id: r for (lane, _), r in zip(asked, reports, strict=True) if r is not None}
    return heard, sorted(failures)
