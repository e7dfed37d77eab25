"""The text of the board's rows."""

from typing import NamedTuple

from rich.text import Text

from buzhen_tui.cockpit import gauges
from buzhen_tui.cockpit.mirror import Mirror
from buzhen_tui.cockpit.paint import INKS, Part, fit, glyph, joined, line, role, spread
from buzhen_tui.core import words
from buzhen_tui.core.records import ENDED, Lane, Run

_TOKENS, _TIME = 11, 11  # the figures beside a bar


class Columns(NamedTuple):
    """Widths in cells; 0 for a column that has no room."""

    width: int
    id: int
    agent: int
    title: int
    model: int
    bar: int
    cost: int
    status: int

    @property
    def gauges(self) -> int:
        return 2 * (self.bar + bool(self.bar)) + _TOKENS + _TIME + self.cost


def columns(width: int, lanes: list[Lane]) -> Columns:
    ids = max((len(lane.id) for lane in lanes), default=2) + 1
    agent = min(
        max((len(role(lane.agent)) for lane in lanes), default=0),
        17 if width >= 140 else 12 if width >= 100 else 9,
    )
    models = max((len(lane.model) for lane in lanes), default=0)
    unpriced = any(lane.used.unpriced for lane in lanes)
    fixed = Columns(
        width,
        ids,
        agent + 1 if width >= 60 else 0,
        title=0,
        model=min(models, 30) + 2 if width >= 170 else 0,
        bar=10 if width >= 150 else 6 if width >= 110 else 4 if width >= 72 else 0,
        cost=(14 if unpriced else 8 if width >= 110 else 7)
        if width >= (100 if unpriced else 76)
        else 0,
        status=0,
    )
    room = width - 6 - ids - fixed.agent - fixed.model - fixed.gauges
    title = min(room * 45 // 100, 48) if width >= 110 else room
    return fixed._replace(title=title, status=room - title)


def heading(shape: Columns) -> Text:
    bar = shape.bar + bool(shape.bar)
    names = {
        "  lane": 6 + shape.id + shape.agent + shape.title,
        "model": shape.model,
        "tokens": bar + _TOKENS,
        "time": bar + _TIME,
        "cost": shape.cost,
        "status": shape.status,
    }
    return line(*(fit(name, width) for name, width in names.items()), style="faint")


def alarming(lane: Lane) -> bool:
    """Its status must be read, so a narrow board gives it a line of its own."""
    return bool(lane.warning) or (
        lane.state in ("waiting", "frozen", "failed") and bool(lane.reason)
    )


def status(lane: Lane) -> Text:
    warning = (f"⚠ {lane.warning}" if lane.warning else "", "warn")
    if lane.reason and lane.state not in ("running", "done"):
        queued = "queued " * (lane.state == "queued" and lane.reason.startswith("for "))
        return joined([(queued + lane.reason, INKS[lane.state]), warning])
    activity = lane.activity, "muted" if lane.state in ENDED else ""
    return joined([warning, activity, (lane.note or "", "warn")])


def lane_row(lane: Lane, run: Run, mark: Part, shape: Columns, now: float) -> Text:
    title = line((lane.title, "muted" if lane.state in ENDED else ""))
    if not shape.status and lane.state == "running" and title.cell_len + 12 < shape.title:
        title = joined([title, (lane.activity, "muted")])
    start = line(
        mark,
        "   ",
        glyph(lane.state),
        " ",
        fit((lane.id, "bold"), shape.id),
        _cell((role(lane.agent), "muted"), shape.agent),
        _cell(title, shape.title),
        _cell((lane.model, "muted"), shape.model),
    )
    if lane.state == "queued" and not lane.used.steps:
        return line(start, fit(status(lane), shape.gauges + shape.status))
    said = status(lane)
    if shape.model and lane.claimed and not alarming(lane):
        files = line((f"✎ {', '.join(lane.claimed[:6])}", "muted"))
        files.truncate(shape.status // 2, overflow="ellipsis")
        said = spread(said, files, shape.status - 1)
    return line(start, _figures(lane, run, shape, now), fit(said, shape.status))


def status_row(lane: Lane, shape: Columns) -> Text:
    return fit(line(" " * (6 + shape.id), ("└ ", "faint"), status(lane)), shape.width)


def run_row(run: Run, mirror: Mirror, mark: Part, folded: bool, shape: Columns, now: float) -> Text:
    lanes = len(mirror.lanes_of(run.id))
    hidden = f"+{words.plural(lanes, 'lane') if shape.width >= 100 else lanes}" * folded, "muted"
    kind = run.kind or run.workflow * (run.workflow not in ("task", "execute"))
    tags: list[Part] = [mirror.progress(run.id), kind]
    start = line(mark, " ", glyph(run.state), " ", (run.id, "bold"), " ", (run.title, "bold"))
    said, room = run_status(run, now), shape.width - shape.gauges - shape.status
    if shape.status:
        # The end is what gets cut, so a reason goes first.
        said = joined([said, *tags, hidden] if run.reason else [*tags, said, hidden])
    elif tail := joined([*tags, hidden]):
        start.truncate(max(room // 2, room - tail.cell_len - 4), overflow="ellipsis")
        start = joined([start, tail])
    if not shape.status and run.paused(now):
        return line(_cell(start, room), fit(said, shape.gauges))
    return line(_cell(start, room), _figures(run, run, shape, now), fit(said, shape.status))


def run_status(run: Run, now: float) -> Text:
    idle = f"paused, idle for {words.span((now - run.updated) // 3600 * 3600)}"
    return joined(
        [
            (idle if run.paused(now) else "", "warn"),
            (run.reason or run.state, INKS[run.state]),
            ("unattended" if run.unattended else "", "muted"),
            (f"on {run.branch}" if run.branch else "", "muted"),
        ]
    )


def _figures(row: Lane | Run, run: Run, shape: Columns, now: float) -> Text:
    bar = shape.bar + bool(shape.bar)
    spent = words.cost(row.used)
    if row.used.unpriced and row.used.cost:
        spent = f"{words.dollars(row.used.cost)} + ?"
    return line(
        fit(gauges.tokens(row, run, shape.bar), bar + _TOKENS),
        fit(gauges.time(row, run, shape.bar, now), bar + _TIME),
        fit((spent if row.used.steps else "", "muted"), shape.cost),
    )


def _cell(part: Part, width: int) -> Text:
    return line(fit(part, width - 1), " " * (width > 0))
