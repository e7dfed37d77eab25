"""Finds the protected files of a tree, and keeps up with it without listing it again."""

import os
import subprocess
import time
from collections.abc import Sequence

from msgspec import Struct

from buzhen_tui.guard.names import DEPENDENCIES, is_protected, is_secret

BUILD_OUTPUT = frozenset(
    """node_modules target build dist out obj coverage htmlcov _build .build .next .nuxt .turbo
    .svelte-kit .gradle .cache .tox .pytest_cache .mypy_cache .ruff_cache""".split()  # noqa: SIM905
)
SMALL = 200  # a tree with no more folders than this is checked whole each time
STALE_SECONDS = 2.0  # a larger one this often, and its top folder each time
_CLOCK_TICK_NS = 50_000_000


class _Folder(Struct):
    changed: int | None  # None when it was listed too soon after a change to be sure
    folders: list[str]
    protected: list[str]
    outputs: list[str]
    ordinary: set[str] = set()  # names of its other files, which need not be judged again


def is_installed(path: str) -> bool:
    """Whether a folder is full of other people's files, which are not searched."""
    # By name only: a marker file is something that an agent could put next to a secret.
    return os.path.basename(path) in (*DEPENDENCIES, "__pycache__")


def git_paths(root: str, arguments: list[str], stdin: str = "") -> list[str] | None:
    """The paths that a git command prints, or None where git cannot say."""
    command = ["git", "-c", "core.fsmonitor=false", "-C", root, *arguments]
    try:
        done = subprocess.run(command, input=os.fsencode(stdin), capture_output=True, timeout=10)
    except (OSError, subprocess.TimeoutExpired):
        return None
    return None if done.returncode > 1 else os.fsdecode(done.stdout).split("\0")[:-1]


class Survey:
    def __init__(self, top: str, unprotected: Sequence[str], name: str = "") -> None:
        """`name` is the path of `top` from the root, as `unprotected` would spell it."""
        self._top, self._unprotected, self._name = top, unprotected, name
        self._folders: dict[str, _Folder] = {}
        self._below: list[str] = []
        self._swept = 0.0
        self._ignored: tuple[list[str], list[str]] = ([], [])

    def name(self, path: str) -> str:
        return f"{self._name}{path[len(self._top) :]}".lstrip("/")

    def protected(self) -> list[str]:
        """Secret files, and protected files and folders. Those deep in a large tree may be gone."""
        if len(self._folders) <= SMALL or time.monotonic() - self._swept > STALE_SECONDS:
            self.sweep()
        else:
            self._folders[self._top] = self._look(self._top)
        return self._folders[self._top].protected + self._below

    def ignored_output(self) -> list[str]:
        """The folders of build output that git ignores, as of the last sweep."""
        found = sorted(path for folder in self._folders.values() for path in folder.outputs)
        if found != self._ignored[0]:
            ignored = git_paths(self._top, ["check-ignore", "-z", "--stdin"], "\0".join(found))
            self._ignored = (found, ignored or [])
        return self._ignored[1]

    def sweep(self) -> None:
        folders, waiting = {}, [self._top]
        while waiting:
            path = waiting.pop()
            folders[path] = self._look(path)
            waiting += folders[path].folders
        self._below = [p for path, f in folders.items() if path != self._top for p in f.protected]
        self._folders, self._swept = folders, time.monotonic()

    def _look(self, path: str) -> _Folder:
        try:
            changed = os.stat(path).st_ctime_ns
            known = self._folders.get(path)
            if known and known.changed == changed:
                return known
            return self._list(path, changed, known.ordinary if known else set())
        except OSError:
            return _Folder(None, [], [], [])

    def _list(self, path: str, changed: int, ordinary: set[str]) -> _Folder:
        settled = time.time_ns() - changed > _CLOCK_TICK_NS
        folder = _Folder(changed if settled else None, [], [], [])
        if is_installed(path):
            return folder
        with os.scandir(path) as entries:
            for entry in entries:
                if entry.name in ordinary and not entry.is_dir(follow_symlinks=False):
                    folder.ordinary.add(entry.name)
                else:
                    self._sort(entry, folder)
        return folder

    def _sort(self, entry: os.DirEntry[str], folder: _Folder) -> None:
        name, is_folder = self.name(entry.path), entry.is_dir(follow_symlinks=False)
        # A folder with a secret's name is searched: it may be a virtual environment.
        searched = is_folder and is_secret(name)
        if not searched and is_protected(name, self._unprotected):
            folder.protected.append(entry.path)
        elif not is_folder:
            folder.ordinary.add(entry.name)
        elif entry.name != ".git":
            folder.folders.append(entry.path)
            if entry.name in BUILD_OUTPUT:
                folder.outputs.append(entry.path)
