"""Holds lanes and runs to their limits: weighs each request, counts each step, freezes."""

import asyncio
import secrets
import time
from typing import TYPE_CHECKING

from msgspec.structs import replace

from buzhen_tui.core import ledger, words
from buzhen_tui.core.records import ENDED, Item, Lane, Ledger, Limit, Limits, Run, Used
from buzhen_tui.engine.journal import run_of
from buzhen_tui.engine.turns import DOUBT_SECONDS, Turn
from buzhen_tui.opencode.port import Stepped

if TYPE_CHECKING:
    from buzhen_tui.engine.engine import Engine

TICK = 0.1
SILENT = "no output for"
NAMES: dict[Limit, str] = {"tokens": "token", "seconds": "time", "cost": "cost", "steps": "step"}


def amount(limits: Limits, name: Limit) -> str:
    value = getattr(limits, name)
    if name == "cost":
        return f"${value:g}"
    return words.span(value) if name == "seconds" else f"{value:,.0f}"


class Budget:
    def __init__(self, engine: "Engine") -> None:
        self.e, self.board = engine, engine.board
        self._ticker: asyncio.Task[None] | None = None

    def _book(self, lane: Lane, account: Ledger, *, durable: bool) -> Lane:
        used, run = ledger.used(account), self.board.run(lane.run)
        was = lane.used
        back = Used(-was.tokens, -was.billed, -was.cost, -was.steps, False, -was.unpriced)
        total = ledger.total([run.used, used, back])
        total = replace(total, cost=max(0.0, round(total.cost, 9)))
        self.board.show(run, used=total, updated=time.time())
        write = self.board.change if durable else self.board.show
        return write(lane, ledger=account, used=used)

    def begin(self, lane: Lane, size: int, fresh: int, compaction: bool) -> bool:
        """Books a request, or else freezes the lane."""
        price, now = self.e.host.model(lane.model).price, time.time()
        account = ledger.begin(lane.ledger, size, fresh, price, compaction=compaction)
        assert account.flight
        if self._run_is_frozen(lane):
            return False
        for holder in (self.board.run(lane.run), lane):
            spent, seconds = holder.used, holder.clock.read(now)
            if name := ledger.blocks(holder.limits, spent, seconds, account.flight):
                self._freeze(lane, holder, name)
                return False
        self._book(lane, account, durable=True)
        return True

    def stream(self, lane: Lane, size: int, *, cut: bool) -> None:
        """A tool call is not cut: it is whole and paid for by the time that we hear of it."""
        price = self.e.host.model(lane.model).price
        lane = self._book(lane, ledger.stream(lane.ledger, size, price), durable=False)
        for holder in (self.board.run(lane.run), lane) if cut else ():
            if (name := ledger.overrun(holder.limits, holder.used)) and lane.state not in ENDED:
                self._freeze(lane, holder, name)
                self.e.turns.halt(lane.id)
                return

    def count(self, lane: Lane, step: Stepped) -> None:
        """Settles a step once, however often and by whatever way it is reported."""
        if self.e.journal.has_spent(lane.id, step.receipt):
            return
        price = self.e.host.model(lane.model).price
        account, share = ledger.settle(lane.ledger, step.usage, price, compaction=step.compaction)
        with self.e.journal.atomic():
            self.e.journal.spend(lane, step.receipt, share, time.time())
            self._book(lane, account, durable=True)

    def abandon(self, lane: Lane) -> None:
        if lane.ledger.flight_bytes:
            self.keep_estimate(lane)
        elif lane.ledger.flight:
            self._book(lane, ledger.abandon(lane.ledger), durable=True)

    def keep_estimate(self, lane: Lane) -> None:
        if lane.ledger.flight:
            self.count(lane, Stepped(f"cut-{secrets.token_hex(6)}", None))

    def land(self, turn: Turn) -> None:
        """At the end of a turn, for a request that nothing has settled."""
        lane = self.board.lane(turn.lane)
        (self.abandon if turn.faulted else self.keep_estimate)(lane)

    def frozen_by(self, run: str, lane: str | None) -> Item | None:
        items = self.board.open_items.values()
        return next((i for i in items if (i.kind, i.run, i.lane) == ("frozen", run, lane)), None)

    def _run_is_frozen(self, lane: Lane) -> bool:
        if item := self.frozen_by(lane.run, None):
            self.e.lanes.move(lane, "frozen", item.text)
        return bool(item)

    def _freeze(self, lane: Lane, holder: Lane | Run, name: Limit) -> None:
        own = isinstance(holder, Lane)
        whose = "its" if own else "the run's"
        reason = f"at {whose} {NAMES[name]} limit of {amount(holder.limits, name)}"
        with self.e.journal.atomic():
            if not self.frozen_by(lane.run, lane.id if own else None):
                why = f"Going on adds {amount(holder.allowance, name)}. No work is lost."
                self.e.audit("freeze", lane.run, lane, limit=name, of=holder.id)
                self.e.inbox.open(
                    lane.run, lane if own else None, "frozen", reason, why, ("go", "stop"), key=name
                )
            if self.board.lane(lane.id).state != "frozen":
                self.e.lanes.move(lane, "frozen", reason)

    def check_time(self, lane: Lane) -> None:
        """Freezes a lane that is running or about to, if its time or its run's is up."""
        now = time.time()
        for holder in (self.board.run(lane.run), lane):
            if holder.limits.seconds and holder.clock.read(now) >= holder.limits.seconds:
                self._freeze(lane, holder, "seconds")
                self.e.turns.halt(lane.id)
                return
        if lane.state == "queued":
            self._run_is_frozen(lane)

    def grant(self, holder: Lane | Run, totals: Limits) -> None:
        """Sets the new totals. A limit that was hit and has none gets its first amount again."""
        limits = ledger.over(holder.limits, totals)
        item = self.frozen_by(run_of(holder), holder.id if isinstance(holder, Lane) else None)
        for name in ledger.LIMITS:
            if item and item.key == name and getattr(totals, name) is None:
                limits = ledger.grant(limits, holder.allowance, name)
        self.board.change(holder, limits=limits, allowance=ledger.over(totals, holder.allowance))  # type: ignore[type-var]
        if item:
            self.board.change(item, answer="go")

    def watch(self) -> None:
        """Keeps the time while any lane runs. An idle engine has no timer."""
        if self._ticker is None or self._ticker.done():
            self._ticker = self.e.spawn(self._tick())

    async def _tick(self) -> None:
        ticks = 0
        while running := [x for x in self.board.open_lanes.values() if x.state == "running"]:
            for lane in running:
                self.check_time(lane)
                if turn := self.e.turns.live.get(lane.id):
                    self._mind_silence(lane, turn, doubt=ticks % 50 == 49)
            if ticks % 10 == 0:
                self.board.checkpoint()
            ticks += 1
            await asyncio.sleep(TICK)
        self.board.checkpoint()

    def _mind_silence(self, lane: Lane, turn: Turn, *, doubt: bool) -> None:
        quiet = time.monotonic() - turn.heard
        if quiet >= self.e.settings.silent_seconds and not turn.faulted:
            self.board.show(lane, warning=f"{SILENT} {words.elapsed(quiet)}")
        if doubt and quiet >= DOUBT_SECONDS and not turn.calls:
            turn.doubt = True
            self.e.turns.stir(lane.id)
