"""Keeps `.bu-zhen/boulder.json`, the export for Bu Zhen's readers, up with a running plan."""

import asyncio
import logging
import time
from datetime import datetime
from pathlib import Path

from buzhen_tui.core.errors import Problem
from buzhen_tui.core.graph import Plan
from buzhen_tui.core.records import Job
from buzhen_tui.engine.flow import Flow
from buzhen_tui.workflows.tasks import Graph

log = logging.getLogger(__name__)
PACE = 1.0  # seconds between two exports, at the least
STATUS = {"working": "running", "checking": "running", "done": "completed"}


def _stamp(at: float) -> str:
    return datetime.fromtimestamp(at).astimezone().isoformat(timespec="seconds")


class Boulder:
    def __init__(self, flow: Flow, plan: Plan, graph: Graph) -> None:
        self.flow, self.plan, self.status = flow, plan, "active"
        self._due: asyncio.TimerHandle | None = None
        graph.on_change = self._soon

    def __enter__(self) -> "Boulder":
        self._export()
        return self

    def __exit__(self, *ending: object) -> None:
        self.status = "paused" if self.status == "active" else self.status
        self._export()

    def _soon(self) -> None:
        self._due = self._due or asyncio.get_running_loop().call_later(PACE, self._export)

    def _export(self) -> None:
        if self._due:
            self._due.cancel()
        self._due, board, now = None, self.flow.e.board, time.time()
        sessions = {
            job.task: {
                "session_id": lanes[-1].session,
                "agent": lanes[-1].agent,
                "status": STATUS.get(job.state, job.state),
                "elapsed_ms": int(sum(lane.clock.read(now) for lane in lanes) * 1000),
            }
            for job in board.of(self.flow.id, Job)
            if (lanes := [board.lane(lane) for lane in job.lanes]) and lanes[-1].session
        }
        data = {
            "plan_name": Path(self.plan.path).stem,
            "active_plan": self.plan.path,
            "status": self.status,
            "started_at": _stamp(self.flow.run.started),
            "ended_at": _stamp(now) if self.status in ("completed", "failed") else None,
            "updated_at": _stamp(now),
            "task_sessions": sessions,
        }
        try:
            self.flow.e.shared.export_boulder(data)
        except Problem as problem:
            log.error("%s", problem)  # an export is no reason to fail the work
