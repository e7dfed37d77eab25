"""A plan's final review: the project's check, then F1 to F4, and one round of repair."""

from typing import NamedTuple

from msgspec import Struct

from buzhen_tui.core.graph import Plan
from buzhen_tui.core.records import Lane
from buzhen_tui.core.results import Diff
from buzhen_tui.engine.flow import Flow, LaneFailed, together
from buzhen_tui.project import plans
from buzhen_tui.workflows.base import fenced
from buzhen_tui.workflows.briefs import Work
from buzhen_tui.workflows.reviewing import ORDER, REVIEWER, Review, Reviewed
from buzhen_tui.workflows.tasks import Graph

MAX_PLAN = 40_000  # characters of the plan in a brief


class Check(NamedTuple):
    title: str
    agent: str
    focus: str
    whole: bool


CHECKS = {
    "F1": Check("The plan is met", "bz-oracle", "Is each task of the plan really done?", True),
    "F2": Check("Quality and leftovers", REVIEWER, f"Judge the code's quality. {ORDER}", False),
    "F3": Check(
        "It works when run", REVIEWER, "Run it as a user would, and say what you saw.", True
    ),
    "F4": Check("Nothing beyond the scope", REVIEWER, "Find what the plan did not ask for.", False),
}


class Final(Struct, frozen=True):
    verdicts: dict[str, Reviewed]
    faults: list[str]


async def _round(flow: Flow, plan: Plan, graph: Graph, names: list[str]) -> Final:
    faults = []
    if graph.check and not graph.check_was_failing:
        ran = await flow.command("check", graph.check)
        faults += [f"`{graph.check}` failed:\n{fenced(ran.output)}"] * (not ran.ok)
    diff = await flow.once("diff", Diff, flow.e.tracker.diff, flow.id)
    purpose = plans.render(plan.title, plan.tasks)
    if len(purpose) > MAX_PLAN:
        purpose = f"{purpose[:MAX_PLAN]}\n\nThe rest of the plan is in {plan.path}."
    authors = tuple({x.model for x in flow.e.board.of(flow.id, Lane) if x.mode == "write"})

    async def one(name: str) -> Reviewed:
        title, agent, focus, whole = CHECKS[name]
        review = Review(purpose, authors, agent, f"{name} {title}", focus, tier="deep", whole=whole)
        try:
            return await review.of(flow.under(name), diff.files)
        except LaneFailed as failure:
            return Reviewed("BLOCKED", str(failure), (), "", False)

    verdicts = dict(zip(names, await together(map(one, names)), strict=True))
    faults += [
        f"{n} {r.verdict}: {r.summary}\n{r.markdown()}" for n, r in verdicts.items() if not r.passed
    ]
    return Final(verdicts, faults)


async def review(flow: Flow, plan: Plan, graph: Graph) -> Final:
    first = await _round(flow.under("first"), plan, graph, list(CHECKS))
    if not first.faults:
        return first
    brief = f'The final review of the plan "{plan.title}" found this. Repair it, and no more.'
    try:
        await flow.ask(
            "repair", "bz-fixer", "Repair", "\n\n".join([brief, *first.faults]), Work, files=("**",)
        )
    except LaneFailed as failure:
        return Final(first.verdicts, [*first.faults, str(failure)])
    again = [name for name, reviewed in first.verdicts.items() if not reviewed.passed]
    second = await _round(flow.under("second"), plan, graph, again)
    return Final(first.verdicts | second.verdicts, second.faults)
