"""The lines around the board: header, banner, column names, footer, and the empty board."""

from collections import Counter
from typing import TYPE_CHECKING

from rich.text import Text

from buzhen_tui.cockpit import gauges, mirror, rows, situation
from buzhen_tui.cockpit.actions import ACTIONS
from buzhen_tui.cockpit.bars import clickable, hints
from buzhen_tui.cockpit.mirror import Mirror
from buzhen_tui.cockpit.paint import INKS, Part, block, joined, line, needing, spread
from buzhen_tui.core import words
from buzhen_tui.core.records import Run, State

if TYPE_CHECKING:
    from buzhen_tui.cockpit.app import Cockpit

_REGIMES = {
    "unknown": ("", ""),
    "sandbox": ("sandbox", "muted"),
    "approvals": ("no sandbox: asks", "warn"),
    "relaxed": ("no sandbox: relaxed", "warn"),
}
_COUNTED: tuple[State, ...] = ("running", "queued", "frozen")


def header(app: "Cockpit", width: int) -> list[Text]:
    lines = [_project_line(app.known, app.demo, width)]
    if run := app.deck.run:
        lines.append(_run_line(run, app.known, width, mirror.now()))
    return lines


def banner(app: "Cockpit", width: int) -> list[Text]:
    health = app.known.health
    if not (trouble := app.outage or health.trouble):
        return []
    if health.cause == "trust" and not app.outage:
        trouble += f" Here, {app.keymap.first('trust')} does that."
    wrapped = block(f"⚠ {trouble}", "bad").wrap(app.console, max(width - 2, 8))
    return [line(" ", text) for text in wrapped][:5]


def heading(app: "Cockpit", width: int) -> list[Text]:
    board = app.deck.board
    return [rows.heading(board.columns)] if board.display and app.size.height >= 30 else []


def footer(app: "Cockpit", width: int) -> list[Text]:
    deck = app.deck
    typed = line(" ", ("/", "lively.bold"), deck.board.filter)
    if deck.filtering:
        keys = [("Enter", "keep", ""), ("Esc", "clear", "")]
        return [line(typed, ("█", "lively"), "  ", hints(keys, width))]
    start = line(typed, " ") if deck.board.filter else line()
    if deck.news:
        start = line(start, line(f" {deck.news} ", style="chosen"))
    return [line(start, hints(situation.footer(app), width - start.cell_len))]


def empty(app: "Cockpit", width: int) -> list[Text]:
    if app.deck.row:
        return []
    if app.deck.board.filter:
        return [line(), line("  No lane fits the filter. ", ("Esc clears it.", "muted"))]
    if not app.informed:
        return [line(), line(("  Reaching the engine…", "muted"))]
    lines = [line(("No lanes yet.", "bold")), line()]
    for name in ("new", "plan", "review", "council", "workflows", "help"):
        key = app.keymap.first(name)
        lines.append(clickable(line((f"{key:3} ", "lively.bold"), ACTIONS[name].help), name))
    margin = " " * max(0, (width - max(text.cell_len for text in lines)) // 2)
    above = [line()] * max(0, (app.size.height - len(lines)) // 2 - 3)
    return [*above, *(line(margin, text) for text in lines)]


def _project_line(known: Mirror, demo: bool, width: int) -> Text:
    """Gives up words, the least needed first, until it fits."""
    health = known.health
    states = Counter(lane.state for lane in known.lanes.values())
    needs = f" {needing(len(known.items))} "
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


def _run_line(run: Run, known: Mirror, width: int, now: float) -> Text:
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
