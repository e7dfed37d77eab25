"""Gives each key to whoever is listening: a dialog, a pane, the filter, or the table of actions."""

import asyncio
from collections.abc import Awaitable
from contextlib import suppress
from typing import TYPE_CHECKING, TypeVar

from textual import events
from textual.app import App

if TYPE_CHECKING:
    from buzhen_tui.cockpit.app import Cockpit

T = TypeVar("T")
Typed = events.Key | events.Paste
_LONGEST_HOLD = 2.0


class Keyboard:
    """One key has had all its effect before the next is routed, however fast they come.

    Left to Textual, a letter overtakes the Backspace or Tab before it, and text typed straight
    after `n` reaches the board as commands.
    """

    def __init__(self, cockpit: "Cockpit") -> None:
        self.cockpit = cockpit
        self.waiting: asyncio.Queue[Typed] = asyncio.Queue()
        self.pressed = ""  # the key of the action under way
        self._free = asyncio.Event()
        self._free.set()

    async def take(self, event: Typed) -> None:
        panic = self.cockpit.keymap.keys("panic")
        if isinstance(event, events.Key) and event.key in panic and not event.is_printable:
            await self.cockpit.action_act("panic")  # it waits behind nothing
        else:
            self.waiting.put_nowait(event)

    async def listen(self) -> None:
        while True:
            event = await self.waiting.get()
            if not self._free.is_set():
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._free.wait(), _LONGEST_HOLD)
                self._free.set()
            await self._route(event)

    async def holding(self, reply: Awaitable[T]) -> T:
        """Keeps what is typed for the dialog that this reply will open."""
        self._free.clear()
        try:
            return await reply
        finally:
            self._free.set()

    async def _route(self, event: Typed) -> None:
        app, action = self.cockpit, None
        if isinstance(event, events.Key):
            self.pressed, action = event.key, app.keymap.actions.get(event.key)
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
