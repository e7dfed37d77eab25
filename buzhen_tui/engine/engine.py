"""The engine's parts, and the few things that they all share."""

import asyncio
import logging
from collections.abc import Callable, Coroutine
from functools import cached_property
from typing import Any, TypeVar

from buzhen_tui.catalog.catalog import Catalog
from buzhen_tui.catalog.settings import Settings
from buzhen_tui.core.errors import Problem
from buzhen_tui.core.places import Places
from buzhen_tui.core.records import Effort, Lane
from buzhen_tui.engine.approvals import Approvals
from buzhen_tui.engine.board import Board
from buzhen_tui.engine.budget import Budget
from buzhen_tui.engine.control import Control
from buzhen_tui.engine.faults import Faults
from buzhen_tui.engine.gate import Gate
from buzhen_tui.engine.host import Host
from buzhen_tui.engine.inbox import Inbox
from buzhen_tui.engine.journal import Journal
from buzhen_tui.engine.lanes import Lanes
from buzhen_tui.engine.reckoning import Reckoning
from buzhen_tui.engine.reports import Reports
from buzhen_tui.engine.runs import Runs
from buzhen_tui.engine.shell import Shell
from buzhen_tui.engine.starter import Standing, Starter
from buzhen_tui.engine.turns import Turns
from buzhen_tui.guard.names import is_secret
from buzhen_tui.guard.secrets import Secrets
from buzhen_tui.project.changes import Tracker
from buzhen_tui.project.shared import Shared

T = TypeVar("T")
log = logging.getLogger(__name__)


class Engine:
    def __init__(self, places: Places, starter: Starter) -> None:
        self.places = places
        self.settings = Settings()  # as they were last read
        self.shared = Shared(places.shared)
        self.secrets: dict[object, Secrets] = {}
        self.attending = 0  # clients at which someone answers approvals
        self.on_notice: Callable[[str], None] = lambda text: None
        self.health_changed: Callable[[], None] = lambda: None
        self._tasks: set[asyncio.Task[Any]] = set()
        self.journal = Journal(places.state / "journal.db")
        self.board = Board(self.journal)
        self.host = Host(self, starter)
        self.runs = Runs(self)
        self.reckoning = Reckoning(self)
        self.lanes = Lanes(self)
        self.turns = Turns(self)
        self.gate = Gate(self)
        self.budget = Budget(self)
        self.faults = Faults(self)
        self.inbox = Inbox(self)
        self.approvals = Approvals(self)
        self.shell = Shell(self)
        self.reports = Reports(self)
        self.control = Control(self)
        self.journal.on_break = self._journal_broke

    @cached_property
    def tracker(self) -> Tracker:
        return Tracker(self.places.state, self.is_secret)

    @property
    def effort(self) -> Effort:
        dial: Effort | None = self.journal.recall("", "effort", Effort)  # type: ignore[arg-type]
        return dial or self.settings.effort

    def is_secret(self, path: str) -> bool:
        return is_secret(path, self.settings.unprotected)

    def read_catalog(self, standing: Standing | None = None) -> Catalog:
        standing = standing or Standing.of(self.places)
        catalog = Catalog.load(self.places, trusted=standing.in_force)
        self.settings = catalog.settings
        return catalog

    def spawn(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._finished)
        return task

    def _finished(self, task: asyncio.Task[Any]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (error := task.exception()):
            log.error("%s", error, exc_info=None if isinstance(error, Problem) else error)

    def audit(self, event: str, run: str, lane: Lane | None = None, **fields: object) -> None:
        who = {"lane": lane.id, "agent": lane.agent} if lane else {}
        try:
            self.shared.audit(event=event, run=run, **who, **fields)
        except Problem as problem:
            # A stop or a refusal must take effect even where it cannot be logged.
            log.error("%s", problem)

    async def close(self) -> None:
        """Waiting and frozen lanes stay as they are, and go on by a prompt in a later engine."""
        self.control.cut_off("the engine was ended; resume to go on")
        await self.host.close()
        await self.turns.quiet(list(self.turns.live))
        self.reckoning.now(*self.board.runs)
        self.board.checkpoint()
        self.journal.close()
        if "tracker" in vars(self):
            self.tracker.close()

    def _journal_broke(self, words: str) -> None:
        asyncio.get_running_loop().call_soon(self.control.halt_all, words)
