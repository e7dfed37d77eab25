"""Pairs of contents become the file diffs that are shown."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Literal, NamedTuple

from buzhen_tui.core.results import FileDiff
from buzhen_tui.project import lines
from buzhen_tui.project.contents import Content

IsSecret = Callable[[str], bool]
_RENAME_PAIRS = 10_000  # beyond this, only an unchanged file counts as renamed


class Pair(NamedTuple):
    path: str
    old: Content | None
    new: Content | None


def shown(path: str) -> str:
    """A name that is not UTF-8 could be neither sent nor printed."""
    return os.fsencode(path).decode(errors="replace")


def listed(paths: Iterable[str]) -> str:
    """File names for a message."""
    names = sorted(set(map(shown, paths)))
    return ", ".join(names[:20]) + (f" and {len(names) - 20} more" if len(names) > 20 else "")


def file_diffs(pairs: Iterable[Pair], is_secret: IsSecret) -> tuple[FileDiff, ...]:
    ordered = sorted(pairs, key=lambda pair: pair.path)
    plain = [pair for pair in ordered if not is_secret(pair.path)]
    sources = _renames(
        {path: old.data for path, old, new in plain if old and old.data and not new},
        {path: new.data for path, old, new in plain if new and new.data and not old},
    )
    deleted = {path: old for path, old, new in plain if not new}
    moved = set(sources.values())
    return tuple(
        _file_diff(pair._replace(old=deleted[sources[pair.path]]), sources[pair.path], False)
        if pair.path in sources and not pair.old
        else _file_diff(pair, None, is_secret(pair.path))
        for pair in ordered
        if pair.new or pair.path not in moved
    )


def _file_diff(pair: Pair, source: str | None, secret: bool) -> FileDiff:
    status: Literal["added", "modified", "deleted", "renamed"] = (
        "renamed" if source else "added" if not pair.old else "modified" if pair.new else "deleted"
    )
    path, old_path = shown(pair.path), source and shown(source)
    if secret:
        return FileDiff(path, status, secret=True)
    old, new = (side.text if side else b"" for side in (pair.old, pair.new))
    if old is None or new is None:
        return FileDiff(path, status, old_path=old_path, binary=True)
    return FileDiff(path, status, *lines.patch(old, new), old_path=old_path)


def _renames(deleted: dict[str, bytes], added: dict[str, bytes]) -> dict[str, str]:
    """For each new file, the deleted one with the same content or most of the same lines."""
    by_data = defaultdict(list)
    for path in reversed(deleted):
        by_data[deleted[path]].append(path)
    sources = {path: by_data[data].pop() for path, data in added.items() if by_data.get(data)}
    left = {path: set(lines.split(data)) for data, paths in by_data.items() for path in paths}
    unmatched = [path for path in added if path not in sources]
    if len(left) * len(unmatched) > _RENAME_PAIRS:
        return sources
    for path in unmatched:
        if not left:
            break
        own = set(lines.split(added[path]))
        share, source = max(
            (len(own & theirs) / max(len(own), len(theirs)), name) for name, theirs in left.items()
        )
        if share > 0.5:
            sources[path] = source
            del left[source]
    return sources
