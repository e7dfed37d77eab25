"""The files of a tree that are not ignored, with or without git."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from buzhen_tui.project import git

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

SHARED = ".bu-zhen"
# A folder without git seldom has an ignore file, but has these all the same.
_GENERATED = {".git", ".hg", ".svn", "node_modules", ".venv", "venv", "__pycache__", ".tox"}
_GENERATED |= {".mypy_cache", ".pytest_cache", ".ruff_cache", ".DS_Store"}

Rules = tuple[tuple[str, "GitIgnoreSpec"], ...]  # each ignore file's folder, the nearest first


def is_shared(path: str) -> bool:
    return path.startswith(f"{SHARED}/")


def list_files(root: Path, folders: Sequence[str] = ()) -> list[str]:
    """Sorted; only those in `folders`, if any are given."""
    found = _from_git(root, folders) if git.usable(root) else None
    if found is None:
        found = [path for folder in folders or [""] for path in walk(root, folder, inherit=True)]
    return sorted({path for path in found if not is_shared(path)})


def _from_git(root: Path, folders: Sequence[str]) -> list[str] | None:
    where = ["-z", "--", *(f":(literal){folder}" for folder in folders)]
    try:
        files = git.names(root, "ls-files", "--cached", "--others", "--exclude-standard", *where)
    except git.GitFailed:
        return None  # git distrusts the folder, or the repository is broken
    inner = {path for path in files if path.endswith("/")}
    if (root / ".gitmodules").exists():
        modules = (p for p, entry in git.entries(root).items() if entry.mode == git.SUBMODULE)
        inner |= set(modules).intersection(files)
    nested = [f"{top.rstrip('/')}/{path}" for top in inner for path in list_files(root / top)]
    return [path for path in files if path not in inner] + nested


def walk(root: Path, folder: str, *, inherit: bool) -> Iterator[str]:
    """The files below `folder`. With `inherit`, the ignore files above it count too."""
    parts = folder.split("/") if folder else []
    rules: Rules = ()
    for depth in range(len(parts) if inherit else 0):
        rules = _with_own(root, "".join(f"{part}/" for part in parts[:depth]), rules)
    waiting = [(f"{folder}/" if folder else "", rules)]
    while waiting:
        prefix, rules = waiting.pop()
        rules = _with_own(root, prefix, rules)
        with suppress(OSError), os.scandir(root / prefix) as entries:
            for entry in entries:
                is_folder = entry.is_dir(follow_symlinks=False)
                path = f"{prefix}{entry.name}{'/' if is_folder else ''}"
                if entry.name in _GENERATED or _ignored(path, rules):
                    continue
                if is_folder:
                    waiting.append((path, rules))
                else:
                    yield path


def _with_own(root: Path, prefix: str, rules: Rules) -> Rules:
    try:
        text = (root / prefix / ".gitignore").read_text("utf-8-sig", errors="replace")
    except OSError:
        return rules
    from pathspec import GitIgnoreSpec

    valid: list[Any] = []
    for line in text.splitlines():
        with suppress(ValueError):  # git passes over a malformed line too
            valid += GitIgnoreSpec.from_lines([line]).patterns
    return ((prefix, GitIgnoreSpec(valid)), *rules)


def _ignored(path: str, rules: Rules) -> bool:
    for prefix, spec in rules:
        if (verdict := spec.check_file(path[len(prefix) :]).include) is not None:
            return verdict
    return False
