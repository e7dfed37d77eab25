"""Parses a command, and notices where tree-sitter's grammar and bash would disagree."""

import re
from functools import cache

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

_ONE_LINE = frozenset(
    """command declaration_command unset_command redirected_statement file_redirect
    herestring_redirect concatenation variable_assignment variable_assignments simple_expansion
    word `` $""".split()  # noqa: SIM905
)
_ESCAPE = re.compile(rb"\\.", re.S)


@cache
def _bash() -> Language:
    return Language(tree_sitter_bash.language())


def parse(command: str) -> tuple[Node, bool]:
    """The tree, and whether bash is sure to read the command that way."""
    text = command.encode(errors="replace")
    tree = _tree(text)
    if (quoted := _quote_blanks(text, tree)) != text:
        text, tree = quoted, _tree(quoted)
    # The grammar takes these characters for blanks.
    if tree.has_error or re.search(rb"[\r\v\f]", text):
        return tree, False
    waiting = [tree] if re.search(rb"[\n#]", text) else []
    while waiting:
        node = waiting.pop()
        if _is_misread(node, text):
            return tree, False
        waiting += node.children
    return tree, True


def _tree(text: bytes) -> Node:
    return Parser(_bash()).parse(text).root_node


def _quote_blanks(text: bytes, tree: Node) -> bytes:
    """The grammar drops an escaped blank that starts a part of a word, but not a quoted one."""

    def quoted(escape: re.Match[bytes]) -> bytes:
        if escape[0][1:] not in b" \t":
            return escape[0]
        node = tree.descendant_for_byte_range(*escape.span())
        kept = node and node != tree and (not node.child_count or node.type == "heredoc_body")
        return escape[0] if kept else b"'%b'" % escape[0][1:]

    return _ESCAPE.sub(quoted, text)


def source(node: Node) -> str:
    return (node.text or b"").decode(errors="replace")


def adjacent(left: Node, right: Node) -> bool:
    """Whether two nodes are one word: bash joins what a backslash and a newline part."""
    gap, parent = right.start_byte - left.end_byte, right.parent
    if gap == 0 or gap % 2 or not parent or not parent.text:
        return gap == 0
    start = left.end_byte - parent.start_byte
    return parent.text[start : start + gap] == b"\\\n" * (gap // 2)


def _is_misread(node: Node, text: bytes) -> bool:
    """Each of these would let a command pass as a comment, an argument or a here-document."""
    if node.type == "comment":
        return text[max(0, node.start_byte - 2) : node.start_byte][:1] == b"\\"
    if node.type == "heredoc_redirect":
        return _runs_past_its_end(node, text)
    if node.type not in _ONE_LINE:
        return False
    edges = [node.start_byte, *(at for c in node.children for at in c.byte_range), node.end_byte]
    gaps = (text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True))
    return any(b"\n" in _ESCAPE.sub(b"", gap) for gap in gaps)


def _runs_past_its_end(heredoc: Node, text: bytes) -> bool:
    start = next(child for child in heredoc.children if child.type == "heredoc_start")
    mark = re.sub(rb"['\"\\]", b"", start.text or b"")
    rest = text[start.end_byte : heredoc.end_byte]
    _, *lines, last = rest.split(b"\n") if b"\n" in rest else (b"", b"")
    joined = b"\n".join(lines).replace(b"\\\n", b"").split(b"\n")
    tabs = b"\t" if any(child.type == "<<-" for child in heredoc.children) else b""
    early = any(line.lstrip(tabs) == mark for line in (*lines, *joined))
    return early or last.lstrip(tabs) != mark or bool(re.search(rb"[;&|<>()]", mark))
