"""Moving on the board, in the grid and in the detail."""

from typing import TYPE_CHECKING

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


def fold(app: "Cockpit") -> None:
    assert app.deck.run
    app.deck.board.folded ^= {app.deck.run.id}


def filter_board(app: "Cockpit") -> None:
    deck = app.deck
    deck.filtering, deck.inside = True, False
    deck.mode = "board" if deck.mode == "board" else "split"
