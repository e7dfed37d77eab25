"""The version of each file now. Reads only what neither git nor an earlier scan vouches for."""

import os
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import takewhile
from pathlib import Path

from buzhen_tui.core.patterns import WILD, matches
from buzhen_tui.project import git
from buzhen_tui.project.contents import MAX_BYTES, Content, data_of, status
from buzhen_tui.project.listing import is_shared, list_files, walk
from buzhen_tui.project.patches import IsSecret
from buzhen_tui.project.store import ABSENT, Snapshot, Store, Version, blob_id

COPY_BYTES = 256 << 20  # what one scan copies at most, smallest files first
_FEW = 32  # copying this many files is quicker than asking git
_BATCH_BYTES = 1 << 20
SECOND = 10**9


def older(found: os.stat_result, moment: int) -> bool:
    """Whether it last changed clearly before `moment`. File times lag, some by seconds."""
    return found.st_ctime_ns < moment - (SECOND // 50 if found.st_ctime_ns % SECOND else 2 * SECOND)


def owned(paths: Iterable[str], patterns: Sequence[str]) -> set[str]:
    relative = {path for path in paths if not path.startswith("/")}
    return relative if "**" in patterns else {p for p in relative if matches(p, patterns)}


def named_by(root: Path, patterns: Sequence[str]) -> set[str]:
    """The files that patterns name. An ignored file or folder counts when it is named itself."""
    literal = {os.path.normpath(pattern) for pattern in patterns}
    bases = {"/".join(takewhile(lambda s: not WILD.search(s), p.split("/"))) for p in literal}
    inside = {p or "." for p in literal | bases if os.path.realpath(root / p) == str(root / p)}
    inside = {path for path in inside if not os.path.isabs(path)}
    folders = sorted(path for path in inside if (root / path).is_dir())
    found = list_files(root, [] if "." in folders else folders) if folders else []
    for folder in folders:
        if folder != "." and not any(path.startswith(f"{folder}/") for path in found):
            found += walk(root, folder, inherit=False)
    return {path for path in owned([*found, *inside], patterns) if not is_shared(path)}


class Scanner:
    def __init__(self, store: Store, is_secret: IsSecret) -> None:
        self._store = store
        self._is_secret = is_secret
        self._known: dict[Path, dict[str, tuple[int, Version]]] = {}

    def one(self, root: Path, path: str) -> Version:
        """Always read, and always copied."""
        file = os.path.join(root, path)
        if not (found := status(file)):
            return ABSENT
        data = None if self._is_secret(path) else data_of(file, found)
        if data is None:
            return _unread(found)
        return self._store.version(Content(found.st_mode, data))

    def many(self, root: Path, paths: Iterable[str]) -> Snapshot:
        """Without those that are not there."""
        known, began, prefix = self._known.setdefault(root, {}), time.time_ns(), f"{root}/"
        snapshot, new = {}, {}
        for path in paths:
            if found := status(prefix + path):
                stamp, version = known.get(path, (None, ABSENT))
                if stamp == _stamp(found):
                    snapshot[path] = version
                else:
                    new[path] = found
        readable = {
            path: found
            for path, found in new.items()
            if found.st_size <= MAX_BYTES and not self._is_secret(path)
        }
        ids = in_git(root, readable) if len(readable) > _FEW and git.usable(root) else {}
        ids |= self._copy(root, {p: found for p, found in readable.items() if p not in ids})
        for path, found in new.items():
            snapshot[path] = f"{found.st_mode:o}:{ids[path]}" if path in ids else _unread(found)
            if older(found, began):  # or it could change again without its times showing it
                known[path] = (_stamp(found), snapshot[path])
        return snapshot

    def known(self) -> list[Version]:
        """The versions that a later scan would take on trust."""
        trees = list(self._known.values())  # lists, as another thread may be scanning
        return [version for tree in trees for _, version in list(tree.values())]

    def _copy(self, root: Path, files: dict[str, os.stat_result]) -> dict[str, str]:
        ids: dict[str, str] = {}
        batch: dict[str, bytes] = {}
        total = written = 0
        for path in sorted(files, key=lambda path: files[path].st_size):
            if (data := data_of(f"{root}/{path}", files[path])) is None:
                continue
            ids[path] = blob_id(data)
            total += len(data)
            if total <= COPY_BYTES:
                batch[ids[path]] = data
            if len(batch) >= 500 or total - written > _BATCH_BYTES:
                self._store.keep(batch)
                batch, written = {}, total
        self._store.keep(batch)
        return ids


def _stamp(found: os.stat_result) -> int:
    return hash((found.st_ctime_ns, found.st_mtime_ns, found.st_size, found.st_ino, found.st_mode))


def _unread(found: os.stat_result) -> Version:
    return f"{found.st_mode:o}:?{found.st_size}-{found.st_mtime_ns}"


def in_git(root: Path, files: dict[str, os.stat_result]) -> dict[str, str]:
    """The ids of those that git holds byte for byte."""
    with suppress(git.GitFailed):
        dirty = set(git.names(root, "diff-files", "--name-only", "-z", "--ignore-submodules"))
        ids = {}
        for record in git.names(root, "ls-files", "--stage", "-v", "-z"):
            head, _, path = record.partition("\t")
            # `H mode sha1 stage`. Another tag is a file that git was told not to look at.
            if head[0] == "H" and len(head) == 51 and path in files and path not in dirty:
                ids[path] = head[9:49]
        # Where git converts line ends or runs a filter, its blob has another size than the file.
        sizes = git.sizes(root, ids.values())
        return {path: oid for path, oid in ids.items() if sizes.get(oid) == files[path].st_size}
    return {}
