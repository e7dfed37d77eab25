"""Which actions apply now, and why the others do not."""

from typing import TYPE_CHECKING

from buzhen_tui.cockpit.actions import ACTIONS, Needs
from buzhen_tui.core.records import ENDED, Lane

if TYPE_CHECKING:
    from buzhen_tui.cockpit.app import Cockpit


def lacks(app: "Cockpit", needs: Needs) -> str | None:
    """Why an action with these needs does not apply."""
    deck, row = app.deck, app.deck.row
    if not needs:
        return None
    if needs == "items":
        return None if app.known.items else "Nothing waits for you."
    if needs == "pane":
        return None if deck.entered else "You are not in a pane."
    if row is None or deck.run is None:
        return f"Nothing is selected. {app.keymap.first('new')} starts a task."
    unmet = {
        "lane": not deck.lane and f"Select one of {row.id}'s lanes first.",
        "step": not (isinstance(row, Lane) and row.step) and "Select a lane whose report is due.",
        "worktree": not deck.run.branch and f"{deck.run.id} has no worktree to land.",
        "offer": not deck.detail.offers and "Select a run whose result offers a next step.",
        "place": not deck.detail.place and "Move to a line of a diff, or to a finding, first.",
    }
    return unmet.get(needs) or None


def footer(app: "Cockpit") -> list[tuple[str, str, str]]:
    """Keys, labels and actions, the likeliest first."""
    deck = app.deck
    if deck.entered:
        return [_hint(app, "leave_pane"), _hint(app, "panic")]
    listed = sorted((a for a in ACTIONS.values() if a.footer), key=lambda action: action.footer)
    names = [a.name for a in listed if not lacks(app, a.needs) and _likely(app, a.name)]
    if deck.inside:
        names = [*["next_stop"] * bool(deck.detail.view and deck.detail.view.stops), *names]
        names.sort(key=lambda name: name not in ("edit", "undo", "commit", "open", "next_stop"))
    nested = deck.inside or deck.mode != "split" or deck.board.filter
    return [_hint(app, name) for name in [*["back"] * bool(nested), *names]]


def _likely(app: "Cockpit", name: str) -> bool:
    """Some keys always work, but earn a place in the footer only at times."""
    row, view = app.deck.row, app.deck.detail.view
    has_stops = bool(view and view.stops)
    changed = app.known.wrote(app.deck.author)
    return {
        "stop": bool(row and row.state not in ENDED),
        "go": bool(row and row.state in ("frozen", "stopped", "failed"))
        and not app.deck.detail.offers,
        "give_up": bool(row and row.state in ("stopped", "frozen")),
        "stop_all": any(run.state == "running" for run in app.known.runs.values()),
        "diff": changed and not app.deck.inside,
        "undo": changed,
        "commit": changed,
        "grid": bool(row),
        "open": not app.deck.inside or (app.deck.detail.tab == "Result" and has_stops),
    }.get(name, True)


def _hint(app: "Cockpit", name: str) -> tuple[str, str, str]:
    pane = name == "open" and isinstance(app.deck.row, Lane)
    return app.keymap.first(name), "pane" if pane else ACTIONS[name].label, name
