"""A file as a value: read it, merge it, and put it in place whole or not at all."""

import os
import stat
import threading
import zlib
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import NamedTuple, TypeVar

from buzhen_tui.project import lines

MAX_BYTES = 32 << 20  # a larger file is known by name, size and time only
T = TypeVar("T")
_writing = threading.Lock()


class Content(NamedTuple):
    mode: int
    data: bytes | None  # a link's target; None where we hold no copy

    @property
    def text(self) -> bytes | None:
        """The data, unless it is binary."""
        return None if self.data is None or b"\0" in self.data[:8000] else self.data

    @property
    def git_mode(self) -> int:
        if not stat.S_ISREG(self.mode):
            return stat.S_IFMT(self.mode)
        return 0o100755 if self.mode & stat.S_IXUSR else 0o100644


def status(file: str | Path) -> os.stat_result | None:
    """Of a file or a link. Folders, pipes and sockets have no content."""
    try:
        found = os.lstat(file)
    except OSError:
        return None
    return found if stat.S_IFMT(found.st_mode) in (stat.S_IFREG, stat.S_IFLNK) else None


def data_of(file: str | Path, found: os.stat_result, limit: float = MAX_BYTES) -> bytes | None:
    with suppress(OSError):
        if stat.S_ISLNK(found.st_mode):
            return os.readlink(os.fsencode(file))
        if found.st_size <= limit:
            with open(file, "rb", buffering=0) as stream:
                return stream.read()
    return None


def read(file: Path, limit: float = MAX_BYTES) -> Content | None:
    found = status(file)
    return Content(found.st_mode, data_of(file, found, limit)) if found else None


def _one_changed(base: T, ours: T, theirs: T) -> T:
    if ours in (base, theirs):
        return theirs
    if theirs == base:
        return ours
    raise lines.Conflict


def merge(base: Content | None, ours: Content | None, theirs: Content | None) -> Content | None:
    """Both changes to `base`, or `Conflict`. None is a file that is not there."""
    if any(side and side.data is None for side in (base, ours, theirs)):
        raise lines.Conflict
    if not (base and ours and theirs):
        return _one_changed(base, ours, theirs)
    mode = _one_changed(base.mode, ours.mode, theirs.mode)
    with suppress(lines.Conflict):
        return Content(mode, _one_changed(base.data, ours.data, theirs.data))
    if base.text is None or ours.text is None or theirs.text is None:
        raise lines.Conflict
    return Content(mode, lines.merge(base.text, ours.text, theirs.text))


def write(file: Path, data: bytes, mode: int | None = None) -> None:
    """Atomically. Without `mode`, a file that is there keeps its own."""
    if mode is None and (found := status(file)) and stat.S_ISREG(found.st_mode):
        mode = found.st_mode
    file.parent.mkdir(parents=True, exist_ok=True)
    # Always the same name, so that the next try clears away what a kill left behind.
    draft = file.with_name(f".buzhen-{zlib.crc32(os.fsencode(file.name)):08x}.tmp")
    with _writing:
        try:
            draft.unlink(missing_ok=True)
            if mode and stat.S_ISLNK(mode):
                os.symlink(data, draft)
            else:
                draft.touch(stat.S_IMODE(mode or 0o666) | stat.S_IWUSR, exist_ok=False)
                draft.write_bytes(data)
                if mode:
                    draft.chmod(stat.S_IMODE(mode))
            draft.replace(file)
        finally:
            draft.unlink(missing_ok=True)


def add_paragraph(file: Path, text: str) -> None:
    """At the end of a text file, with the line ends that it has."""
    old = file.read_bytes() if file.exists() else b""
    end = b"\r\n" if b"\r\n" in old else b"\n"
    gap = end * (1 if old.endswith(b"\n") else 2) if old else b""
    write(file, old + gap + end.join(text.encode().splitlines()) + end)


def blocked(root: Path, files: Mapping[str, Content | None]) -> list[str]:
    """Those that `place` could not put down, as a file, link or folder is in the way."""
    going = {root / path for path, content in files.items() if content is None}

    def in_the_way(path: str) -> bool:
        file = root / path
        above = [root / parent for parent in PurePosixPath(path).parents[:-1]]
        if any(status(parent) and parent not in going for parent in above):
            return True
        inside = file.rglob("*") if file.is_dir() and not status(file) else ()
        return any(status(other) and other not in going for other in inside)

    return sorted(path for path in files if in_the_way(path))


def place(root: Path, files: Mapping[str, Content | None]) -> None:
    """Deletes first, so that a file can take the place of a folder."""
    for path in (path for path, content in files.items() if content is None):
        if status(root / path):
            (root / path).unlink()
        with suppress(OSError):
            for parent in () if os.path.isabs(path) else PurePosixPath(path).parents[:-1]:
                (root / parent).rmdir()
    for path, content in files.items():
        if content and content.data is not None:
            if (root / path).is_dir() and not status(root / path):
                (root / path).rmdir()
            write(root / path, content.data, content.mode)
