"""Reads YAML against a msgspec schema, so that each error can name its line."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from types import UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

import msgspec
import yaml
from yaml.constructor import SafeConstructor

from buzhen_tui.catalog.files import MAX_BYTES
from buzhen_tui.core.errors import Problem, unknown

MAX_DEPTH = 32
NULL = "tag:yaml.org,2002:null"
Loader = yaml.CSafeLoader


@cache
def fields(schema: type[msgspec.Struct]) -> dict[str, Any]:
    return {field.name: field.type for field in msgspec.structs.fields(schema)}


def bare(kind: Any) -> Any:
    """Without its constraints and its `| None`."""
    while get_origin(kind) in (Annotated, Union, UnionType):
        kind = get_args(kind)[0]
    return kind


def is_schema(kind: Any) -> bool:
    return isinstance(kind, msgspec.StructMeta)


def merged(under: dict[str, Any], over: dict[str, Any]) -> dict[str, Any]:
    both = (k for k in over if isinstance(over[k], dict) and isinstance(under.get(k), dict))
    return under | over | {key: merged(under[key], over[key]) for key in both}


@dataclass(frozen=True)
class Document:
    path: Path
    text: str

    def problem(self, line: int, text: str) -> Problem:
        return Problem(f"{self.path}:{line + 1}: {text}")

    def root(self) -> yaml.Node | None:
        try:
            self._measure()
            node: yaml.Node | None = yaml.compose(self.text, Loader)
        except yaml.MarkedYAMLError as error:
            line = error.problem_mark.line if error.problem_mark else 0
            advice = "Indent with spaces, and quote a value that starts with * or holds ': '."
            raise self.problem(line, f"not valid YAML: {error.problem}. {advice}") from None
        except yaml.reader.ReaderError as error:
            line = self.text.encode()[: error.position].count(b"\n")
            raise self.problem(line, "there is a control character. Remove it.") from None
        return node

    def _measure(self) -> None:
        """Refuses what would be huge or deep once built, before anything is built."""
        size, sizes, opened = 0, {}, []
        for event in yaml.parse(self.text, Loader):
            if isinstance(event, yaml.CollectionStartEvent):
                opened.append((event.anchor, size))
            elif isinstance(event, yaml.CollectionEndEvent):
                anchor, start = opened.pop()
                size += 1
                sizes[anchor] = size - start
            elif isinstance(event, yaml.ScalarEvent):
                sizes[event.anchor] = len(event.value) or 1
                size += sizes[event.anchor]
            elif isinstance(event, yaml.AliasEvent):
                circular = any(anchor == event.anchor for anchor, _ in opened)
                size += MAX_BYTES + 1 if circular else sizes.get(event.anchor, 0)
            if size > MAX_BYTES or len(opened) > MAX_DEPTH:
                what = "aliases expand past 1 MB" if size > MAX_BYTES else "values nest too deeply"
                line = event.start_mark.line if event.start_mark else 0
                raise self.problem(line, f"the {what}. Write them out plainly.")

    def pairs(self, node: yaml.Node | None, name: str) -> dict[str, tuple[yaml.Node, yaml.Node]]:
        """A mapping's key and value nodes, by key."""
        if node is None or node.tag == NULL:
            return {}
        if not isinstance(node, yaml.MappingNode):
            raise self.problem(node.start_mark.line, f"{name} must be `key: value` lines.")
        found: dict[str, tuple[yaml.Node, yaml.Node]] = {}
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise self.problem(key.start_mark.line, "a key must be a plain word.")
            if key.value in found:
                first = found[key.value][0].start_mark.line + 1
                text = f"{key.value!r} is already set on line {first}. Keep one of them."
                raise self.problem(key.start_mark.line, text)
            found[key.value] = key, value
        return found

    def load(self, schema: Any) -> dict[str, Any]:
        """The keys that the text sets, with values that `msgspec.convert` accepts."""
        return self._mapping(self.root(), schema, "")

    def value(self, node: yaml.Node, kind: Any, name: str) -> Any:
        shape = bare(kind)
        if is_schema(shape) or get_origin(shape) is dict:
            return self._mapping(node, shape, name)
        if get_origin(shape) is not tuple:
            return self._scalar(node, kind, name)
        if node.tag == NULL:
            return []
        items = node.value if isinstance(node, yaml.SequenceNode) else [node]
        return [self.value(item, get_args(shape)[0], name) for item in items]

    def _mapping(self, node: yaml.Node | None, shape: Any, name: str) -> dict[str, Any]:
        found = {}
        for word, (key, value) in self.pairs(node, name or "the file").items():
            if is_schema(shape) and word not in fields(shape):
                what = f"key under {name}:" if name else "key"
                raise self.problem(key.start_mark.line, unknown(what, word, fields(shape)))
            kind = fields(shape)[word] if is_schema(shape) else get_args(shape)[1]
            found[word] = self.value(value, kind, f"{name}.{word}".lstrip("."))
        return found

    def _scalar(self, node: yaml.Node, kind: Any, name: str) -> Any:
        line, shape = node.start_mark.line, bare(kind)
        if not isinstance(node, yaml.ScalarNode):
            raise self.problem(line, f"{name} takes a plain value here. Put it in quotes.")
        if node.tag == NULL and not node.value and shape is not str:
            # Taken as null, a forgotten number would switch a limit off.
            raise self.problem(line, f"{name} has no value. Give it one, or remove the line.")
        if get_origin(shape) is Literal and node.value not in get_args(shape):
            raise self.problem(line, unknown(name, node.value, get_args(shape)))
        try:
            # Words are taken as typed: YAML would make `sandbox: off` a boolean.
            typed = shape in (int, float, bool) or node.tag == NULL
            value = SafeConstructor().construct_object(node) if typed else node.value
            return msgspec.convert(value, kind)
        except (msgspec.ValidationError, yaml.YAMLError, ValueError, LookupError) as error:
            wanted = str(error).partition("\n")[0].replace("`", "")
            raise self.problem(line, f"{name} cannot be {node.value[:60]!r}. {wanted}.") from None
