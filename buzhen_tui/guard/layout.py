"""A scope's folders with their symlinks resolved, as plain strings: pathlib is too slow here."""

import os
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

from msgspec import Struct

from buzhen_tui.guard.names import CREDENTIALS, HOME_CONFIG, excepted, fold
from buzhen_tui.guard.scope import Scope


def within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip("/") + "/")


def nearest(path: str, folders: Iterable[str]) -> str:
    """The innermost of `folders` that holds `path`, or ""."""
    return max((folder for folder in folders if within(path, folder)), key=len, default="")


class Layout(Struct, frozen=True):
    root: str
    project: str
    home: str
    writable: tuple[str, ...]  # with the root
    readable: tuple[str, ...]  # with the project and all that is writable
    closed: tuple[str, ...]  # credentials and hidden folders
    config: tuple[str, ...]
    folded: tuple[str, ...]  # each of `closed`, folded, with a final slash

    def name(self, path: str) -> str:
        """`path` from the scope's folder that holds it: what lies above is not the lane's doing."""
        folder = nearest(path, self.readable)
        return path[len(folder) :].lstrip("/") if folder else path

    def is_closed(self, path: str) -> bool:
        name = fold(path) + "/"
        if not name.startswith(self.folded):
            return False
        closed = max(len(folder) - 1 for folder in self.folded if name.startswith(folder))
        return closed > len(fold(nearest(path, self.readable)))


def _real(paths: Iterable[str | Path]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(os.path.realpath(path) for path in paths))


@lru_cache(maxsize=512)
def layout(scope: Scope) -> Layout:
    root, project, home = map(os.path.realpath, (scope.root, scope.project, scope.home))
    credentials = [
        f"{home}/{name}" for name in CREDENTIALS if not excepted(f"~/{name}", scope.unprotected)
    ]
    closed = _real([*credentials, *scope.hidden])
    writable = _real([root, *scope.writable])
    readable = _real([*writable, project, *scope.readable])
    config = _real(f"{home}/{name}" for name in HOME_CONFIG)
    folded = tuple(f"{fold(path)}/" for path in closed)
    return Layout(root, project, home, writable, readable, closed, config, folded)
