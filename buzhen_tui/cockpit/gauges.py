"""Tokens, time and cost against their limits."""

from rich.text import Text

from buzhen_tui.cockpit.paint import INKS, bar, line
from buzhen_tui.core import words
from buzhen_tui.core.records import ENDED, Lane, Run

WARN_AT = 0.8


def tokens(row: Lane | Run, run: Run, width: int) -> Text:
    amount = f"{'~' * row.used.estimated}{words.count(row.used.tokens)}"
    own = row.limits.tokens
    label = words.count(own) if own else "run" if run.limits.tokens else ""
    return _gauge(row, row.used.tokens, own or run.limits.tokens, amount, label, width)


def time(row: Lane | Run, run: Run, width: int, now: float) -> Text:
    seconds, own = row.clock.read(now), row.limits.seconds
    label = words.span(own) if own else "run" if run.limits.seconds else ""
    return _gauge(row, seconds, own or run.limits.seconds, words.elapsed(seconds), label, width)


def cost(run: Run, width: int) -> Text:
    limit = run.limits.cost
    if run.used.unpriced and not run.used.cost:
        return line(words.cost(run.used), (", no cost limit" if width > 5 else "", "muted"))
    label = f"${limit:g}" if limit else ""
    gauge = _gauge(run, run.used.cost, limit, words.dollars(run.used.cost), label, width)
    return line(gauge, (" + cost unknown" if run.used.unpriced else "", "muted"))


def _gauge(
    row: Lane | Run, used: float, limit: float | None, amount: str, label: str, width: int
) -> Text:
    share = used / limit if limit else 0
    high = share >= WARN_AT and row.state != "done"
    ink = "warn" if high else "muted" if row.state in ENDED else INKS["running"]
    return line(
        line(bar(share, width, ink), " ") if width else "",
        (amount, "warn.bold" if high else ""),
        (f"/{label}" if label else "", "muted"),
        ("!" * high, "warn.bold"),
    )
