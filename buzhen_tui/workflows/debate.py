"""debate: an advocate for each option, on shared facts, before a judge."""

from typing import Annotated, Literal

from msgspec import Meta, Struct
from msgspec.structs import asdict

from buzhen_tui.core.errors import Problem, unknown
from buzhen_tui.core.records import Lane
from buzhen_tui.core.results import Column, Outcome
from buzhen_tui.engine.flow import Flow, together
from buzhen_tui.engine.reports import Report
from buzhen_tui.workflows.base import Cast, Draft, Text, Workflow, about, saved, section

ADVOCATE, JUDGE = "bz-architect", "bz-oracle"


class Framed(Report, frozen=True):
    options: Annotated[tuple[Text, ...], Meta(min_length=2, max_length=3), about("Short names")]
    facts: Annotated[Text, about("What holds whichever option wins, with path:line")]


class Attack(Struct, frozen=True):
    option: str
    text: str


class Case(Report, frozen=True):
    case: Text
    attacks: Annotated[tuple[Attack, ...], about("On the other options, by their names")] = ()


class Ruled(Report, frozen=True):
    decision: Literal["winner", "missing_evidence", "missing_option"]
    option: Annotated[str, about("The winner, or the option that is missing")] = ""
    reasons: Annotated[tuple[str, ...], about("Or the evidence that is missing")] = ()
    risks: tuple[str, ...] = ()
    would_change_my_mind: tuple[str, ...] = ()
    close: bool = False


async def cast(draft: Draft) -> Cast:
    advocates, independent = draft.several(ADVOCATE, 4)
    return Cast(draft.text, (*advocates, draft.seat(JUDGE)), independent=independent)


def _distinct(framed: Framed) -> None:
    if len({option.strip().casefold() for option in framed.options}) < len(framed.options):
        raise Problem("Two options have one name. Name two or three that differ.")


def _argued(case: Case) -> str:
    return case.case + "".join(f"\n\nAgainst {a.option}: {a.text}" for a in case.attacks)


def _pleading(option: str, case: Case) -> str:
    return section(f"For {option}", _argued(case))


def _outcome(ruled: Ruled, heard: dict[str, tuple[str, Case]], cast: Cast) -> Outcome:
    """`heard` has each option's model and case."""
    won = ruled.decision == "winner"
    lead = "Winner:" if won else f"No winner: {ruled.decision.replace('_', ' ')}"
    verdict = f"{lead} {ruled.option}".strip()
    prose = (
        f"**{verdict}**\n\n"
        + section("Reasons", ruled.reasons)
        + section("Risks", ruled.risks)
        + section("What would change the judge's mind", ruled.would_change_my_mind)
    )
    return Outcome(
        won,
        asdict(ruled) | {"options": list(heard), "independent": cast.independent},
        prose + "".join(_pleading(option, case) for option, (_, case) in heard.items()),
        None if won else verdict,
        columns=tuple(Column(f"{o} · {model}", _argued(c)) for o, (model, c) in heard.items()),
        prose=prose,
    )


async def play(flow: Flow, cast: Cast) -> Outcome:
    brief = f"Frame a debate: gather the facts and name the options. Do not judge.\n\n{cast.text}"
    framed = await flow.ask("frame", JUDGE, "Frame the debate", brief, Framed, check=_distinct)
    shared = section("Question", cast.text) + section("Facts", framed.facts)
    options = list(dict.fromkeys(framed.options))
    advocates, cases = dict[str, Lane](), dict[str, Case]()

    async def plead(option: str) -> None:
        n = options.index(option)
        model = cast.models(ADVOCATE)[n]
        advocates[option] = flow.lane(
            f"for{n}", ADVOCATE, f"For {option}", model=model, mode="read"
        )
        text = f"{shared}{section('Options', options)}Make the strongest honest case for: {option}"
        cases[option] = await flow.turn(f"for{n}", advocates[option], text, Case)

    async def rebut(option: str) -> str:
        """An advocate sees only the attacks on its own case."""
        made = (a for other in options if other != option for a in cases[other].attacks)
        attacks = [a.text for a in made if a.option.casefold() == option.casefold()]
        text = f"{section('Attacks on your case', attacks or ['None.'])}Answer them, once."
        answer = await flow.turn(f"rebut{options.index(option)}", advocates[option], text, Case)
        return section(f"Rebuttal for {option}", answer.case)

    def check(ruled: Ruled) -> None:
        if ruled.decision == "winner" and ruled.option not in options:
            raise Problem(unknown("option", ruled.option, options))
        if ruled.decision == "missing_option" and ruled.option in ("", *options):
            raise Problem("Name in `option` the one that has not been heard.")

    await together(map(plead, options[:]))
    judge = flow.lane("judge", JUDGE, "Judge")
    text = shared + "".join(_pleading(o, cases[o]) for o in options) + "Judge on the evidence."
    ruled = await flow.turn("ruling", judge, text, Ruled, check=check)
    if ruled.decision == "missing_option":
        options.append(ruled.option)
        await plead(ruled.option)
        text = f"{_pleading(ruled.option, cases[ruled.option])}No more options are heard. Judge."
        ruled = await flow.turn("ruling-option", judge, text, Ruled, check=check)
    if ruled.decision == "winner" and ruled.close:
        text = "".join(await together(map(rebut, options))) + "That was the last word. Judge."
        ruled = await flow.turn("ruling-rebuttal", judge, text, Ruled, check=check)
    outcome = _outcome(ruled, {o: (advocates[o].model, cases[o]) for o in options}, cast)
    return await saved(flow, "debates", cast, outcome)


WORKFLOW = Workflow("debate", "Advocates argue options before a judge", "the question", cast, play)
