"""Which git commands an agent may run. The user alone changes a repository."""

import os
import re

from buzhen_tui.guard.pieces import Arguments, Piece, Touch

_GLOBAL = ("-C", "-c", "--git-dir", "--work-tree", "--namespace", "--config-env")
_SHOWS_FILES = frozenset(
    """annotate blame cat-file diff diff-files diff-index diff-tree grep log range-diff show
    whatchanged""".split()  # noqa: SIM905
)
_SHOWS_NAMES = frozenset(
    """check-attr check-ignore cherry count-objects describe for-each-ref ls-files ls-tree
    merge-base name-rev rev-list rev-parse shortlog show-branch show-ref status var
    version""".split()  # noqa: SIM905
)
# These leave the repository alone, but may write files or use the network.
_OTHERS = frozenset({"archive", "clone", "format-patch", "help", "ls-remote", "init", "apply"})
# The first operands with which a command only shows; "" is none.
_SHOWING_FORMS = {
    "bisect": ("log",),
    "lfs": ("ls-files", "status", "env", "version"),
    "notes": ("", "list", "show"),
    "reflog": ("", "show", "list", "HEAD"),
    "remote": ("", "show", "get-url"),
    "stash": ("list", "show"),
    "submodule": ("", "status", "summary"),
    "worktree": ("list",),
}
_LISTS = "-l --list --contains --no-contains --merged --no-merged --points-at"
_CHANGES_REFS = (
    "-d -D -m -M -c -C -f -u -s -t --delete --move --copy --force --track --set-upstream-to"
    " --unset-upstream --edit-description"
)
_CHANGES_CONFIG = (
    "-e --edit --add --unset --unset-all --replace-all --remove-section --rename-section"
)


class Git:
    def __init__(self, piece: Piece) -> None:
        args = piece.args
        if piece.program != "git":
            args = [piece.program.removeprefix("git-"), *args]
        self._global = Arguments(args, _GLOBAL, mixed=False)
        self.command, *self._args = self._global.operands or ["version"]
        valued = ("--sort", "--format", "--file", "--output", "-e", "-S", "-G", "--grep")
        self._given = Arguments(self._args, valued)

    @property
    def folder(self) -> str:
        return os.path.join(".", *self._global.values("-C"))

    def shows(self) -> bool:
        given, first = self._given, [*self._given.operands, ""][0]
        match self.command:
            case "branch" | "tag":
                return (not first or given.has(_LISTS)) and not given.has(_CHANGES_REFS)
            case "config":
                one_key = len(given.operands) == 1 and "." in first
                gets = first in ("get", "list") or given.has("-l --list --get-all --get-regexp")
                return (one_key or gets) and not given.has(_CHANGES_CONFIG)
            case "symbolic-ref":
                return len(given.operands) == 1 and not given.has("-d --delete")
            case "clean":
                return self._args[:1] in (["-n"], ["-nd"], ["--dry-run"]) and not any(
                    arg.startswith("--no") for arg in self._args
                )
        known = self.command in _SHOWS_FILES or self.command in _SHOWS_NAMES
        return known or first in _SHOWING_FORMS.get(self.command, ())

    def refusal(self) -> str:
        discards = self.command == "apply" and self._given.has(
            "-R --reverse --index --cached -3 --3way -N --intent-to-add"
        )
        if self.shows() or (self.command in _OTHERS and not discards):
            return ""
        return (
            f"`git {self.command}` may change the history, the index or the remote, or discard"
            " work, and only the user does that. Edit the files and leave them uncommitted."
            " git status, diff, log, show and blame all work."
        )

    def configured(self) -> bool:
        """Whether it is given settings, many of which name a program to run."""
        harmless = re.compile(r"color\.\w+=\w+|core\.quotepath=\w+|core\.pager=(cat)?", re.I)
        settings = self._global.values("-c --config-env --exec-path")
        return not all(map(harmless.fullmatch, settings))

    def read_only(self) -> bool:
        runs = self._given.has("--output -O --open-files-in-pager --ext-diff --help")
        elsewhere = self._global.has("--git-dir --work-tree --bare")
        return self.shows() and not (runs or elsewhere or self.configured())

    def touches(self) -> list[Touch]:
        given = self._given
        touches = [Touch("list", "."), *(Touch("write", path) for path in given.values("--output"))]
        touches += [Touch("read", path) for path in given.values("--file --contents") if path]
        if self.command == "init":
            touches.append(Touch("write", f"{[*given.operands, '.'][0]}/.git"))
        if self.command in _SHOWS_FILES or self.command == "archive":
            has_pattern = self.command == "grep" and not given.has("-e")
            paths = (p for p in given.operands[has_pattern:] if not re.match(r":[!^(]", p))
            touches += [Touch("read", path.rpartition(":")[2] or ".") for path in paths]
        return [Touch(t.use, os.path.join(self.folder, t.path)) for t in touches]


def as_git(piece: Piece) -> Git | None:
    is_git = piece.program == "git" or re.fullmatch(r"git-[a-z-]+", piece.program)
    return Git(piece) if is_git and piece.program != "git-cliff" else None
