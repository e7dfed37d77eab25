"""Judges a shell command, piece by piece."""

import os
from collections.abc import Sequence
from pathlib import Path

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
    if fault := _unusable(f"{command} {cwd or ''}"):
        return refuse(fault)
    if command.strip() in allowed:
        allowed = ["*"]
    whys: list[str] = []
    patterns: list[str] = []
    matched = downloaded = False
    for piece in _pieces(scope, command, cwd):
        files = touched(piece)
        on_files = judge_files(scope, piece, files, regime)
        if why := refusal(piece) or (on_files.why if on_files.action == "refuse" else ""):
            return refuse(why.replace(UNKNOWN, "…"))
        danger = risk(piece, sandboxed=regime == "sandbox", after_download=downloaded)
        downloaded |= piece.program in ("curl", "wget")
        harmless = not (danger or on_files.why) and _is_harmless(piece, files)
        if covers(allowed, piece):
            matched = True
        elif not harmless:
            ordinary = "is not plainly read-only, and there is no sandbox" * (regime == "approvals")
            if why := danger or on_files.why or ordinary:
                whys.append(f"`{_short(piece.text)}` {why}")
            patterns.append(propose(piece, exact=bool(on_files.why or piece.doubt)))
    why = "; ".join(list(dict.fromkeys(whys))[:5]).replace(UNKNOWN, "…")
    proposed = tuple(dict.fromkeys(patterns))
    return Verdict("ask" if whys else "allow", why, proposed, matched and not patterns)


def written(scope: Scope, command: str, cwd: Path | None = None) -> list[Path]:
    """What a command plainly writes, moves or deletes in the lane's folders, folders included."""
    if _unusable(f"{command} {cwd or ''}"):
        return []
    pieces = (piece for piece in _pieces(scope, command, cwd) if piece.program != "mkdir")
    changed = (
        os.path.realpath(touch.path) if touch.use == "write" else paths.entry(touch.path)
        for piece in pieces
        for touch in touched(piece)
        if touch.use in ("write", "remove") and UNKNOWN not in touch.path
    )
    places = layout(scope)
    own = (path for path in dict.fromkeys(changed) if path not in places.writable)
    return [Path(path) for path in own if nearest(path, places.writable)]


def _unusable(command: str) -> str:
    try:
        size = len(command.encode())
    except UnicodeEncodeError:
        return "The command is not valid Unicode. Send it again."
    if size > LONGEST:
        return f"The command is over {LONGEST:,} bytes. Put long text in a file with `write`."
    return "The command holds a NUL character, which no shell takes." * ("\0" in command)


def _pieces(scope: Scope, command: str, cwd: Path | None) -> list[Piece]:
    places = layout(scope)
    start = str(paths.resolve(scope, str(cwd or ".")))
    pieces = split(command, places.root, places.home, start)
    if nearest(start, places.readable):
        return pieces
    return [Piece([Word("cd", "cd"), Word(start, start)], (places.root,)), *pieces]


def _is_harmless(piece: Piece, files: list[Touch]) -> bool:
    plain = all(t.use not in ("write", "remove") and UNKNOWN not in t.path for t in files)
    return plain and is_read_only(piece)


def _short(text: str) -> str:
    return text if len(text) <= 80 else f"{text[:79]}…"
