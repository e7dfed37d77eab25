"""council: two to five models answer at once, and one lane sums up without their names."""

import re
from typing import Annotated, Literal

from msgspec.structs import asdict

from buzhen_tui.core.errors import Problem
from buzhen_tui.core.models import base_of
from buzhen_tui.core.results import Column, Outcome
from buzhen_tui.engine.flow import Flow
from buzhen_tui.engine.reports import Report
from buzhen_tui.workflows.base import Cast, Draft, Text, Workflow, about, saved, section
from buzhen_tui.workflows.seats import LETTERS, hear, seat

MEMBER, CHAIR = "bz-oracle", "bz-council"
USUAL_SEATS = 3


class Opinion(Report, frozen=True):
    answer: Annotated[Text, about("Your whole answer, with its reasons")]


class Consensus(Report, frozen=True):
    answer: Text
    agreement: tuple[str, ...]
    disagreements: Annotated[tuple[str, ...], about("Each with who holds what. Keep the dissent")]
    confidence: Literal["high", "medium", "low"]


async def cast(draft: Draft) -> Cast:
    named, chooser = draft.options.models, draft.setup.chooser
    count = min(len(named), len(LETTERS)) or USUAL_SEATS
    models = chooser.seats(draft.setup.catalog.agent(MEMBER), count, named=named)
    if len(models) < 2:
        more = [m.id for m in (*chooser.chosen(), *chooser.others()) if m.id != base_of(models[0])]
        raise Problem(
            f"A council needs two to five different models, and has only {models[0]}. Tick more, "
            f"or name each with --model. There are also: {', '.join(more[:12]) or 'none'}."
        )
    seats = (*((MEMBER, model) for model in models), draft.seat(CHAIR))
    return Cast(draft.text, seats, limits=draft.limits_of(CHAIR))


def nameless(text: str, models: list[str]) -> str:
    names = [
        name for m in map(base_of, models) for name in (m, m.partition("/")[2]) if len(name) > 3
    ]
    longest_first = sorted(names, key=len, reverse=True)  # or `gpt-5` would leave `-mini`
    return re.sub("|".join(map(re.escape, longest_first)), "[a model]", text, flags=re.IGNORECASE)


def _summed_up(summary: Consensus) -> str:
    return (
        f"{summary.answer}\n\nConfidence: {summary.confidence}\n\n"
        + section("Agreement", summary.agreement)
        + section("Disagreements", summary.disagreements or ["None."])
    )


async def play(flow: Flow, cast: Cast) -> Outcome:
    lanes = seat(flow, cast.seats[:-1], "Seat")
    heard, failures = await hear(flow, "answer", [(x, cast.text) for x in lanes], Opinion)
    spoke = [(lane, heard[lane.id].answer) for lane in lanes if lane.id in heard]
    columns = tuple(Column(f"{lane.title} · {lane.model}", answer) for lane, answer in spoke)
    answers = [{"seat": lane.title, "model": lane.model, "answer": text} for lane, text in spoke]
    result = {"seats": answers, "failed": failures}
    prose, reason = section("Seats that failed", failures), None
    if len(spoke) < 2:
        reason = "fewer than two seats answered"
    else:
        said = (section(lane.title, nameless(text, cast.models(MEMBER))) for lane, text in spoke)
        brief = section("Question", cast.text) + "".join(said)
        summary = await flow.ask("chair", CHAIR, "Sum up the council", brief, Consensus)
        result, prose = asdict(summary) | result, _summed_up(summary) + prose
    markdown = prose + "".join(section(column.title, column.text) for column in columns)
    outcome = Outcome(not reason, result, markdown, reason, columns=columns, prose=prose)
    return await saved(flow, "councils", cast, outcome)


WORKFLOW = Workflow("council", "Several models answer one question", "the question", cast, play)
