"""Dialogs that choose one thing, or only show something."""

from collections.abc import Awaitable, Callable, Sequence
from typing import ClassVar, NamedTuple, TypeVar

from rich.console import RenderableType
from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.widgets import Input

from buzhen_tui.cockpit.dialogs.base import Dialog, Keys, Words
from buzhen_tui.cockpit.dialogs.lists import Rows
from buzhen_tui.cockpit.paint import fit, line

T = TypeVar("T")
Search = Callable[[str], Awaitable[Sequence[tuple[Text, T | None]]]]
_MOST_ROWS, _FRAME_ROWS = 24, 7


class Choice(NamedTuple):
    name: str
    key: str  # chooses it at once; empty for none
    label: str
    note: str = ""


class Menu(Dialog[str]):
    """It opens on `start`, else on the first choice, which is therefore the harmless one."""

    def __init__(
        self, heading: str, text: RenderableType, choices: Sequence[Choice], start: str = ""
    ) -> None:
        super().__init__(heading)
        self._text, self._choices = text, choices
        width = max(line(choice.label).cell_len for choice in choices) + 2
        keyed = 3 * any(choice.key for choice in choices)
        self.rows = Rows(
            [
                (
                    line(
                        fit((c.key, "lively.bold"), keyed), fit(c.label, width), (c.note, "muted")
                    ),
                    c.name,
                )
                for c in choices
            ]
        )
        self.rows.highlighted = self.rows.values.index(start) if start else 0

    def content(self) -> ComposeResult:
        yield Words(self._text, "spaced")

    def below(self) -> ComposeResult:
        yield self.rows

    def keys(self) -> Keys:
        return [("↑↓", "move"), ("Enter", "choose"), ("Esc", "back")]

    def on_key(self, event: events.Key) -> None:
        for choice in self._choices:
            if choice.key and choice.key == event.character:
                self.close(choice.name)

    def on_option_list_option_selected(self) -> None:
        self.close(self.rows.value)


class Picker(Dialog[T]):
    """A list that narrows as one types."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("down", "move('cursor_down')", priority=True),
        Binding("up", "move('cursor_up')", priority=True),
        Binding("pagedown", "move('page_down')", priority=True),
        Binding("pageup", "move('page_up')", priority=True),
    ]

    def __init__(self, heading: str, placeholder: str, search: Search[T]) -> None:
        super().__init__(heading, "wide")
        self._search = search
        self._typed = Input(placeholder=placeholder, compact=True, classes="spaced")
        self._typed.cursor_blink = False
        self.rows = Rows[T]()
        self.rows.can_focus = False
        self._tallest = 3
        self._found: str | None = None  # what the rows were sought for

    def content(self) -> ComposeResult:
        yield from (self._typed, self.rows)

    def keys(self) -> Keys:
        return [("↑↓", "move"), ("Enter", "choose"), ("Esc", "back")]

    def opened(self) -> None:
        self.rows.fill([(line(("Loading…", "muted")), None)])
        self.attempt(self._find())

    def on_input_changed(self) -> None:
        self.attempt(self._find())

    def on_input_submitted(self) -> None:
        self.attempt(self._choose(), "choose")

    def on_option_list_option_selected(self) -> None:
        self.close(self.rows.value)

    async def action_move(self, action: str) -> None:
        await self.rows.run_action(action)

    async def _find(self) -> None:
        if (typed := self._typed.value) != self._found:
            rows = await self._search(typed)
            nothing = line(("Nothing fits." if typed else "None yet.", "muted"))
            self.rows.fill(rows or [(nothing, None)])
            self._found = typed
            # It never shrinks, so that the line being typed stays where it is.
            self._tallest = max(self._tallest, min(len(rows), _MOST_ROWS))
            self.frame.styles.height = self._tallest + _FRAME_ROWS

    async def _choose(self) -> None:
        await self._find()
        if self.rows.value is not None:
            self.close(self.rows.value)


def narrowed(rows: Sequence[tuple[Text, T | None]], typed: str) -> list[tuple[Text, T | None]]:
    """The rows that hold every word; those that start with the first come first."""
    if not (sought := typed.casefold().split()):
        return list(rows)
    said = [(text.plain.casefold(), text, value) for text, value in rows if value is not None]
    found = [row for row in said if all(word in row[0] for word in sought)]
    found.sort(key=lambda row: not row[0].startswith(sought[0]))
    return [(text, value) for _, text, value in found]


def among(heading: str, placeholder: str, rows: Sequence[tuple[Text, T | None]]) -> Picker[T]:
    async def search(typed: str) -> list[tuple[Text, T | None]]:
        return narrowed(rows, typed)

    return Picker(heading, placeholder, search)


class Page(Dialog[None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("down,j", "scroll(1)"),
        Binding("up,k", "scroll(-1)"),
        Binding("space", "page(1)"),
        Binding("enter,q,question_mark", "cancel"),
    ]

    def __init__(self, heading: str, text: RenderableType, classes: str = "wide") -> None:
        super().__init__(heading, classes)
        self._text = text

    def content(self) -> ComposeResult:
        yield Words(self._text)

    def keys(self) -> Keys:
        return [*[("↑↓ PgDn", "scroll")] * self.body.show_vertical_scrollbar, ("Esc", "close")]

    def opened(self) -> None:
        self.watch(self.body, "show_vertical_scrollbar", self.key_line.sync)


def confirmation(heading: str, text: RenderableType, yes: str) -> Menu:
    """Answers "yes" only when told to."""
    return Menu(heading, text, [Choice("no", "n", "No"), Choice("yes", "y", yes)])
