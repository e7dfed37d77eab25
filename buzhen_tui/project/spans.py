"""The net effect of some changes on each file, without what others did in between."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple

from buzhen_tui.project import contents
from buzhen_tui.project.lines import Conflict
from buzhen_tui.project.store import Change, Store, Version


class Span(NamedTuple):
    path: str
    before: Version
    after: Version


def merged(store: Store, base: Version, ours: Version, theirs: Version) -> Version:
    if base == ours:
        return theirs
    if base == theirs:
        return ours
    return store.version(contents.merge(*map(store.content, (base, ours, theirs))))


def spans(store: Store, changes: Iterable[Change | Span]) -> list[Span]:
    """One for each file, or several where another's edit in between cannot be told apart."""
    by_path: dict[str, list[Span]] = defaultdict(list)
    for change in changes:
        if change.before == change.after:
            continue
        chain, span = by_path[change.path], Span(change.path, change.before, change.after)
        try:
            if chain:
                before = merged(store, chain[-1].after, chain[-1].before, span.before)
                span = chain.pop()._replace(before=before, after=span.after)
        except Conflict:
            pass
        if span.before != span.after:
            chain.append(span)
    return [span for path in sorted(by_path) for span in by_path[path]]


def tangled(found: list[Span]) -> set[str]:
    return {a.path for a, b in pairwise(found) if a.path == b.path}
