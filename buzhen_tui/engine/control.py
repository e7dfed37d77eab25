"""What the user does to lanes and runs: stop, resume, send; and the truth after a crash."""

import time
from typing import TYPE_CHECKING

from buzhen_tui.core import ledger
from buzhen_tui.core.errors import Problem
from buzhen_tui.core.records import ENDED, FINISHED, PAUSED_AFTER, Clock, Lane, Limits, Run, number
from buzhen_tui.core.results import Options
from buzhen_tui.engine.journal import run_of
from buzhen_tui.engine.lanes import letter
from buzhen_tui.engine.setup import lane_flags, run_flags

if TYPE_CHECKING:
    from buzhen_tui.engine.engine import Engine

BY_USER = "stopped by you"
GIVEN_UP = "given up by the user"
CRASH = "the engine ended unexpectedly; resume to go on"


def _need_start(lane: Lane) -> None:
    if lane.blocked and lane.session is None:
        raise Problem(f"{lane.id} has not been given its task. It is {lane.state}: {lane.reason}.")


class Control:
    def __init__(self, engine: "Engine") -> None:
        self.e, self.board = engine, engine.board
        self.stops = 0  # of everything, so that work which was still starting can tell

    def _family(self, lane: Lane) -> list[Lane]:
        family = {lane.id: lane}
        for other in self.board.of(lane.run, Lane):  # oldest first, so a parent before its own
            if other.parent in family:
                family[other.id] = other
        return list(family.values())

    def stop(self, row_id: str | None, reason: str = BY_USER) -> list[str]:
        if row_id is None:
            self.stops += 1
            runs = [run for run in self.board.runs.values() if run.state not in FINISHED]
            return [lane for run in runs for lane in self.stop(run.id, reason)]
        named = self.board.named(row_id)
        run = self.board.run(run_of(named))
        whole = isinstance(named, Run) or (named.id == run.lead and named.batches > 0)
        lanes = self._family(named) if isinstance(named, Lane) else self.board.of(run.id, Lane)
        with self.e.journal.atomic():
            if whole and run.state not in FINISHED:
                self.e.runs.halt(run, reason)
                self.e.inbox.withdraw(run.id, None)
            for lane in (lane for lane in lanes if lane.cut_off):
                self.board.change(lane, cut_off=False, reason=reason)
            return self._stop_lanes(lanes, reason)

    def _stop_lanes(self, lanes: list[Lane], reason: str, *, crash: bool = False) -> list[str]:
        # A done lane that keeps its files is still being checked.
        lanes = [x for x in lanes if x.state not in ENDED or (x.state == "done" and x.keeps)]
        for lane in lanes:
            self.e.turns.halt(lane.id)
            resting = lane.resting or lane.state == "done"
            self.e.lanes.move(lane, "stopped", reason, cut_off=crash, resting=resting)
            self.e.audit("stop", lane.run, lane, why=reason)
        return [lane.id for lane in lanes]

    def need_step(self, lane_id: str) -> Lane:
        if not (lane := self.board.lane(lane_id)).step:
            raise Problem(f"Nothing waits for a report from {lane.id}, so a stop is enough.")
        return lane

    def give_up(self, lane_id: str) -> None:
        """Its workflow hears that it failed. A run that was stopped as a whole stays stopped."""
        lane = self.need_step(lane_id)
        family = self._family(lane)
        failure = {"failure": GIVEN_UP + "; do not delegate it again" * bool(lane.parent)}
        with self.e.journal.atomic():
            for step in filter(None, (member.step for member in family)):
                self.e.journal.remember(lane.run, step, failure)
            self.e.lanes.abandon(family, GIVEN_UP)
            if not self.board.run(lane.run).halted:
                self.e.runs.revive(lane.run)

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
        for run in [run for run in self.board.runs.values() if run.state not in FINISHED]:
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
        self.e.lanes.admit()
        self.e.reckoning.now(*self.e.board.runs)

    def crashed(self) -> list[str]:
        """The runs that a crash cut off a short while ago."""
        now = time.time()
        return [run.id for run in self.board.runs.values() if run.cut_off and not run.paused(now)]

    def resumable(self, row_id: str | None) -> list[str]:
        if row_id:
            return [run_of(self.board.named(row_id))]
        runs = sorted(self.board.runs.values(), key=lambda run: number(run.id))
        held = {x.run for x in self.board.open_lanes.values() if x.state in ("frozen", "stopped")}
        unfinished = [run for run in runs if run.state not in FINISHED or run.id in held]
        # What was left hours ago is not swept up with today's work.
        fresh = [run for run in unfinished if run.updated > time.time() - PAUSED_AFTER]
        return [run.id for run in fresh or unfinished[-1:]]

    def resume(self, row_id: str, options: Options, *, alone: bool = False) -> None:
        """A lane's own lanes go on with it, unless it is to go `alone`."""
        self.e.journal.mend()
        named = self.board.named(row_id)
        run = self.board.run(run_of(named))
        if isinstance(named, Lane) and named.state == "failed":
            _need_start(named)
        lanes = self._family(named) if isinstance(named, Lane) else self.board.of(run.id, Lane)
        with self.e.journal.atomic():
            if isinstance(named, Run):
                self.e.runs.amend(run.id, tokens=options.tokens, minutes=options.minutes)
            # What a lane's own item offers is all that going on with it grants.
            if (
                not (alone or self.e.budget.frozen_by(run.id, named.id))
                or run_flags(options) != Limits()
            ):
                self.thaw(run, options)
            for lane in map(self.board.lane, (lane.id for lane in lanes[: 1 if alone else None])):
                asked = lane.id == named.id or (lane.id == run.lead and lane.state == "failed")
                if lane.state not in FINISHED or asked:
                    self.e.budget.grant(lane, lane_flags(options))
                    self._go_on(self.board.lane(lane.id))
            self.e.runs.revive(run.id, options, retry=isinstance(named, Run))

    def thaw(self, run: Run, options: Options) -> None:
        """A run's limit froze all its lanes, so lifting it frees them, and no others."""
        was_frozen = self.e.budget.frozen_by(run.id, None)
        self.e.budget.grant(run, run_flags(options))
        for lane in self.board.of(run.id, Lane) if was_frozen else ():
            if lane.state == "frozen" and not self.e.budget.frozen_by(run.id, lane.id):
                self._go_on(lane)

    def pick_up(self, run: str) -> None:
        """Goes on with what a crash cut off, unless the user has stopped it since."""
        if self.board.run(run).cut_off:
            with self.e.journal.atomic():
                for lane in (lane for lane in self.board.of(run, Lane) if lane.cut_off):
                    self._go_on(lane)
                self.e.runs.revive(run)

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
        if not (lane.step or lane.resting):
            self.board.change(lane, nudges=lane.nudges + 1)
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
        _need_start(lane)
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
            self._go_on(self.board.change(lane, blocked=False, resting=False, reminded=False))
        for child in self._family(lane)[1:] if lane.state == "stopped" else ():
            if child.state == "stopped":
                self._go_on(child)
        self.e.runs.revive(lane.run, options)
