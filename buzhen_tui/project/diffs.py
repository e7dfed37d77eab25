"""Diffs to review: taken from git, and divided among lanes."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec.structs import replace

from buzhen_tui.core.errors import Problem
from buzhen_tui.core.results import Diff, FileDiff, unified
from buzhen_tui.project import contents, git, lines
from buzhen_tui.project.contents import Content
from buzhen_tui.project.git import Entry
from buzhen_tui.project.listing import is_shared
from buzhen_tui.project.patches import IsSecret, Pair, file_diffs
from buzhen_tui.project.store import blob_id

_HUNK = re.compile(r"^(?=@@ )", re.MULTILINE)
_HEADER = re.compile(r"@@ -(\d+),(\d+) \+(\d+),(\d+)")
_LINE = re.compile(r".*\n(?:\\.*\n)?")  # with its note on a missing newline
_HEADER_BYTES = 48


def uncommitted(root: Path, is_secret: IsSecret) -> Diff:
    """The tree against HEAD: staged, unstaged and untracked."""
    git.require(root, "Showing uncommitted changes")
    paths = [path for path in git.dirty(root) if not is_shared(path)]
    head = git.resolve(root, "HEAD")
    tree = git.compare(root, git.empty_tree(root), head) if head and paths else {}
    olds = _loaded(root, [(path, tree.get(path, (None, None))[1]) for path in paths], is_secret)
    news = (_on_disk(root, path, is_secret(path)) for path in paths)
    pairs = map(Pair, paths, olds, news)
    changed = (p for p in pairs if p.old != p.new or (p.new and p.new.data is None))
    return Diff(file_diffs(changed, is_secret))


def of_range(root: Path, spec: str, is_secret: IsSecret) -> Diff:
    """`A..B`, `A...B`, or one commit, which stands for its own change."""
    git.require(root, "A commit range")
    found = git.compare(root, *_ends(root, spec.strip()))
    olds = _loaded(root, [(path, old) for path, (old, _) in found.items()], is_secret)
    news = _loaded(root, [(path, new) for path, (_, new) in found.items()], is_secret)
    return Diff(file_diffs(map(Pair, found, olds, news), is_secret))


def _ends(root: Path, spec: str) -> tuple[str, str]:
    def commit(name: str) -> str:
        if name.isprintable() and not name.startswith("^") and (found := git.resolve(root, name)):
            return found
        raise Problem(
            f"The range {spec!r} does not exist: no commit is named {name!r}."
            " Give a commit, or a range such as main..HEAD."
        )

    first, dots, last = spec.partition("..." if "..." in spec else "..")
    if not dots:
        only = commit(spec)
        return git.resolve(root, f"{only}^") or git.empty_tree(root), only
    start, end = commit(first or "HEAD"), commit(last or "HEAD")
    # The commits of a range start where the two parted, however the first went on.
    return git.run(root, "merge-base", start, end, ok=1).decode().strip() or start, end


def _loaded(
    root: Path, files: list[tuple[str, Entry | None]], is_secret: IsSecret
) -> list[Content | None]:
    sizes = git.sizes(root, (entry.oid for path, entry in files if entry and not is_secret(path)))
    data = git.blobs(root, (oid for oid, size in sizes.items() if size <= contents.MAX_BYTES))
    for _, entry in files:
        if entry and entry.mode == git.SUBMODULE:
            data[entry.oid] = f"Subproject commit {entry.oid}\n".encode()
    return [Content(entry.mode, data.get(entry.oid)) if entry else None for _, entry in files]


def _on_disk(root: Path, path: str, secret: bool) -> Content | None:
    if not (found := contents.status(root / path)):
        return None
    content = Content(found.st_mode, None if secret else contents.data_of(root / path, found))
    data = content.data
    if data and content.text and b"\r\n" in data:
        # Where git converts line ends, they are no part of the change.
        stored = git.line(root, "hash-object", f"--path={path}", "--stdin", stdin=data)
        if stored == blob_id(converted := data.replace(b"\r\n", b"\n")):
            data = converted
    return Content(content.git_mode, data)


def split(files: Sequence[FileDiff], max_bytes: int) -> list[tuple[FileDiff, ...]]:
    """Parts whose text fits `max_bytes`. Nothing is left out, so one huge line can pass it."""
    pieces = [piece for file in files for piece in _pieces(file, max_bytes)]
    groups = _filled([unified([piece]) for piece in pieces], max_bytes)
    return [tuple(pieces[group]) for group in groups]


def _filled(texts: list[str], room: int) -> Iterator[slice]:
    start = used = 0
    for at, text in enumerate(texts):
        size = len(text.encode())
        if at > start and used + size > room:
            yield slice(start, at)
            start, used = at, 0
        used += size
    if texts:
        yield slice(start, len(texts))


def _pieces(file: FileDiff, max_bytes: int) -> Iterator[FileDiff]:
    room = max_bytes - len(file.heading.encode())
    if not file.patch or len(file.patch.encode()) <= room:
        yield file
        return
    hunks = [part for hunk in _HUNK.split(file.patch) if hunk for part in _cut(hunk, room)]
    for group in _filled(hunks, room):
        patch = "".join(hunks[group])
        yield replace(file, patch=patch, added=patch.count("\n+"), removed=patch.count("\n-"))


def _cut(hunk: str, room: int) -> Iterator[str]:
    """Smaller hunks, each with its true line numbers."""
    header = _HEADER.match(hunk)
    if not header or len(hunk.encode()) <= room:
        yield hunk
        return
    old, old_count, new, new_count = map(int, header.groups())
    old, new = old - bool(old_count), new - bool(new_count)
    body = _LINE.findall(hunk)[1:]
    for group in _filled(body, room - _HEADER_BYTES):
        old_count, new_count = (sum(line[0] != mark for line in body[group]) for mark in "+-")
        yield lines.header(old, old_count, new, new_count) + "".join(body[group])
        old, new = old + old_count, new + new_count
