"""The records in memory. Every change passes here: to the journal, then to whoever listens."""

import asyncio
import itertools
import time
from collections import defaultdict
from collections.abc import Callable
from typing import Any, TypeVar

from buzhen_tui.core.errors import Problem
from buzhen_tui.core.records import FINISHED, Item, Job, Lane, Row, Run, number
from buzhen_tui.core.states import reduce
from buzhen_tui.engine import history
from buzhen_tui.engine.journal import Journal, run_of

R = TypeVar("R", Run, Lane, Job, Item)
RECENT_RUNS = 20
PREFIXES: dict[type[Row], str] = {Run: "R", Lane: "L", Item: "A"}


class Board:
    """Holds the unfinished and the latest runs. An older one is read when it is named."""

    def __init__(self, journal: Journal) -> None:
        self.journal = journal
        self.runs: dict[str, Run] = {}
        self.open_lanes: dict[str, Lane] = {}  # not done or failed, or still owning files
        self.open_items: dict[str, Item] = {}
        self.listeners: list[Callable[[Row], None]] = []
        self._rows: dict[str, Row] = {}
        self._by_run: defaultdict[str, dict[str, Row]] = defaultdict(dict)
        self._sessions: dict[str, str] = {}
        self._unsaved: set[str] = set()
        self._waiting: dict[str, asyncio.Event] = {}
        self._numbers = {k: itertools.count(journal.last_number(k) + 1) for k in PREFIXES}
        unfinished = (
            "SELECT id FROM records INDEXED BY runs_by_state"
            " WHERE kind = 'Run' AND state IN ('running', 'waiting', 'frozen')"
        )
        found = {*history.runs(journal, RECENT_RUNS), *(r for (r,) in journal.query(unfinished))}
        for run in sorted(found, key=number):
            self._load(run)

    def _load(self, run: str) -> None:
        for row in self.journal.rows(run):
            self._put(row)

    def _put(self, row: Row) -> None:
        self._rows[row.id] = self._by_run[run_of(row)][row.id] = row
        if isinstance(row, Run):
            self.runs[row.id] = row
        elif isinstance(row, Lane):
            self.open_lanes[row.id] = row
            if row.state in FINISHED and not row.owned:
                del self.open_lanes[row.id]
            if row.session:
                self._sessions[row.session] = row.id
        elif isinstance(row, Item):
            self.open_items[row.id] = row
            if row.answer is not None:
                del self.open_items[row.id]
        for listener in self.listeners:
            listener(row)
        self.wake(row.id)

    def find(self, row_id: str) -> Row | None:
        if row_id not in self._rows:
            for (run,) in self.journal.query("SELECT run FROM records WHERE id = ?", row_id):
                self._load(run)
        return self._rows.get(row_id)

    def get(self, kind: type[R], row_id: str) -> R:
        row = self._rows.get(row_id) or self.find(row_id.upper()) or self.find(row_id)
        if not isinstance(row, kind):
            what = "inbox item" if kind is Item else kind.__name__.lower()
            raise Problem(f"There is no {what} {row_id!r}. `buzhen-tui status` lists them.")
        return row

    def lane(self, lane_id: str) -> Lane:
        return self.get(Lane, lane_id)

    def run(self, run_id: str) -> Run:
        return self.get(Run, run_id)

    def named(self, row_id: str) -> Run | Lane:
        return self.lane(row_id) if row_id[:1] in "Ll" else self.run(row_id)

    def lane_in(self, session: str) -> Lane | None:
        if session not in self._sessions:
            for (run,) in self.journal.query("SELECT run FROM records WHERE session = ?", session):
                self._load(run)
        return self.lane(self._sessions[session]) if session in self._sessions else None

    def rows(self, run: str) -> list[Row]:
        """All of a run, without keeping an old one in memory."""
        return list(self._by_run[run].values()) if run in self.runs else self.journal.rows(run)

    def of(self, run: str, kind: type[R]) -> list[R]:
        return [row for row in self.rows(run) if isinstance(row, kind)]

    def new_id(self, kind: type[Row]) -> str:
        return f"{PREFIXES[kind]}{next(self._numbers[kind])}"

    def add(self, row: R) -> R:
        self.journal.record(row, {"state": getattr(row, "state", None), "new": row}, time.time())
        self._put(row)
        return row

    def change(self, row: R, **change: Any) -> R:
        """Applies to the record as it is now, which may be newer than `row`."""
        now = time.time()
        changed = reduce(self.get(type(row), row.id), change, now)
        self.journal.record(changed, change, now)
        self._unsaved.discard(row.id)
        self._put(changed)
        return changed

    def show(self, row: R, **change: Any) -> R:
        """For what changes many times a second. It is saved at the next checkpoint."""
        current = self.get(type(row), row.id)
        if (changed := reduce(current, change, time.time())) != current:
            self._unsaved.add(row.id)
            self._put(changed)
        return changed

    def flush(self) -> None:
        """Before a client is told anything, so that no crash takes back what was shown."""
        with self.journal.atomic():
            while self._unsaved:
                self.journal.save(self._rows[self._unsaved.pop()])

    def checkpoint(self) -> None:
        with self.journal.atomic():
            self.flush()
            self.journal.remember("", "alive", time.time())

    def wake(self, row_id: str) -> None:
        if changed := self._waiting.pop(row_id, None):
            changed.set()

    async def until(self, row_id: str, ready: Callable[[], object]) -> None:
        """Tries `ready` now, and again whenever that record changes or is woken."""
        while not ready():
            await self._waiting.setdefault(row_id, asyncio.Event()).wait()
