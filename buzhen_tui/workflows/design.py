"""design: two architects answer, then see where they differ. The user confirms the result."""

from typing import Annotated

from buzhen_tui.core.results import Column, Offer, Outcome
from buzhen_tui.engine.flow import Flow, together
from buzhen_tui.engine.reports import Report
from buzhen_tui.workflows.base import Cast, Draft, Text, Workflow, about, saved, section

ARCHITECT = "bz-architect"
ROUNDS = 3


class Design(Report, frozen=True):
    design: Annotated[Text, about("The whole design as it now stands, with its trade-offs")]
    differences: Annotated[tuple[str, ...], about("Where you still differ from the other")] = ()
    agree: Annotated[bool, about("True only once you have seen the other's, and accept it")] = False


async def cast(draft: Draft) -> Cast:
    seats, independent = draft.several(ARCHITECT, 2)
    return Cast(draft.text, tuple(seats), independent=independent)


async def play(flow: Flow, cast: Cast) -> Outcome:
    lanes = [
        flow.lane(name, ARCHITECT, f"Architect {name}", model=model, mode="read")
        for name, model in zip("AB", cast.models(ARCHITECT), strict=True)
    ]
    texts, agreed, rounds = [f"Design this:\n\n{cast.text}"] * 2, False, 0
    while not agreed and rounds < ROUNDS:
        rounds += 1
        a, b = await together(
            flow.turn(f"round{rounds}-{lane.id}", lane, text, Design)
            for lane, text in zip(lanes, texts, strict=True)
        )
        agreed = rounds > 1 and a.agree and b.agree
        texts = [
            section("The other architect's design", other.design)
            + section("Where they differ from you", other.differences)
            + "Take what is better in it. Say where you still differ, and why."
            for other in (b, a)
        ]
    differences = [*a.differences, *b.differences]
    both = section("Design A", a.design) + section("Design B", b.design)
    if agreed and flow.options.yes:
        answer = "accept"
    elif agreed:
        answer = await flow.decide("confirm", "Accept this design?", ("accept", "reject"), a.design)
    else:
        asked = f"The architects still differ after {ROUNDS} rounds. Which design?"
        why = section("Differences", differences) + both
        answer = await flow.decide("confirm", asked, ("A", "B", "reject"), why)
    design = {"accept": a.design, "a": a.design, "b": b.design}.get(answer.lower())
    result = {"design": design, "agreed": agreed, "rounds": rounds, "differences": differences}
    differed = section("Where they differed", () if agreed else differences)
    outcome = Outcome(
        bool(design),
        result | {"independent": cast.independent},
        f"{design or both}\n\n{differed}",
        None if design else f"the user did not accept it: {answer}",
        columns=tuple(Column(x.title, d.design) for x, d in zip(lanes, (a, b), strict=True)),
        offers=(Offer("plan", "Turn it into a plan"),) if design else (),
        prose=None if design else differed,
    )
    return await saved(flow, "designs", cast, outcome)


WORKFLOW = Workflow("design", "Two architects work a design out", "the problem", cast, play)
