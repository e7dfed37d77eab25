"""A run's or a lane's changes: show them, undo them, commit them."""

import os
import sqlite3
import threading
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from buzhen_tui.core.errors import Problem
from buzhen_tui.core.results import Diff
from buzhen_tui.project import commits
from buzhen_tui.project.patches import IsSecret, Pair, file_diffs, listed, shown
from buzhen_tui.project.pruning import prune
from buzhen_tui.project.recorder import Recorder
from buzhen_tui.project.spans import Span, spans
from buzhen_tui.project.store import APART, Change
from buzhen_tui.project.undo import Undoer, Undone

Lanes = Sequence[str] | None  # None: all of the run


class Tracker(Recorder):
    """One for a project. Any method may be called from any thread."""

    def __init__(self, state: Path, is_secret: IsSecret) -> None:
        super().__init__(state, is_secret)
        self._writing = threading.Lock()
        with suppress(Problem):  # the next undo tries again, and says why not
            self._finish_undos()

    def close(self) -> None:
        with suppress(sqlite3.OperationalError):  # a full disk; the next engine tries again
            prune(self._store, self._scanner.known())
        super().close()

    def changed(self, run: str, lanes: Lanes = None) -> list[str]:
        return sorted({shown(span.path) for span in spans(self._store, self._live(run, lanes))})

    def diff(self, run: str, lanes: Lanes = None) -> Diff:
        if not (root := self._store.root(run)):
            return Diff()
        apart: list[Change | Span] = []
        if lanes is None:
            apart += self._live(run, [APART])
            if baseline := self._baseline(run):
                apart += self._strays(root, baseline)
        files = self._pairs(root, self._live(run, lanes))
        others = self._pairs(root, apart)
        return Diff(file_diffs(files, self._is_secret), file_diffs(others, self._is_secret))

    def undo(
        self, run: str, lanes: Lanes = None, *, paths: Sequence[str] = (), confirmed: bool
    ) -> Undone:
        """Without `confirmed` it only says what it would do. A second undo takes the first back."""
        named = set(map(os.path.normpath, paths))
        with self._writing:
            if unfinished := self._store.sql("SELECT path FROM moves"):
                if confirmed:
                    self._finish_undos()
                return Undone(tuple(shown(os.fsdecode(path)) for (path,) in unfinished))
            chosen = self._named(run, lanes, named) if named else self._of(run, lanes)
            live = [change for change in chosen if not change.undo]
            undoing = bool(spans(self._store, live))
            if not undoing and len(live) == len(chosen):
                return Undone(())
            undoer = Undoer(self._store, self._scanner, self._existing_root(run))
            self._store.keep_from_git(undoer.root, (change.before for change in chosen))
            if undoing:
                return undoer.undo(live, named, confirmed)
            return undoer.redo(chosen, named, confirmed)

    def is_undone(self, run: str, lanes: Lanes = None) -> bool:
        return any(change.undo for change in self._of(run, lanes)) and not self.changed(run, lanes)

    def commit(self, run: str, lanes: Lanes, message: str) -> str:
        """Returns the short hash."""
        with self._writing:
            if not (live := self._live(run, lanes)):
                raise Problem(f"Nothing to commit: {', '.join(lanes or [run])} changed no file.")
            # With none left, the user may have taken our commit back: git will know.
            due = [change for change in live if not change.committed] or live
            root = self._existing_root(run)
            pairs = [pair for pair in self._pairs(root, due) if not self._is_secret(pair.path)]
            made = commits.commit(root, pairs, message)
            self._store.mark(due, "committed", 1)
            return made

    def _of(self, run: str, lanes: Lanes) -> list[Change]:
        self._settle(run, final=False)
        if lanes is None:
            return self._store.changes("run = ? AND lane != '' AND before != after", run)
        among = ", ".join("?" * len(lanes))
        return self._store.changes(
            f"run = ? AND lane IN ({among}) AND before != after", run, *lanes
        )

    def _live(self, run: str, lanes: Lanes) -> list[Change]:
        return [change for change in self._of(run, lanes) if not change.undo]

    def _named(self, run: str, lanes: Lanes, paths: set[str]) -> list[Change]:
        """The lanes' changes to these files; for a file that they left alone, those apart."""
        chosen = [change for change in self._of(run, lanes) if change.path in paths]
        if rest := paths - {change.path for change in chosen}:
            if self._baseline(run):
                self.end(run)  # which puts what is apart into the log
                self.begin(run, self._root(run))
            chosen += [change for change in self._of(run, [APART]) if change.path in rest]
        if rest := paths - {change.path for change in chosen}:
            whose = ", ".join(lanes or [run])
            raise Problem(f"Not among the changes of {whose}: {listed(rest)}. See `diff {run}`.")
        return sorted(chosen)

    def _pairs(self, root: Path, changes: Sequence[Change | Span]) -> list[Pair]:
        self._store.keep_from_git(root, (change.before for change in changes))
        content = self._store.content
        return [Pair(p, content(old), content(new)) for p, old, new in spans(self._store, changes)]

    def _existing_root(self, run: str) -> Path:
        if not (root := self._root(run)).is_dir():
            raise Problem(f"{run} worked in {root}, which is gone. Use git for landed changes.")
        return root

    def _finish_undos(self) -> None:
        """Completes an undo that was cut short."""
        for (root,) in self._store.sql("SELECT DISTINCT root FROM moves"):
            Undoer(self._store, self._scanner, Path(os.fsdecode(root))).finish()
