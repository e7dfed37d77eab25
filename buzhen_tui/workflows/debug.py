"""debug: two debuggers find the cause; one writer adds a failing test and the fix; a review."""

from typing import Annotated

from buzhen_tui.core.graph import Task
from buzhen_tui.core.records import Lane
from buzhen_tui.core.results import Column, Outcome
from buzhen_tui.engine.flow import Flow
from buzhen_tui.engine.reports import Report
from buzhen_tui.workflows.attempts import Attempts
from buzhen_tui.workflows.base import Cast, Draft, Text, Workflow, about, fenced, saved, section
from buzhen_tui.workflows.briefs import Work
from buzhen_tui.workflows.seats import hear, seat

DEBUGGER, JUDGE, WRITER = "bz-debugger", "bz-oracle", "bz-fixer"
TEST_TRIES = 2


class Cause(Report, frozen=True):
    cause: Annotated[Text, about("The root cause, with path:line")]
    evidence: Text
    logging: Annotated[str, about("Logging that would settle a doubt, if you need any")] = ""


class Compared(Report, frozen=True):
    cause: Annotated[Text, about("The cause that the evidence supports best")]
    same: Annotated[bool, about("Whether both name the same root cause")]
    probe: Annotated[str, about("If not, what would tell them apart")] = ""


class FailingTest(Report, frozen=True):
    command: Annotated[Text, about("Runs the new test alone")]


async def cast(draft: Draft) -> Cast:
    seats, independent = draft.several(DEBUGGER, 2)
    seats += [draft.seat(JUDGE), draft.seat(WRITER), draft.seat("bz-reviewer")]
    return Cast(draft.text, tuple(seats), independent=independent)


def _said(causes: dict[str, Cause]) -> str:
    return "".join(
        section(lane, f"{c.cause}\n\nEvidence: {c.evidence}") for lane, c in causes.items()
    )


def _writer(flow: Flow) -> Lane:
    return flow.lane("lane", WRITER, "Add a failing test and the fix", keeps=True)


async def _compare(flow: Flow, facts: str, lanes: list[Lane], causes: dict[str, Cause]) -> Compared:
    """A disagreement is probed once."""
    judge = flow.lane("judge", JUDGE, "Compare the causes")
    compared = await flow.turn("compare", judge, f"{facts}{_said(causes)}Compare them.", Compared)
    if compared.same:
        return compared
    logged = ""
    if wanted := [cause.logging for cause in causes.values() if cause.logging]:
        text = f"{facts}{section('Add this temporary logging, and nothing else', wanted)}"
        logged = section(
            "Logging added", (await flow.turn("log", _writer(flow), text, Work)).summary
        )
    text = f"{_said(causes)}{logged}You disagree. Probe this, and report again: {compared.probe}"
    causes |= (await hear(flow, "probe", [(lane, text) for lane in lanes], Cause))[0]
    return await flow.turn("recompare", judge, f"{_said(causes)}Compare them again.", Compared)


async def _failing_test(flow: Flow, text: str) -> str | None:
    """The command of a new test that the engine has seen fail."""
    for n in range(TEST_TRIES):
        command = (await flow.turn(f"test{n}", _writer(flow), text, FailingTest)).command
        ran = await flow.check(f"test{n}-run", command, _writer(flow))
        if not (ran.ok or ran.refused):
            return command
        text = f"`{command}` must run and fail before the fix, but:\n{fenced(ran.output)}"
    return None


async def play(flow: Flow, cast: Cast) -> Outcome:
    facts, lanes = section("The facts", cast.text), seat(flow, cast.seats[:2], "Debugger")
    text = f"{facts}Reproduce this and find its root cause. Do not fix it."
    causes, failures = await hear(flow, "cause", [(lane, text) for lane in lanes], Cause)
    cause, agreed = next((found.cause for found in causes.values()), ""), False
    if len(causes) == 2:
        compared = await _compare(flow, facts, lanes, causes)
        cause, agreed = compared.cause, compared.same
    command, summary, reason = None, "", None if cause else "no debugger could work"
    if cause:
        text = (
            f"{facts}{section('The cause', cause)}Add a test that fails because of it. No fix yet."
        )
        command = await _failing_test(flow, text)
        reason = None if command else "no test could be made to fail"
    if command:
        text = f"Now fix the cause, so that `{command}` passes, and remove any temporary logging."
        task = Task(
            "fix", "Fix the bug", review=True, brief=f"{facts}{section('The cause', cause)}"
        )
        attempts = Attempts(flow, task, command, None, flow.id)
        fixed = await attempts.run(text, continued=True)
        summary, reason = fixed.summary, None if fixed.state == "done" else fixed.summary
    if cause:
        flow.e.lanes.release(_writer(flow))
    doubt = (
        "" if agreed else "One debugger alone." if len(causes) < 2 else "The debuggers disagree."
    )
    markdown = (
        section("Cause", f"{cause}\n\n{doubt * bool(cause)}")
        + section("Test", f"`{command}` failed before the fix." if command else "")
        + section("Fix" if reason is None else "Not fixed", reason or summary)
        + section("Debuggers that failed", failures)
    )
    result = {"cause": cause, "agreed": agreed, "test": command, "fixed": reason is None}
    result |= {"failed": failures, "independent": cast.independent and len(causes) == 2}
    columns = tuple(Column(x.model, causes[x.id].cause) for x in lanes if x.id in causes)
    outcome = Outcome(reason is None, result, markdown, reason, columns=columns)
    return await saved(flow, "debugging", cast, outcome)


WORKFLOW = Workflow("debug", "Find a bug's cause, then test and fix it", "the symptom", cast, play)
