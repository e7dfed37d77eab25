"""Text for the screen. All outside text passes through here, so none of it is markup or escapes."""

from rich.console import Console, RenderableType
from rich.segment import Segment
from rich.style import Style
from rich.text import Text
from textual.strip import Strip

from buzhen_tui.core import words
from buzhen_tui.core.records import State

Part = str | tuple[str, str] | Text
INKS: dict[State, str] = {
    "queued": "muted",
    "running": "lively",
    "waiting": "warn",
    "frozen": "cold",
    "done": "good",
    "failed": "bad",
    "stopped": "muted",
}
_BREAKS = str.maketrans("\n\t\u2028\u2029", "    ")


def line(*parts: Part, style: str = "") -> Text:
    """One line, from strings and `(string, style)` pairs."""
    text = Text(style=style, no_wrap=True, overflow="ellipsis", end="")
    for part in parts:
        if isinstance(part, Text):
            text.append_text(part)
        else:
            said, ink = (part, None) if isinstance(part, str) else part
            text.append(words.plain(said[:2000]).translate(_BREAKS), ink or None)
    return text


def block(text: str, style: str = "") -> Text:
    """Any number of lines, to be wrapped."""
    said = Text(words.plain(text).expandtabs(4), overflow="fold")
    said.stylize(style)  # as a span: Textual's widgets drop a whole text's named style
    return said


def pasted(text: str) -> str:
    """Terminals paste a line break as a carriage return."""
    return words.plain(text.replace("\r\n", "\n").replace("\r", "\n"))


def joined(parts: list[Part], between: Part = (" · ", "faint")) -> Text:
    said = [part for part in parts if (part[0] if isinstance(part, tuple) else part)]
    return line(*[each for part in said for each in (between, part)][1:])


def fit(part: Part, width: int) -> Text:
    """Exactly `width` cells."""
    text = line(part)
    if width < 1:
        return line()
    text.truncate(width, overflow="ellipsis", pad=True)
    return text


def spread(left: Text, right: Text, width: int) -> Text:
    """`right` at the right edge; `left` gives way."""
    return line(fit(left, width - right.cell_len - 1), " ", right)


def glyph(state: State) -> tuple[str, str]:
    return words.GLYPHS[state], INKS[state]


def bar(share: float, width: int, ink: str) -> Text:
    """Heavy against light, so that it reads without colour. Only a full share fills it."""
    halves = 2 * width if share >= 1 else min(2 * width - 1, round(share * 2 * width))
    filled = "━" * (halves // 2) + "╸" * (halves % 2 if halves else share > 0)
    return line((filled, ink), ("─" * (width - len(filled)), "faint"))


def needing(items: int) -> str:
    return f"{words.GLYPHS['waiting']} {items} need{'s' * (items == 1)} you"


def role(agent: str) -> str:
    return agent.removeprefix("bz-")


def strip(text: Text, console: Console, under: str = "") -> Strip:
    base = console.get_style(under or "none") + console.get_style(text.style or "none")
    return Strip(Segment.apply_style(text.render(console), base))


def strips(renderable: RenderableType, console: Console, width: int) -> list[Strip]:
    options = console.options.update(width=max(width, 4), height=None, highlight=False)
    return [Strip(row) for row in console.render_lines(renderable, options, pad=False)]


def finish(row: Strip, width: int, style: Style) -> Strip:
    """On the widget's own colours, and as wide as it."""
    return row.adjust_cell_length(width, Style()).apply_style(style)
