"""What happens when a provider fails: try again, move to a listed model, rest, or ask."""

import asyncio
import time
from collections import Counter
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from buzhen_tui.core.models import provider_of
from buzhen_tui.core.records import Lane
from buzhen_tui.core.words import gist, span
from buzhen_tui.engine.turns import Turn
from buzhen_tui.opencode.port import Fault

if TYPE_CHECKING:
    from buzhen_tui.engine.engine import Engine

TRIES = 3
LONGEST_TRY = 30  # seconds; a longer wait is spent in the queue, with the clock stopped
LONGEST_REST = 300
PATIENCE = 15 * 60  # after which the user is asked


@dataclass
class Outage:
    label: str
    width: int  # lanes that may run once the rest is over
    began: float = field(default_factory=time.monotonic)
    until: float = 0.0
    rests: int = 0


class Faults:
    def __init__(self, engine: "Engine") -> None:
        self.e, self.board = engine, engine.board
        self._tries: Counter[str] = Counter()
        self._outages: dict[str, Outage] = {}

    def widths(self) -> dict[str, tuple[int, str]]:
        now = time.monotonic()
        return {
            provider: (0, f"{provider}: {o.label}, next try at {_hour(o.until - now)}")
            if o.until > now
            else (o.width, f"{provider}: {o.label}, so fewer lanes at a time")
            for provider, o in self._outages.items()
        }

    def forget(self, lane: Lane) -> None:
        """The user wants it tried now."""
        self._tries.pop(lane.id, None)
        self._outages.pop(provider_of(lane.model), None)

    def succeeded(self, lane: Lane) -> None:
        self._tries.pop(lane.id, None)
        now = time.monotonic()
        if (outage := self._outages.get(provider_of(lane.model))) and outage.until <= now:
            outage.width, outage.rests, outage.began = outage.width + 1, 0, now
            if outage.width >= self.e.settings.parallel:
                del self._outages[provider_of(lane.model)]
            self.e.lanes.schedule()

    async def handle(self, turn: Turn, fault: Fault) -> float:
        """Seconds until opencode's next try, which the gate then holds if the lane must wait."""
        turn.faulted = True
        lane = self.board.lane(turn.lane)
        if lane.state != "running":
            return 0
        self._tries[lane.id] += 1
        tries, wait = self._tries[lane.id], fault.retry_after or 0
        if fault.kind == "passing" and tries < TRIES and wait <= LONGEST_TRY:
            wait = wait or 2 ** (tries - 1)
            self.board.change(lane, warning=f"{fault.label}, try {tries + 1} in {wait:.3g} s")
            return wait
        said = f"{lane.model}: {fault.label}: {gist(self.e.host.without_keys(fault.message), 200)}"
        outage = self._outages.get(provider_of(lane.model))
        long = wait > PATIENCE or bool(outage and time.monotonic() - outage.began > PATIENCE)
        if lane.fallbacks:
            await self._fall_back(lane, fault)
        elif lane.optional or (fault.kind == "rejected" and not lane.step):
            turn.failure = said
        elif fault.kind == "passing" and (not long or self.board.run(lane.run).unattended):
            self._rest(lane, fault)
        else:
            why = "Fix the key, the quota or the model in opencode, then go on."
            self.e.inbox.open(lane.run, lane, "provider", said, why, ("go", "stop"))
            self.e.lanes.move(lane, "waiting", said, warning=None)
        return 0

    async def _fall_back(self, lane: Lane, fault: Fault) -> None:
        model, *rest = lane.fallbacks
        del self._tries[lane.id]
        moved = f"moved from {lane.model} to {model}: {fault.label}"
        self.e.budget.abandon(lane)
        self.board.change(lane, model=model, fallbacks=tuple(rest), warning=moved, note=moved)
        self.e.audit("fallback", lane.run, lane, model=model, why=fault.label)
        assert lane.session
        await (await self.e.host.ready()).switch(lane.session, model)

    def _rest(self, lane: Lane, fault: Fault) -> None:
        provider, now = provider_of(lane.model), time.monotonic()
        lanes = self.board.open_lanes.values()
        running = sum(x.state == "running" and provider_of(x.model) == provider for x in lanes)
        outage = self._outages.setdefault(provider, Outage(fault.label, running))
        wait = fault.retry_after or min(5 * 2**outage.rests, LONGEST_REST)
        if outage.until <= now:
            outage.width, outage.rests = max(1, outage.width // 2), outage.rests + 1
        elif not fault.retry_after:
            wait = outage.until - now
        outage.until = max(outage.until, now + wait)
        asyncio.get_running_loop().call_later(wait + 0.01, self.e.lanes.schedule)
        reason = f"{provider}: {fault.label}, next try in {span(wait)}"
        self.e.lanes.move(lane, "queued", reason, warning=None)


def _hour(seconds: float) -> str:
    return time.strftime("%H:%M:%S", time.localtime(time.time() + seconds))
