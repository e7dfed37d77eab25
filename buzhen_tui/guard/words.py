"""Expands a shell word as far as can be done without running anything."""

import codecs
import os
import re
from collections.abc import Sequence
from itertools import islice, product

from msgspec import Struct
from tree_sitter import Node

from buzhen_tui.core.errors import Refusal
from buzhen_tui.guard.syntax import source

UNKNOWN = "\ue000"  # stands for a part that only running the command would tell
MOST = 1000  # values of one word
MOST_IN_ALL = 10_000
MOST_LISTED = 100_000  # names that one command's wildcards are tried on
_BREAK = "\ue001"
_SPECIAL = re.compile(r"([\\*?\[\]{},~])")
_WILD = re.compile(r"(?<!\\)(\\\\)*[*?\[]")
_VARIABLE = re.compile(r"\$(\w+)|\$\{(\w+)(?::?-([^$`}]*))?\}")
_PLAIN = ("word", "number", "brace_expression", "extglob_pattern", "regex", "variable_name")
_JOINED = ("concatenation", "command_name", "translated_string", "variable_assignment")
_TOP = re.compile(r"(\$\(|`)(pwd|git rev-parse --show-toplevel)[)`]")

_Part = tuple[str, list[str]]  # of a word: its text, and the glob patterns that it may stand for


class Word(Struct, frozen=True):
    value: str
    typed: str | None  # before expansion, without quotes; None on a word's later values
    sure: bool = True  # False where the value is a guess


def _quoted(text: str) -> str:
    return _SPECIAL.sub(r"\\\1", text)


def _unquoted(pattern: str) -> str:
    return re.sub(r"\\(.)", r"\1", pattern, flags=re.S)


def _flat(nodes: Sequence[Node]) -> list[Node]:
    return [n for node in nodes for n in (_flat(node.children) if node.type in _JOINED else [node])]


class Expander:
    """Holds the shell's variables and folder. Several values mean that it may have any of them."""

    def __init__(self, root: str, home: str, cwd: str) -> None:
        self.root, self.home = root, home
        self.cwds: tuple[str, ...] = (cwd,)
        self.variables: dict[str, list[str]] = {}
        self._sure = True
        self._count = self._listed = 0

    def expand(self, nodes: Sequence[Node]) -> list[Word]:
        """The values of the one word that adjacent `nodes` make."""
        self._sure = True
        parts = self._sequence(nodes)
        typed = "".join(text for text, _ in parts)
        joined = ("".join(choice) for choice in product(*(choices for _, choices in parts)))
        found = (v for text in joined for field in text.split(_BREAK) for v in self._values(field))
        values = list(islice(found, MOST + 1))
        values[MOST:] = [UNKNOWN] * (len(values) > MOST)
        self._count += len(values)
        if self._count > MOST_IN_ALL:
            raise Refusal(f"The command has over {MOST_IN_ALL:,} words. Split it into several.")
        return [
            Word(value, None if index else typed, self._sure and UNKNOWN not in value)
            for index, value in enumerate(values)
        ]

    def _sequence(self, nodes: Sequence[Node]) -> list[_Part]:
        """In the middle of a word, the grammar may part a `$` from what follows it."""
        parts: list[_Part] = []
        after_dollar = False
        for node in _flat(nodes):
            text = source(node)
            if after_dollar and (name := re.match(r"[A-Za-z_]\w*|[^\\/.,:=%+^~\]}\"]", text)):
                rest = text[name.end() :]
                parts[-1:] = [self._variable(f"${name[0]}", False), (_unquoted(rest), [rest])]
            else:
                if after_dollar and node.type == "string":
                    parts.pop()  # `$"text"` is `"text"`, translated
                parts += self._parts(node, quoted=False)
            after_dollar = text == "$"
        return parts

    def _parts(self, node: Node, *, quoted: bool) -> list[_Part]:
        text = source(node)
        match node.type:
            case "string":
                return self._string(node)
            case "raw_string":
                return [(text[1:-1], [_quoted(text[1:-1])])]
            case "ansi_c_string":
                raw = text[2:-1].encode("latin-1", "backslashreplace")
                text = codecs.decode(raw, "unicode_escape", "replace").partition("\0")[0]
                return [(text, [_quoted(text)])]
            case "process_substitution":
                return [(text, ["/dev/stdin"])]
        if node.type in _PLAIN or not node.is_named:
            text = text.replace("\\\n", "")
            return [(_unquoted(text), [text])]
        return [self._variable(text, quoted)]

    def _variable(self, text: str, quoted: bool) -> _Part:
        values = self._lookup(text)
        return text, [_quoted(v) if quoted else _BREAK.join(v.split()) for v in values]

    def _string(self, node: Node) -> list[_Part]:
        raw, parts, done = node.text or b"", [], 1
        inner = [child for child in node.named_children if child.type != "string_content"]
        for child in (*inner, None):
            end = child.start_byte - node.start_byte if child else len(raw) - 1
            # The grammar counts the blanks before an expansion as part of it.
            end += len(raw[end:]) - len(raw[end:].lstrip()) if child else 0
            text = re.sub(r'\\([$`"\\])|\\\n', r"\1", raw[done:end].decode(errors="replace"))
            parts.append((text, [_quoted(text)]))
            if child:
                parts += [(t.lstrip(), values) for t, values in self._parts(child, quoted=True)]
                done = child.end_byte - node.start_byte
        return parts

    def _lookup(self, text: str) -> list[str]:
        text = text.strip()
        if top := _TOP.fullmatch(text):
            return list(self.cwds) if top[2] == "pwd" else [self.root]
        found = _VARIABLE.fullmatch(text)
        name = found and (found[1] or found[2])
        if name in ("HOME", "PWD") and name not in self.variables:
            return [self.home] if name == "HOME" else list(self.cwds)
        self._sure = False
        default = [found[3]] if found and found[3] else []
        return self.variables.get(name or "", [*default, UNKNOWN])

    def _values(self, pattern: str) -> list[str]:
        values = []
        for braced in _braces(pattern):
            text = self._tilde(braced)
            values += (self._glob(text) if _WILD.search(text) else []) or [_unquoted(text)]
        return values

    def _tilde(self, pattern: str) -> str:
        found = re.match(r"(\w+=)?~([\w+-]*)(?=/|$)", pattern)
        if not found:
            return pattern

        known = {"": self.home, "+": self.cwds[0], "-": UNKNOWN}
        folder = known.get(found[2]) or os.path.expanduser(f"~{found[2]}")
        return (found[1] or "") + _quoted(folder) + pattern[found.end() :]

    def _glob(self, pattern: str) -> list[str]:
        if UNKNOWN in pattern or "\0" in pattern or len(pattern) > MOST:
            return []
        # One folder at a time, so that `/*/*/*/*` is given up early.
        first, *segments = pattern.split("/")
        found = []
        for cwd in self.cwds:
            paths = self._step(cwd, "", first) if first else [""]
            for segment in segments:
                paths = [p for path in paths for p in self._step(cwd, f"{path}/", segment)]
            found += [path for path in paths if os.path.lexists(os.path.join(cwd, path))]
        return sorted(found)

    def _step(self, cwd: str, folder: str, segment: str) -> list[str]:
        if not _WILD.search(segment):
            return [folder + _unquoted(segment)]
        from wcmatch import fnmatch

        try:
            names = os.listdir(os.path.join(cwd, folder))
        except OSError:
            names = []
        self._listed += len(names) + 1
        if self._listed > MOST_LISTED:
            raise Refusal("The command's wildcards cover too many files. Use `find` or `rg`.")
        return [folder + name for name in fnmatch.filter(names, segment)]


def _braces(pattern: str) -> list[str]:
    if not re.search(r"(?<!\\)\{", pattern):
        return [pattern]
    import bracex

    if len(pattern) > MOST or re.search(r"\d{5}", pattern):
        return [UNKNOWN]
    try:
        return bracex.expand(pattern, keep_escapes=True, limit=MOST)
    except bracex.ExpansionLimitException:
        return [UNKNOWN]
