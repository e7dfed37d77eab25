"""The one table of actions. Keys, footer, help, palette and docs/keys.md all come from it."""

import re
from collections.abc import Mapping
from typing import Literal, NamedTuple

from textual.binding import Binding
from textual.keys import KEY_ALIASES, Keys, format_key

from buzhen_tui.core.errors import Problem, unknown

# What must be selected or true for an action to apply; `situation.lacks` says why it does not.
Needs = Literal["", "row", "lane", "step", "items", "worktree", "offer", "place", "pane"]


class Action(NamedTuple):
    name: str
    keys: str
    label: str
    help: str
    flow: str  # `module.function` under `flows`
    needs: Needs = ""
    footer: int = 0  # its place in the footer while it applies; 0 for none


GROUPS: dict[str, tuple[Action, ...]] = {
    "Start": (
        Action("new", "n", "new", "New task", "start.task", footer=7),
        Action("plan", "p", "plan", "Make a plan, or run a saved one", "plans.choose", footer=11),
        Action(
            "review", "r", "review", "Review changes on another model", "start.review", footer=12
        ),
        Action("council", "c", "council", "Ask several models at once", "start.council", footer=13),
        Action("workflows", "w", "workflows", "The other workflows", "start.other", footer=16),
    ),
    "Steer": (
        Action("stop", "s", "stop", "Stop the lane or run", "steer.stop", "row", 4),
        Action("stop_all", "S", "stop all", "Stop everything", "steer.stop_all", footer=5),
        Action("go", "g", "go on", "Go on, with more budget if needed", "steer.go", "row", 3),
        Action("go_all", "G", "all go on", "Let everything go on", "steer.go_all"),
        Action("give_up", "x", "give up", "Go on without the lane", "steer.give_up", "step", 4),
        Action("inbox", "i", "inbox", "Answer what waits for you", "ask.inbox", "items", 1),
        Action("message", "m", "message", "Message the lane", "start.message", "lane", 14),
        Action("effort", "E", "effort", "Set the effort: thrifty, normal, deep", "ask.effort"),
    ),
    "Changes and results": (
        Action("diff", "d", "diff", "Show the diff", "look.diff", "row", 10),
        Action("undo", "u", "undo", "Undo the changes, after asking", "changes.undo", "row", 15),
        Action(
            "commit", "C", "commit", "Commit exactly these changes", "changes.commit", "row", 18
        ),
        Action("land", "L", "land", "Land the run's worktree", "changes.land", "worktree", 6),
        Action(
            "offer", "a", "next step", "Take the result's first offer", "steer.offer", "offer", 2
        ),
        Action(
            "other_offer", "b", "other offer", "Take its second offer", "steer.other_offer", "offer"
        ),
        Action("edit", "e", "edit", "Open the line in your editor", "changes.edit", "place", 5),
        Action("copy", "y", "copy", "Copy the selection, or the view", "look.copy"),
    ),
    "Look": (
        Action(
            "open", "enter", "open", "Enter the pane; open a run or finding", "look.enter", "row", 8
        ),
        Action("next_tab", "right,l", "tab", "Next tab", "move.next_tab", "row"),
        Action("previous_tab", "left,h", "tab", "Previous tab", "move.previous_tab", "row"),
        Action("focus", "tab", "focus", "Switch between board and detail", "move.focus", "row"),
        Action("grid", "v", "grid", "Grid of the live lanes", "look.grid", footer=17),
        Action("zoom", "z", "zoom", "Zoom the detail, then the board", "look.zoom", "row", 19),
        Action("timeline", "t", "timeline", "The run's timeline", "look.timeline", "row"),
        Action("history", "H", "history", "Browse and search past runs", "ask.history"),
        Action("spending", "$", "spending", "Spending by agent, model and day", "ask.spending"),
        Action("theme", "T", "theme", "Switch between dark and light", "look.theme"),
    ),
    "Move": (
        Action("down", "down,j", "down", "Down", "move.down"),
        Action("up", "up,k", "up", "Up", "move.up"),
        Action(
            "page_down", "pagedown,ctrl+d", "page down", "Scroll the detail down", "move.page_down"
        ),
        Action("page_up", "pageup,ctrl+u", "page up", "Scroll the detail up", "move.page_up"),
        Action("first", "home", "first", "To the top", "move.first"),
        Action("last", "end", "last", "To the end", "move.last"),
        Action("next_stop", "]", "next", "Next file or finding", "move.next_stop"),
        Action("previous_stop", "[", "previous", "Previous file or finding", "move.previous_stop"),
        Action(
            "jump", "1,2,3,4,5,6,7,8,9", "jump", "Jump to the lane with that digit", "move.jump"
        ),
        Action("fold", "space", "fold", "Fold or unfold the run", "move.fold", "row"),
        Action("filter", "/", "filter", "Filter the board", "move.filter_board"),
        Action("back", "escape", "back", "Back one level", "look.back"),
    ),
    "In a pane": (
        Action("leave_pane", "ctrl+],f12", "leave", "Leave the pane", "look.back", "pane"),
        Action("panic", "f9", "stop all", "Stop everything, even while typing", "steer.stop_all"),
    ),
    "Cockpit": (
        Action("help", "?,f1", "help", "Help", "ask.show_help", footer=99),
        Action("palette", ":,ctrl+p", "commands", "Command palette", "ask.palette"),
        Action("trust", "", "trust", "Review the project's plugins and settings", "setup.trust"),
        Action(
            "quit",
            "q,ctrl+c,ctrl+q",
            "quit",
            "Quit; asks if lanes are at work",
            "ask.leave",
            footer=20,
        ),
    ),
}
ACTIONS = {action.name: action for group in GROUPS.values() for action in group}
_NAMES = {"escape": "Esc", "pagedown": "PgDn", "pageup": "PgUp"}
_NAMES |= {"up": "↑", "down": "↓", "left": "←", "right": "→"}
_CHORD = re.compile(r"((?:(?:ctrl|alt|shift|super)\+)*)(.+)")


class Keymap:
    """The table's keys with the user's over them. A key that is given away leaves its action."""

    def __init__(self, remapped: Mapping[str, str]) -> None:
        for name in remapped.keys() - ACTIONS.keys():
            raise Problem(f"keys in the settings: {unknown('action', name, ACTIONS)}")
        self.actions: dict[str, Action] = {}
        for name, keys in remapped.items():
            for key in _parse(name, keys):
                if (first := self.actions.setdefault(key, ACTIONS[name])).name != name:
                    raise Problem(
                        f"keys in the settings: {_label(key)} is given to both {first.name} "
                        f"and {name}. Give one of them another key."
                    )
        for action in ACTIONS.values():
            for key in _parse(action.name, "" if action.name in remapped else action.keys):
                self.actions.setdefault(key, action)
        if not self.keys("leave_pane"):
            raise Problem("keys in the settings: leave_pane has no key left. Give it one.")

    def keys(self, name: str) -> list[str]:
        return [key for key, action in self.actions.items() if action.name == name]

    def first(self, name: str) -> str:
        """The key to name in a hint."""
        return next(map(_label, self.keys(name)), f":{name}")

    def every(self, name: str) -> list[str]:
        labels = [_label(key) for key in self.keys(name)]
        return [f"{labels[0]}-{labels[-1]}"] if len(labels) > 4 else labels


def _parse(action: str, keys: str) -> list[str]:
    """Textual's names for keys as people write them: `ctrl+]`, `F5`, `?`."""
    return [_key(action, key.strip()) for key in keys.split(",") if key.strip()]


def _key(action: str, key: str) -> str:
    chord = _CHORD.fullmatch(key if len(key) == 1 else key.lower())
    assert chord
    held, name = chord.groups()
    if len(name) == 1:
        return held + next(iter(Binding.make_bindings([(name, "")]))).key
    named = {key.value for key in Keys if "+" not in key.value} | KEY_ALIASES.keys()
    if name not in named and not character(name):
        raise Problem(f"keys in the settings, {action}: {unknown('key', name, sorted(named))}")
    return held + name


def character(key: str) -> str | None:
    """What a key prints: `/` for `slash`, and None for `enter`."""
    sign = format_key(key)
    return sign if len(sign) == 1 and (sign == key or sign.isascii()) else None


def _label(key: str) -> str:
    *held, name = key.split("+")
    sign = _NAMES.get(name) or character(name) or name.title()
    return "+".join([*map(str.title, held), sign.title() if held else sign])
