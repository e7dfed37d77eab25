"""Runs, spending, timelines, plans and checks as plain text."""

import time
from collections.abc import Iterator, Sequence
from typing import Any

from rich.cells import cell_len

from buzhen_tui.api.messages import Check, Span, Spent
from buzhen_tui.core import words
from buzhen_tui.core.graph import Plan
from buzhen_tui.core.records import FINISHED
from buzhen_tui.core.results import Estimate, Outcome

View = dict[str, Any]
MARKS = {"running": "█", "queued": "·", "waiting": "◆", "frozen": "*"}
TIMELINE_WIDTH = 60


def columns(rows: Sequence[Sequence[str]], indent: str = "") -> str:
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    padded = ([c + " " * (w - cell_len(c)) for c, w in zip(r, widths, strict=True)] for r in rows)
    return "\n".join(indent + "  ".join(cells).rstrip() for cells in padded)


def _tokens(view: View) -> str:
    budget = f"/{words.count(view['token_budget'])}" if view["token_budget"] else ""
    return f"{'~' * view['estimated']}{words.count(view['tokens'])}{budget}"


def _cost(view: View) -> str:
    unknown = "unknown" in view["cost_text"]
    return str(view["cost_text"]) + (
        f" ({words.plural(view['requests'], 'request')})" if unknown else ""
    )


def _totals(run: View) -> str:
    return f"{_tokens(run)} tokens, {words.elapsed(run['seconds'])}, {_cost(run)}"


def _inbox(run: View) -> Iterator[str]:
    for item in run["inbox"]:
        whose = item["lane"] or run["id"]
        yield f"  ◆ {item['id']} {whose} {item['kind']}: {words.visible(item['text'])}"
        yield f"    buzhen-tui answer {item['id']} {' | '.join(item['choices']) or 'TEXT'}"
    yield from (f"  refused: {words.visible(text)}" for text in run["refused"])
    yield from (f"  asked: {text}" for text in run["questions"])


def status(run: View) -> str:
    state = f"{run['state']}{' (paused)' * run['paused']}"
    head = f"{words.GLYPHS[run['state']]} {run['id']} {state}  {run['title']}  {_totals(run)}"
    lanes = [
        (
            f"{words.GLYPHS[lane['state']]} {lane['id']}",
            lane["agent"].removeprefix("bz-"),
            words.gist(lane["title"], 32),
            _tokens(lane),
            words.elapsed(lane["seconds"]),
            _cost(lane),
            f"{lane['state']}: {lane['warning'] or lane['reason'] or lane['activity']}",
        )
        for lane in run["lanes"]
    ]
    return "\n".join(filter(None, [head, columns(lanes, "  "), *_inbox(run)]))


def ending(run: View, outcome: Outcome | None) -> str:
    why = f": {words.gist(run['reason'], 300)}" if run["reason"] else ""
    lines = [f"{words.GLYPHS[run['state']]} {run['id']} {run['state']}{why} ({_totals(run)})"]
    lines += _inbox(run)
    if run["state"] in ("frozen", "stopped"):
        lines.append(f"  Go on with: buzhen-tui resume {run['id']}")
    elif run["branch"]:
        lines.append(f"  Bring it into your tree with: buzhen-tui land {run['id']}")
    if outcome and run["state"] in FINISHED:
        lines += [f"  Saved as {outcome.saved}"] if outcome.saved else []
        lines += [f"  {o.label}: buzhen-tui answer {run['id']} {o.name}" for o in outcome.offers]
    return "\n".join(lines)


def spending(spent: Spent) -> str:
    rows = []
    for name in ("agent", "model", "day"):
        rows.append((name.upper(), "tokens", "billed", "requests", "cost"))
        for key, used in getattr(spent, name).items():
            tokens = f"{'~' * used.estimated}{used.tokens:,}"
            rows.append((key, tokens, f"{used.billed:,}", str(used.steps), words.cost(used)))
        rows.append(("",) * 5)
    return columns(rows[:-1])


def timeline(spans: list[Span]) -> str:
    ends = [span.end or (time.time() if span.state in MARKS else span.start) for span in spans]
    start = min((span.start for span in spans), default=0)
    length = max(max(ends, default=0) - start, 0.001)
    bars: dict[str, list[str]] = {}
    for span, end in zip(spans, ends, strict=True):
        bar = bars.setdefault(span.lane, [" "] * TIMELINE_WIDTH)
        first, last = (
            int((at - start) / length * (TIMELINE_WIDTH - 1)) for at in (span.start, end)
        )
        if span.state in MARKS:
            bar[first : last + 1] = MARKS[span.state] * (last + 1 - first)
    legend = "  ".join(f"{mark} {state}" for state, mark in MARKS.items())
    rows = [(lane, "".join(bar)) for lane, bar in bars.items()]
    return columns([*rows, ("", f"{legend}  ({words.elapsed(length)} in all)")], "  ")


def plan(plan: Plan) -> str:
    rows = [
        (
            words.GLYPHS["done" if task.done else "queued"],
            task.id,
            task.agent,
            task.title,
            f"after {', '.join(task.needs)}" * bool(task.needs),
        )
        for task in plan.tasks
    ]
    return f"{plan.title}: {words.plural(len(rows), 'task')}\n{columns(rows)}"


def estimate(estimate: Estimate) -> str:
    seats = ", ".join(dict.fromkeys(f"{agent} on {model}" for agent, model in estimate.seats))
    cost = "cost unknown" if estimate.max_cost is None else words.dollars(estimate.max_cost)
    most = f"At most {words.count(estimate.run_tokens)} tokens, {cost}"
    return f"{seats}. {most}. {estimate.note}" if seats else "Every task is ticked already."


def check(check: Check) -> str:
    glyph = {"ok": "✓", "warning": "!", "failed": "✗"}[check.state]
    return f"{glyph} {check.name:10} {check.detail}" + f"\n{'':13}{check.fix}" * bool(check.fix)
