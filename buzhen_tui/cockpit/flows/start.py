"""Starting runs, and messages to lanes."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from rich.text import Text

from buzhen_tui.api.messages import Catalog, Send, Start, WorkflowInfo
from buzhen_tui.cockpit.dialogs.form import Blank, Form
from buzhen_tui.cockpit.dialogs.menus import Picker, narrowed
from buzhen_tui.cockpit.paint import fit, line, role
from buzhen_tui.core.results import Options

if TYPE_CHECKING:
    from buzhen_tui.cockpit.app import Cockpit

_TASK_FIELDS = "agent files models attachments effort tokens worktree minutes run_tokens max_cost"


async def launch(
    app: "Cockpit",
    heading: str,
    start: Callable[[str, Options], Start],
    **blank: Any,
) -> bool:
    """Asks, shows the cost, starts, and selects the run. False after Esc."""

    async def submit(text: str, options: Options) -> str:
        return await app.link.ask(start(text, options))

    asked = Blank(heading, submit, preview=start, **blank)
    if run := await app.show(Form(asked, app.drafts)):
        app.deck.go_to(run)
    return bool(run)


async def task(app: "Cockpit") -> None:
    async def submit(text: str, options: Options) -> str:
        return await app.link.ask(Start("task", text, options))

    fields = dict.fromkeys(_TASK_FIELDS.split(), "")
    blank = Blank("New task", submit, "task", asks="What should be done?", fields=fields)
    if run := await app.show(Form(blank, app.drafts)):
        app.deck.go_to(run, through_lead=True)


async def review(app: "Cockpit") -> None:
    row = app.deck.author
    app.drafts.pop("review", None)  # what is selected now is the likelier wish
    await launch(
        app,
        "Review",
        lambda text, options: Start("review", text.strip(), options),
        draft="review",
        about="What to review: a lane, a run, or commits such as main..HEAD.",
        asks="Empty: the uncommitted changes",
        text=row.id if row and app.known.wrote(row) else "",
        optional=True,
        seats=1,
    )


async def council(app: "Cockpit") -> None:
    await launch(
        app,
        "Council",
        lambda text, options: Start("council", text, options),
        draft="council",
        about="Two to five models answer, each on its own. Ticking them is optional.",
        asks="The question",
        seats=5,
    )


async def other(app: "Cockpit") -> None:
    async def search(typed: str) -> list[tuple[Text, WorkflowInfo | None]]:
        workflows = (await app.link.ask(Catalog())).workflows
        rows = [(line(fit((w.name, "bold"), 10), (w.summary, "muted")), w) for w in workflows]
        return narrowed(rows, typed)

    if chosen := await app.show(Picker[WorkflowInfo]("Workflows", "Type to narrow", search)):
        await launch(
            app,
            chosen.name.title(),
            lambda text, options: Start(chosen.name, text, options),
            draft=chosen.name,
            about=chosen.summary,
            asks=chosen.asks and chosen.asks.capitalize(),
            fields={"run_tokens": "", "max_cost": ""},
        )


async def message(app: "Cockpit") -> None:
    lane = app.deck.lane
    assert lane

    async def submit(text: str, options: Options) -> str:
        return await app.link.ask(Send(lane.id, text, options))

    blank = Blank(
        f"Message {lane.id} {role(lane.agent)}",
        submit,
        draft=lane.id,
        asks="Steer it" if lane.state == "running" else "Carry on the conversation",
        fields={"attachments": ""},
        verb="send",
    )
    if await app.show(Form(blank, app.drafts)):
        app.deck.board.select(lane.id)
        app.deck.detail.choose("Transcript")
        app.deck.inside = False
