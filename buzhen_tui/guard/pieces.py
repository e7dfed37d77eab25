"""One simple command out of a command line, and the reading of its arguments."""

import os
import re
import shlex
from collections.abc import Collection, Iterable, Iterator
from typing import Literal

from msgspec import Struct

from buzhen_tui.guard.words import Word

# `list` sees names only; `name` is an argument that may or may not be a file.
Use = Literal["read", "list", "name", "write", "remove"]

# Variables that make no program run other code. Lower-case ones are a script's own.
_HARMLESS_SETTING = re.compile(
    r"(CI|LANG|LC_\w+|TZ|TERM|COLUMNS|(NO|FORCE)_COLOR|DEBUG|NODE_ENV|RUST_(BACKTRACE|LOG)"
    r"|PYTHON(DONTWRITEBYTECODE|UNBUFFERED|HASHSEED)|(?!npm_|\w*proxy)[a-z][a-z\d_]*)=.*"
    r"|(GIT_)?PAGER=(cat)?",
    re.S,
)


class Touch(Struct, frozen=True):
    use: Use
    path: str  # as the command gives it


class Piece(Struct):
    words: list[Word]
    cwds: tuple[str, ...]  # the folders in which it may run
    settings: list[Word] = []  # NAME=value
    redirects: list[Touch] = []
    stdin: str | None = None  # its input, where the command spells it out
    piped: bool = False
    sure: bool = True  # no guess went into its redirects or its arguments
    wrapped: list[str] = []  # its text with each wrapper around it, such as `timeout 9 pytest`
    doubt: str = ""  # why the user must see it, where the syntax already says so
    unparsed: str = ""  # its text, where that could not be split into words

    @property
    def program(self) -> str:
        return os.path.basename(self.words[0].value).lower() if self.words else ""

    @property
    def args(self) -> list[str]:
        return [word.value for word in self.words[1:]]

    @property
    def potent_settings(self) -> list[Word]:
        return [word for word in self.settings if not _HARMLESS_SETTING.fullmatch(word.value)]

    @property
    def typed(self) -> list[str]:
        words = (*self.potent_settings, *self.words)
        return [word.typed for word in words if word.typed is not None]

    @property
    def text(self) -> str:
        """What a pattern is matched against."""
        return self.unparsed or joined(self.typed) or ":"


def joined(words: Iterable[str]) -> str:
    return " ".join(shlex.quote(w) if re.search(r"[\s'\"\\]|^$", w) else w for w in words)


class Arguments:
    """Options and operands as getopt reads them. `valued` names the options that take a value."""

    def __init__(self, args: list[str], valued: Collection[str] = (), *, mixed: bool = True):
        """Unless `mixed`, the first operand ends the options."""
        self.operands: list[str] = []
        self.options: list[tuple[str, str]] = []
        rest = iter(args)
        for arg in rest:
            if arg == "--":
                self.operands += rest
            elif arg == "-" or not arg.startswith("-"):
                self.operands += [arg] if mixed else [arg, *rest]
            elif arg.startswith("--"):
                name, equals, value = arg.partition("=")
                self.options.append(
                    (name, value if equals or name not in valued else next(rest, ""))
                )
            else:
                self._cluster(arg, rest, valued)

    def _cluster(self, arg: str, rest: Iterator[str], valued: Collection[str]) -> None:
        for end, letter in enumerate(arg[1:], 2):
            if f"-{letter}" in valued:
                self.options.append((f"-{letter}", arg[end:] or next(rest, "")))
                return
            self.options.append((f"-{letter}", ""))

    def values(self, names: str) -> list[str]:
        """The values of the options in `names`. A long one may be abbreviated."""
        wanted = names.split()
        return [
            value
            for name, value in self.options
            if name in wanted or (len(name) > 2 and any(w.startswith(name) for w in wanted))
        ]

    def has(self, names: str) -> bool:
        return bool(self.values(names))
