"""Stopping, going on, and taking a result's next step."""

from typing import TYPE_CHECKING

from buzhen_tui.api.messages import GiveUp, Resume, Stop, Take
from buzhen_tui.core import words
from buzhen_tui.core.errors import Problem
from buzhen_tui.core.records import ENDED
from buzhen_tui.core.results import Offer

if TYPE_CHECKING:
    from buzhen_tui.cockpit.app import Cockpit


async def _stop(app: "Cockpit", target: str | None, undo: str) -> None:
    run = app.known.runs.get(target or "")
    lanes = await app.link.ask(Stop(target))
    which = ", ".join(lanes) if len(lanes) < 5 else words.plural(len(lanes), "lane")
    if which or (run and run.state not in ENDED):
        app.say(f"Stopped {which or target}. {app.keymap.first(undo)} goes on.")
    else:
        app.say(f"{target} is not at work." if target else "No lane is at work.")


async def stop(app: "Cockpit") -> None:
    await _stop(app, app.deck.board.selected, "go")


async def stop_all(app: "Cockpit") -> None:
    await _stop(app, None, "go_all")


async def go(app: "Cockpit") -> None:
    target = app.deck.board.selected
    if not await app.link.ask(Resume(target)):
        app.say(f"{target} has nothing to go on with.")


async def go_all(app: "Cockpit") -> None:
    runs = await app.link.ask(Resume())
    app.say(f"Going on: {', '.join(runs)}." if runs else "Nothing is stopped or frozen.")


async def give_up(app: "Cockpit") -> None:
    from buzhen_tui.cockpit.dialogs.menus import confirmation

    lane = app.deck.lane
    assert lane
    what = (
        "It counts as failed, and its run goes on without it. A task's changes are set aside, "
        "and what needs that task is not started."
    )
    if await app.show(confirmation(f"Give {lane.id} up?", what, "Yes, give it up")) == "yes":
        await app.link.ask(GiveUp(lane.id))


async def take(app: "Cockpit", chosen: Offer) -> None:
    view = app.deck.detail.view
    assert app.deck.run and view
    if chosen.name == "execute" and view.plan:  # its limits and its cost are seen first
        from buzhen_tui.cockpit.flows.plans import execute

        await execute(app, view.plan)
        return
    app.deck.go_to(await app.link.ask(Take(app.deck.run.id, chosen.name)))
    app.say(chosen.label)


async def offer(app: "Cockpit") -> None:
    await take(app, app.deck.detail.offers[0])


async def other_offer(app: "Cockpit") -> None:
    if len(offers := app.deck.detail.offers) < 2:
        raise Problem(f"This result has one offer; {app.keymap.first('offer')} takes it.")
    await take(app, offers[1])
