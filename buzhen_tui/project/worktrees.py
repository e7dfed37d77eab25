"""A git worktree for a run, and bringing its work home."""

import math
import tempfile
import threading
from collections.abc import Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path

from buzhen_tui.core.errors import Problem
from buzhen_tui.project import contents, git
from buzhen_tui.project.contents import Content
from buzhen_tui.project.git import Entry
from buzhen_tui.project.lines import Conflict
from buzhen_tui.project.listing import is_shared
from buzhen_tui.project.patches import listed, shown
from buzhen_tui.project.shared import slug

# Nobody is there to see a hook, which a lane may have edited, or to type a passphrase.
_UNATTENDED = ("-c", "core.hooksPath=/dev/null", "-c", "commit.gpgSign=false")
_STAND_IN = ("-c", "user.name=buzhen-tui", "-c", "user.email=buzhen-tui@localhost")
_lock = threading.Lock()


def _landed(branch: str) -> str:
    """The ref of the worktree's files as they last landed, or else as they began."""
    return f"refs/landed/{branch}"


def create(project: Path, folder: Path, run: str) -> str:
    """Starts from HEAD, and returns the branch. A second call finds the first one's."""
    git.require(project, "A worktree")
    if not (head := git.resolve(project, "HEAD")):
        raise Problem("A worktree starts from a commit, and there is none. Commit first.")
    with _lock:
        if (folder / ".git").exists():
            branch = git.line(folder, "branch", "--show-current")
            if git.run(project, "for-each-ref", _landed(branch)):
                return branch
        else:
            first = f"bu-zhen/{slug(run)}"
            names = (f"{first}-{n}" if n > 1 else first for n in count(1))
            branch = next(name for name in names if not git.resolve(project, f"refs/heads/{name}"))
            add = ("worktree", "add", "--force", "--no-checkout", "-b", branch)
            git.run(project, *_UNATTENDED, *add, "--", str(folder.absolute()), head)
        # These steps also complete a creation that was cut short, and overwrite nothing.
        git.run(folder, "read-tree", "HEAD")
        git.run(folder, "checkout-index", "--all", "--index", "--quiet", ok=1)
        git.run(folder, "update-ref", _landed(branch), "HEAD^{tree}")
        return branch


def commit_all(folder: Path, message: str, paths: Sequence[str] | None = None) -> str | None:
    """Commits what changed in a worktree, or only `paths`. The short hash; None if nothing did."""
    with _lock:
        due = {path for path in git.dirty(folder) if not is_shared(path)}
        if not (due := due if paths is None else due.intersection(paths)):
            return None
        _add(folder, sorted(due))
        named = git.run(folder, "config", "user.email", ok=1)
        commit = (*_UNATTENDED, *(() if named else _STAND_IN), "commit", "--quiet", "--file=-")
        git.run(folder, *commit, "--allow-empty-message", stdin=message.encode())
        return git.line(folder, "rev-parse", "--short", "HEAD")


def land(project: Path, folder: Path, branch: str, ignored: Sequence[str] = ()) -> list[str]:
    """Merges the work into the user's files, uncommitted, and returns the paths.

    Of the files that git ignores, only those named in `ignored` count as work.
    """
    git.require(project, "Landing")
    if not git.usable(folder):
        raise Problem(f"The worktree {folder} is gone. Any commits are on the branch {branch}.")
    with _lock:
        tree, work = _unlanded(folder, branch, ignored)
        files, conflicts = {}, []
        for path, (base, new) in work.items():
            try:
                files[path] = _merged(project, folder, path, base, new)
            except Conflict:
                conflicts.append(path)
        if conflicts := conflicts + contents.blocked(project, files):
            raise Problem(
                f"Conflict with your own changes in {listed(conflicts)}. Nothing was landed."
                f" Make these files agree, here or in {folder}, and land again."
            )
        try:
            contents.place(project, files)
        except OSError as error:
            raise Problem(f"Landing is unfinished: {error}. Fix that, then land again.") from None
        git.run(folder, "update-ref", _landed(branch), tree)
        return sorted(map(shown, files))


def remove(project: Path, folder: Path, branch: str, ignored: Sequence[str] = ()) -> bool:
    """Whether it is gone. The branch stays while it has commits of its own."""
    with _lock:
        try:
            if folder.exists() and (
                not git.usable(folder) or _unlanded(folder, branch, ignored)[1]
            ):
                return False
        except Problem:
            return False
        with suppress(git.GitFailed):  # it may be locked, or gone already
            git.run(project, "worktree", "remove", "--force", "--", str(folder.absolute()))
        if folder.exists():
            return False
        with suppress(git.GitFailed):
            git.run(project, "update-ref", "-d", _landed(branch))
            git.run(project, "branch", "--delete", "--", branch)
        return True


def _add(folder: Path, paths: Sequence[str], index: Path | None = None) -> None:
    # Deleted files go first, since a folder may have taken the place of one.
    present = {path for path in paths if contents.status(folder / path)}
    gone = git.joined(path for path in paths if path not in present and not path.endswith("/"))
    git.run(folder, "update-index", "--force-remove", "-z", "--stdin", stdin=gone, index=index)
    add = ("update-index", "--add", "--replace", "-z", "--stdin")
    git.run(folder, *add, stdin=git.joined(present), index=index)


def _unlanded(
    folder: Path, branch: str, ignored: Sequence[str]
) -> tuple[str, dict[str, tuple[Entry | None, Entry | None]]]:
    """The worktree's files as a git tree, and those that differ from what has landed."""
    dirty = git.dirty(folder)
    if inner := [path for path in dirty if path.endswith("/")]:
        raise Problem(f"{folder} holds a repository of its own: {listed(inner)}. Move it out.")
    # A file that has landed stays in sight even if it is ignored.
    landed = git.compare(folder, "HEAD", _landed(branch))
    paths = {*dirty, *landed, *(path for path in ignored if not path.startswith("/"))}
    with tempfile.TemporaryDirectory() as scratch:
        index = Path(scratch, "index")
        git.run(folder, "read-tree", "HEAD", index=index)
        _add(folder, [path for path in paths if not is_shared(path)], index)
        tree = git.line(folder, "write-tree", index=index)
    return tree, git.compare(folder, _landed(branch), tree)


def _merged(
    project: Path, folder: Path, path: str, base: Entry | None, new: Entry | None
) -> Content | None:
    if any(entry and entry.mode == git.SUBMODULE for entry in (base, new)):
        raise Conflict
    ours, theirs = (contents.read(root / path, math.inf) for root in (project, folder))
    old = None
    if base:
        # As it would be checked out, with the line ends that the files on disk have.
        how = ("blob",) if base.mode == 0o120000 else ("--filters", f"--path={path}")
        old = Content(base.mode, git.run(folder, "cat-file", *how, base.oid))
    merged = contents.merge(old, *(c and Content(c.git_mode, c.data) for c in (ours, theirs)))
    kept = (
        side.mode for side in (ours, theirs) if side and merged and side.git_mode == merged.mode
    )
    return merged and merged._replace(mode=next(kept, merged.mode))
