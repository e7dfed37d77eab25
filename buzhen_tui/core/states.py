"""The moves that a lane may make, the reducer that applies a change, and a run's state."""

from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

from msgspec.structs import replace

from buzhen_tui.core.records import Lane, Record, Run, State

R = TypeVar("R", bound=Record)

MOVES: dict[State, set[State]] = {
    "queued": {"running", "waiting", "frozen", "done", "failed", "stopped"},
    "running": {"queued", "waiting", "frozen", "done", "failed", "stopped"},
    "waiting": {"queued", "frozen", "done", "failed", "stopped"},
    "frozen": {"queued", "waiting", "done", "failed", "stopped"},
    "done": {"queued", "failed", "stopped"},
    "failed": {"queued"},
    "stopped": {"queued", "done", "failed"},
}
HELD: tuple[State, ...] = ("waiting", "frozen", "stopped")


class IllegalMove(Exception):
    pass


def reduce(record: R, change: Mapping[str, Any], now: float) -> R:
    """The record after one event. Only `running` lets a lane's clock tick."""
    changed = replace(record, **change)
    if not (isinstance(record, Lane) and isinstance(changed, Lane)) or "state" not in change:
        return changed
    if changed.state != record.state and changed.state not in MOVES[record.state]:
        raise IllegalMove(f"{record.id} cannot go from {record.state} to {changed.state}")
    if changed.state not in ("running", "done") and not changed.reason:
        raise IllegalMove(f"{record.id} cannot be {changed.state} without a reason")
    return replace(changed, clock=record.clock.set(changed.state == "running", now))


def run_state(
    run: Run, holds: Iterable[tuple[State, str]], *, progressing: bool
) -> tuple[State, str | None]:
    """`holds` is the state and reason of all in the run that is waiting, frozen or stopped."""
    if progressing:
        return "running", None
    reasons = dict(reversed(list(holds)))
    for state in HELD:
        if state in reasons:
            return state, reasons[state]
    if run.verdict is None:
        return ("stopped", run.reason or "stopped") if run.halted else ("running", None)
    return run.verdict, None
