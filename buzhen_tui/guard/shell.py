"""Splits a command line into the simple commands that it may run."""

import os
import re
from collections.abc import Iterable, Sequence

from tree_sitter import Node

from buzhen_tui.core.errors import Refusal
from buzhen_tui.guard.pieces import Piece, Touch, Use
from buzhen_tui.guard.syntax import adjacent, parse, source
from buzhen_tui.guard.words import MOST, UNKNOWN, Expander, Word
from buzhen_tui.guard.wrappers import DEEPEST, TOO_DEEP, unwrap

UNPARSED = "could not be parsed"
_MOST_FOLDERS = 8
_REDIRECTS = ("file_redirect", "heredoc_redirect", "herestring_redirect")
_SIMPLE = ("command", "declaration_command", "unset_command")
_TEXT = ("word", "string_content", "regex", "extglob_pattern")
_BRANCHING = ("if_statement", "while_statement", "case_statement", "c_style_for_statement")
_ROUGH_BREAK = re.compile(r"[;&|\n()`{}!]+|\b(?:if|while|until|then|do|else|eval)\b|sh +-\w*c")
_SUBSTITUTION = re.compile(r"\\.|`((?:\\.|[^`\\])*)`|\$\(([^()]*)", re.S)
# bash runs any command that is hidden in a subscript which one of these evaluates.
_EVALUATES = re.compile(r"\$?\(\(|\$\[|\[\[|\$\{!|\$\{\w+(\[|@|:[^-+?])|\[ .*-v ")


def split(command: str, root: str, home: str, cwd: str) -> list[Piece]:
    splitter = _Splitter(Expander(root, home, cwd))
    try:
        splitter.script(command)
    except RecursionError:
        splitter.salvage(command)
    return splitter.pieces


class _Splitter:
    def __init__(self, shell: Expander) -> None:
        self.pieces: list[Piece] = []
        self._shell = shell
        self._depth = 0
        self._stdin: str | None = None
        self._piped = False
        self._if_failed: tuple[str, ...] = ()  # the folders in which a failed `&&` leaves the shell

    def script(self, text: str) -> None:
        self._depth += 1
        if self._depth > DEEPEST:
            raise Refusal(TOO_DEEP)
        tree, sure = parse(text)
        self._visit(tree)
        if not sure:
            self.salvage(text)
        self._depth -= 1

    def salvage(self, text: str) -> None:
        """Cut it up roughly too, so that the user's approval cannot let a refusal slip by."""
        self.pieces.append(Piece([], self._shell.cwds, doubt=UNPARSED, unparsed=text.strip()))
        for part in _ROUGH_BREAK.split(re.sub(r"""['"\\]""", "", text)):
            part = re.sub(r"(?<![^\s<>])(~|\$HOME)(?=/)", lambda _: self._shell.home, part)
            words = [Word(word, word) for word in re.sub(r"[<>]+\s*\S*", " ", part).split()]
            found = re.findall(r"([<>])\s*([^\s<>]+)", part)
            redirects = [Touch("write" if sign == ">" else "read", path) for sign, path in found]
            inner = unwrap(Piece(words, self._shell.cwds, redirects=redirects))
            for piece in (item for item in inner if isinstance(item, Piece)):
                piece.unparsed, piece.wrapped = text.strip(), []
                self.pieces.append(piece)

    def _visit(self, node: Node, redirects: Sequence[Node] = ()) -> None:
        if node.type == "redirected_statement":
            own = [child for child in node.children if child.type in _REDIRECTS]
            body = node.child_by_field_name("body")
            self._visit(body, [*own, *redirects]) if body else self._simple([], own)
        elif node.type in _REDIRECTS:
            self._simple([], [node])
        elif node.type in _SIMPLE:
            self._simple(node.children, redirects)
        elif node.type == "list":
            self._list(node, redirects)
        elif node.type == "pipeline":
            self._pipeline(node, redirects)
        else:
            if redirects:
                self._simple([], redirects)
            self._compound(node)

    def _compound(self, node: Node) -> None:
        before = self._shell.cwds
        if node.type == "variable_assignment":
            self._simple([node], ())
        elif node.type in _TEXT or (node.type == "command_substitution" and _backticked(node)):
            self._hidden(source(node))
        else:
            self._note(node)
            self._children(node)
        if node.type in ("subshell", "command_substitution", "process_substitution"):
            self._shell.cwds = before
        elif node.type in (*_BRANCHING, "for_statement", "function_definition"):
            self._may_be_in(before)

    def _children(self, node: Node) -> None:
        outer, self._if_failed = self._if_failed, ()
        for child in node.named_children:
            before = self._shell.cwds
            self._visit(child)
            background = child.next_sibling is not None and child.next_sibling.type == "&"
            self._may_be_in((*self._if_failed, *(before if background else ())))
            self._if_failed = ()
        self._if_failed = outer

    def _note(self, node: Node) -> None:
        """Take in what a compound statement does by itself."""
        name = node.child_by_field_name("variable") or node.child_by_field_name("name")
        if node.type == "for_statement" and name:
            values = [word.value for word in self._words(node.children_by_field_name("value"))]
            self._shell.variables[source(name)] = values or [UNKNOWN]
            setting = Word(f"{source(name)}=", f"{source(name)}=")
            self.pieces.append(Piece([], self._shell.cwds, [setting]))
        elif node.type == "function_definition" and name:
            again = re.search(rf"{re.escape(source(name))}\s*[|&]", source(node))
            self._opaque(node, "starts copies of itself" if again else "")
        elif node.type == "c_style_for_statement" or (
            node.type in ("test_command", "expansion", "arithmetic_expansion", "compound_statement")
            and _EVALUATES.match(source(node).lstrip())
        ):
            self._opaque(node)

    def _opaque(self, node: Node, doubt: str = "") -> None:
        self.pieces.append(Piece([], self._shell.cwds, doubt=doubt, unparsed=source(node).strip()))

    def _hidden(self, text: str) -> None:
        """Follow the substitutions that the grammar leaves as text."""
        for backticks, parenthesised in _SUBSTITUTION.findall(text):
            if backticks or parenthesised:
                self._subshell(re.sub(r"\\([`$\\])", r"\1", backticks) or parenthesised)

    def _subshell(self, text: str) -> None:
        before = self._shell.cwds
        self.script(text)
        self._shell.cwds = before

    def _may_be_in(self, folders: Iterable[str]) -> None:
        cwds = tuple(dict.fromkeys((*self._shell.cwds, *folders)))
        self._shell.cwds = cwds if len(cwds) <= _MOST_FOLDERS else (*cwds[:2], f"/{UNKNOWN}")

    def _list(self, node: Node, redirects: Sequence[Node]) -> None:
        *first, last = node.named_children
        for child in first:
            self._visit(child)
        if any(child.type == "||" for child in node.children):
            self._may_be_in(self._if_failed)
        self._if_failed = tuple(dict.fromkeys((*self._if_failed, *self._shell.cwds)))
        self._visit(last, redirects)

    def _pipeline(self, node: Node, redirects: Sequence[Node]) -> None:
        outer, children = (self._stdin, self._piped), node.named_children
        for child in children:
            before, count = self._shell.cwds, len(self.pieces)
            self._visit(child, redirects if child is children[-1] else ())
            self._stdin = _output(self.pieces[-1]) if len(self.pieces) > count else None
            self._piped = True
            if child.type == "command":
                self._shell.cwds = before
        self._stdin, self._piped = outer

    def _words(self, nodes: Sequence[Node]) -> list[Word]:
        groups: list[list[Node]] = []
        for node in nodes:
            if groups and adjacent(groups[-1][-1], node):
                groups[-1].append(node)
            else:
                groups.append([node])
        return [word for group in groups for word in self._shell.expand(group)]

    def _simple(self, children: Sequence[Node], redirects: Sequence[Node]) -> None:
        piece = Piece([], self._shell.cwds, stdin=self._stdin, piped=self._piped)
        nodes = [child for child in children if child.type not in (*_REDIRECTS, "comment")]
        later: list[Node] = []
        for redirect in (*(child for child in children if child.type in _REDIRECTS), *redirects):
            self._redirect(redirect, piece, nodes, later)
        for node in nodes:
            self._children(node) if node.type == "variable_assignment" else self._visit(node)
        assignments = [node for node in nodes if node.type == "variable_assignment"]
        piece.words = self._words([node for node in nodes if node.type != "variable_assignment"])
        for node in assignments:
            piece.settings += self._assign(node)
        self._add(piece)
        for node in later:
            self._after_heredoc(node, piece)

    def _assign(self, node: Node) -> list[Word]:
        words = self._shell.expand([node])
        name = words[0].value.partition("=")[0]
        values = [word.value.removeprefix(f"{name}=") for word in words]
        self._shell.variables[name] = values if sum(map(len, values)) <= MOST else [UNKNOWN]
        return words[:1]

    def _redirect(self, node: Node, piece: Piece, nodes: list[Node], later: list[Node]) -> None:
        """The grammar hangs what follows a redirect below it: arguments, and whole commands."""
        parts = [c for c in node.named_children if c.type not in ("file_descriptor", "ERROR")]
        if node.type == "heredoc_redirect":
            self._heredoc(node, piece)
            for part in parts:
                if part.type in _REDIRECTS:
                    self._redirect(part, piece, nodes, later)
                elif part in node.children_by_field_name("argument"):
                    nodes.append(part)
                elif not part.type.startswith("heredoc_"):
                    later.append(part)
            return
        count = next((i for i in range(1, len(parts)) if not adjacent(*parts[i - 1 : i + 1])), None)
        target = parts[:count]
        nodes += parts[len(target) :]
        for part in target:
            self._visit(part)
        words = self._words(target)
        sign = "".join(child.type for child in node.children if not child.is_named)
        piece.sure &= all(word.sure for word in words)
        if sign.endswith("<<<"):
            piece.stdin, piece.piped = " ".join(word.value for word in words), False
        elif not (sign.endswith("&") and all(re.fullmatch(r"\d*-?", w.value) for w in words)):
            # `<>` opens for writing too, and the grammar marks its second half as an error.
            use: Use = "write" if ">" in sign or node.has_error else "read"
            piece.redirects += [Touch(use, word.value) for word in words]
            if use == "read" and any(part.type == "process_substitution" for part in target):
                piece.stdin, piece.piped = None, True

    def _heredoc(self, node: Node, piece: Piece) -> None:
        parts = {child.type: child for child in node.children}
        body = parts.get("heredoc_body")
        piece.stdin, piece.piped = source(body) if body else "", False
        quoted = "heredoc_start" in parts and re.search(r"['\"\\]", source(parts["heredoc_start"]))
        if body and not quoted:
            text = bytearray(body.text or b"")
            for child in body.named_children:
                if child.type != "heredoc_content":
                    self._visit(child)
                    start, end = (at - body.start_byte for at in child.byte_range)
                    text[start:end] = b" " * (end - start)
            self._hidden(text.decode())

    def _after_heredoc(self, node: Node, piece: Piece) -> None:
        outer = self._stdin, self._piped
        if source(node).startswith("|"):
            self._stdin, self._piped = _output(piece), True
        self._visit(node)
        self._stdin, self._piped = outer

    def _add(self, piece: Piece) -> None:
        for inner in unwrap(piece):
            if isinstance(inner, Piece):
                self.pieces.append(inner)
                if inner.program in ("cd", "pushd", "popd"):
                    self._enter(inner)
            else:
                before, self._shell.cwds = self._shell.cwds, inner.cwds
                self._shell.variables |= inner.variables
                self.script(inner.text)
                self._shell.cwds = before

    def _enter(self, piece: Piece) -> None:
        targets = [arg for arg in piece.args if not re.fullmatch("-[LPe-]", arg)]
        if piece.program == "popd" or targets == ["-"]:
            self._may_be_in(folder for earlier in self.pieces for folder in earlier.cwds)
            return
        paths = (os.path.join(c, t) for c in piece.cwds for t in targets or [self._shell.home])
        self._shell.cwds = ()
        self._may_be_in(map(os.path.realpath if "-P" in piece.args else os.path.normpath, paths))
        if not all(map(os.path.isdir, self._shell.cwds)):
            self._if_failed += piece.cwds


def _backticked(node: Node) -> bool:
    return source(node).endswith("`")


def _output(piece: Piece) -> str | None:
    """What a piece prints, where the command spells that out."""
    if piece.program in ("echo", "printf"):
        args = (arg for arg in piece.args if not re.fullmatch(r"-[neE]+|%s(\\n)?", arg))
        return " ".join(args).replace("\\n", "\n")
    if piece.program == "find":
        names = (b for a, b in zip(piece.args, piece.args[1:], strict=False) if a.endswith("name"))
        return None if {"!", "-not", "-prune"} & set(piece.args) else " ".join(names) or None
    return piece.stdin if piece.program == "cat" and not piece.args else None
