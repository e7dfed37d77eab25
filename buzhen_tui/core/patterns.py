"""File patterns as tasks name them: relative to the root, with `/`, in any letter case.

A pattern also covers everything below what it matches, so `src` and `src/**` are the same.
"""

import re
from collections.abc import Iterable
from functools import lru_cache

WILD = re.compile(r"[*?\[{]")


@lru_cache(maxsize=4096)
def _regex(pattern: str) -> re.Pattern[str]:
    from wcmatch import glob

    flags = glob.GLOBSTAR | glob.DOTGLOB | glob.BRACE | glob.FORCEUNIX
    return re.compile("|".join(glob.translate([pattern, f"{pattern}/**"], flags=flags)[0]))


def _plain(pattern: str) -> str:
    return pattern.casefold().removeprefix("./").rstrip("/")


@lru_cache(maxsize=4096)
def _start(pattern: str) -> str:
    """Of the paths at or below it, each with a final slash."""
    return "" if (plain := _plain(pattern)) == "." else f"{plain}/"


@lru_cache(maxsize=512)
def _starts(patterns: tuple[str, ...]) -> tuple[tuple[str, ...], list[str]]:
    starts = tuple(map(_start, patterns))
    return starts, [start[:-1] for start in filter(WILD.search, starts)]


def matches(path: str, patterns: Iterable[str]) -> bool:
    path, (starts, wild) = path.casefold(), _starts(tuple(patterns))
    # The literal reading comes first: `app/[id]/page.tsx` is a real file name.
    if f"{path}/".startswith(starts):
        return True
    return bool(wild) and any(_regex(pattern).match(path) for pattern in wild)


def _may_meet(first: str, second: str) -> bool:
    if "." in (first, second) or first == second:
        return True
    for a, b in zip(first.split("/"), second.split("/"), strict=False):
        if "**" in a or "**" in b or "{" in a or "{" in b:
            return True
        if WILD.search(a) and WILD.search(b):
            (head_a, *_, tail_a), (head_b, *_, tail_b) = (re.split(r"[*?\[\]]", x) for x in (a, b))
            if not (head_a.startswith(head_b) or head_b.startswith(head_a)):
                return False
            if not (tail_a.endswith(tail_b) or tail_b.endswith(tail_a)):
                return False
        elif not (matches(a, [b]) or matches(b, [a])):
            return False
    return True


def overlap(ours: Iterable[str], theirs: Iterable[str]) -> str | None:
    """One of `ours` that may name a file of `theirs`. When in doubt, they overlap."""
    others = [_plain(pattern) for pattern in theirs]
    return next((p for p in ours if any(_may_meet(_plain(p), o) for o in others)), None)
