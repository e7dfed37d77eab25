"""A form's fields, and the options that they spell."""

import math
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, cast

from rich.text import Text
from textual.binding import Binding, BindingType
from textual.message import Message
from textual.widget import Widget
from textual.widgets import Input

from buzhen_tui.api.messages import Choices
from buzhen_tui.cockpit.dialogs.menus import among
from buzhen_tui.cockpit.paint import fit, line, role
from buzhen_tui.core.errors import Problem
from buzhen_tui.core.words import price

if TYPE_CHECKING:
    from buzhen_tui.cockpit.app import Cockpit

# By the option that each sets: its label, and what it says while it is empty.
LABELS = {
    "agent": ("Agent", "orchestrator"),
    "models": ("Model", "the agent's own"),
    "effort": ("Effort", "as set"),
    "worktree": ("Worktree", "no"),
    "commit_each": ("Commit each", "no"),
    "review": ("Last review", "yes"),
    "files": ("Files", "any; or src/**, a.py"),
    "attachments": ("Attach", "images, PDFs"),
    "tokens": ("Lane tokens", "default"),
    "minutes": ("Lane minutes", "default"),
    "run_tokens": ("Run tokens", "default"),
    "run_minutes": ("Run minutes", "default"),
    "max_cost": ("Run cost, $", "default"),
    "parallel": ("Lanes at once", "default"),
}
_FIXED: dict[str, dict[str, object]] = {
    "agent": {},
    "models": {},
    "effort": {"thrifty": "thrifty", "normal": "normal", "deep": "deep"},
    "worktree": {"yes": True},
    "commit_each": {"yes": True},
    "review": {"no": False},
}
_AMOUNT = re.compile(r"\$?(\d+\.?\d*|\.\d+)\s*([kKM]?)")
_SCALES = {"": 1, "k": 1e3, "K": 1e3, "M": 1e6}


class Dial(Widget, can_focus=True):
    """One of a few values. The first, None, leaves it to the engine."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("right,l", "turn(1)"),
        Binding("left,h", "turn(-1)"),
        Binding("space", "open"),
        Binding("enter", "screen.submit"),
    ]

    class Changed(Message):
        pass

    def __init__(self, name: str) -> None:
        super().__init__(name=name)
        self._title, unset = LABELS[name]
        self._values: dict[str, object] = {unset: None, **_FIXED[name]}
        self._rows: list[tuple[Text, str | None]] = [(line(unset), unset)]
        self.chosen = unset

    @property
    def value(self) -> object:
        return self._values[self.chosen]

    def extend(self, rows: Sequence[tuple[Text, str | None]]) -> None:
        """A row that describes the first value takes the place of its bare name."""
        unset = self._rows[0][1]
        first = [row for row in rows if row[1] == unset] or self._rows[:1]
        self._rows = [*first, *self._rows[1:], *(row for row in rows if row[1] != unset)]
        self._values |= {name: name for _, name in rows if name and name not in self._values}

    def render(self) -> Text:
        arrows = ("‹", "›") if self.has_focus else (" ", " ")
        name = fit((self.chosen, "" if self.value else "muted"), self.size.width - 2)
        return line(arrows[0], name, arrows[1])

    def action_turn(self, by: int) -> None:
        names = list(self._values)
        self._choose(names[(names.index(self.chosen) + by) % len(names)])

    def action_open(self) -> None:
        if len(self._rows) > 1:
            self.run_worker(self._pick(), description="pick")
        else:
            self.action_turn(1)

    def on_click(self) -> None:
        self.action_open()

    async def _pick(self) -> None:
        picker = among(self._title, "Type to narrow", self._rows)
        self._choose(await cast("Cockpit", self.app).show(picker) or self.chosen)

    def _choose(self, name: str) -> None:
        self.chosen = name
        self.refresh()
        self.post_message(self.Changed())


def field(name: str, value: str = "") -> Dial | Input:
    if name in _FIXED:
        return Dial(name)
    typed = Input(value, placeholder=LABELS[name][1], name=name, compact=True)
    typed.cursor_blink = False
    return typed


def option(widget: Dial | Input, project: Path) -> Any:
    """None where it was left alone."""
    name = widget.name or ""
    if isinstance(widget, Dial):
        return (widget.value,) if name == "models" and widget.value else widget.value
    if not (typed := widget.value.strip()):
        return None
    if name not in ("files", "attachments"):
        return _amount(name, typed)
    # A comma inside braces belongs to its pattern: `src/*.{ts,tsx}`.
    parts = [part.strip() for part in re.split(r"[,，](?![^{]*\})", typed) if part.strip()]
    if name == "attachments":
        parts = [str(project / os.path.expanduser(part)) for part in parts]
    return tuple(parts)


def _amount(name: str, typed: str) -> float:
    found = _AMOUNT.fullmatch(re.sub(r"[,_](?=\d{3}\b)", "", typed))
    amount = float(found[1]) * _SCALES[found[2]] if found else 0
    if not 0 < amount < 1e12:
        raise Problem(f"{LABELS[name][0]}: {typed!r} is not a number above 0, such as 15 or 80k.")
    return math.ceil(amount) if name in ("tokens", "run_tokens", "parallel") else amount


def model_rows(choices: Choices) -> list[tuple[Text, str | None]]:
    width = max((len(model.id) for model in (*choices.chosen, *choices.others)), default=0)
    groups = {
        "Your models, with prices for a million tokens": choices.chosen,
        "Others of the same providers": choices.others,
    }
    rows: list[tuple[Text, str | None]] = []
    for heading, models in groups.items():
        rows += [(line((heading, "muted")), None)] * bool(models)
        rows += [(line(fit(m.id, min(width, 42)), "  ", (price(m), "muted")), m.id) for m in models]
    return rows


def agent_rows(choices: Choices) -> list[tuple[Text, str | None]]:
    return [
        (
            line(fit(role(a.name), 18), fit((a.mode, "cold"), 6), (a.description, "muted")),
            role(a.name),
        )
        for a in choices.agents
    ]
