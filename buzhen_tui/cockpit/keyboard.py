"""Gives each key to whoever is listening: a dialog, a pane, the filter, or the table of actions."""

import asyncio
from collections.abc import Awaitable
from contextlib import suppress
from typing import TYPE_CHECKING, TypeVar

from textual import events
from textual.app import App
from textual.message import Message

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
        self._held_since = 0.0

    async def take(self, event: Typed) -> None:
        if isinstance(event, events.Key) and self._cannot_wait(event):
            await self.cockpit.action_act("stop_all")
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
        self._held_since = Message().time  # by the clock that keys are stamped with
        try:
            return await reply
        finally:
            self._free.set()

    def _cannot_wait(self, key: events.Key) -> bool:
        """A letter is text only for a dialog that is there, or in the burst that asked for one."""
        keymap = self.cockpit.keymap
        if key.key in keymap.keys("panic") and not key.is_printable:
            return True
        held = not self._free.is_set() and key.time > self._held_since
        return held and key.key in keymap.keys("stop_all")

    async def _route(self, event: Typed) -> None:
        app, action = self.cockpit, None
        if isinstance(event, events.Key):
            self.pressed, action = event.key, app.keymap.actions.get(event.key)
        if not (action and action.name == "quit" and not app.dialogs):
            app.standby.end()
        if app.dialogs:
            await app.dialogs[-1].up.wait()
        if app.dialogs and action and action.name == "stop_all" and not app.dialogs[-1].typing:
            await app.action_act(action.name)
        elif app.dialogs:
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
