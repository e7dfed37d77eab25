"""The lines above and below the board."""

from collections import Counter
from collections.abc import Callable, Sequence

from rich.text import Text
from textual import events
from textual.geometry import Size
from textual.strip import Strip
from textual.widget import Widget

from buzhen_tui.cockpit import gauges, paint
from buzhen_tui.cockpit.mirror import Mirror
from buzhen_tui.cockpit.paint import INKS, Part, joined, line, spread
from buzhen_tui.core import words
from buzhen_tui.core.records import Run, State

_REGIMES = {
    "unknown": ("", ""),
    "sandbox": ("sandbox", "muted"),
    "approvals": ("no sandbox: asks", "warn"),
    "relaxed": ("no sandbox: relaxed", "warn"),
}
_COUNTED: tuple[State, ...] = ("running", "queued", "frozen")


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


def project_line(known: Mirror, demo: bool, width: int) -> Text:
    """Gives up words, the least needed first, until it fits."""
    health = known.health
    states = Counter(lane.state for lane in known.lanes.values())
    needs = f" ◆ {len(known.items)} need{'s' * (len(known.items) == 1)} you "
    alarm = clickable(line((needs if known.items else "", "warn.badge")), "inbox")
    for brevity in range(4):
        counts: list[Part] = [
            (f"{words.GLYPHS[state]} {states[state]}{f' {state}' * (not brevity)}", INKS[state])
            for state in _COUNTED
            if states[state]
        ]
        effort = f"effort {health.effort}" if brevity < 2 or health.effort != "normal" else ""
        setup = joined([_REGIMES[health.regime], clickable(line((effort, "muted")), "effort")])
        right = line(joined([*counts, alarm, setup], "  "), " ")
        place = joined([(health.project, "bold"), (health.branch * (brevity < 3), "muted")])
        scripted = " scripted model " if brevity > 1 else " DEMO · scripted model "
        badge = (scripted * demo, "cold.badge")
        left = joined([(" 布阵 ", "brand.badge"), badge, place], " ")
        if left.cell_len + right.cell_len < width:
            break
    return spread(left, right, width)


def run_line(run: Run, known: Mirror, width: int, now: float) -> Text:
    bar = 14 if width >= 170 else 6 if width >= 110 else 4 if width >= 76 else 0
    named = width >= 110
    billed = f"{words.count(run.used.billed)} billed"
    if run.used.unpriced or width >= 150:
        billed += f", {words.plural(run.used.steps, 'request')}" * named
    right = joined(
        [
            line(("tokens " * named, "muted"), gauges.tokens(run, run, bar)),
            line(("time " * named, "muted"), gauges.time(run, run, bar, now)),
            line(("cost " * (named and not run.used.unpriced), "muted"), gauges.cost(run, bar)),
            (billed, "muted"),
        ],
        "   " if width >= 150 else "  ",
    )
    left = line(" ", joined([(run.id, "bold"), known.progress(run.id), run.title], " "))
    return spread(left, line(" ", right, " "), width)


def hints(pairs: Sequence[tuple[str, str, str]], width: int) -> Text:
    """Keys, labels and actions. Those before the last give way."""
    shown = [
        clickable(line((key, "lively.bold"), (f" {label}", "muted")), action)
        for key, label, action in pairs
    ]
    while len(shown) > 1 and sum(hint.cell_len + 2 for hint in shown) > width:
        del shown[-2]
    return line(" ", joined([*shown], "  "))
