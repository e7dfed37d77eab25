"""The main screens, on fixed records."""

import pytest
from cockpit.driving import User
from cockpit.standin import BUSY, FAILING, HEALTH, StandIn

from buzhen_tui.api.messages import Update

SMALL, MEDIUM, LARGE = (80, 24), (120, 40), (200, 50)
SCREENS = {
    "empty": (Update(health=HEALTH), SMALL, "", "No lanes yet"),
    "busy_small": (BUSY, SMALL, "2", "6 passed"),
    "busy_large": (BUSY, LARGE, "2", "Diff +4"),
    "failing": (FAILING, MEDIUM, "j", "6 passed"),
    "plan_light": (BUSY, LARGE, "T", "◆ waiting"),
    "diff_no_color": (BUSY, SMALL, "2 d", "Diff +4"),
    "review": (BUSY, MEDIUM, "end k", "Diff +4"),
    "council": (BUSY, MEDIUM, "end", "survives restarts"),
    "grid": (BUSY, MEDIUM, "v", "6 passed"),
    "new_task": (BUSY, SMALL, "n", "What should be done?"),
    "ask_council": (BUSY, SMALL, "c", "At most"),
    "inbox": (BUSY, SMALL, "i", "Allow once"),
    "help": (BUSY, MEDIUM, "?", "Next tab"),
}


def settled(app):
    """Only the link, the keyboard and each dialog's flow are alive, and no repaint is near."""
    due = app._due and app._due.when() < app._now() + 60
    return len(app.workers) == 2 + len(app.dialogs) and app.keyboard.waiting.empty() and not due


@pytest.mark.parametrize("name", SCREENS)
def test_screen(name, snap_compare, still_clock, monkeypatch):
    snapshot, size, keys, sign = SCREENS[name]
    if name.endswith("no_color"):
        monkeypatch.setenv("NO_COLOR", "1")

    async def arrive(pilot):
        user = User(pilot)
        await user.sees("sandbox")
        await pilot.pause()
        user.press(*keys.split())
        await user.sees(sign)
        await user.until(lambda: settled(pilot.app), "it settle")
        # Reading the screen draws a dialog without what is behind it, and Textual keeps that.
        pilot.app.screen.refresh()
        await pilot.pause()

    assert snap_compare(StandIn(snapshot).cockpit(), terminal_size=size, run_before=arrive)
