"""The file system that a sandboxed command sees, as bubblewrap's arguments."""

import os
from collections.abc import Callable, Iterable

from buzhen_tui.guard.layout import within


class Mounts:
    """Mounts by path, given in any order. A later one at the same path replaces the earlier."""

    def __init__(self, empty: str, can_overlay: Callable[[str], bool]) -> None:
        self._empty, self._can_overlay = empty, can_overlay
        self._at: dict[str, list[str]] = {"/": ["--ro-bind", "/", "/"]}
        self._sealed: set[str] = set()

    def _put(self, path: str, arguments: list[str], *, sealed: bool = False) -> None:
        self._at[path] = [*arguments, path]
        (self._sealed.add if sealed else self._sealed.discard)(path)

    def _point(self, path: str) -> str:
        """Of the mount in which `path` lies."""
        while path not in self._at:
            path = path.rpartition("/")[0] or "/"
        return path

    def kind(self, path: str) -> str:
        """The option that made that mount."""
        return self._at[self._point(path)][0]

    def shows(self, path: str) -> bool:
        return self.kind(path) not in ("--tmpfs", "--dev", "--proc")

    def fresh(self, option: str, path: str) -> None:
        self._put(path, [option])

    def writable(self, path: str) -> None:
        self._put(path, ["--bind-try", path])

    def read_only(self, path: str) -> None:
        self._put(path, ["--ro-bind-try", path])

    def reveal(self, path: str) -> None:
        if not self.shows(path):
            self.read_only(path)

    def freeze(self, path: str) -> None:
        """Make read-only what could be written."""
        kind = self.kind(point := self._point(path))
        if kind == "--bind-try" or (kind == "--overlay-src" and point not in self._sealed):
            self.read_only(path)

    def overlay(self, path: str, *, sealed: bool = False) -> bool:
        """Show a folder, keep none of the writes to it and cut off its sockets, if possible."""
        if possible := self._can_overlay(path):
            self._put(path, ["--overlay-src", path, "--tmp-overlay"], sealed=sealed)
        return possible

    def hide(self, path: str) -> None:
        # Only what exists: bubblewrap would create a missing path in the user's tree.
        if not (os.access(path, os.F_OK) and self.shows(path)):
            return
        if os.path.isdir(path):
            self._put(path, ["--tmpfs"], sealed=True)
        else:
            self._put(path, ["--ro-bind", self._empty])

    def arguments(self) -> list[str]:
        # Outer before inner, and sealed last, once the inner mount points are made.
        mounts = [word for path in sorted(self._at) for word in self._at[path]]
        return mounts + [word for path in sorted(self._sealed) for word in ("--remount-ro", path)]


def has_mount_below(folder: str, mount_points: Iterable[str]) -> bool:
    return any(point != folder and within(point, folder) for point in mount_points)


def listening_sockets() -> set[str]:
    """A read-only mount does not stop a connection, so each of these needs a mask."""
    try:
        with open("/proc/net/unix", errors="surrogateescape") as table:
            rows = [line.rstrip("\n").split(None, 7) for line in table if " /" in line]
    except OSError:
        return set()
    return {row[7] for row in rows if len(row) == 8 and row[7].startswith("/")}
