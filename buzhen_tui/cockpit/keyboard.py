"""Gives each key to whoever is listening: a dialog, a pane, the filter, or the table of actions."""

import asyncio
from contextlib import suppress
from typing import TYPE_CHECKING

from textual import events
from textual.app import App

if TYPE_CHECKING:
    from buzhen_tui.cockpit.app import Cockpit

Typed = events.Key | events.Paste


class Keyboard:
    """One key has had all its effect before the next is routed, however fast they come.

    Left to Textual, a letter overtakes the Backspace or Tab before it, and text typed straight
    after `n` reaches the board as commands.
    """

    def __init__(self, cockpit: "Cockpit") -> None:
        self.cockpit = cockpit
        self.waiting: asyncio.Queue[Typed] = asyncio.Queue()
        self.pressed = ""  # the key of the action under way

    async def listen(self) -> None:
        while True:
            await self._route(await self.waiting.get())

    async def _route(self, event: Typed) -> None:
        app, action = self.cockpit, None
        if isinstance(event, events.Key):
            self.pressed, action = event.key, app.keymap.actions.get(event.key)
            if action and action.name == "panic" and not event.is_printable:
                return await app.action_act(action.name)
        if app.dialogs:
            await self._give_to_dialog(event)
        elif app.deck.takes(event, action):
            pass
        elif action:
            await app.action_act(action.name)
        elif isinstance(event, events.Paste):
            await app.action_act("new")
            await self._give_to_dialog(event)

    async def _give_to_dialog(self, event: Typed) -> None:
        app = self.cockpit
        await app.dialogs[-1].up.wait()
        path = (app.focused or app.screen).ancestors_with_self
        await App.on_event(app, event)
        for node in path:
            passed = asyncio.Event()
            # A node that is being removed may never get round to it.
            if node.is_attached and node.call_later(passed.set):
                with suppress(TimeoutError):
                    await asyncio.wait_for(passed.wait(), 0.5)
