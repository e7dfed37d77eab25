"""What the tracker keeps: copies of files, and a log of who changed which."""

import hashlib
import os
import sqlite3
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from buzhen_tui.core.errors import Problem
from buzhen_tui.project import git
from buzhen_tui.project.contents import Content

FORMAT = 1
APART = ""  # the lane of a change that no lane made
ABSENT = ""  # the version of a file that is not there

Version = str  # `mode:id`. The id is git's for that content, or `?…` for a file we may not read
Snapshot = dict[str, Version]

_SCHEMA = f"""
BEGIN;
CREATE TABLE blobs (id TEXT PRIMARY KEY, data BLOB);
-- `baseline` is NULL while the run is at rest. `seq` and `at` say when a snapshot was taken.
CREATE TABLE runs (run TEXT PRIMARY KEY, root BLOB, seq INT, at INT, baseline BLOB);
CREATE TABLE turns (run, lane, root, patterns, seq, at, snapshot, PRIMARY KEY (run, lane));
CREATE TABLE changes (
    seq INTEGER PRIMARY KEY, root BLOB, path BLOB, run TEXT, lane TEXT, before TEXT, after TEXT,
    pending INT, -- when a file tool began whose end we have not seen
    seen INT, -- 0: noticed afterwards, so `seq` is not its place in time
    undo INT DEFAULT 0, committed INT DEFAULT 0
);
CREATE INDEX by_path ON changes (root, path);
CREATE INDEX by_run ON changes (run, lane);
-- The files that an undo has yet to write.
CREATE TABLE moves (root BLOB, path BLOB, before TEXT, after TEXT);
PRAGMA user_version = {FORMAT};
COMMIT;
"""


class Change(NamedTuple):
    seq: int
    path: str
    run: str
    lane: str | None  # None: the writing of an undo, or a change that a redo replaced
    before: Version
    after: Version
    pending: int
    undo: int  # the undo that took it back, or 0
    committed: int


def blob_id(data: bytes) -> str:
    return hashlib.sha1(b"blob %d\0%b" % (len(data), data), usedforsecurity=False).hexdigest()


def id_of(version: Version) -> str:
    return version.partition(":")[2]


def pack(snapshot: Snapshot) -> bytes:
    # No path starts with two slashes, so a search for one cannot find a version.
    return git.joined(f"//{path}\0{version}" for path, version in snapshot.items())


def unpack(packed: bytes) -> Snapshot:
    words = os.fsdecode(packed).split("\0")
    return {key[2:]: version for key, version in zip(words[:-1:2], words[1::2], strict=True)}


def version_in(packed: bytes, path: str) -> Version:
    """Without unpacking, which takes too long for the gate."""
    key = b"//%b\0" % os.fsencode(path)
    if (at := packed.find(key)) < 0:
        return ABSENT
    return packed[at + len(key) : packed.index(b"\0", at + len(key))].decode()


class Store:
    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        file = folder / "changes.db"
        file.touch(0o600)
        self._lock = threading.RLock()
        self._db = sqlite3.connect(file, check_same_thread=False, isolation_level=None)
        try:
            self._db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;")
            [(found,)] = self.sql("PRAGMA user_version")
        except sqlite3.DatabaseError as error:
            raise Problem(f"{file} cannot be read: {error}. Move it away to go on.") from None
        if found == 0:
            self._db.executescript(_SCHEMA)
        elif found != FORMAT:
            raise Problem(f"{file} has format {found}, not {FORMAT}. Upgrade buzhen-tui.")

    def close(self) -> None:
        with self._lock:
            self._db.close()

    @contextmanager
    def atomic(self) -> Iterator[None]:
        """One transaction, with no other thread in between. The gate waits for it: be brief."""
        with self._lock:
            self._db.execute("SAVEPOINT step")
            try:
                yield
            except BaseException:
                self._db.execute("ROLLBACK TO step")
                raise
            finally:
                self._db.execute("RELEASE step")

    def sql(self, statement: str, *values: object) -> list[Any]:
        with self._lock:
            return self._db.execute(statement, values).fetchall()

    def root(self, run: str) -> Path | None:
        rows = self.sql("SELECT root FROM runs WHERE run = ?", run)
        return Path(os.fsdecode(rows[0][0])) if rows else None

    def last_seq(self) -> int:
        return int(self.sql("SELECT ifnull(max(seq), 0) FROM changes")[0][0])

    def add(
        self,
        root: Path,
        run: str,
        lane: str | None,
        path: str,
        before: Version,
        after: Version,
        *,
        pending: int = 0,
        seen: bool = True,
    ) -> None:
        self.sql(
            "INSERT INTO changes (root, path, run, lane, before, after, pending, seen)"
            " VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            *(bytes(root), os.fsencode(path), run, lane, before, after, pending, seen),
        )

    def changes(self, where: str, *values: object) -> list[Change]:
        """Oldest first."""
        query = f"SELECT {', '.join(Change._fields)} FROM changes WHERE {where} ORDER BY seq"
        rows = self.sql(query, *values)
        return [Change(seq, os.fsdecode(path), *rest) for seq, path, *rest in rows]

    def on_file(self, root: Path, path: str, since: int) -> list[Change]:
        where = "root = ? AND path = ? AND seq > ? AND seen"
        return self.changes(where, bytes(root), os.fsencode(path), since)

    def in_tree(self, root: Path, since: int) -> list[Change]:
        # The plus keeps SQLite on the range of seq, whatever the length of the history.
        return self.changes("+root = ? AND seq > ? AND seen", bytes(root), since)

    def mark(self, changes: Iterable[Change], column: str, value: object) -> None:
        with self.atomic():
            rows = ((value, change.seq) for change in changes)
            self._db.executemany(f"UPDATE changes SET {column} = ? WHERE seq = ?", rows)

    def keep(self, blobs: dict[str, bytes]) -> None:
        with self.atomic():
            self._db.executemany("INSERT OR IGNORE INTO blobs VALUES (?, ?)", blobs.items())

    def keep_from_git(self, root: Path, versions: Iterable[Version]) -> None:
        """Copies what a baseline left to git, which may prune it one day."""
        ids = {oid for oid in map(id_of, versions) if oid.isalnum()}
        missing = [oid for oid in ids if not self.sql("SELECT 1 FROM blobs WHERE id = ?", oid)]
        if missing and git.usable(root):
            self.keep(git.blobs(root, missing))

    def content(self, version: Version) -> Content | None:
        if version == ABSENT:
            return None
        mode, _, oid = version.partition(":")
        rows = self.sql("SELECT data FROM blobs WHERE id = ?", oid)
        return Content(int(mode, 8), rows[0][0] if rows else None)

    def version(self, content: Content | None) -> Version:
        if content is None or content.data is None:
            return ABSENT
        oid = blob_id(content.data)
        self.keep({oid: content.data})
        return f"{content.mode:o}:{oid}"
