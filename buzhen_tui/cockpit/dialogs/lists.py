"""Lists to choose from, or to tick."""

from collections.abc import Iterable, Sequence
from typing import ClassVar, Generic, TypeVar

from rich.text import Text
from textual.binding import Binding, BindingType
from textual.message import Message
from textual.widgets import OptionList
from textual.widgets.option_list import Option

from buzhen_tui.cockpit.paint import line

T = TypeVar("T")


class Rows(OptionList, Generic[T]):
    """A row whose value is None is a heading."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("j", "cursor_down"),
        Binding("k", "cursor_up"),
    ]

    def __init__(self, rows: Sequence[tuple[Text, T | None]] = ()) -> None:
        super().__init__(markup=False, compact=True)
        self.values: list[T | None] = []
        self.fill(rows)

    @property
    def value(self) -> T | None:
        return None if self.highlighted is None else self.values[self.highlighted]

    def fill(self, rows: Sequence[tuple[Text, T | None]]) -> None:
        self.values = [value for _, value in rows]
        self.set_options(Option(text, disabled=value is None) for text, value in rows)
        self.highlighted = next((at for at, v in enumerate(self.values) if v is not None), None)

    def _move_page(self, direction: int) -> None:
        # Textual's own raises while the list has not been laid out.
        aim = (self.highlighted or 0) + direction * self.size.height
        choosable = (at for at, value in enumerate(self.values) if value is not None)
        self.highlighted = min(choosable, key=lambda at: abs(at - aim), default=None)


class Ticks(Rows[str]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("space", "select"),
        Binding("enter", "screen.submit"),
    ]

    class Changed(Message):
        pass

    def __init__(self, most: int | None = None) -> None:
        super().__init__()
        self.ticked: list[str] = []  # in the order of ticking
        self._most = most
        self._labels: dict[str, Text] = {}

    def offer(self, rows: Sequence[tuple[Text, str | None]], ticked: Iterable[str] = ()) -> None:
        self.ticked = list(ticked)
        self._labels = {value: text for text, value in rows if value}
        self.fill([(self._row(value) if value else text, value) for text, value in rows])

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        event.stop()
        before, value = self.ticked, self.values[event.option_index]
        assert value
        self.ticked = [v for v in before if v != value] if value in before else [*before, value]
        self.ticked = self.ticked[-(self._most or len(self.ticked)) :]
        for changed in set(before) ^ set(self.ticked):
            self.replace_option_prompt_at_index(self.values.index(changed), self._row(changed))
        self.post_message(self.Changed())

    def _row(self, value: str) -> Text:
        box = ("[x] ", "good.bold") if value in self.ticked else ("[ ] ", "muted")
        return line(box, self._labels[value])
