"""verify: a lane designs the evidence for a claim, the engine runs it, and the lane reads it."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from buzhen_tui.core.results import Outcome
from buzhen_tui.engine.flow import Flow
from buzhen_tui.engine.reports import Report
from buzhen_tui.workflows.base import Cast, Draft, Text, Workflow, about, fenced, saved, section

EXAMINER = "bz-oracle"
Standing = Literal["established", "limited", "refuted"]
STANDINGS: tuple[Standing, ...] = ("established", "limited", "refuted")


class Probe(Struct, frozen=True):
    command: Annotated[Text, about("Exits 0 only if the claim holds")]
    shows: Text


class Evidence(Report, frozen=True):
    claim: Annotated[Text, about("Stated so that it could be refuted")]
    probes: Annotated[tuple[Probe, ...], Meta(min_length=1, max_length=8)]


class Weighed(Report, frozen=True):
    verdict: Standing
    reasons: Text
    limits: Annotated[tuple[str, ...], about("What the evidence does not show")] = ()


async def cast(draft: Draft) -> Cast:
    return Cast(draft.text, (draft.lead(EXAMINER),))


async def play(flow: Flow, cast: Cast) -> Outcome:
    lane = flow.lane(
        "lane", EXAMINER, f"Verify: {cast.text}", model=flow.options.model, mode="read", keeps=True
    )
    brief = (
        "State this claim exactly, and design commands that would refute it if it were false. "
        f"They are run for you.\n\n{cast.text}"
    )
    evidence = await flow.turn("design", lane, brief, Evidence)
    runs = [
        await flow.check(f"probe{n}", probe.command, lane)
        for n, probe in enumerate(evidence.probes)
    ]
    ends = ["not run" if ran.refused else "passed" if ran.ok else "failed" for ran in runs]
    seen = "".join(
        section(f"{probe.shows}: {end}", fenced(f"$ {probe.command}\n{ran.output[-3000:]}"))
        for probe, ran, end in zip(evidence.probes, runs, ends, strict=True)
    )
    weighed = await flow.turn("weigh", lane, f"{seen}What does this show?", Weighed)
    flow.e.lanes.release(lane)
    # No reading of the evidence can be better than the evidence.
    best: Standing = "established" if all(ran.ok for ran in runs) else "limited"
    verdict = max(weighed.verdict, best, key=STANDINGS.index)
    probes = [
        {"command": p.command, "result": e} for p, e in zip(evidence.probes, ends, strict=True)
    ]
    result = {
        "claim": evidence.claim,
        "verdict": verdict,
        "evidence": probes,
        "limits": weighed.limits,
    }
    markdown = f"**{verdict}**: {evidence.claim}\n\n{weighed.reasons}\n\n"
    markdown += section("Limits", weighed.limits) + seen
    reason = None if verdict == "established" else f"the claim is {verdict}"
    return await saved(flow, "claims", cast, Outcome(reason is None, result, markdown, reason))


WORKFLOW = Workflow("verify", "Tests a claim about a change", "the claim", cast, play)
