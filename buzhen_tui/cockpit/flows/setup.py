"""What is asked before work can start: a restart, trust, the demo, the first start."""

import asyncio
from typing import TYPE_CHECKING

from rich.text import Text

from buzhen_tui import __version__
from buzhen_tui.api.messages import Accept, FirstStart, Greeting, Preferences, Trust
from buzhen_tui.cockpit.actions import Keymap
from buzhen_tui.cockpit.paint import block, line
from buzhen_tui.core import words
from buzhen_tui.core.errors import Problem, unknown

if TYPE_CHECKING:
    from buzhen_tui.cockpit.app import Cockpit


async def wants_restart(app: "Cockpit", greeting: Greeting) -> bool:
    from buzhen_tui.cockpit.dialogs.menus import confirmation

    if greeting.version != __version__:
        why = f"The running engine is version {greeting.version}, and this is {__version__}."
    else:
        why = "The running engine was started with other provider keys than this terminal has."
    cost = "A restart stops the lanes at work; they can go on afterwards." * greeting.busy
    menu = confirmation("Restart the engine?", f"{why} {cost or 'No lane is at work.'}", "Restart")
    return await app.show(menu) == "yes"


async def settle_in(app: "Cockpit") -> None:
    app.looks = looks = await app.link.ask(Preferences())
    app.attempt(attend(app))
    app.attempt(_dress(app, looks.theme))
    app.keymap = Keymap(looks.keys)


async def _dress(app: "Cockpit", theme: str | None) -> None:
    if theme and theme not in app.available_themes:
        raise Problem(f"theme in the settings: {unknown('theme', theme, app.available_themes)}")
    if theme and not app.no_color:
        app.theme = theme


async def attend(app: "Cockpit") -> None:
    """Asks what the engine's health calls for, one thing at a time."""
    async with app.setting_up:
        if app.known.health.cause == "trust":
            await _undisturbed(app)
            await trust(app)
        elif app.known.health.cause == "model" and not app.demo:
            await _undisturbed(app)
            await _offer_demo(app)
        elif app.looks.first_start and not app.known.health.cause:
            await _welcome(app)


async def _undisturbed(app: "Cockpit") -> None:
    """A dialog that nobody asked for must not catch keys meant for another."""
    while app.dialogs:
        await asyncio.shield(app.dialogs[-1].answer)


async def trust(app: "Cockpit") -> None:
    from buzhen_tui.cockpit.dialogs.menus import Choice, Menu

    found = await app.link.ask(Trust())
    if not found.risks:
        return app.say("This project has no plugins, MCP commands or settings of its own.")
    text = block("This project brings things that run code, or can loosen your limits:\n")
    for risk in found.risks:
        path = line((words.visible(risk.path), "bold"))
        text = Text("\n").join([text, path, block(f"  {words.visible(risk.what)}", "warn")])
    choices = [
        Choice(
            "later", "", "Decide later", "" if found.decision else "no lane starts until you do"
        ),
        Choice("ignore", "", "Ignore them", "its deny rules and AGENTS.md still apply"),
        Choice("trust", "", "Trust them", "you are asked again when they change"),
    ]
    decision = await app.show(Menu("Trust this project?", text, choices))
    if decision in ("trust", "ignore"):
        await app.link.ask(Trust("trust" if decision == "trust" else "ignore", found.fingerprint))
    elif not found.decision:
        app.say(f"{app.keymap.first('trust')} asks again.")


async def _offer_demo(app: "Cockpit") -> None:
    from buzhen_tui.cockpit.dialogs.menus import Choice, Menu

    choices = [
        Choice("stay", "", "Stay here"),
        Choice("demo", "d", "Open the demo", "a throwaway project and a scripted model; no key"),
    ]
    if (
        await app.show(Menu("No model yet", app.known.health.trouble or "", choices, "demo"))
        == "demo"
    ):
        app.exit("demo")


async def _welcome(app: "Cockpit") -> None:
    from buzhen_tui.cockpit.dialogs.welcome import WelcomeDialog

    try:
        welcome = await app.link.ask(FirstStart())
    except Problem:
        if app.known.health.trouble:  # the banner says it, and the first start can wait
            return
        raise
    await _undisturbed(app)
    if welcome.model and not app.known.health.cause:
        if not await app.show(WelcomeDialog(welcome)):
            await app.link.ask(Accept())
        app.looks = await app.link.ask(Preferences())
