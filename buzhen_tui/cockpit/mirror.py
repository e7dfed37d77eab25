"""The engine's rows, as last heard."""

import time
from collections import defaultdict

from buzhen_tui.api.messages import Health, Update
from buzhen_tui.core.records import FINISHED, PAUSED_AFTER, Item, Job, Lane, Run, number


def now() -> float:
    return time.time()


class Mirror:
    def __init__(self, project: str) -> None:
        self.health = Health(project)
        self.runs: dict[str, Run] = {}
        self.lanes: dict[str, Lane] = {}
        self.items: dict[str, Item] = {}
        self.jobs: defaultdict[str, dict[str, Job]] = defaultdict(dict)  # by run
        self.shape = 0  # grows when a row comes or changes state, not when a gauge moves
        self.job_changes = 0
        self._members: defaultdict[str, list[str]] = defaultdict(list)

    def take(self, update: Update) -> bool:
        """Says whether more than gauges and streamed text changed."""
        before = self.shape
        self.health = update.health or self.health
        for run in update.runs:
            self.shape += _outline(self.runs.get(run.id)) != _outline(run)
            self.runs[run.id] = run
        for lane in update.lanes:
            if lane.id not in self.lanes:
                self._members[lane.run].append(lane.id)
            self.shape += _outline(self.lanes.get(lane.id)) != _outline(lane)
            self.lanes[lane.id] = lane
        for job in update.jobs:
            self.jobs[job.run][job.id] = job
        for item in update.items:
            if item.answer is None:
                self.items[item.id] = item
            else:
                self.items.pop(item.id, None)
        self.job_changes += len(update.jobs)
        self.shape += len(update.items)
        return self.shape != before or bool(update.jobs or update.health)

    def find(self, row_id: str | None) -> Lane | Run | None:
        return self.lanes.get(row_id or "") or self.runs.get(row_id or "")

    def run_of(self, row: Lane | Run | None) -> Run | None:
        return self.runs.get(row.run) if isinstance(row, Lane) else row

    def lanes_of(self, run: str) -> list[Lane]:
        return [self.lanes[lane] for lane in sorted(self._members[run], key=number)]

    def wrote(self, row: Lane | Run | None) -> bool:
        lanes = self.lanes_of(row.id) if isinstance(row, Run) else [row] if row else []
        return any(lane.claimed for lane in lanes)

    def progress(self, run: str) -> str:
        """`4/7`, for a run that has a plan."""
        jobs = self.jobs[run].values()
        return f"{sum(job.state == 'done' for job in jobs)}/{len(jobs)}" if jobs else ""

    def next_change(self, at: float) -> float | None:
        """Seconds until time alone changes the screen."""
        if any(run.clock.since is not None for run in self.runs.values()):
            return 1 - at % 1
        idle = (run for run in self.runs.values() if run.state not in FINISHED)
        waits = (run.updated + PAUSED_AFTER - at for run in idle if not run.paused(at))
        return min(waits, default=None)


def _outline(row: Lane | Run | None) -> object:
    if row is None:
        return None
    return row.state, row.reason, row.title, row.warning if isinstance(row, Lane) else row.results
