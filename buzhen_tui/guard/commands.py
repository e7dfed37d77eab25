"""Judges a shell command, piece by piece."""

import os
import re
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

from buzhen_tui.core.errors import Refusal
from buzhen_tui.guard import paths
from buzhen_tui.guard.approvals import covers, propose
from buzhen_tui.guard.effects import judge_files, touched
from buzhen_tui.guard.harmless import is_read_only
from buzhen_tui.guard.layout import layout, nearest
from buzhen_tui.guard.pieces import Piece, Touch
from buzhen_tui.guard.risks import refusal, risk
from buzhen_tui.guard.scope import Regime, Scope, Verdict, refuse
from buzhen_tui.guard.shell import split
from buzhen_tui.guard.words import UNKNOWN, Word

LONGEST = 100_000  # bytes: the system passes no argument over 128 kB to a shell


def judge_command(
    scope: Scope,
    command: str,
    *,
    cwd: Path | None = None,
    regime: Regime,
    allowed: Sequence[str] = (),
) -> Verdict:
    """The verdict's `patterns` come with an allowed command too, for when it needs the network."""
    try:
        pieces = _pieces(scope, command, cwd)
        return _judge(scope, pieces, regime, ["*"] if command.strip() in allowed else allowed)
    except Refusal as refused:
        return refuse(str(refused).replace(UNKNOWN, "…"))


def written(scope: Scope, command: str, cwd: Path | None = None) -> list[Path]:
    """What a command plainly writes, moves or deletes in the lane's folders, folders included."""
    try:
        pieces = [piece for piece in _pieces(scope, command, cwd) if piece.program != "mkdir"]
    except Refusal:
        return []
    changed = (
        os.path.realpath(touch.path) if touch.use == "write" else paths.entry(touch.path)
        for piece in pieces
        for touch in touched(piece)
        if touch.use in ("write", "remove") and UNKNOWN not in touch.path
    )
    places = layout(scope)
    own = (path for path in dict.fromkeys(changed) if path not in places.writable)
    return [Path(path) for path in own if nearest(path, places.writable)]


def _pieces(scope: Scope, command: str, cwd: Path | None) -> list[Piece]:
    if re.search("[\0\ud800-\udfff]", f"{command}{cwd}"):
        raise Refusal("The command holds a character that no shell takes. Send it again without.")
    if len(command.encode()) > LONGEST:
        raise Refusal(f"The command is over {LONGEST:,} bytes. Put long text in a file instead.")
    places = layout(scope)
    start = str(paths.resolve(scope, str(cwd or ".")))
    pieces = split(command, places.root, places.home, start)
    if nearest(start, places.readable) and not places.is_closed(start):
        return pieces
    return [Piece([Word("cd", "cd"), Word(start, start)], (places.root,)), *pieces]


def _judge(scope: Scope, pieces: list[Piece], regime: Regime, allowed: Sequence[str]) -> Verdict:
    whys: dict[str, None] = {}
    patterns: dict[str, None] = {}
    matched = downloaded = False
    for piece in pieces:
        why, pattern = _needs(scope, piece, regime, downloaded)
        downloaded |= piece.program in ("curl", "wget")
        if covers(allowed, piece):
            matched = True
        elif pattern:
            whys |= {f"`{_short(piece.text)}` {why}": None} if why else {}
            # What `uv run pytest *` wraps needs no pattern of its own.
            if not (piece.wrapped and covers(list(islice(reversed(patterns), 1)), piece)):
                patterns[pattern] = None
    why = "; ".join(islice(whys, 5)).replace(UNKNOWN, "…")
    return Verdict("ask" if whys else "allow", why, tuple(patterns), matched and not patterns)


def _needs(scope: Scope, piece: Piece, regime: Regime, downloaded: bool) -> tuple[str, str]:
    """Why a piece needs approval, if it does, and its pattern, unless it is harmless."""
    if why := refusal(piece):
        raise Refusal(why)
    files = touched(piece)
    on_files = judge_files(scope, piece, files, regime)
    if on_files.action == "refuse":
        raise Refusal(on_files.why)
    why = risk(piece, sandboxed=regime == "sandbox", after_download=downloaded) or on_files.why
    if not why and _is_harmless(piece, files):
        return "", ""
    if not why and regime == "approvals":
        why = "is not plainly read-only, and there is no sandbox"
    # `cat *` for `cat > file` would also cover all reading outside, and `rm *` any delete.
    exact = bool(on_files.why or piece.doubt) or piece.program == "rm" or is_read_only(piece)
    return why, propose(piece, exact=exact)


def _is_harmless(piece: Piece, files: list[Touch]) -> bool:
    plain = all(t.use not in ("write", "remove") and UNKNOWN not in t.path for t in files)
    return plain and is_read_only(piece)


def _short(text: str) -> str:
    return text if len(text) <= 80 else f"{text[:79]}…"
