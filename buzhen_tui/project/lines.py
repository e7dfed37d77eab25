"""Diff and three-way merge of lines, in about linear time and without git."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from io import BytesIO
from itertools import pairwise
from typing import NamedTuple

CONTEXT = 3
_SMALL = 2_500  # pairs of lines; difflib is quadratic or worse


class Edit(NamedTuple):
    """`old[start:stop]` became `new[new_start:new_stop]`."""

    start: int
    stop: int
    new_start: int
    new_stop: int


class Conflict(Exception):
    """Two changes that cannot be told apart."""


def split(data: bytes) -> list[bytes]:
    # Unlike splitlines, this ends a line at LF only, as git does.
    return BytesIO(data).readlines()


def edits(old: Sequence[bytes], new: Sequence[bytes]) -> list[Edit]:
    found: list[Edit] = []
    waiting = [Edit(0, len(old), 0, len(new))]
    while waiting:
        a, b, c, d = waiting.pop()
        while a < b and c < d and old[a] == new[c]:
            a, c = a + 1, c + 1
        while a < b and c < d and old[b - 1] == new[d - 1]:
            b, d = b - 1, d - 1
        if (a, c) == (b, d):
            continue
        if parts := _divide(old[a:b], new[c:d]):
            waiting += [Edit(a + i, a + j, c + k, c + m) for i, j, k, m in reversed(parts)]
        elif found and (found[-1].stop, found[-1].new_stop) == (a, c):
            found[-1] = found[-1]._replace(stop=b, new_stop=d)
        else:
            found.append(Edit(a, b, c, d))
    return found


def _divide(old: Sequence[bytes], new: Sequence[bytes]) -> list[tuple[int, int, int, int]]:
    """Smaller stretches that hold all the differences; none if no line is shared."""
    if set(old).isdisjoint(new):
        return []
    n, m = len(old), len(new)
    if anchors := _anchors(old, new):
        fences = pairwise([(-1, -1), *anchors, (n, m)])
        return [(i + 1, j, k + 1, z) for (i, k), (j, z) in fences if j - i > 1 or z - k > 1]
    if n * m <= _SMALL:
        codes = SequenceMatcher(None, old, new, autojunk=False).get_opcodes()
        return [code[1:] for code in codes if code[0] != "equal"]
    return [(0, n // 2, 0, m // 2), (n // 2, n, m // 2, m)]


def _anchors(old: Sequence[bytes], new: Sequence[bytes]) -> list[tuple[int, int]]:
    """The longest ordered run of lines that occur once on each side: patience sorting."""
    in_old, in_new = Counter(old), Counter(new)
    place = {line: at for at, line in enumerate(new) if in_new[line] == 1 == in_old[line]}
    pairs = [(at, place[line]) for at, line in enumerate(old) if line in place]
    tops: list[int] = []
    piles = []
    for _, at in pairs:
        pile = bisect_left(tops, at)
        tops[pile : pile + 1] = [at]
        piles.append(pile)
    run: list[tuple[int, int]] = []
    for pair, pile in zip(reversed(pairs), reversed(piles), strict=True):
        if pile == len(tops) - len(run) - 1:
            run.append(pair)
    return run[::-1]


def patch(before: bytes, after: bytes) -> tuple[str, int, int]:
    """Unified hunks, with the number of lines added and removed."""
    old, new = split(before), split(after)
    found = edits(old, new)
    groups: list[list[Edit]] = []
    for edit in found:
        if not groups or edit.start - groups[-1][-1].stop > 2 * CONTEXT:
            groups.append([])
        groups[-1].append(edit)
    text = b"".join(line for group in groups for line in _hunk(old, new, group))
    added = sum(edit.new_stop - edit.new_start for edit in found)
    return text.decode(errors="replace"), added, sum(edit.stop - edit.start for edit in found)


def header(old_before: int, old_count: int, new_before: int, new_count: int) -> str:
    """The `@@` line of a hunk, from the number of lines before it and in it on each side."""
    old, new = old_before + bool(old_count), new_before + bool(new_count)
    return f"@@ -{old},{old_count} +{new},{new_count} @@\n"


def _hunk(old: list[bytes], new: list[bytes], group: list[Edit]) -> Iterator[bytes]:
    first, last = group[0], group[-1]
    lead, trail = min(CONTEXT, first.start), min(CONTEXT, len(old) - last.stop)
    at, new_at = first.start - lead, first.new_start - lead
    yield header(at, last.stop + trail - at, new_at, last.new_stop + trail - new_at).encode()
    for edit in group:
        yield from _marked(b" ", old[at : edit.start])
        yield from _marked(b"-", old[edit.start : edit.stop])
        yield from _marked(b"+", new[edit.new_start : edit.new_stop])
        at = edit.stop
    yield from _marked(b" ", old[at : at + trail])


def _marked(mark: bytes, lines: list[bytes]) -> Iterator[bytes]:
    for line in lines:
        yield mark + line + (b"" if line.endswith(b"\n") else b"\n\\ No newline at end of file\n")


def merge(base: bytes, ours: bytes, theirs: bytes) -> bytes:
    """Both changes to `base`. As in git, changes that touch each other are a `Conflict`."""
    old = split(base)
    changes = {
        (edit.start, edit.stop, b"".join(side[edit.new_start : edit.new_stop]))
        for side in (split(ours), split(theirs))
        for edit in edits(old, side)
    }
    merged: list[bytes] = []
    at = 0
    for start, stop, text in sorted(changes):
        if merged and start <= at:
            raise Conflict
        merged += [*old[at:start], text]
        at = stop
    return b"".join(merged + old[at:])
