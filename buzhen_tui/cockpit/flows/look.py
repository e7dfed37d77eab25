"""Moving about, and choosing what is shown."""

import shutil
import subprocess
from collections.abc import Awaitable
from typing import TYPE_CHECKING

from buzhen_tui.core import words
from buzhen_tui.core.records import Lane
from buzhen_tui.core.results import Finding, Offer

if TYPE_CHECKING:
    from buzhen_tui.cockpit.app import Cockpit

_FAR = 10**9


def _move(app: "Cockpit", by: int) -> None:
    deck = app.deck
    deck.awaited = None
    if deck.mode == "grid" and deck.grid:
        deck.grid.move(by * deck.grid.across)
    elif deck.inside and deck.detail.view:
        deck.detail.view.step(by)
    else:
        deck.board.move(by)


def down(app: "Cockpit") -> None:
    _move(app, 1)


def up(app: "Cockpit") -> None:
    _move(app, -1)


def first(app: "Cockpit") -> None:
    _move(app, -_FAR)


def last(app: "Cockpit") -> None:
    _move(app, _FAR)


def _page(app: "Cockpit", direction: int) -> None:
    if view := app.deck.detail.view:
        lines = direction * max(1, view.size.height - 2)
        view.scroll_by(lines)
        if app.deck.inside and app.deck.detail.tab == "Diff":
            view.step(lines)
    else:
        _move(app, direction * max(1, app.deck.board.size.height - 2))


def page_down(app: "Cockpit") -> None:
    _page(app, 1)


def page_up(app: "Cockpit") -> None:
    _page(app, -1)


def _stop(app: "Cockpit", direction: int) -> None:
    if (view := app.deck.detail.view) and view.stops:
        app.deck.inside = True
        view.jump(direction)


def next_stop(app: "Cockpit") -> None:
    _stop(app, 1)


def previous_stop(app: "Cockpit") -> None:
    _stop(app, -1)


def jump(app: "Cockpit") -> None:
    deck, digit = app.deck, app.keymap.keys("jump").index(app.keyboard.pressed) + 1
    for slot in deck.board.slots:
        if slot.digit == digit:
            deck.awaited, deck.inside = None, False
            deck.board.select(slot.id)


def _turn(app: "Cockpit", by: int) -> None:
    deck = app.deck
    if deck.mode == "grid" and deck.grid:
        deck.grid.move(by)
    else:
        tabs = deck.detail.tabs
        deck.detail.choose(tabs[(tabs.index(deck.detail.tab) + by) % len(tabs)])


def next_tab(app: "Cockpit") -> None:
    _turn(app, 1)


def previous_tab(app: "Cockpit") -> None:
    _turn(app, -1)


def focus(app: "Cockpit") -> None:
    app.deck.inside = not app.deck.inside and app.deck.mode in ("split", "detail")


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


def fold(app: "Cockpit") -> None:
    assert app.deck.run
    app.deck.board.folded ^= {app.deck.run.id}


def filter_board(app: "Cockpit") -> None:
    deck = app.deck
    deck.filtering, deck.inside = True, False
    deck.mode = "board" if deck.mode == "board" else "split"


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
