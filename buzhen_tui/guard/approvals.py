"""The user's patterns: which pieces they cover, and which one to propose for a piece."""

import re
import shlex
from collections.abc import Sequence
from fnmatch import fnmatchcase

from buzhen_tui.guard.pieces import Piece, joined

# After these, the next word still says what is run.
_LEADS_ON = re.compile(r"run|exec|-m|dlx|compose|pip|tool|run-script")
_HAS_SUBCOMMANDS = re.compile(
    r"python[\d.]*|node|npm|npx|pnpm|yarn|bunx?|deno|cargo|go|git|gh|pip[\dx.]*|uvx?|poetry|pdm"
    r"|pipenv|hatch|docker|podman|make|just|bundle|gem|dotnet|mvn|gradlew?|(ba|z|da)?sh|ruby|perl"
    r"|php|composer|brew|apt(-get)?|conda|kubectl|terraform|sudo|source|\.|ruff|swift|mix|rake"
)


def covers(allowed: Sequence[str], piece: Piece) -> bool:
    if piece.unparsed:
        # A wildcard could span several commands here.
        wrapped = any(_fits(text, pattern) for text in piece.wrapped for pattern in allowed)
        return wrapped or any(pattern.strip() in ("*", piece.unparsed) for pattern in allowed)
    return any(_fits(text, pattern) for text in (piece.text, *piece.wrapped) for pattern in allowed)


def _fits(text: str, pattern: str) -> bool:
    """`*` is the only wildcard, and a final ` *` also fits no arguments."""
    try:
        pattern = joined(shlex.split(pattern))
    except ValueError:
        return False
    literal = re.sub(r"[?\[]", r"[\g<0>]", pattern)
    return fnmatchcase(text, literal) or fnmatchcase(text, literal.removesuffix(" *"))


def propose(piece: Piece, *, exact: bool) -> str:
    """A pattern for this piece and its like, or with `exact` for this one alone."""
    if exact or piece.unparsed or not piece.words:
        return piece.text
    words, end = piece.typed, len(piece.potent_settings) + 1
    if _HAS_SUBCOMMANDS.fullmatch(piece.program):
        end += 1
        while end <= len(words) and _LEADS_ON.fullmatch(words[end - 1]):
            end += 1
        # `git -C *` or a bare `bash *` would cover all that the program can do.
        if end > len(words) or words[end - 1].startswith("-"):
            return piece.text
    return f"{joined(words[:end])} *"
