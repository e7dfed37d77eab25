"""Making, changing and starting plans."""

from pathlib import PurePath
from typing import TYPE_CHECKING

from msgspec.structs import replace
from rich.text import Text

from buzhen_tui.api.messages import Plans, Preview, SavedPlan, Start
from buzhen_tui.cockpit.dialogs.menus import Picker, narrowed
from buzhen_tui.cockpit.dialogs.plan import PlanDialog
from buzhen_tui.cockpit.flows.start import launch
from buzhen_tui.cockpit.paint import bar, fit, line

if TYPE_CHECKING:
    from buzhen_tui.cockpit.app import Cockpit

_FILL_IN = "Add files, needs and verify to every task. Keep the tasks, their words and their ticks."
_STATES = {"new": "lively", "active": "lively", "paused": "warn", "finished": "good"}
Wish = SavedPlan | str  # a plan to open, or what was typed for a new one


async def choose(app: "Cockpit") -> None:
    view = app.deck.detail.view
    shown = view.plan if view else None
    saved = await app.keyboard.holding(app.link.ask(Plans()))
    saved.sort(key=lambda plan: plan.path != shown)

    async def search(typed: str) -> list[tuple[Text, Wish | None]]:
        rows: list[tuple[Text, Wish | None]] = narrowed([(_row(p), p) for p in saved], typed)
        new = line(("+ New plan", "lively.bold"), f": {typed}" * bool(typed)), typed
        return [*rows, new] if typed or shown else [new, *rows]

    placeholder = "Narrow the list, or say what to plan"
    wish = await app.show(Picker[Wish]("Plans", placeholder, search)) if saved else ""
    if isinstance(wish, SavedPlan):
        await open_plan(app, wish.path)
    elif wish is not None:
        await launch(
            app,
            "New plan",
            lambda text, options: Start("plan", text, options),
            draft="plan",
            text=wish,
            about="The planner reads the project and writes a task graph. Nothing is run yet.",
            asks="What should be planned?",
            fields={"models": "", "attachments": ""},
        )


def _row(plan: SavedPlan) -> Text:
    return line(
        fit(plan.title or plan.path, 34),
        " ",
        bar(plan.done / max(plan.total, 1), 8, "good"),
        fit(f" {plan.done}/{plan.total}", 9),
        (plan.status, _STATES.get(plan.status, "bad")),
        (f" {plan.run or ''}", "muted"),
    )


async def open_plan(app: "Cockpit", path: str) -> None:
    while wish := await app.show(PlanDialog(path)):
        if await (execute(app, path) if wish == "start" else _revise(app, path, wish == "fill")):
            return


async def _revise(app: "Cockpit", path: str, fill: bool) -> bool:
    return await launch(
        app,
        f"Change {PurePath(path).name}",
        lambda text, options: Start("plan", text, replace(options, plan=path)),
        draft=f"{path} {fill}",
        text=_FILL_IN * fill,
        asks="What should the planner change?",
    )


async def execute(app: "Cockpit", path: str) -> bool:
    proposed = await app.keyboard.holding(app.link.ask(Preview(Start("execute", path))))
    limits = {
        "run_tokens": _short(proposed.run_tokens),
        "run_minutes": f"{proposed.run_minutes:g}",
    }
    return await launch(
        app,
        f"Run {PurePath(path).name}",
        lambda _, options: Start("execute", path, options),
        about="The run's limits are proposed from the plan's size.",
        fields=limits
        | dict.fromkeys(["max_cost", "parallel", "review", "worktree", "commit_each"], ""),
    )


def _short(tokens: int) -> str:
    return str(tokens) if tokens % 1000 else f"{tokens // 1000}k"
