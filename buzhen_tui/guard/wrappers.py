"""Looks through the programs that run another: `env`, `xargs`, `sudo`, `bash -c`, `find`."""

import os
import re
from collections.abc import Iterator
from fnmatch import fnmatch
from itertools import islice, pairwise

from msgspec import Struct
from msgspec.structs import replace

from buzhen_tui.core.errors import Refusal
from buzhen_tui.guard.pieces import Arguments, Piece
from buzhen_tui.guard.survey import is_installed
from buzhen_tui.guard.words import MOST, UNKNOWN, Word

SHELLS = frozenset({"sh", "bash", "dash", "zsh", "ksh", "ash", "fish"})
# Each wrapper: its options that take a value, and how many operands precede the command.
_PREFIXES = {
    "builtin": ("", 0),
    "busybox": ("", 0),
    "command": ("", 0),
    "coproc": ("", 0),
    "doas": ("-u -C", 0),
    "env": ("-u --unset -C --chdir -S --split-string", 0),
    "exec": ("-a", 0),
    "flock": ("-w --timeout -E", 1),
    "ionice": ("-c -n", 0),
    "nice": ("-n --adjustment", 0),
    "nohup": ("", 0),
    "setsid": ("", 0),
    "stdbuf": ("-i -o -e", 0),
    "sudo": ("-u --user -g --group -C -D -h -p -R -T -U", 0),
    "time": ("-f --format -o --output", 0),
    "timeout": ("-s --signal -k --kill-after", 1),
    "xargs": ("-a --arg-file -d --delimiter -E -I -L -n --max-args -P --max-procs -s", 0),
}
_RUNNERS = {"uv", "poetry", "pipenv", "pdm", "hatch", "bundle", "pnpm", "yarn", "npm"}
_RUNNER_OPTIONS = ("--with", "--python", "-p", "--project", "--group", "--extra", "--env-file")
_FIND_ACTIONS = ("-exec", "-execdir", "-ok", "-okdir")
_MOST_FOLDERS = 20_000
DEEPEST = 12  # wrappers around a command, and scripts inside scripts
TOO_DEEP = f"The command nests other commands more than {DEEPEST} deep. Write it more plainly."


class Script(Struct, frozen=True):
    text: str
    cwds: tuple[str, ...]
    variables: dict[str, list[str]] = {}


def is_system_program(piece: Piece) -> bool:
    """Whether it is the program that its name says, and not the project's own `./ls`."""
    word = piece.words[0]
    return word.sure and word.value in (
        piece.program,
        f"/bin/{piece.program}",
        f"/usr/bin/{piece.program}",
    )


def unwrap(piece: Piece) -> Iterator[Piece | Script]:
    """All that a piece runs. A wrapper that does nothing of its own is left out."""
    program = piece.program
    if len(piece.wrapped) > DEEPEST:
        raise Refusal(TOO_DEEP)
    if program in _PREFIXES:
        yield from _prefixed(piece)
    elif program in SHELLS:
        yield from _shell(piece)
    elif program in ("eval", "trap", "watch", "su", "alias"):
        yield replace(piece, doubt="runs text as a command") if program == "eval" else piece
        yield from _text(piece)
    elif program == "find":
        yield from _find(piece)
    elif program in _RUNNERS and piece.args[:1] in (["run"], ["exec"]):
        yield from _run_by(piece)
    else:
        yield piece


def _inner(piece: Piece, words: list[Word]) -> Piece:
    return replace(piece, words=words, wrapped=[*piece.wrapped, piece.text])


def _prefixed(piece: Piece) -> Iterator[Piece | Script]:
    valued, skipped = _PREFIXES[piece.program]
    given = Arguments(piece.args, valued.split(), mixed=False)
    words = piece.words[len(piece.words) - len(given.operands) + skipped :]
    inner = _inner(piece, words)
    while inner.words and re.match(r"\w+=|-$", inner.words[0].value):
        inner.settings, inner.words = [*inner.settings, inner.words[0]], inner.words[1:]
    if piece.program == "env":
        for folder in given.values("-C --chdir"):
            inner.cwds = tuple(os.path.join(cwd, folder) for cwd in inner.cwds)
        for text in given.values("-S --split-string"):
            yield Script(" ".join([text, *given.operands]), inner.cwds)
    if not inner.words or (piece.program == "command" and given.has("-v -V")):
        yield piece
        return
    if piece.program == "xargs":
        inner = _fed(inner, given)
    if piece.program in ("sudo", "doas"):
        yield replace(piece, doubt="runs as another user")
    elif not is_system_program(piece) or piece.program == "flock" or given.has("-o --output"):
        yield piece
    yield from unwrap(inner)


def _fed(piece: Piece, given: Arguments) -> Piece:
    """The command that `xargs` runs, with what its input may hold."""
    items = [*(piece.stdin or "").split()[:MOST], UNKNOWN]
    marks = given.values("-I") or ["{}"] * given.has("-i --replace")
    words = _filled(piece.words, marks[0], items) if marks else piece.words
    words = words + [Word(item, None, sure=False) for item in items if not marks]
    return replace(piece, words=words, stdin=None, piped=False, sure=False)


def _filled(words: list[Word], mark: str, items: list[str]) -> list[Word]:
    filled = []
    for word in words:
        if mark and mark in word.value:
            values = (word.value.replace(mark, item) for item in items)
            filled += [Word(v, None if i else word.typed, False) for i, v in enumerate(values)]
        else:
            filled.append(word)
    return filled


def _shell(piece: Piece) -> Iterator[Piece | Script]:
    args = [re.sub(r"^\+(?=\w)", "-", arg) for arg in piece.args]
    given = Arguments(args, ("-o", "-O", "--rcfile", "--init-file"), mixed=False)
    text, *rest = given.operands or [""]
    if given.has("-c"):
        variables = {str(number): [value] for number, value in enumerate(rest)}
    elif text in ("", "-", "/dev/stdin") or given.has("-s"):
        text, variables = piece.stdin or "", {}
        if piece.piped or piece.stdin is None:
            asking = piece.piped or "/dev/stdin" in given.operands
            piece = replace(piece, doubt="pipes text into a shell" if asking else "")
    else:
        yield piece
        return
    if UNKNOWN in text:
        piece = replace(piece, doubt="runs text that is known only when it runs")
    plain = is_system_program(piece) and text and not given.has("-i --rcfile --init-file")
    yield replace(piece, words=[]) if plain and not piece.doubt else piece
    yield Script(text, piece.cwds, variables)


def _text(piece: Piece) -> Iterator[Script]:
    given = Arguments(piece.args, ("-n", "--interval", "-c"), mixed=piece.program == "su")
    texts = {
        "eval": [" ".join(piece.args)],
        "watch": [" ".join(given.operands)],
        "trap": given.operands[:1],
        "su": given.values("-c"),
        "alias": [operand.partition("=")[2] for operand in given.operands],
    }
    return (Script(text, piece.cwds) for text in texts[piece.program])


def _run_by(piece: Piece) -> Iterator[Piece | Script]:
    """`uv run pytest` is `uv`'s doing and `pytest`'s. One pattern for the whole covers both."""
    yield piece
    operands = Arguments(piece.args[1:], _RUNNER_OPTIONS, mixed=False).operands
    if operands and (piece.args[0] == "exec" or piece.program not in ("npm", "pnpm", "yarn")):
        yield from unwrap(_inner(piece, piece.words[-len(operands) :]))


def find_starts(args: list[str]) -> list[str]:
    args = [arg for arg in args if arg not in ("-H", "-L", "-P")]
    end = next((i for i, arg in enumerate(args) if arg.startswith(("-", "(", "!"))), None)
    return args[:end] or ["."]


def _find(piece: Piece) -> Iterator[Piece | Script]:
    own: list[Word] = []
    actions: list[list[Word]] = []
    into = own
    for word in piece.words:
        if into is own and word.value in _FIND_ACTIONS:
            actions.append(into := [])
        elif into is not own and word.value in (";", "+"):
            into = own
        else:
            into.append(word)
    search = replace(piece, words=own, wrapped=[*piece.wrapped, piece.text])
    yield search
    if "-delete" in search.args:
        actions.append([Word("rm", None), Word("{}", None)])
    for words in filter(None, actions):
        removes = os.path.basename(words[0].value) in ("rm", "unlink", "shred")
        items = _doomed(search) if removes else [f"{UNKNOWN}/{n}" for n in _names(search.args)]
        words = [words[0], Word("-r", None), *words[1:]] if removes else words
        inner = _inner(piece, _filled(words, "{}", items or [UNKNOWN] * (not removes)))
        inner.unparsed = "" if words[0].typed else piece.text
        yield from unwrap(replace(inner, redirects=[], sure=False))


def _names(args: list[str]) -> list[str]:
    """The `-name` patterns of which every match must fit one. None, where that is not so."""
    names = [value for option, value in pairwise(args) if option in ("-name", "-iname")]
    alternatives = sum(arg in ("-o", "-or", ",") for arg in args)
    negated = any(a in ("!", "-not") and b not in ("-path", "-type") for a, b in pairwise(args))
    return [] if negated or alternatives >= len(names) else names


def _doomed(search: Piece) -> list[str]:
    """What a deleting `find` may delete: its other tests only make that less."""
    starts, names = find_starts(search.args), _names(search.args)
    if not names or any(UNKNOWN in path for path in (*starts, *search.cwds, *names)):
        return starts if not names else [UNKNOWN]
    tops = [os.path.join(cwd, start) for cwd in search.cwds for start in starts]
    found = list(islice((path for top in tops for path in _matches(top, names)), MOST + 1))
    return found if len(found) <= MOST else [*found, UNKNOWN]


def _matches(top: str, names: list[str]) -> Iterator[str]:
    for count, (folder, folders, files) in enumerate(os.walk(top)):
        if count > _MOST_FOLDERS:
            raise Refusal(f"{top} is too large to check a delete in it. Start further down.")
        hits = {n for n in folders + files if any(fnmatch(n.lower(), p.lower()) for p in names)}
        yield from (f"{folder}/{name}" for name in sorted(hits))
        folders[:] = [n for n in folders if n not in hits and not is_installed(f"{folder}/{n}")]
