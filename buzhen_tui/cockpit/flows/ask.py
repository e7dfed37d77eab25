"""The inbox, the dial, past runs, help, the palette, and quitting."""

import time
from typing import TYPE_CHECKING, cast

from rich.text import Text

from buzhen_tui.api.messages import History, SetEffort, Spending, Stop, Unattend, Update
from buzhen_tui.cockpit import pages, situation
from buzhen_tui.cockpit.actions import ACTIONS, GROUPS
from buzhen_tui.cockpit.dialogs.menus import Choice, Menu, Page, Picker, among
from buzhen_tui.cockpit.paint import fit, glyph, line
from buzhen_tui.core import words
from buzhen_tui.core.records import Effort, Run, number

if TYPE_CHECKING:
    from buzhen_tui.cockpit.app import Cockpit

_PAGE = 200  # past runs in one list; a search reaches the rest
_EFFORTS = [
    Choice("thrifty", "t", "thrifty", "every lane one tier down"),
    Choice("normal", "n", "normal", "each agent on its own tier"),
    Choice("deep", "d", "deep", "every lane one tier up"),
]
_LEAVING = [
    Choice("stay", "", "Stay"),
    Choice("stop", "s", "Stop them", "and go on some other time"),
    Choice("leave", "l", "Leave them running", "within their limits; questions wait for you"),
    Choice("unattend", "u", "Leave them unattended", "approvals are refused, the rest goes on"),
]


async def inbox(app: "Cockpit") -> None:
    from buzhen_tui.cockpit.dialogs.inbox import Inbox

    selected = app.deck.board.selected
    first = min(app.known.items.values(), key=lambda item: (item.lane != selected, number(item.id)))
    await app.show(Inbox(first))


async def effort(app: "Cockpit") -> None:
    text = "For lanes that start from now on. A model that you name beats it."
    if chosen := await app.show(Menu("Effort", text, _EFFORTS, app.known.health.effort)):
        await app.link.ask(SetEffort(cast(Effort, chosen)))


async def history(app: "Cockpit") -> None:
    async def search(typed: str) -> list[tuple[Text, tuple[str, Update] | None]]:
        found = await app.link.ask(History(typed, limit=_PAGE))
        runs = sorted(found.runs, key=lambda run: -number(run.id))
        more = line(("Older runs are found by searching.", "muted")), None
        return [*((_past(run), (run.id, found)) for run in runs), *[more] * (len(runs) == _PAGE)]

    picker = Picker[tuple[str, Update]]("Past runs", "Search prompts, titles and results", search)
    if chosen := await app.show(picker):
        run, found = chosen
        if run not in app.known.runs:
            app.known.take(
                Update(
                    runs=tuple(row for row in found.runs if row.id == run),
                    lanes=tuple(row for row in found.lanes if row.run == run),
                    jobs=tuple(row for row in found.jobs if row.run == run),
                )
            )
        app.deck.go_to(run)


def _past(run: Run) -> Text:
    day = time.strftime("%b %d %H:%M", time.localtime(run.started))
    figures = f"{words.count(run.used.tokens):>5} {words.cost(run.used):>6}"
    start = line(glyph(run.state), " ", fit((run.id, "bold"), 6), fit((run.workflow, "muted"), 9))
    return line(start, (f"{day} {figures}  ", "muted"), run.title)


async def spending(app: "Cockpit") -> None:
    await app.show(Page("Spending", pages.spending(await app.link.ask(Spending()))))


async def show_help(app: "Cockpit") -> None:
    columns = 2 if app.size.width >= 120 else 1
    await app.show(Page("Help", pages.keys(app.keymap, columns), "wide widest"))


async def palette(app: "Cockpit") -> None:
    rows: list[tuple[Text, str | None]] = []
    for action in ACTIONS.values():
        if action not in GROUPS["Move"] or action.name in ("filter", "fold"):
            ink = "faint" if situation.lacks(app, action.needs) else ""
            keys = " ".join(app.keymap.every(action.name))
            label = fit((action.name.replace("_", " "), ink or "bold"), 14)
            rows.append((line(label, fit((action.help, ink), 44), (keys, "lively")), action.name))

    if name := await app.show(among("Commands", "Type a command", rows)):
        await app.action_act(name)


async def leave(app: "Cockpit") -> None:
    at_work = sum(run.state in ("running", "waiting") for run in app.known.runs.values())
    if at_work and not (app.outage or app.demo):
        text = f"{words.plural(at_work, 'run')} still at work. What should the lanes do?"
        wish = await app.show(Menu("Quit", text, _LEAVING))
        if wish in (None, "stay"):
            return
        if wish == "stop":
            await app.link.ask(Stop())
        elif wish == "unattend":
            await app.link.ask(Unattend())
    app.exit()
