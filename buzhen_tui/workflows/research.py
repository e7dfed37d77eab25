"""research: the researcher writes one document, with sources, counter-evidence and confidence."""

from typing import Annotated, Literal

from msgspec import Meta
from msgspec.structs import asdict

from buzhen_tui.core.errors import Problem
from buzhen_tui.core.results import Outcome
from buzhen_tui.engine.flow import Flow
from buzhen_tui.engine.reports import Report
from buzhen_tui.project.shared import slug, unused
from buzhen_tui.workflows.base import Cast, Draft, Text, Workflow, about, saved, section

RESEARCHER = "bz-researcher"
FOLDER = "docs/dev/research"


class Researched(Report, frozen=True):
    findings: Annotated[tuple[Text, ...], Meta(min_length=1)]
    sources: Annotated[tuple[Text, ...], Meta(min_length=1), about("Only those that you opened")]
    counter_evidence: tuple[str, ...]
    confidence: Literal["high", "medium", "low"]


async def cast(draft: Draft) -> Cast:
    return Cast(draft.text, (draft.lead(RESEARCHER),))


async def play(flow: Flow, cast: Cast) -> Outcome:
    fresh = f"{FOLDER}/{unused(flow.root / FOLDER / f'{slug(cast.text)}.md').name}"
    lane = flow.lane(
        "lane",
        RESEARCHER,
        cast.text,
        model=flow.options.model,
        document=fresh,
        files=(fresh,),
    )
    document = lane.document or fresh  # a resumed lane keeps the one that it has begun

    def check(report: Researched) -> None:
        if (
            document not in flow.e.board.lane(lane.id).claimed
            or not (flow.root / document).is_file()
        ):
            raise Problem(f"{document} is not written yet. Write it, then report.")

    brief = (
        f"Research this:\n\n{cast.text}\n\nWrite {document}, with the findings, their sources, the "
        "counter-evidence and your confidence. It is the only file that you may write."
    )
    found = await flow.turn("research", lane, brief, Researched, check=check)
    markdown = (
        f"The document is `{document}`. Confidence: {found.confidence}.\n\n"
        + section("Findings", found.findings)
        + section("Counter-evidence", found.counter_evidence or ["None found."])
        + section("Sources", found.sources)
    )
    outcome = Outcome(True, asdict(found) | {"document": document}, markdown)
    return await saved(flow, "research", cast, outcome)


WORKFLOW = Workflow("research", "A sourced document on a topic", "the topic", cast, play)
