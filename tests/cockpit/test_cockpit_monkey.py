"""Any keys, at any size, while the rows change: the cockpit stays up."""

import random

import pytest
from cockpit.driving import sitting, story
from cockpit.standin import BUSY, StandIn
from msgspec.structs import replace

from buzhen_tui.api import messages as m
from buzhen_tui.cockpit.actions import Keymap
from buzhen_tui.core.errors import Problem
from buzhen_tui.core.results import Entry
from buzhen_tui.core.words import GLYPHS

KEYS = [key for key, action in Keymap({}).actions.items() if action.name != "quit"]
KEYS += ["escape"] * 14 + ["enter", "tab", "down", "backspace", "@"] * 2
REPLIES = {
    m.Pane: Problem("No pane [/here]."),
    m.Resume: [],
    m.Take: "R2",
    m.Send: "R3",
    m.Commit: "Committed.",
}


def news(chance):
    lane = replace(chance.choice(BUSY.lanes), state=chance.choice(list(GLYPHS)))
    item = replace(chance.choice(BUSY.items), answer=chance.choice([None, "deny"]))
    entry = Entry("3", "text", "[/ 更多\x1b[2J\n", append=True)
    return m.Update(lanes=(lane,), items=(item,), entries=((lane.id, entry),))


@pytest.mark.parametrize("seed", [3, 19])
@story
async def test_no_keys_end_the_cockpit(seed, editor):
    editor("true")
    chance, engine = random.Random(seed), StandIn(replies=REPLIES)
    async with sitting(engine.cockpit()) as user:
        for size in chance.sample([(80, 24), (200, 50), (20, 5), (3, 2), (121, 33)], 5):
            await user.pilot.resize_terminal(*size)
            for _ in range(5):
                engine.news.put_nowait(news(chance))
                user.press(*chance.choices(KEYS, k=8))
                await user.until(user.app.keyboard.waiting.empty)
        await user.pilot.resize_terminal(100, 30)
        user.press("f12", *["escape"] * 6, "?")
        await user.sees("Review changes on another model")
