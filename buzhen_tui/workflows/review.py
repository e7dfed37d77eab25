"""review: another model judges a lane's, a run's, the uncommitted or a range's diff."""

import asyncio
import os
import re
from collections.abc import Callable
from functools import partial

import msgspec
from msgspec import Struct

from buzhen_tui.core.errors import Problem
from buzhen_tui.core.records import Lane
from buzhen_tui.core.results import Diff, Offer, Outcome
from buzhen_tui.engine.engine import Engine
from buzhen_tui.engine.flow import Flow
from buzhen_tui.engine.journal import run_of
from buzhen_tui.project import diffs
from buzhen_tui.workflows.base import Cast, Draft, Workflow, cast_of, saved
from buzhen_tui.workflows.reviewing import REVIEWER, Review, Reviewed, reviewer_for

SAME = "The reviewer's model is the author's, so this review is not independent."


class Subject(Struct, frozen=True):
    diff: Diff
    purpose: str
    authors: tuple[str, ...]  # models
    lanes: tuple[str, ...]  # that wrote it, where a lane or a run is reviewed


def _is_id(target: str) -> bool:
    return bool(re.fullmatch(r"[LR]\d+", target, re.IGNORECASE))


def _differ(e: Engine, target: str) -> tuple[Callable[[], Diff], list[Lane]]:
    """How to get the diff, and the lanes that wrote it."""
    if not target:
        return partial(diffs.uncommitted, e.places.project, e.is_secret), []
    if not _is_id(target):
        return partial(diffs.of_range, e.places.project, target, e.is_secret), []
    named = e.board.named(target)
    if isinstance(named, Lane):
        return partial(e.tracker.diff, named.run, [named.id]), [named]
    writers = [lane for lane in e.board.of(named.id, Lane) if lane.claimed or lane.files]
    return partial(e.tracker.diff, named.id), writers


async def cast(draft: Draft) -> Cast:
    e, target = draft.e, draft.text.strip()
    differ, lanes = _differ(e, target)
    what = target or "the uncommitted changes"
    if not (files := (await asyncio.to_thread(differ)).files):
        raise Problem(f"The diff of {what} is empty, so there is nothing to review.")
    paths = {file.path for file in files}
    recent = (lane for run in e.board.runs for lane in e.board.of(run, Lane))
    wrote = lanes or [lane for lane in recent if paths.intersection(lane.claimed)]
    # Where no lane wrote it, the model that usually writes here may well have.
    authors = tuple({lane.model for lane in wrote}) or (draft.seat("bz-fixer")[1],)
    model, independent = reviewer_for(draft.setup, REVIEWER, authors, draft.one_model())
    briefs = (e.journal.recall(lane.run, f"brief:{lane.id}", str) or "" for lane in lanes)
    purpose = "\n\n".join(briefs)[:8000] or "Not stated: judge it on its own terms."
    run = e.board.run(run_of(e.board.named(target))) if _is_id(target) else None
    if run and not os.path.isdir(run.root):
        lanes, run = [], None  # landed: their worktree is gone, so a new fixer mends the project
    return Cast(
        target,
        ((REVIEWER, model),),
        f"Review of {what}",
        independent,
        note="" if independent else SAME,
        data=Subject(Diff(files), purpose, authors, tuple(lane.id for lane in lanes)),
        home=lanes[0].run if lanes else None,
        root=run.root if run else None,
    )


def _review(cast: Cast) -> tuple[Subject, Review]:
    subject = msgspec.convert(cast.data, Subject)
    return subject, Review(
        subject.purpose, subject.authors, title=cast.title, model=cast.seats[0][1]
    )


async def _outcome(flow: Flow, cast: Cast, reviewed: Reviewed, *offers: Offer) -> Outcome:
    reason = None if reviewed.passed else f"the review says {reviewed.verdict}"
    outcome = Outcome(
        reviewed.passed,
        reviewed,
        reviewed.markdown(),
        reason,
        reviewed.findings,
        offers=offers,
        prose=reviewed.prose(),
    )
    return await saved(flow, "reviews", cast, outcome)


async def play(flow: Flow, cast: Cast) -> Outcome:
    subject, review = _review(cast)
    reviewed = await review.of(flow, subject.diff.files)
    offers = [] if reviewed.passed else [Offer("fix", "Fix the findings, and review the fix")]
    return await _outcome(flow, cast, reviewed, *offers)


async def fix(flow: Flow) -> Outcome:
    """Goes on in the author's own run and session, or with a new fixer where there is none."""
    cast = cast_of(flow)
    assert cast.previous
    subject, review = _review(cast)
    differ = _differ(flow.e, cast.text)[0]
    authors = [flow.e.board.lane(lane) for lane in subject.lanes]
    if not authors:
        authors = [flow.lane("fixer", "bz-fixer", "Fix the findings", reason="for the findings")]

    def diff() -> Diff:
        # A range is history, so its fix is a change of its own.
        fixed = flow.e.tracker.diff(flow.id).files if cast.text and not subject.lanes else ()
        return Diff((*differ().files, *fixed))

    first = msgspec.convert(cast.previous.result, Reviewed)
    return await _outcome(flow, cast, (await review.gate(flow, authors, diff, first))[0])


WORKFLOW = Workflow("review", "Another model reviews a diff", None, cast, play)
