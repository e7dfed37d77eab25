"""What the JSON of both lines has in common: prices, usage and the kinds of fault."""

from buzhen_tui.core.ledger import Usage
from buzhen_tui.core.models import Price
from buzhen_tui.opencode.link import Json
from buzhen_tui.opencode.port import Fault

DETAIL = 2000  # characters of a tool's result, for the transcript
LABELS = {
    "rate-limit": "rate limited",
    "transport": "no connection",
    "invalid-output": "stream cut short",
    "auth": "key refused",
    "quota": "quota used up",
    "invalid-request": "request refused",
}


def price(cost: Json) -> Price | None:
    """opencode gives zeros for a subscription or a missing price as well as for a free model."""
    if not (cost.get("input") or cost.get("output")):
        return None
    cache = cost.get("cache", {})
    return Price(cost["input"], cost["output"], cache.get("read", 0), cache.get("write", 0))


def usage(step: Json) -> Usage | None:
    if not (tokens := step.get("tokens")):
        return None
    cache = tokens["cache"]
    counts = tokens["input"], tokens["output"], tokens["reasoning"], cache["read"], cache["write"]
    return Usage(*(int(count) for count in counts), cost=step.get("cost", 0))  # type: ignore[misc]


def fault_of(kind: str, message: str, retry_after: float | None = None) -> Fault:
    """`kind` is line 2's name for it."""
    label = LABELS.get(kind, "provider error")
    if kind in ("auth", "quota"):
        return Fault("account", label, message)
    passing = kind in ("rate-limit", "internal", "transport", "invalid-output", "timeout")
    return Fault("passing" if passing else "rejected", label, message, retry_after)
