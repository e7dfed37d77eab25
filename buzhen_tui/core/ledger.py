"""Counting tokens and money. A token counts once; a request is weighed before it is sent."""

import math
from collections.abc import Iterable

from msgspec import Struct
from msgspec.structs import replace

from buzhen_tui.core.models import Price
from buzhen_tui.core.records import Ledger, Limit, Limits, Used

BYTES_PER_TOKEN = 4
MARGIN = 1.1
LIMITS: tuple[Limit, ...] = ("tokens", "cost", "steps", "seconds")


class Usage(Struct, frozen=True):
    """One request, as its provider reported it."""

    input: int = 0  # without cache reads and writes
    output: int = 0  # without reasoning
    reasoning: int = 0
    cache_read: int = 0
    cache_write: int = 0
    cost: float = 0.0

    @property
    def prompt(self) -> int:
        return self.input + self.cache_read + self.cache_write


def total(parts: Iterable[Used]) -> Used:
    tokens = billed = steps = unpriced = 0
    cost, estimated = 0.0, False
    for part in parts:
        tokens += part.tokens
        billed += part.billed
        cost += part.cost
        steps += part.steps
        unpriced += part.unpriced
        estimated |= part.estimated
    return Used(tokens, billed, cost, steps, estimated, unpriced)


def used(ledger: Ledger) -> Used:
    return total([ledger.settled, ledger.flight]) if ledger.flight else ledger.settled


def _tokens(size: int) -> int:
    return math.ceil(size / BYTES_PER_TOKEN)


def begin(
    ledger: Ledger, size: int, fresh: int, price: Price | None, *, compaction: bool = False
) -> Ledger:
    """With a request of `size` bytes in flight, of which `fresh` follow the last reply."""
    known = ledger.prompt + ledger.output
    prompt = known + _tokens(fresh) if known and fresh < size else _tokens(size)
    cached = min(ledger.cached, prompt)
    cost = ((prompt - cached) * price.input + cached * price.cache_read) / 1e6 if price else 0.0
    new = 0 if compaction else max(0, prompt - known)
    flight = Used(new, prompt, cost, 1, unpriced=int(price is None))
    return replace(ledger, flight=flight, flight_prompt=prompt, flight_bytes=0)


def stream(ledger: Ledger, size: int, price: Price | None) -> Ledger:
    """After `size` more bytes of the reply."""
    if ledger.flight is None:
        return ledger
    streamed = ledger.flight_bytes + size
    more = _tokens(streamed) - _tokens(ledger.flight_bytes)
    piece = Used(more, more, more * price.output / 1e6 if price else 0.0)
    return replace(ledger, flight=total([ledger.flight, piece]), flight_bytes=streamed)


def settle(
    ledger: Ledger, usage: Usage | None, price: Price | None, *, compaction: bool = False
) -> tuple[Ledger, Used]:
    """The ledger after a step, and that step's share. With no usage, the estimate stays."""
    if usage and (usage.prompt or usage.output or usage.reasoning):
        prompt, output, cached = usage.prompt, usage.output, usage.cache_read
        reply = output + usage.reasoning
        new = 0 if compaction else max(0, prompt - ledger.prompt - ledger.output)
        step = Used(new + reply, prompt + reply, usage.cost, 1, unpriced=int(price is None))
    elif ledger.flight:
        prompt, output, cached = ledger.flight_prompt, _tokens(ledger.flight_bytes), 0
        step = replace(ledger.flight, estimated=True)
    else:
        return ledger, Used()
    if compaction:
        prompt, output, cached = ledger.prompt, ledger.output, 0
    return Ledger(total([ledger.settled, step]), None, prompt, output, cached), step


def abandon(ledger: Ledger) -> Ledger:
    """After a request that the provider turned down, and so did not bill."""
    return replace(ledger, flight=None, flight_prompt=0, flight_bytes=0)


def blocks(limits: Limits, spent: Used, seconds: float, request: Used) -> Limit | None:
    """The limit that is reached, or that the request would pass."""
    standing: dict[Limit, tuple[float, float]] = {
        "tokens": (spent.tokens, request.tokens * MARGIN),
        "cost": (spent.cost, request.cost * MARGIN),
        "steps": (spent.steps, 0),
        "seconds": (seconds, 0),
    }
    for name, (now, more) in standing.items():
        limit = getattr(limits, name)
        if limit is not None and (now >= limit or now + more > limit):
            return name
    return None


def overrun(limits: Limits, spent: Used) -> Limit | None:
    """The limit that a stream has passed by enough to be cut."""
    if limits.tokens is not None and spent.tokens > limits.tokens * MARGIN:
        return "tokens"
    if limits.cost is not None and spent.cost > limits.cost * MARGIN:
        return "cost"
    return None


def grant(limits: Limits, allowance: Limits, name: Limit) -> Limits:
    """The limits after going on: the original amount once more."""
    return replace(limits, **{name: getattr(limits, name) + getattr(allowance, name)})


def over(limits: Limits, new: Limits) -> Limits:
    """`limits`, with each total that `new` sets."""
    return replace(limits, **{n: getattr(new, n) for n in LIMITS if getattr(new, n) is not None})
