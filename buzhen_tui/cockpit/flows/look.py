"""Choosing what is shown."""

import shutil
import subprocess
from collections.abc import Awaitable
from typing import TYPE_CHECKING

from buzhen_tui.core import words
from buzhen_tui.core.records import Lane
from buzhen_tui.core.results import Finding, Offer

if TYPE_CHECKING:
    from buzhen_tui.cockpit.app import Cockpit


def _open_tab(app: "Cockpit", tab: str) -> None:
    deck = app.deck
    deck.detail.choose(tab)
    deck.awaited = None
    deck.mode = "detail" if deck.mode == "detail" else "split"


def diff(app: "Cockpit") -> None:
    _open_tab(app, "Diff")
    app.deck.inside = True


def timeline(app: "Cockpit") -> None:
    assert app.deck.run
    app.deck.board.select(app.deck.run.id)
    _open_tab(app, "Timeline")


def enter(app: "Cockpit") -> Awaitable[None] | None:
    deck, row = app.deck, app.deck.row
    assert row
    if isinstance(row, Lane):
        if deck.mode != "grid":
            _open_tab(app, "Pane")
        deck.inside, deck.entered = False, deck.panes().open(row.id)
    elif not deck.inside:
        deck.board.folded.discard(row.id)
        _open_tab(app, deck.detail.tab)
        deck.inside = True
    else:
        return _open_target(app)
    return None


def _open_target(app: "Cockpit") -> Awaitable[None] | None:
    from buzhen_tui.cockpit.flows import steer
    from buzhen_tui.cockpit.views.diff import DiffView
    from buzhen_tui.cockpit.views.result import ResultView

    detail = app.deck.detail
    target = detail.view.target if isinstance(detail.view, ResultView) else None
    if isinstance(target, Offer):
        return steer.take(app, target)
    if isinstance(target, Finding):
        place = detail.place
        diff(app)
        app.repaint()
        assert isinstance(detail.view, DiffView)
        detail.view.seek(place)
        detail.came_from = "Result"
    return None


def back(app: "Cockpit") -> None:
    deck = app.deck
    deck.clear_selection()
    if deck.entered:
        deck.entered = None
    elif deck.inside and deck.detail.came_from:
        deck.detail.choose(deck.detail.came_from)
    elif deck.mode != "split":
        deck.mode = "split"
    elif deck.inside:
        deck.inside = False
    elif deck.board.filter:
        deck.board.filter = ""
    else:
        deck.detail.reset()


def grid(app: "Cockpit") -> Awaitable[None] | None:
    from buzhen_tui.cockpit.grid import Grid

    deck = app.deck
    deck.mode, deck.inside = "split" if deck.mode == "grid" else "grid", False
    if deck.grid is None:
        deck.grid = Grid(app)
        return deck.mount(deck.grid)
    return None


def zoom(app: "Cockpit") -> None:
    deck = app.deck
    if deck.mode == "detail":
        deck.mode = "split" if deck.inside else "board"
    else:
        deck.mode = "split" if deck.mode == "board" else "detail"


def theme(app: "Cockpit") -> None:
    if app.no_color:
        app.say("NO_COLOR is set, so the terminal's own colours are used.")
    else:
        app.theme = "light" if app.current_theme.dark else "dark"


def copy(app: "Cockpit") -> None:
    view = app.deck.detail.view
    text = words.plain(app.deck.get_selected_text() or (view.text() if view else ""))
    if text:
        app.copy_to_clipboard(text)
        if pbcopy := shutil.which("pbcopy"):  # macOS Terminal ignores the escape sequence
            subprocess.run([pbcopy], input=text.encode(), check=False)
    app.deck.clear_selection()
    app.say(
        f"Copied {words.plural(len(text.splitlines()), 'line')}." if text else "Nothing to copy."
    )
