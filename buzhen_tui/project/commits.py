"""A commit of exactly some changes, with the user's staged and unstaged work left as it is."""

import os
import tempfile
from collections.abc import Mapping
from pathlib import Path

from buzhen_tui.core.errors import Problem
from buzhen_tui.project import contents, git
from buzhen_tui.project.contents import Content
from buzhen_tui.project.git import Entry
from buzhen_tui.project.lines import Conflict
from buzhen_tui.project.patches import Pair, listed

_UNDER_WAY = ("MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "rebase-merge", "rebase-apply")

Step = tuple[str, Entry | None, Entry | None]  # a pair, as git stores it


def commit(root: Path, pairs: list[Pair], message: str) -> str:
    """Applies each change to HEAD and to the index. Returns the short hash."""
    _check(root, message)
    steps = _steps(root, pairs)
    with tempfile.TemporaryDirectory() as folder:
        draft = Path(folder, "index")
        git.run(root, "read-tree", git.resolve(root, "HEAD") or "--empty", index=draft)
        head, staged = git.entries(root, draft), git.entries(root)
        for_head, for_index = _applied(root, steps, head), _applied(root, steps, staged)
        if all(head.get(path) == entry for path, entry in for_head.items()):
            raise Problem("Nothing to commit: these changes are committed already, or ignored.")
        git.stage(root, for_head, draft)
        # The index goes first: after a crash, the changes are merely staged.
        git.stage(root, for_index)
        try:
            git.run(root, "commit", "--quiet", "--file=-", stdin=message.encode(), index=draft)
        except git.GitFailed:
            git.stage(root, {path: staged.get(path) for path in for_index})
            raise
    return git.line(root, "rev-parse", "--short", "HEAD")


def _check(root: Path, message: str) -> None:
    git.require(root, "A commit")
    if not message.strip():
        raise Problem("A commit needs a message.")
    folder = Path(git.line(root, "rev-parse", "--absolute-git-dir"))
    under_way = any((folder / name).exists() for name in _UNDER_WAY)
    if under_way or git.run(root, "ls-files", "--unmerged"):
        raise Problem("git is in the middle of a merge or rebase. Finish it, then commit.")


def _steps(root: Path, pairs: list[Pair]) -> list[Step]:
    pairs = [pair for pair in pairs if not os.path.isabs(pair.path)]
    asked = git.joined(f"./{pair.path}" for pair in pairs)
    ignored = set(git.names(root, "check-ignore", "-z", "--stdin", stdin=asked, ok=1))
    pairs = [pair for pair in pairs if f"./{pair.path}" not in ignored]
    if lost := [path for path, *sides in pairs if any(s and s.data is None for s in sides)]:
        raise Problem(f"No copy is kept of {listed(lost)}. Commit these changes with git.")
    return [(path, _stored(root, old, path), _stored(root, new, path)) for path, old, new in pairs]


def _stored(root: Path, content: Content | None, path: str | None = None) -> Entry | None:
    """With `path`, converted as `git add` would: line ends and filters."""
    if content is None or content.data is None:
        return None
    how = f"--path={path}" if path and content.git_mode != 0o120000 else "--no-filters"
    oid = git.line(root, "hash-object", "-w", how, "--stdin", stdin=content.data)
    return Entry(content.git_mode, oid)


def _applied(root: Path, steps: list[Step], onto: Mapping[str, Entry]) -> dict[str, Entry | None]:
    result: dict[str, Entry | None] = {}
    mixed = []
    for path, old, new in steps:
        ours = result.get(path, onto.get(path))
        try:
            result[path] = new if ours in (old, new) else _merged(root, old, ours, new)
        except Conflict:
            mixed.append(path)
    if mixed:
        raise Problem(
            f"These changes cannot be told apart from other uncommitted work in {listed(mixed)}."
            " Nothing was committed. Commit that work first, or use `git add -p`."
        )
    return result


def _merged(root: Path, *sides: Entry | None) -> Entry | None:
    data = git.blobs(root, (side.oid for side in sides if side))
    base, ours, theirs = (Content(s.mode, data.get(s.oid)) if s else None for s in sides)
    return _stored(root, contents.merge(base, ours, theirs))
