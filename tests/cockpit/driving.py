"""Drives a cockpit by its keys, and reads what is on its screen."""

import asyncio
import functools
from contextlib import asynccontextmanager

from textual import events
from textual.binding import Binding

from buzhen_tui.api import launch
from buzhen_tui.cockpit.app import Cockpit, connector

PATIENCE = 60  # seconds


def story(test):
    """Runs an async test."""

    @functools.wraps(test)
    def run(*args, **kwargs):
        asyncio.run(test(*args, **kwargs))

    return run


class User:
    def __init__(self, pilot):
        self.pilot, self.app = pilot, pilot.app

    @property
    def lines(self):
        return [strip.text for strip in self.app.screen._compositor.render_strips()]

    @property
    def screen(self):
        return "\n".join(self.lines)

    @property
    def at(self):
        detail = self.app.deck.detail
        return detail.place and (detail.tab, *detail.place[:2])

    def ink(self, text):
        strips = self.app.screen._compositor.render_strips()
        return next(part.style.color.triplet for row in strips for part in row if text in part.text)

    async def until(self, reached, what=""):
        try:
            async with asyncio.timeout(PATIENCE):
                while not reached():
                    assert self.app.is_running, "the cockpit has ended"
                    await asyncio.sleep(0.01)
        except TimeoutError:
            raise AssertionError(f"never saw {what}:\n{self.screen}") from None

    async def sees(self, *texts):
        await self.until(lambda: all(text in self.screen for text in texts), texts)

    async def sees_no(self, text):
        await self.until(lambda: text not in self.screen, f"{text!r} go")

    def press(self, *keys):
        """In one burst, as a fast typist would."""
        for key in keys:
            sign = key if len(key) == 1 else {"space": " "}.get(key)
            self.app.post_message(events.Key(_name(key), sign))

    def type(self, text):
        self.press(*text)

    def paste(self, text):
        self.app.post_message(events.Paste(text))


def _name(key):
    names = {" ": "space", ",": "comma"}
    return names.get(key) or next(iter(Binding.make_bindings([(key, "")]))).key


@asynccontextmanager
async def sitting(app, size=(120, 40)):
    async with app.run_test(size=size, notifications=True) as pilot:
        user = User(pilot)
        await user.until(lambda: app.informed or app.dialogs or app.outage, "the engine")
        yield user


@asynccontextmanager
async def cockpit(world, size=(140, 44)):
    """On the real engine."""
    places = world.places
    line = launch.reach(places, warm=True)
    async with sitting(Cockpit(places, connector(places, line)), size) as user:
        yield user


async def dispatch(user, text, *options):
    """Starts the fixer, with these keys typed from the agent's field on."""
    user.press("n", *text, "tab")
    await user.until(lambda: user.app.dialogs and user.app.dialogs[-1].models.values, "the agents")
    user.press("space", *"fixer", "enter", *options, "enter")
