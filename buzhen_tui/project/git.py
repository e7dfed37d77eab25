"""The one way git is run: with no optional locks and no prompts."""

import os
import shutil
import subprocess
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from buzhen_tui.core.errors import Problem
from buzhen_tui.core.words import plain

# Set when we are started from a hook; they would point git at another tree.
_INHERITED = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX")
SUBMODULE = 0o160000


class GitFailed(Problem):
    pass


class Entry(NamedTuple):
    """A file in a tree or an index."""

    mode: int
    oid: str


def usable(root: Path) -> bool:
    return (root / ".git").exists() and shutil.which("git") is not None


def require(root: Path, purpose: str) -> None:
    if shutil.which("git") is None:
        raise Problem(f"{purpose} needs git, which is not on PATH. Install it and try again.")
    if not usable(root):
        raise Problem(f"{purpose} needs a git repository, and {root} is none. Run `git init`.")


def run(
    root: Path, *args: str, stdin: bytes = b"", index: Path | None = None, ok: int = 0
) -> bytes:
    """Its output. `ok` is an exit status that is an answer and no failure."""
    env = {name: value for name, value in os.environ.items() if name not in _INHERITED}
    env |= {"GIT_OPTIONAL_LOCKS": "0", "GIT_TERMINAL_PROMPT": "0"}
    if index:
        env["GIT_INDEX_FILE"] = str(index)
    command = ["git", "-C", str(root), "-c", "core.fsmonitor=false", *args]
    done = subprocess.run(command, input=stdin, env=env, capture_output=True)
    if done.returncode not in (0, ok):
        said = plain((done.stderr + done.stdout).decode(errors="replace")).strip()
        name = next(arg for arg in args if arg.replace("-", "").isalpha() and arg[0] != "-")
        raise GitFailed(f"`git {name}` failed in {root}: {said[-2000:]}")
    return done.stdout


def line(root: Path, *args: str, stdin: bytes = b"", index: Path | None = None) -> str:
    return os.fsdecode(run(root, *args, stdin=stdin, index=index)).strip()


def names(root: Path, *args: str, stdin: bytes = b"", ok: int = 0) -> list[str]:
    """The records of a command that was given `-z`."""
    return os.fsdecode(run(root, *args, stdin=stdin, ok=ok)).split("\0")[:-1]


def joined(records: Iterable[str]) -> bytes:
    return os.fsencode("".join(f"{record}\0" for record in records))


def resolve(root: Path, name: str) -> str | None:
    """The commit of that name, if there is one."""
    args = ("rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}")
    try:
        return line(root, *args)
    except GitFailed:
        return None


def empty_tree(root: Path) -> str:
    return line(root, "hash-object", "-t", "tree", "--stdin")


def dirty(root: Path) -> list[str]:
    """The files that differ from HEAD, untracked ones too."""
    options = ("--porcelain", "-z", "--untracked-files=all", "--no-renames", "--ignore-submodules")
    return sorted({record[3:] for record in names(root, "status", *options)})


def blobs(root: Path, oids: Iterable[str]) -> dict[str, bytes]:
    """The contents of those that git has."""
    wanted = list(set(oids))
    if not wanted:
        return {}
    output = run(root, "cat-file", "--batch", stdin="\n".join(wanted).encode())
    found, at = {}, 0
    for oid in wanted:
        start = output.index(b"\n", at) + 1
        size = output[at:start].split()[-1]
        at = start
        if size.isdigit():
            found[oid] = output[start : start + int(size)]
            at += int(size) + 1
    return found


def sizes(root: Path, oids: Iterable[str]) -> dict[str, int]:
    asked = "\n".join(set(oids)).encode()
    form = "--batch-check=%(objectname) %(objectsize)"
    words = line(root, "cat-file", form, "--buffer", stdin=asked).split()
    pairs = zip(words[::2], words[1::2], strict=True)
    return {oid: int(size) for oid, size in pairs if size.isdigit()}


def compare(root: Path, before: str, after: str) -> dict[str, tuple[Entry | None, Entry | None]]:
    """Both sides of each file that differs between two trees."""
    records = names(root, "diff-tree", "-r", "-z", "--raw", "--no-renames", before, after, "--")
    found = {}
    for record, path in zip(records[::2], records[1::2], strict=True):
        old_mode, new_mode, old, new, _ = record[1:].split()
        found[path] = (_entry(old_mode, old), _entry(new_mode, new))
    return found


def _entry(mode: str, oid: str) -> Entry | None:
    return Entry(int(mode, 8), oid) if int(mode, 8) else None


def entries(root: Path, index: Path | None = None) -> dict[str, Entry]:
    """What an index holds."""
    output = os.fsdecode(run(root, "ls-files", "--stage", "-z", index=index))
    records = (record.partition("\t") for record in output.split("\0")[:-1])
    return {path: Entry(int(head[:6], 8), head[7:-2]) for head, _, path in records}


def stage(root: Path, files: Mapping[str, Entry | None], index: Path | None = None) -> None:
    nothing = Entry(0, "0" * len(empty_tree(root)))
    rows = sorted((entry or nothing, path) for path, entry in files.items())
    listing = joined(f"{entry.mode:o} {entry.oid}\t{path}" for entry, path in rows)
    run(root, "update-index", "-z", "--index-info", stdin=listing, index=index)
