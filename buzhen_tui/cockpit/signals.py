"""What reaches a user who is looking elsewhere: the title, the bell, a notification."""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from buzhen_tui.cockpit.paint import needing
from buzhen_tui.core import words

if TYPE_CHECKING:
    from buzhen_tui.cockpit.app import Cockpit


@contextmanager
def title_kept() -> Iterator[None]:
    print("\x1b[22;0t", end="", file=sys.stderr, flush=True)
    try:
        yield
    finally:
        print("\x1b[23;0t", end="", file=sys.stderr, flush=True)


def entitle(app: "Cockpit") -> None:
    known = app.known
    running = sum(lane.state == "running" for lane in known.lanes.values())
    latest = max(known.runs.values(), key=lambda run: run.updated, default=None)
    if waiting := len(known.items):
        news = f"{needing(waiting)} · "
    elif running:
        news = f"● {running} running · "
    else:
        news = f"{words.GLYPHS[latest.state]} {latest.id} {latest.state} · " if latest else ""
    title = words.gist(f"{news}{known.health.project} · 布阵", 120)
    if title != app.title:
        app.set_reactive(type(app).title, title)  # the usual way repaints the whole screen
        _write(app, f"\x1b]2;{title}\x07")


def announce(app: "Cockpit", notices: Sequence[str]) -> None:
    # Terminals built on VTE, and rxvt, know only their own form of notification.
    own = "VTE_VERSION" in os.environ or "rxvt" in os.environ.get("TERM", "")
    for notice in notices:
        start = "777;notify;buzhen-tui;" if own else "9;buzhen-tui: "
        _write(app, f"\x1b]{start}{words.gist(notice, 200)}\x07")
        app.bell()
    if not app.dialogs:
        app.say(words.gist(notices[-1], max(20, app.size.width - 30)))


def _write(app: "Cockpit", sequence: str) -> None:
    if app._driver:
        app._driver.write(sequence)
