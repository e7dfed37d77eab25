"""What the user does to lanes and runs: stop, resume, send; and the truth after a crash."""

import time
from typing import TYPE_CHECKING

from buzhen_tui.core import ledger
from buzhen_tui.core.errors import Problem
from buzhen_tui.core.records import ENDED, Clock, Lane, Limits, Run, number
from buzhen_tui.core.results import Options
from buzhen_tui.engine.journal import run_of
from buzhen_tui.engine.lanes import letter
from buzhen_tui.engine.setup import lane_flags, run_flags

if TYPE_CHECKING:
    from buzhen_tui.engine.engine import Engine

BY_USER = "stopped by you"
CRASH = "the engine ended unexpectedly; resume to go on"
STALE_SECONDS = 6 * 3600


class Control:
    def __init__(self, engine: "Engine") -> None:
        self.e, self.board = engine, engine.board

    def _family(self, lane: Lane) -> list[Lane]:
        family = {lane.id: lane}
        for other in self.board.of(lane.run, Lane):  # oldest first, so a parent before its own
            if other.parent in family:
                family[other.id] = other
        return list(family.values())

    def stop(self, row_id: str | None, reason: str = BY_USER) -> list[str]:
        if row_id is None:
            runs = [run for run in self.board.runs.values() if run.state not in ENDED]
            return [lane for run in runs for lane in self.stop(run.id, reason)]
        named = self.board.named(row_id)
        with self.e.journal.atomic():
            if isinstance(named, Lane):
                return self._stop_lanes(self._family(named), reason)
            if named.state not in ("done", "failed"):
                self.e.runs.halt(named, reason)
                self.e.inbox.withdraw(named.id, None)
            return self._stop_lanes(self.board.of(named.id, Lane), reason)

    def _stop_lanes(self, lanes: list[Lane], reason: str, *, crash: bool = False) -> list[str]:
        # A done lane that keeps its files is still being checked.
        lanes = [x for x in lanes if x.state not in ENDED or (x.state == "done" and x.keeps)]
        for lane in lanes:
            self.e.turns.halt(lane.id)
            resting = lane.resting or lane.state == "done"
            self.e.lanes.move(lane, "stopped", reason, cut_off=crash, resting=resting)
            self.e.audit("stop", lane.run, lane, why=reason)
        return [lane.id for lane in lanes]

    def cut_off(self, reason: str) -> None:
        """Stops what was under way. What waits for the user stays as it is."""
        with self.e.journal.atomic():
            for run in [run for run in self.board.runs.values() if run.state == "running"]:
                self.e.runs.halt(run, reason, crash=True)
                lanes = self.board.of(run.id, Lane)
                moving = [lane for lane in lanes if lane.state in ("running", "queued")]
                self._stop_lanes(moving, reason, crash=True)

    def halt_all(self, words: str) -> None:
        self.cut_off(words)
        for lane in list(self.e.turns.live):
            self.e.turns.halt(lane)
        self.e.host.report(Problem(words))
        self.e.on_notice(words)

    def recover(self) -> None:
        """Makes the records true again after the last engine died, and spends nothing."""
        alive = self.e.journal.recall("", "alive", float) or 0.0
        for run in [run for run in self.board.runs.values() if run.state not in ("done", "failed")]:
            self.board.show(run, clock=Clock(run.clock.read(alive)))
            for lane in self.board.of(run.id, Lane):
                self.e.budget.keep_estimate(
                    self.board.show(lane, clock=Clock(lane.clock.read(alive)))
                )
            lanes = self.board.of(run.id, Lane)
            self.board.show(run, used=ledger.total(lane.used for lane in lanes))
            if any(lane.state == "running" for lane in lanes):
                self.board.show(run, state="running")
        self.cut_off(CRASH)
        self.e.reckoning.now(*self.e.board.runs)

    def crashed(self) -> list[str]:
        """The runs that a crash cut off a short while ago."""
        fresh = time.time() - STALE_SECONDS
        return [run.id for run in self.board.runs.values() if run.cut_off and run.updated > fresh]

    def resumable(self, row_id: str | None) -> list[str]:
        if row_id:
            return [run_of(self.board.named(row_id))]
        runs = sorted(self.board.runs.values(), key=lambda run: number(run.id))
        held = {x.run for x in self.board.open_lanes.values() if x.state in ("frozen", "stopped")}
        unfinished = [run for run in runs if run.state not in ("done", "failed") or run.id in held]
        # What was left hours ago is not swept up with today's work.
        fresh = [run for run in unfinished if run.updated > time.time() - STALE_SECONDS]
        return [run.id for run in fresh or unfinished[-1:]]

    def resume(self, row_id: str, options: Options, *, crash_only: bool = False) -> None:
        self.e.journal.mend()
        named = self.board.named(row_id)
        run = self.board.run(run_of(named))
        lanes = self._family(named) if isinstance(named, Lane) else self.board.of(run.id, Lane)
        if crash_only:
            lanes = [lane for lane in lanes if lane.cut_off]
        with self.e.journal.atomic():
            if self.e.budget.frozen_by(run.id, None) and not crash_only:
                # A run's limit froze them all, so going on frees them all.
                frozen = [x for x in self.board.of(run.id, Lane) if x.state == "frozen"]
                lanes += [x for x in frozen if not self.e.budget.frozen_by(run.id, x.id)]
            if not crash_only:
                self.e.budget.grant(run, run_flags(options))
            for lane in {lane.id: lane for lane in lanes}.values():
                asked = lane.id == named.id or (lane.id == run.lead and lane.state == "failed")
                if lane.state not in ("done", "failed") or asked:
                    self.e.budget.grant(lane, lane_flags(options))
                    self._go_on(self.board.lane(lane.id))
            self.e.runs.revive(run.id, options, retry=isinstance(named, Run))

    def _go_on(self, lane: Lane) -> None:
        items = self.e.inbox.of(lane.run, lane.id)
        for item in items:
            if item.kind == "provider":
                self.board.change(item, answer="go")
        if lane.state == "running" or any(item.kind != "provider" for item in items):
            if lane.state == "frozen":
                self.e.lanes.move(lane, "waiting", self.e.inbox.reason(items[0]))
            return
        self.e.faults.forget(lane)
        if lane.blocked:
            self.e.lanes.move(lane, "queued", "for other lanes", cut_off=False)
        else:
            self.e.lanes.queue(lane)

    def send(self, lane_id: str, text: str, options: Options) -> None:
        self.e.journal.mend()
        lane = self.board.lane(lane_id)
        asked = [i for i in self.e.inbox.of(lane.run, lane.id) if i.kind in ("question", "loop")]
        if asked:
            self.e.inbox.answer(asked[0].id, text)
            return
        if lane.blocked and lane.session is None:
            raise Problem(f"{lane.id} has not started: it is queued {lane.reason}.")
        with self.e.journal.atomic():
            for holder, totals in (
                (lane, lane_flags(options)),
                (self.board.run(lane.run), run_flags(options)),
            ):
                if totals != Limits():
                    self.e.budget.grant(holder, totals)
            self.carry_on(self.e.lanes.post(lane, letter(text, options.attachments)), options)

    def carry_on(self, lane: Lane, options: Options = Options()) -> None:  # noqa: B008
        """A message wakes a lane, but it lifts no limit."""
        lane = self.board.lane(lane.id)
        if not self.e.budget.frozen_by(lane.run, lane.id):
            self._go_on(self.board.change(lane, blocked=False, resting=False))
        for child in self._family(lane)[1:] if lane.state == "stopped" else ():
            if child.state == "stopped":
                self._go_on(child)
        self.e.runs.revive(lane.run, options)
