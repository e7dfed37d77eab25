"""A widget of a few lines, and the keys that it can name."""

from collections.abc import Callable, Sequence

from rich.text import Text
from textual import events
from textual.geometry import Size
from textual.strip import Strip
from textual.widget import Widget

from buzhen_tui.cockpit import paint
from buzhen_tui.cockpit.paint import joined, line


class Bar(Widget):
    """A few lines that are drawn for the width there is, and repainted only when they differ."""

    ALLOW_SELECT = False

    def __init__(self, draw: Callable[[int], Sequence[Text]], id: str | None = None) -> None:
        super().__init__(id=id)
        self._draw = draw
        self.lines: Sequence[Text] = ()

    def sync(self) -> None:
        lines = self._draw(self.size.width or self.app.size.width)
        if lines != self.lines:
            taller = len(lines) != len(self.lines)
            self.lines = lines
            self.refresh(layout=taller)

    def on_resize(self) -> None:
        self.sync()

    def on_click(self, event: events.Click) -> None:
        if action := event.style.meta.get("action"):
            self.call_next(self.app.run_action, f"act('{action}')")

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        return len(self.lines)

    def render_line(self, y: int) -> Strip:
        text = self.lines[y] if y < len(self.lines) else line()
        return paint.finish(paint.strip(text, self.app.console), self.size.width, self.rich_style)


def clickable(text: Text, action: str) -> Text:
    text.apply_meta({"action": action})
    return text


def hints(pairs: Sequence[tuple[str, str, str]], width: int) -> Text:
    """Keys, labels and actions. Those before the last give way."""
    shown = [
        clickable(line((key, "lively.bold"), (f" {label}", "muted")), action)
        for key, label, action in pairs
    ]
    while len(shown) > 1 and sum(hint.cell_len + 2 for hint in shown) > width:
        del shown[-2]
    return line(" ", joined([*shown], "  "))
