"""Puts the files that a piece touches to the path rules."""

import os
import re
from collections.abc import Iterator

from buzhen_tui.guard import paths
from buzhen_tui.guard.layout import layout, nearest, within
from buzhen_tui.guard.names import is_protected, is_secret
from buzhen_tui.guard.operands import touches
from buzhen_tui.guard.pieces import Arguments, Piece, Touch
from buzhen_tui.guard.scope import ALLOW, Regime, Scope, Verdict, refuse, strictest
from buzhen_tui.guard.survey import BUILD_OUTPUT, git_paths
from buzhen_tui.guard.words import UNKNOWN

_STREAMS = re.compile(r"/dev/(null|zero|u?random|std(in|out|err)|tty|fd/\d)")


def touched(piece: Piece) -> list[Touch]:
    """The piece's files as absolute paths."""
    found = (Touch(t.use, os.path.join(c, t.path)) for t in touches(piece) for c in piece.cwds)
    return [touch for touch in dict.fromkeys(found) if not _STREAMS.fullmatch(touch.path)]


def judge_files(scope: Scope, piece: Piece, files: list[Touch], regime: Regime) -> Verdict:
    verdict = strictest([_judge(scope, touch, regime) for touch in files])
    if verdict is ALLOW and _deletes_tracked(scope, piece, files):
        return Verdict("ask", "deletes a folder's files, which may be tracked")
    return verdict


def _judge(scope: Scope, touch: Touch, regime: Regime) -> Verdict:
    path, sandboxed = touch.path, regime == "sandbox"
    if UNKNOWN in path:
        return _by_name(scope, touch, sandboxed)
    if touch.use == "name":
        verdict = paths.reading(scope, path) if os.path.lexists(path) else ALLOW
        return verdict if verdict.action == "refuse" else ALLOW
    if sandboxed and _is_scratch(scope, path):
        return ALLOW
    if touch.use == "write":
        return paths.writing(scope, path)
    if touch.use == "remove":
        return paths.removing(scope, path)
    verdict = paths.reading(scope, path, contents=touch.use == "read")
    if verdict.action == "ask" and touch.use == "read" and _holds_closed(scope, path):
        return refuse(f"{path} holds the user's credentials. Name a folder in the project.")
    return ALLOW if verdict.action == "ask" and sandboxed and touch.use == "list" else verdict


def _by_name(scope: Scope, touch: Touch, sandboxed: bool) -> Verdict:
    """Judge a path of which a part is not known, such as `$dir/.env`."""
    name = layout(scope).name(touch.path).replace(UNKNOWN, "…")
    if touch.use == "read" and is_secret(name, scope.unprotected):
        return paths.secret(name)
    if touch.use not in ("write", "remove"):
        return ALLOW
    if is_protected(name, scope.unprotected):
        return paths.protected(name)
    if sandboxed:
        return ALLOW
    if scope.mode != "write":
        return paths.writing(scope, touch.path)
    return Verdict("ask", "changes a file that is known only when it runs")


def _is_scratch(scope: Scope, path: str) -> bool:
    """Whether a path is in the sandbox's own /tmp, away from any real folder shown there."""
    found = re.match(r"/tmp/[^/]+", os.path.normpath(path))
    if not found or ".." in path or "\0" in path or is_protected(path):
        return False
    places = layout(scope)
    real = (*places.readable, *places.closed, places.home)
    return not any(within(folder, found[0]) or folder == "/tmp" for folder in real)


def _holds_closed(scope: Scope, path: str) -> bool:
    real = os.path.realpath(path)
    return any(within(folder, real) for folder in layout(scope).closed)


def _deletes_tracked(scope: Scope, piece: Piece, files: list[Touch]) -> bool:
    if piece.program != "rm":
        return False
    doomed = [touch.path for touch in files if touch.use == "remove"]
    recursive = Arguments(piece.args).has("-r -R --recursive")
    if any(UNKNOWN in path for path in doomed):
        return recursive or not piece.sure
    there = list(_inside(scope, doomed)) if recursive else []
    if not there:
        return False
    tracked = git_paths(layout(scope).root, ["--literal-pathspecs", "ls-files", "-z", "--", *there])
    if tracked is None:
        return not all(
            os.path.basename(p) in (*BUILD_OUTPUT, "__pycache__", ".venv") for p in there
        )
    return bool(tracked)


def _inside(scope: Scope, doomed: list[str]) -> Iterator[str]:
    for path in map(paths.entry, doomed):
        if nearest(path, layout(scope).writable) and os.path.lexists(path):
            yield path
