"""Who changed what: file tools at the gate, commands by turns, and the rest apart."""

import json
import os
import time
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from buzhen_tui.core.errors import Problem
from buzhen_tui.project.contents import status
from buzhen_tui.project.listing import is_shared, list_files
from buzhen_tui.project.patches import IsSecret
from buzhen_tui.project.scan import SECOND, Scanner, named_by, older, owned
from buzhen_tui.project.spans import Span
from buzhen_tui.project.store import ABSENT, APART, Snapshot, Store, id_of, pack, unpack, version_in

_TOOL_TIME = 60 * SECOND  # a file that changes later than this was not written by the tool
_TURN = "FROM turns WHERE run = ? AND lane = ?"


class Moment(NamedTuple):
    """Files as they were, with the place in the log and the time at which we looked."""

    seq: int
    at: int
    files: Snapshot


class Recorder:
    def __init__(self, state: Path, is_secret: IsSecret) -> None:
        self._store = Store(state)
        self._is_secret = is_secret
        self._scanner = Scanner(self._store, is_secret)

    def close(self) -> None:
        self._store.close()

    def begin(self, run: str, root: Path) -> None:
        """Records the baseline. A run at rest gets a new one, so call it at each resumption."""
        if not self._store.sql("SELECT 1 FROM runs WHERE run = ? AND baseline NOT NULL", run):
            root = root.resolve()
            seq, at, files = self._look(root, set(list_files(root)))
            self._store.sql(
                "INSERT INTO runs VALUES (?1, ?2, ?3, ?4, ?5) ON CONFLICT (run) DO UPDATE"
                " SET root = ?2, seq = ?3, at = ?4, baseline = ?5 WHERE baseline IS NULL",
                *(run, bytes(root), seq, at, pack(files)),
            )

    def end(self, run: str) -> None:
        """What changes from now on is not listed with the run."""
        self._settle(run, final=True)
        if (root := self._store.root(run)) and (baseline := self._baseline(run)):
            strays = self._strays(root, baseline)
            rest = "UPDATE runs SET baseline = NULL WHERE run = ? AND at = ? AND baseline NOT NULL"
            with self._store.atomic():
                self._store.sql(rest, run, baseline.at)
                if self._store.sql("SELECT changes()")[0][0]:  # or another thread was first
                    for span in strays:
                        self._store.add(root, run, APART, *span, seen=False)

    def before_write(self, run: str, lane: str, path: str) -> None:
        root = self._root(run)
        for name in _reached(root, path):
            with self._store.atomic():
                now = self._scanner.one(root, name)
                self._settle_where("root = ? AND path = ?", (bytes(root), os.fsencode(name)), True)
                self._credit_commands(root, run, lane, name, now)
                self._store.add(root, run, lane, name, now, now, pending=time.time_ns())

    def after_write(self, run: str, lane: str, path: str) -> None:
        root = self._root(run)
        for name in _reached(root, path):
            with self._store.atomic():
                self._store.sql(
                    "UPDATE changes SET after = ?, pending = 0 WHERE run = ? AND lane = ? AND seq ="
                    " (SELECT max(seq) FROM changes WHERE root = ? AND path = ? AND seen)",
                    *(self._scanner.one(root, name), run, lane, bytes(root), os.fsencode(name)),
                )

    def open_turn(self, run: str, lane: str, patterns: Sequence[str]) -> None:
        root = self._root(run)
        self.close_turn(run, lane, ())
        seq, at, files = self._look(root, named_by(root, patterns) | self._written(run, patterns))
        self._store.sql(
            "INSERT OR REPLACE INTO turns VALUES (?, ?, ?, ?, ?, ?, ?)",
            *(run, lane, bytes(root), json.dumps(list(patterns)), seq, at, pack(files)),
        )

    def close_turn(self, run: str, lane: str, patterns: Sequence[str]) -> None:
        """Gives the lane what changed in the files that it owned at the start, or owns now."""
        if not (turn := self._turn(run, lane)):
            return
        root, (first, opened) = self._root(run), turn
        self._settle(run, final=False)
        grown = [pattern for pattern in patterns if pattern not in first]
        gained = self._gained(root, run, grown, first, opened)
        start = gained | opened.files
        paths = named_by(root, [*first, *grown]) | self._written(run, [*first, *grown]) | set(start)
        seq, _, now = self._look(root, paths)
        self._store.keep_from_git(root, (v for path, v in start.items() if now.get(path) != v))
        self._store.keep_from_git(root, (v for path, v in now.items() if start.get(path) != v))
        differing = {path for path in paths if start.get(path) != now.get(path)}
        differing -= _merely_uncovered(root, opened.at, start, now)
        with self._store.atomic():
            if not self._store.sql(f"SELECT 1 {_TURN} AND at = ?", run, lane, opened.at):
                return  # another thread closed it
            logged = {change.path: change for change in self._store.in_tree(root, opened.seq)}
            for path in sorted(differing | (paths & logged.keys())):
                last = logged.get(path)
                if self._is_secret(path) or (last and (last.pending or last.seq > seq)):
                    continue
                before = last.after if last else start.get(path, ABSENT)
                if before != now.get(path, ABSENT):
                    self._store.add(root, run, lane, path, before, now.get(path, ABSENT))
            self._store.sql(f"DELETE {_TURN}", run, lane)

    def _root(self, run: str) -> Path:
        if root := self._store.root(run):
            return root
        raise Problem(f"{run} has no baseline, so its changes cannot be recorded.")

    def _look(self, root: Path, paths: set[str]) -> Moment:
        return Moment(self._store.last_seq(), time.time_ns(), self._scanner.many(root, paths))

    def _baseline(self, run: str) -> Moment | None:
        query = "SELECT seq, at, baseline FROM runs WHERE run = ? AND baseline NOT NULL"
        rows = self._store.sql(query, run)
        return next((Moment(seq, at, unpack(files)) for seq, at, files in rows), None)

    def _turn(self, run: str, lane: str) -> tuple[list[str], Moment] | None:
        rows = self._store.sql(f"SELECT patterns, seq, at, snapshot {_TURN}", run, lane)
        turns = ((json.loads(p), Moment(seq, at, unpack(files))) for p, seq, at, files in rows)
        return next(turns, None)

    def _written(self, run: str, patterns: Sequence[str]) -> set[str]:
        """The files that the run has changed, which may be ignored ones."""
        rows = self._store.sql("SELECT DISTINCT path FROM changes WHERE run = ?", run)
        return owned((os.fsdecode(path) for (path,) in rows), patterns)

    def _gained(
        self, root: Path, run: str, grown: list[str], first: list[str], opened: Moment
    ) -> Snapshot:
        """As well as we know them, the files that a lane came to own after its turn opened."""
        if not grown:
            return {}
        logged = self._store.in_tree(root, opened.seq)
        named = named_by(root, grown) - {change.path for change in logged}
        named -= owned(named, first)
        if not named and all(status(root / pattern) for pattern in grown):
            return {}  # the usual case: it claimed them by writing, so the log has them
        if not (baseline := self._baseline(run)):
            return self._scanner.many(root, named)
        known = baseline.files | {c.path: c.after for c in self._store.in_tree(root, baseline.seq)}
        paths = owned(known, grown)
        paths -= owned(paths, first)
        touched = {p for p in paths if not ((now := status(root / p)) and older(now, opened.at))}
        gained = {path: known[path] for path in touched if known[path] != ABSENT}
        return gained | self._scanner.many(root, paths - touched)

    def _credit_commands(self, root: Path, run: str, lane: str, path: str, now: str) -> None:
        """Logs what the lane's commands did to a file, before its file tool goes on with it."""
        rows = self._store.sql(f"SELECT patterns, seq, at {_TURN}", run, lane)
        for patterns, seq, at in rows:
            found = status(root / path)
            if (found and older(found, at)) or not owned([path], json.loads(patterns)):
                return
            logged = self._store.on_file(root, path, seq)
            before = logged[-1].after if logged else self._at_opening(run, lane, path)
            if before != now:
                self._store.add(root, run, lane, path, before, now)

    def _at_opening(self, run: str, lane: str, path: str) -> str:
        [(packed,)] = self._store.sql(f"SELECT snapshot {_TURN}", run, lane)
        return version_in(packed, path)

    def _settle(self, run: str, *, final: bool) -> None:
        self._settle_where("run = ?", (run,), final)

    def _settle_where(self, where: str, values: tuple[object, ...], final: bool) -> None:
        """Completes the writes whose end we have not seen: under way, or cut off by a crash."""
        with self._store.atomic():
            for change in self._store.changes(f"pending AND {where}", *values):
                root = self._root(change.run)
                found = status(root / change.path)
                if not found or found.st_ctime_ns < change.pending + _TOOL_TIME:
                    self._store.mark([change], "after", self._scanner.one(root, change.path))
                if final:
                    self._store.mark([change], "pending", 0)

    def _strays(self, root: Path, baseline: Moment) -> list[Span]:
        """What happened to files since the baseline that the log does not explain."""
        if not root.is_dir():
            return []
        visible = set(list_files(root)) | set(baseline.files)
        seq, _, now = self._look(root, visible)
        logged = defaultdict(list)
        for change in self._store.in_tree(root, baseline.seq):
            logged[change.path].append(change)
        paths = {path for path in visible if baseline.files.get(path) != now.get(path)}
        paths -= _merely_uncovered(root, baseline.at, baseline.files, now)
        paths |= visible & logged.keys()
        for (patterns,) in self._store.sql("SELECT patterns FROM turns WHERE root=?", bytes(root)):
            paths -= {p for p in owned(paths, json.loads(patterns)) if not self._is_secret(p)}
        strays = []
        for path in sorted(paths):
            state, log = baseline.files.get(path, ABSENT), logged[path]
            for change in log:
                strays.append(Span(path, state, change.before))
                state = change.after
            if not log or not (log[-1].pending or log[-1].seq > seq):
                strays.append(Span(path, state, now.get(path, ABSENT)))
        strays = [span for span in strays if span.before != span.after]
        self._store.keep_from_git(root, (v for span in strays for v in (span.before, span.after)))
        return strays


def _reached(root: Path, path: str) -> list[str]:
    """The file that a write to `path` changes; and the link, since a tool may remove that."""
    folder, name = os.path.split(os.path.join(root, path))
    named = os.path.join(os.path.realpath(folder), name)
    files = [named, os.path.realpath(named)] if os.path.islink(named) else [named]
    paths = (file.removeprefix(f"{root}/") for file in files)
    return [path for path in paths if not is_shared(path)]


def _merely_uncovered(root: Path, since: int, start: Snapshot, now: Snapshot) -> set[str]:
    """Files that look new only because they were ignored before: an undo must not delete them."""
    # The files of a folder that was moved keep their times.
    moved = {id_of(start[path]) for path in start.keys() - now.keys()}
    new = (path for path in now.keys() - start.keys() if id_of(now[path]) not in moved)
    return {path for path in new if (found := status(root / path)) and older(found, since)}
