"""Quick facts about the user's tree: its branch, its files and its own commands."""

import heapq
import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from buzhen_tui.project import listing
from buzhen_tui.project.patches import shown

_CHECKS = ("test", "lint", "check", "typecheck", "build")
_LOCK_FILES = {"pnpm-lock.yaml": "pnpm", "yarn.lock": "yarn", "bun.lock": "bun", "bun.lockb": "bun"}
_PYTHON_TOOLS = {"pytest": "pytest", "ruff": "ruff check", "mypy": "mypy"}


def _text(file: Path) -> str:
    with suppress(OSError):
        if file.is_file():
            return file.read_text("utf-8-sig", errors="replace")
    return ""


def branch(root: Path) -> str:
    """Or a short hash where HEAD is detached. Empty without git."""
    folder = root / ".git"
    if pointer := _text(folder):
        folder = root / pointer.removeprefix("gitdir:").strip()
    head = _text(folder / "HEAD").strip()
    name = head.removeprefix("ref: refs/heads/") if head.startswith("ref:") else head[:7]
    return "" if name == ".invalid" else name  # the reftable format keeps the name elsewhere


def list_files(root: Path) -> list[str]:
    """Those that are not ignored, sorted."""
    return [path if path.isascii() else shown(path) for path in listing.list_files(root)]


def complete(files: Sequence[str], typed: str, limit: int = 20) -> list[str]:
    """Best first: the name starts with it, the path does, they hold it, or its letters in order."""
    typed = typed.casefold().removeprefix("./")

    def rank(path: str) -> tuple[bool, bool, bool, int, str]:
        folded = path.casefold()
        name = folded.rpartition("/")[2]
        starts = name.startswith(typed)
        return not starts, not folded.startswith(typed), typed not in name, len(path), path

    found = [path for path in files if typed in path.casefold()]
    best = heapq.nsmallest(limit, found, key=rank)
    if len(best) < limit:
        # Each step takes the first such letter, so a miss costs one pass.
        steps = "".join(f"[^{letter}]*+{letter}" for letter in map(re.escape, typed))
        in_order = re.compile(steps).match
        loose = (path for path in files if in_order(path.casefold()) and path not in best)
        best = best + heapq.nsmallest(limit - len(best), loose, key=len)
    return best


def project_commands(root: Path) -> list[str]:
    """The project's own test, lint and build commands."""
    commands = [*_node(root), *_make(root), *_python(root)]
    if (root / "Cargo.toml").is_file():
        commands += ["cargo test", "cargo clippy", "cargo build"]
    if (root / "go.mod").is_file():
        commands += ["go test", "go vet", "go build"]
    return commands


def _node(root: Path) -> Iterator[str]:
    try:
        scripts = dict(json.loads(_text(root / "package.json"))["scripts"])
    except (ValueError, KeyError, TypeError):
        return
    tool = next((tool for lock, tool in _LOCK_FILES.items() if (root / lock).exists()), "npm")
    for name in filter(scripts.__contains__, _CHECKS):
        short = tool in ("pnpm", "yarn") or (tool, name) == ("npm", "test")
        yield f"{tool} {name}" if short else f"{tool} run {name}"


def _make(root: Path) -> Iterator[str]:
    text = _text(root / "Makefile") or _text(root / "makefile")
    targets = " ".join(re.findall(r"^(\w[\w -]*):(?!:?=)", text, re.MULTILINE)).split()
    return (f"make {name}" for name in _CHECKS if name in targets)


def _python(root: Path) -> Iterator[str]:
    text = _text(root / "pyproject.toml")
    runners = (f"{tool} run " for tool in ("uv", "poetry") if (root / f"{tool}.lock").exists())
    runner = next(runners, "")
    for tool, command in _PYTHON_TOOLS.items():
        if re.search(rf"\b{tool}\b", text) or (root / f"{tool}.ini").is_file():
            yield runner + command
