"""The project's journal in SQLite: each event, and the record that it led to.

A write that fails is kept in memory, with all that follow it, until `mend` gets them through.
"""

import sqlite3
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from buzhen_tui.core.errors import Problem
from buzhen_tui.core.records import Job, Lane, Row, Run, Used, number

T = TypeVar("T")
FORMAT = 1
SCHEMA = f"""
BEGIN;
CREATE TABLE events (seq INTEGER PRIMARY KEY, at REAL, run TEXT, id TEXT, state TEXT, change BLOB);
CREATE INDEX events_by_run ON events (run) WHERE state NOT NULL;
CREATE TABLE records (
    id TEXT PRIMARY KEY, kind TEXT, n INTEGER, run TEXT, state TEXT, session TEXT, body BLOB);
CREATE INDEX records_by_run ON records (run);
CREATE INDEX records_by_number ON records (kind, n);
CREATE INDEX runs_by_state ON records (state) WHERE kind = 'Run';
CREATE INDEX lanes_by_session ON records (session) WHERE session NOT NULL;
CREATE TABLE memos (run TEXT, key TEXT, value TEXT, PRIMARY KEY (run, key));
CREATE TABLE spending (
    lane TEXT, receipt TEXT, at REAL, agent TEXT, model TEXT, tokens INTEGER, billed INTEGER,
    cost REAL, steps INTEGER, estimated INTEGER, unpriced INTEGER, PRIMARY KEY (lane, receipt));
PRAGMA user_version = {FORMAT};
COMMIT;
"""
_ROW: msgspec.json.Decoder[Row] = msgspec.json.Decoder(Row)
_SAVE = """INSERT INTO records VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7)
    ON CONFLICT (id) DO UPDATE SET state = ?5, session = ?6, body = ?7"""


def run_of(row: Row) -> str:
    return row.id if isinstance(row, Run) else row.run


class Journal:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.broken: str | None = None
        self.on_break: Callable[[str], None] = lambda words: None
        self._unwritten: list[tuple[str, tuple[Any, ...]]] = []
        self._depth = 0
        try:
            self._db = sqlite3.connect(path, isolation_level=None)
            version = self._db.execute("PRAGMA user_version").fetchone()[0]
            if version > FORMAT:
                raise Problem(f"{path} was written by a newer buzhen-tui. Upgrade this one.")
            self._db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL")
            if version == 0:
                self._db.executescript(SCHEMA)
        except sqlite3.Error as error:
            raise Problem(self._words(error)) from None

    def _words(self, error: Exception) -> str:
        if isinstance(error, sqlite3.OperationalError):
            return (
                f"The journal {self.path} cannot be written ({error}), so no lane may run. "
                "Nothing is lost: free some disk space, then run `buzhen-tui resume`."
            )
        return (
            f"The journal {self.path} is damaged ({error}), so no lane may run. It is left as it "
            "is. Run `buzhen-tui shutdown`, then restore it or move it aside to start a new one."
        )

    def _break(self, error: Exception) -> str:
        if not self.broken:
            self.broken = self._words(error)
            self.on_break(self.broken)
        return self.broken

    @contextmanager
    def atomic(self) -> Iterator[None]:
        """All that is written inside reaches the disk together. Do not await inside."""
        self._depth += 1
        try:
            yield
        finally:
            self._depth -= 1
            if not (self._depth or self.broken):
                self._commit()

    def _commit(self) -> bool:
        if not self._unwritten:
            return True
        try:
            with self._db:
                self._db.execute("BEGIN")
                for statement in self._unwritten:
                    self._db.execute(*statement)
        except sqlite3.Error as error:
            self._break(error)
            return False
        self._unwritten.clear()
        return True

    def mend(self) -> None:
        """Raises `Problem` while the journal cannot be written."""
        if self.broken and not self._commit():
            raise Problem(self.broken)
        self.broken = None

    def _write(self, statement: str, *values: Any) -> None:
        with self.atomic():
            self._unwritten.append((statement, values))

    def query(self, statement: str, *values: Any) -> list[Any]:
        try:
            return self._db.execute(statement, values).fetchall()
        except sqlite3.Error as error:
            raise Problem(self._break(error)) from None

    def save(self, row: Row) -> None:
        n = None if isinstance(row, Job) else number(row.id)
        state, session = getattr(row, "state", None), getattr(row, "session", None)
        body = msgspec.json.encode(row)
        self._write(_SAVE, row.id, type(row).__name__, n, run_of(row), state, session, body)

    def record(self, row: Row, change: Mapping[str, Any], now: float) -> None:
        state = change.get("state") if isinstance(row, Lane) else None
        with self.atomic():
            event = now, run_of(row), row.id, state, msgspec.json.encode(change)
            self._write("INSERT INTO events VALUES (NULL, ?, ?, ?, ?, ?)", *event)
            self.save(row)

    def rows(self, run: str) -> list[Row]:
        bodies = self.query("SELECT body FROM records WHERE run = ? ORDER BY rowid", run)
        try:
            return [_ROW.decode(body) for (body,) in bodies]
        except (msgspec.DecodeError, TypeError) as error:
            raise Problem(self._break(error)) from None

    def last_number(self, kind: type[Row]) -> int:
        return int(
            self.query("SELECT max(n) FROM records WHERE kind = ?", kind.__name__)[0][0] or 0
        )

    def remember(self, run: str, key: str, value: object) -> None:
        """Keeps long text and the results of steps. None forgets."""
        text = None if value is None else msgspec.json.encode(value).decode()
        self._write("INSERT OR REPLACE INTO memos VALUES (?, ?, ?)", run, key, text)

    def recall(self, run: str, key: str, kind: type[T]) -> T | None:
        unwritten = [v[2:] for s, v in self._unwritten if "memos" in s and v[:2] == (run, key)]
        found = unwritten or self.query(
            "SELECT value FROM memos WHERE run = ? AND key = ?", run, key
        )
        return msgspec.json.decode(found[-1][0], type=kind) if found and found[-1][0] else None

    def spend(self, lane: Lane, receipt: str, step: Used, now: float) -> None:
        who = lane.id, receipt, now, lane.agent, lane.model
        statement = "INSERT OR IGNORE INTO spending VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"
        self._write(statement, *who, *msgspec.structs.astuple(step))

    def has_spent(self, lane: str, receipt: str) -> bool:
        query = "SELECT 1 FROM spending WHERE lane = ? AND receipt = ?"
        return bool(self.query(query, lane, receipt))

    def close(self) -> None:
        self._commit()
        self._db.close()
