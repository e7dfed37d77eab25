"""Taking changes back, and taking that back. All files are checked before the first is written."""

import os
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from buzhen_tui.core.errors import Problem
from buzhen_tui.project import contents
from buzhen_tui.project.lines import Conflict
from buzhen_tui.project.patches import listed, shown
from buzhen_tui.project.scan import Scanner
from buzhen_tui.project.spans import Span, merged, spans, tangled
from buzhen_tui.project.store import Change, Store


class Undone(NamedTuple):
    paths: tuple[str, ...]
    later: tuple[str, ...] = ()
    redo: bool = False


class Undoer(NamedTuple):
    store: Store
    scanner: Scanner
    root: Path

    def undo(self, chosen: list[Change], paths: Collection[str], confirmed: bool) -> Undone:
        changes = self._with_later(chosen, paths)
        found = self._net(changes)
        now = {span.path: self.scanner.one(self.root, span.path) for span in found}
        stale = {span.path for span in found if now[span.path] not in (span.before, span.after)}
        moves = [Span(span.path, now[span.path], span.before) for span in found]
        self._check(moves, stale | tangled(found))
        if confirmed:
            with self.store.atomic():
                self._queue(moves)
                for move in moves:
                    self.store.add(self.root, chosen[0].run, None, *move)
                # The last of these rows gives the undo its number.
                self.store.mark(changes, "undo", self.store.last_seq())
            self.finish()
        return _undone(moves, changes, chosen, redo=False)

    def redo(self, chosen: list[Change], paths: Collection[str], confirmed: bool) -> Undone:
        """Replays the latest undo's changes, over what other lanes have done meanwhile."""
        latest = max(change.undo for change in chosen)
        changes = self.store.changes("undo = ? AND lane NOT NULL", latest)
        changes = [change for change in changes if not paths or change.path in paths]
        now = {change.path: self.scanner.one(self.root, change.path) for change in changes}
        net = {span.path: span for span in self._net(changes)}
        stale = {path for path, span in net.items() if not self._ours(span, now[path])}
        state, replayed = dict(now), []
        for change in changes:
            try:
                after = merged(self.store, change.before, state[change.path], change.after)
            except Conflict:
                stale.add(change.path)
                continue
            replayed.append((change.run, change.lane, change.path, state[change.path], after))
            state[change.path] = after
        moves = [Span(path, now[path], state[path]) for path in net]
        self._check(moves, stale)
        if confirmed:
            with self.store.atomic():
                self._queue(moves)
                self.store.mark(changes, "lane", None)
                for row in replayed:
                    self.store.add(self.root, *row)
            self.finish()
        return _undone(moves, changes, chosen, redo=True)

    def finish(self) -> None:
        """Writes the queued files, also after a crash, but for any that changed meanwhile."""
        here = bytes(self.root)
        rows = self.store.sql("SELECT path, before, after FROM moves WHERE root = ?", here)
        moves = (Span(os.fsdecode(path), before, after) for path, before, after in rows)
        due = [move for move in moves if self.scanner.one(self.root, move.path) == move.before]
        try:
            contents.place(self.root, {move.path: self.store.content(move.after) for move in due})
        except OSError as error:
            raise Problem(f"The undo is unfinished: {error}. Fix that, then undo again.") from None
        self.store.sql("DELETE FROM moves WHERE root = ?", here)

    def _net(self, changes: list[Change]) -> list[Span]:
        """Also for a file on which the changes cancel out, so that a redo brings them back."""
        found = spans(self.store, changes)
        idle = {change.path for change in changes} - {span.path for span in found}
        now = {path: self.scanner.one(self.root, path) for path in sorted(idle)}
        return found + [Span(path, version, version) for path, version in now.items()]

    def _with_later(self, chosen: list[Change], paths: Collection[str]) -> list[Change]:
        """With all changes of each lane that went on with one of these files, and so on."""
        taken = {change.seq: change for change in chosen}
        searched: dict[str, int] = {}
        waiting = chosen[::-1]
        while waiting:
            change = waiting.pop()
            if not change.lane or searched.get(change.path, change.seq + 1) <= change.seq:
                continue
            searched[change.path] = change.seq
            for other in self.store.on_file(self.root, change.path, change.seq):
                live = other.lane and not other.undo and other.before != other.after
                if live and other.seq not in taken:
                    where = "run = ? AND lane = ? AND NOT undo AND before != after"
                    its = self.store.changes(where, other.run, other.lane)
                    its = [each for each in its if not paths or each.path in paths]
                    taken |= {each.seq: each for each in its}
                    waiting += its[::-1]
        return sorted(taken.values())

    def _ours(self, span: Span, now: str) -> bool:
        """Whether the file is as the undo, or a lane after it, left it."""
        log = self.store.on_file(self.root, span.path, 0)
        return now in (span.before, *(change.after for change in log[-1:]))

    def _check(self, moves: list[Span], stale: set[str]) -> None:
        files = {move.path: self.store.content(move.after) for move in moves}
        rest = "Nothing was changed; name the other files to take only those."
        if stale := stale | set(contents.blocked(self.root, files)):
            raise Problem(f"Changed since, and that work would be lost: {listed(stale)}. {rest}")
        sides = [(move.path, self.store.content(move.before)) for move in moves]
        if lost := [p for p, side in [*sides, *files.items()] if side and side.data is None]:
            raise Problem(f"No copy is kept of a secret or very large file: {listed(lost)}. {rest}")

    def _queue(self, moves: list[Span]) -> None:
        for path, before, after in (move for move in moves if move.before != move.after):
            row = (bytes(self.root), os.fsencode(path), before, after)
            self.store.sql("INSERT INTO moves VALUES (?, ?, ?, ?)", *row)


def _undone(moves: list[Span], changes: list[Change], chosen: list[Change], redo: bool) -> Undone:
    own = {change.lane for change in chosen}
    later = dict.fromkeys(c.lane for c in changes if c.lane and c.lane not in own)
    paths = tuple(shown(move.path) for move in moves if move.before != move.after)
    return Undone(paths, tuple(later), redo)
