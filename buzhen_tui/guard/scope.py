"""What one lane may reach, and the guard's answer to one of its calls."""

from pathlib import Path
from typing import Literal

from msgspec import Struct

from buzhen_tui.core.records import Mode

Regime = Literal["sandbox", "approvals", "relaxed"]


class Scope(Struct, frozen=True):
    root: Path  # the project, or the run's worktree
    project: Path  # the main checkout
    home: Path
    mode: Mode
    document: str | None = None  # the one root-relative file that a `plan` role may write
    writable: tuple[Path, ...] = ()
    readable: tuple[Path, ...] = ()
    unprotected: tuple[str, ...] = ()  # the user's exceptions to the secret and protected lists
    hidden: tuple[Path, ...] = ()  # closed, but for any of the folders above that lie inside
    cache: Path | None = None  # a private folder for the sandbox's caches


class Verdict(Struct, frozen=True):
    action: Literal["allow", "ask", "refuse"]
    why: str = ""  # a refusal speaks to the model, an ask to the user
    patterns: tuple[str, ...] = ()  # with these allowed too, the command would be `approved`
    approved: bool = False  # the user's patterns cover it, so it gets the network


ALLOW = Verdict("allow")


def refuse(why: str) -> Verdict:
    return Verdict("refuse", why)


def strictest(verdicts: list[Verdict]) -> Verdict:
    return min(verdicts, key=lambda v: ("refuse", "ask", "allow").index(v.action), default=ALLOW)
