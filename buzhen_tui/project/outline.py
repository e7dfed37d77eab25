"""The checkbox items of a Markdown text, each with its fields and its brief.

Nesting goes by indentation, not by CommonMark's columns: people put two spaces under `1.`.
"""

import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import cache, lru_cache
from itertools import pairwise
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

_BULLET = r"(?:[-*+•–]|\d{1,9}[.)、．])"
_BOX = re.compile(rf"\s*+{_BULLET}\s*+[\[［【](?P<mark>\s*|\s*[xX✓✔√]\s*|[-~/?!>])[\]］】](?!\()")
_LISTED = re.compile(rf"\s*+{_BULLET}\s+")
_FIELD = re.compile(
    rf"\s*+(?P<bullet>{_BULLET}\s*+)?[*_`]{{0,2}}(?P<key>[^\W\d_][\w -]{{0,15}}?)[*_`]{{0,2}}"
    r"\s*+[:：](?:\*\*(?=\s))?(?P<value>.*)"
)
_NAMES = "id agent files needs verify review tokens minutes tier skills outcome context".split()  # noqa: SIM905
FIELDS = {name: name for name in (*_NAMES, "must_do", "must_not_do")} | {
    "file": "files",
    "need": "needs",
    "depends": "needs",
    "depends_on": "needs",
    "文件": "files",
    "依赖": "needs",
    "验证": "verify",
}
LINE_END = re.compile(r"\r\n|\r|\n")


@dataclass
class Field:
    line: int
    key: str  # as typed
    name: str  # the field that it is, or most likely means
    values: list[str]  # its own line's, and those of the lines below it

    @property
    def misspelt(self) -> bool:
        return self.key not in FIELDS


@dataclass
class Item:
    line: int
    mark: str
    column: int  # of the mark
    text: str
    body: list[tuple[int, str]] = field(default_factory=list)
    fields: list[Field] = field(default_factory=list)
    brief: str = ""

    @property
    def done(self) -> bool:
        return bool(self.mark.strip()) and self.mark.strip() in "xX✓✔√"


def _indent(line: str) -> int:
    return len(line[: len(line) - len(line.lstrip())].replace("\u3000", "  ").expandtabs(4))


@lru_cache(maxsize=1024)
def _likely(key: str) -> str | None:
    return next((FIELDS[near] for near in get_close_matches(key, FIELDS, 1, 0.79)), None)


def _field(number: int, line: str) -> Field | None:
    # A pasted no-break space would spoil a command or a path.
    if not (found := _FIELD.match(line.replace("\xa0", " "))):
        return None
    key = re.sub("[ -]", "_", found["key"].strip().casefold())
    name = FIELDS.get(key) or (found["bullet"] and _likely(key))
    return Field(number, key, name, [found["value"].strip()]) if name else None


def escaped(line: str) -> str:
    """A line of a brief, which must not be read as a field."""
    text = line.lstrip()
    return f"{line.removesuffix(text)}\\{text}" if _field(0, text.lstrip("\\")) else line


def _unescaped(line: str) -> str:
    text = line.lstrip()
    return line.replace("\\", "", 1) if text[:1] == "\\" and _field(0, text.lstrip("\\")) else line


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    return MarkdownIt("commonmark").disable(["inline", "reference", "code", "lheading"])


@lru_cache(maxsize=4096)
def _fences(text: str) -> list[range]:
    """The lines of each code fence and comment, from 0."""
    if not any(start in text for start in ("```", "~~~", "<!--")):
        return []
    return [
        range(*token.map)
        for token in _parser().parse(text)
        if token.map
        and (token.type == "fence" or (token.type == "html_block" and "<!--" in token.content[:8]))
    ]


def _quoted(lines: list[str]) -> set[int]:
    """The numbers of the lines in fences and comments.

    Parsing is slow and each tick reads the plan again, so it goes item by item, and remembers.
    """
    starts = [at for at, line in enumerate(lines) if line.startswith("- [")]
    quoted: set[int] = set()
    for start, stop in pairwise([0, *starts, len(lines)]):
        fences = _fences("\n".join([*lines[start:stop], "- [ ]"]))
        if cut := any(stop - start in fence for fence in fences):  # the next item is inside one
            fences = _fences.__wrapped__("\n".join(lines[start:]))
        quoted.update(start + at + 1 for fence in fences for at in fence)
        if cut:
            break
    return quoted


def read(text: str) -> tuple[str, Iterator[Item]]:
    """The first heading, and the items that are not nested under another."""
    lines = LINE_END.split(text)
    quoted = _quoted(lines)
    headings = (line for n, line in enumerate(lines, 1) if line[:2] == "# " and n not in quoted)
    return next(headings, "")[2:].strip(), (_filled(i, quoted) for i in _items(lines, quoted))


def _items(lines: list[str], quoted: set[int]) -> Iterator[Item]:
    item, depth = None, 0
    for number, line in enumerate(lines, 1):
        box = None if number in quoted else _BOX.match(line)
        if item and _continues(line, _indent(line) - depth, bool(box), number in quoted):
            item.body.append((number, line))
            continue
        if item:
            yield item
        item = box and Item(number, box["mark"], box.start("mark"), line[box.end() :].strip())
        depth = _indent(line)
    if item:
        yield item


def _continues(line: str, deeper: int, box: bool, quoted: bool) -> bool:
    if box:
        return deeper > 1
    if deeper > 0 or not line.strip():
        return True
    # A field whose indentation was forgotten would otherwise be lost without a word.
    found = None if quoted or not _LISTED.match(line) else _field(0, line)
    return bool(found and not found.misspelt and deeper == 0)


def _filled(item: Item, quoted: set[int]) -> Item:
    brief: list[str] = []
    last: Field | None = None
    depth = 0  # of the last field
    nested: int | None = None  # the depth of a bullet of the brief: what is under it is brief too
    for number, line in item.body:
        indent, text = _indent(line), line.strip()
        if nested is not None and text and indent <= nested:
            nested = None
        found = None if number in quoted or nested is not None else _field(number, line)
        if found:
            item.fields.append(last := found)
            depth = indent
        elif last and number in quoted and not last.values[0]:
            # A fenced script is one value.
            if not text.startswith(("```", "~~~")):
                last.values[1:] = ["\n".join([*last.values[1:], text])]
        elif last and text and indent > depth and _goes_on(last, line):
            last.values.append(text[len(m[0].lstrip()) :] if (m := _LISTED.match(line)) else text)
        else:
            last = None if text else last
            brief.append(_unescaped(line).rstrip())
            if nested is None and number not in quoted and _LISTED.match(line):
                nested = indent
    item.brief = textwrap.dedent("\n".join(brief)).strip()
    return item


def _goes_on(last: Field, line: str) -> bool:
    if _BOX.match(line):
        return False
    return not last.values[0] or last.values[-1].endswith((",", "，", "、"))
