"""Drops from the store what no diff, undo or commit can ask for."""

from collections.abc import Iterable

from buzhen_tui.project.store import Store, Version, id_of, unpack

_SNAPSHOTS = (
    "SELECT seq, baseline FROM runs WHERE baseline NOT NULL UNION ALL"
    " SELECT seq, snapshot FROM turns"
)
_NAMED = "SELECT before, after FROM changes UNION ALL SELECT before, after FROM moves"
# Each change with the next one of its file, where the same lane simply went on.
_STREAKS = """
SELECT a.seq, b.seq FROM changes a JOIN changes b ON b.seq = (
    SELECT min(seq) FROM changes WHERE root = a.root AND path = a.path AND seq > a.seq
)
WHERE a.lane != '' AND NOT (a.pending OR b.pending) AND a.seen AND b.seen
AND (a.run, a.lane, a.after, a.undo, a.committed) = (b.run, b.lane, b.before, b.undo, b.committed)
ORDER BY a.seq
"""


def prune(store: Store, current: Iterable[Version]) -> None:
    """The store's last write. The `current` files' copies stay, for the next baseline."""
    with store.atomic():
        snapshots = store.sql(_SNAPSHOTS)
        _fold(store, {seq for seq, _ in snapshots})
        named = (version for row in store.sql(_NAMED) for version in row)
        seen = (version for _, packed in snapshots for version in unpack(packed).values())
        needed = set(map(id_of, [*current, *named, *seen]))
        for (oid,) in store.sql("SELECT id FROM blobs"):
            if oid not in needed:
                store.sql("DELETE FROM blobs WHERE id = ?", oid)
        # A scan in another thread may be about to name a copy that is now gone.
        store.sql("PRAGMA query_only = ON")


def _fold(store: Store, looks: set[int]) -> None:
    """Makes one change of a lane's writes in a row. An open snapshot must keep its place."""
    for earlier, later in store.sql(_STREAKS):
        first, second = store.changes("seq IN (?, ?)", earlier, later)
        # Writes that cancel out stay two, as an undo and a redo count them.
        if first.before != second.after and not any(earlier <= seq < later for seq in looks):
            store.mark([second], "before", first.before)
            store.sql("DELETE FROM changes WHERE seq = ?", earlier)
