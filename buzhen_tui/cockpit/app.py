"""The cockpit: it hears the engine, routes the keys, and decides nothing."""

import asyncio
import gc
import os
import socket
from collections.abc import Awaitable
from importlib import import_module
from typing import TYPE_CHECKING, Literal, TypeVar

from rich.cells import cell_len
from textual import constants, events, screen
from textual.app import App
from textual.screen import Screen
from textual.timer import Timer

from buzhen_tui.api import launch
from buzhen_tui.api.client import Client
from buzhen_tui.api.messages import Greeting, Looks, Update
from buzhen_tui.cockpit import mirror, signals, situation, themes
from buzhen_tui.cockpit.actions import ACTIONS, Keymap
from buzhen_tui.cockpit.deck import Deck
from buzhen_tui.cockpit.keyboard import Keyboard, Typed
from buzhen_tui.cockpit.link import Connect, Link
from buzhen_tui.cockpit.mirror import Mirror
from buzhen_tui.cockpit.standby import Standby
from buzhen_tui.core import words
from buzhen_tui.core.errors import Problem
from buzhen_tui.core.places import Places

if TYPE_CHECKING:
    from buzhen_tui.cockpit.dialogs.base import Dialog

T = TypeVar("T")
# The least time between two repaints: for a change of state, and for gauges and streamed text.
_URGENT, _CALM = 0.015, 0.1


class Cockpit(App[Literal["demo"]], inherit_bindings=False):
    CSS_PATH = "cockpit.tcss"
    ENABLE_COMMAND_PALETTE = False

    def __init__(self, places: Places, connect: Connect, *, demo: bool = False) -> None:
        colourless = "NO_COLOR" in os.environ
        super().__init__(ansi_color=colourless or None)
        self.places, self.demo = places, demo
        self.standby = Standby(places, connect)
        self.link = Link(self.standby.connect)
        self.known = Mirror(places.project.name)
        self.keymap = Keymap({})
        self.looks = Looks({}, panes=False, theme=None, first_start=False)
        self.drafts: dict[str, str] = {}  # text that was typed and not sent, by dialog
        self.informed = False  # the board has been heard from the engine
        self.outage = ""
        self.keyboard = Keyboard(self)
        self.dialogs: list[Dialog[object]] = []
        self.setting_up = asyncio.Lock()
        self._painted = 0.0
        self._hushing: Timer | None = None
        self._due: asyncio.TimerHandle | None = None
        self.register_theme(themes.DARK)
        self.register_theme(themes.LIGHT)
        self.theme = "ansi-dark" if colourless else "dark"
        self._mix_inks()
        self.deck = Deck(self)

    def get_default_screen(self) -> Screen[None]:
        return self.deck

    def on_ready(self) -> None:
        self.run_worker(self.link.keep(self), description="link")
        self.run_worker(self.keyboard.listen(), description="keyboard")
        self.theme_changed_signal.subscribe(self, lambda _: self._restyle())

    def on_unmount(self) -> None:
        if self._due:
            self._due.cancel()

    async def wants_restart(self, greeting: Greeting) -> bool:
        from buzhen_tui.cockpit.flows import setup

        return await setup.wants_restart(self, greeting)

    def connected(self, snapshot: Update) -> None:
        self.known.items.clear()
        self.known.take(snapshot)
        self.deck.connected(first=not self.informed)
        if self.outage:
            self.say(f"The engine had ended, and was started again. Its log: {self.places.log}")
        self.informed, self.outage = True, ""
        self.repaint()
        self.attempt(self._settle_in())

    def heard(self, update: Update) -> None:
        cause = self.known.health.cause
        urgent = self.known.take(update)
        self.deck.tails.take(update.entries)
        if update.notices:
            signals.announce(self, update.notices)
        if self.known.health.cause != cause:
            from buzhen_tui.cockpit.flows import setup

            self.attempt(setup.attend(self))
        self._repaint_in(self._painted + (_URGENT if urgent else _CALM) - self._now())

    def lost(self, why: str) -> None:
        if self.informed and not self.outage and self.standby.begin():
            leave = self.keymap.first("quit")
            self.outage = f"The engine was shut down. {leave} quits; any other key starts it again."
        else:
            log = self.places.log
            self.outage = f"{why} Nothing runs without it. Starting it again; log: {log}"
        self.repaint()

    def repaint(self) -> None:
        if self._due:
            self._due.cancel()
        self._due, self._painted = None, self._now()
        if not self.is_running or not self.deck.is_attached:
            return
        self.deck.sync()
        for dialog in self.dialogs:
            dialog.sync()
        signals.entitle(self)
        if (wait := self.known.next_change(mirror.now())) is not None:
            self._repaint_in(wait)

    def repaint_soon(self) -> None:
        self._repaint_in(self._painted + _URGENT - self._now())

    def say(self, text: str, *, problem: bool = False) -> None:
        """In the footer where it fits, so that it covers nothing; else above it."""
        self.hush()
        text = words.plain(text)[:1000]
        if problem or self.dialogs or "\n" in text or cell_len(text) > self.size.width - 12:
            self.notify(
                text, severity="error" if problem else "information", timeout=10, markup=False
            )
        else:
            self.deck.news = text
            self._hushing = self.set_timer(5, self.hush)

    def hush(self) -> None:
        if self._hushing:
            self._hushing.stop()
        self.deck.news, self._hushing = "", None
        self.clear_notifications()
        self.repaint_soon()

    def attempt(self, work: Awaitable[object]) -> None:
        """Runs it beside the screen, and shows its `Problem`."""

        async def guarded() -> None:
            try:
                await work
            except Problem as problem:
                self.say(str(problem), problem=True)
            self.repaint()

        self.run_worker(guarded(), description="flow")

    async def show(self, dialog: "Dialog[T]") -> T | None:
        """Its answer; None after Esc."""
        answer: asyncio.Future[T | None] = asyncio.get_running_loop().create_future()
        self.dialogs.append(dialog)  # type: ignore[arg-type]
        dialog.answer = answer
        self.hush()
        self.push_screen(dialog)
        return await answer

    async def action_act(self, name: str) -> None:
        action = ACTIONS[name]
        self.hush()
        if why := situation.lacks(self, action.needs):
            self.say(why)
            return
        module, function = action.flow.split(".")
        work = getattr(import_module(f"buzhen_tui.cockpit.flows.{module}"), function)(self)
        if work is not None:
            self.attempt(work)
            # Lets it send its request, or open its dialog, before the next key is looked at.
            await asyncio.sleep(0)
        self.repaint()

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, Typed) and not event.is_forwarded:
            await self.keyboard.take(event)
        else:
            await super().on_event(event)

    async def _settle_in(self) -> None:
        from buzhen_tui.cockpit.flows import setup

        await setup.settle_in(self)

    def _now(self) -> float:
        return asyncio.get_running_loop().time()

    def _repaint_in(self, seconds: float) -> None:
        if self._due is None or self._now() + seconds < self._due.when():
            if self._due:
                self._due.cancel()
            self._due = asyncio.get_running_loop().call_later(seconds, self.call_next, self.repaint)

    def _mix_inks(self) -> None:
        true_colour = self.console.color_system == "truecolor"
        inks = themes.inks(self.current_theme, self.get_css_variables(), true_colour=true_colour)
        self.console.push_theme(inks)

    def _restyle(self) -> None:
        self.console.pop_theme()
        self._mix_inks()
        self.deck.restyle()

    def _fatal_error(self) -> None:
        # Textual's own traceback prints local variables, which may hold keys or code.
        from rich.traceback import Traceback

        self.panic(Traceback(show_locals=False, width=None))


def connector(places: Places, line: socket.socket) -> Connect:
    unused = [line]

    async def connect() -> Client:
        return await Client.over(unused.pop() if unused else launch.reach(places, warm=True))

    return connect


def run(places: Places, line: socket.socket, *, demo: bool = False) -> Literal["demo"] | None:
    """Returns "demo" when the user accepts the offer of it."""
    # It reads the mouse in pixels, and crashes in a terminal that reports its size as 0 of them.
    constants.SMOOTH_SCROLL = False  # type: ignore[misc]
    # Repaints are paced here, so waiting for Textual's next frame would only add to the delay.
    screen.UPDATE_PERIOD = 0.004  # type: ignore[misc]
    app = Cockpit(places, connector(places, line), demo=demo)
    gc.freeze()  # the collector would otherwise walk every imported module, for 50 ms at a time
    gc.set_threshold(10_000)  # each drawn line is a dozen objects, which die without its help
    with signals.title_kept():
        wish = app.run()
    if app.return_code:
        raise SystemExit(app.return_code)
    return wish
