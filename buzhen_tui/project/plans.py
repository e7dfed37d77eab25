"""Plan files: load, write and tick."""

import re
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import count, islice
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import replace

from buzhen_tui.core.errors import Problem
from buzhen_tui.core.graph import BadTask, Plan, Task, ordered
from buzhen_tui.project import contents, fields, outline
from buzhen_tui.project.outline import Item

MAX_BYTES = 5 << 20
MAX_TASKS = 2000
_LABEL = re.compile(
    r"(?P<bold>\*\*|`|\[)?(?:(?i:task ?|任务 ?)(?P<number>\d+)|(?P<bare>\d+)(?=[.)、:：](?!\d))"
    r"|(?P<id>(?:t|[A-Z]{1,8}-?)\d+(?:\.\d+)*[a-z]?|\d+(?:\.\d+)+))(?![A-Za-z0-9_]|-\w)"
    r"(?:[.:：、)]?(?P<closed>\*\*|`|\])|)[.:：、)]?\s*(?:[-–—]\s+)?"
)
_OUR_ID = re.compile(r"[Tt]\d+(\.\d+)*[a-z]?")
_FINAL = ("F1", "F2", "F3", "F4")  # the final review, which are no tasks
_ticking = threading.Lock()


class _Named(NamedTuple):
    item: Item
    id: str
    title: str
    written: bool  # the id stands in the file


# The text that the last tick wrote, as read: parsing at each tick would be quadratic.
_ticked: dict[str, list[_Named]] = {}


def load(path: Path, agents: Mapping[str, str]) -> Plan:
    """`agents` maps each accepted spelling, casefolded, to the agent's name."""
    title, items = outline.read(_text(path).removeprefix("\ufeff"))
    named = _named(list(islice(items, MAX_TASKS + len(_FINAL) + 1)))
    if not named:
        raise Problem(f"{path}:1: no tasks. A task is a line such as `- [ ] Add the login page`.")
    if len(named) > MAX_TASKS:
        line = named[MAX_TASKS].item.line
        raise Problem(f"{path}:{line}: a plan holds at most {MAX_TASKS:,} tasks. Split it.")
    tasks = _with_needs_spelt([_task(path, entry, agents) for entry in named])
    try:
        ordered(tasks)
    except BadTask as error:
        raise Problem(f"{path}:{_line_at_fault(named, error.task)}: {error}") from None
    return Plan(str(path), title or path.stem, tuple(tasks))


def _text(path: Path) -> str:
    try:
        if path.exists() and not path.is_file():
            raise Problem(f"{path} is not a file. Name a Markdown file.")
        if path.stat().st_size > MAX_BYTES:
            raise Problem(f"{path} is larger than 5 MB, the limit for a plan. Split it.")
        return path.read_bytes().decode()
    except OSError as error:
        raise Problem(f"{path} cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise Problem(f"{path}:{line}: this is not UTF-8 text. Save the file as UTF-8.") from None


def _label(item: Item) -> tuple[str, str]:
    """The id that the item seems to start with, and the rest."""
    if not (found := _LABEL.match(item.text)):
        return "", item.text
    rest = item.text[found.end() :]
    if found["bold"] == "**" and not found["closed"]:
        rest = rest.replace("**", "", 1)
    return found["id"] or f"T{found['number'] or found['bare']}", rest


def _values(item: Item, name: str) -> list[str]:
    return [value for field in item.fields if field.name == name for value in field.values]


def _named(items: list[Item]) -> list[_Named]:
    """The tasks among the items, each with an id."""
    given = [(item, fields.READERS["id"](_values(item, "id")), _label(item)) for item in items]
    given = [(item, own, label) for item, own, label in given if own or label[0] not in _FINAL]
    needed = {need.casefold() for item in items for need in fields.names(_values(item, "needs"))}
    # `S3 upload` starts with no id, unless all tasks start with one, or one needs `S3`.
    labels = {own or label[0] for _, own, label in given}
    all_labelled = "" not in labels and len(labels) > 1
    named = []
    for item, own, (label, rest) in given:
        if not own and (all_labelled or _OUR_ID.fullmatch(label) or label.casefold() in needed):
            named.append(_Named(item, label, rest or label, bool(label)))
        else:
            named.append(_Named(item, own, item.text, bool(own)))
    taken = {entry.id.upper() for entry in named}
    spare = (f"T{n}" for n in count(len(named) + 1) if f"T{n}" not in taken)
    return [
        entry if entry.id else entry._replace(id=next(spare) if f"T{n}" in taken else f"T{n}")
        for n, entry in enumerate(named, 1)
    ]


def _task(path: Path, entry: _Named, agents: Mapping[str, str]) -> Task:
    item = entry.item
    if item.mark.strip() and not item.done:
        raise Problem(f"{path}:{item.line}: [{item.mark}] is unclear. Write [ ] or [x].")
    if not entry.title:
        raise Problem(f"{path}:{item.line}: this task has no title. Write one after the box.")
    readers = fields.READERS | {"agent": lambda values: fields.agent(values, agents)}
    values: dict[str, Any] = {}
    for field in item.fields:
        try:
            if field.misspelt:
                raise Problem(f"unknown field {field.key!r}. Did you mean {field.name!r}?")
            if field.name in values and field.name in fields.SINGLE:
                raise Problem(f"{field.name} is given twice. Keep one.")
            if field.name not in values:
                single = field.name in fields.SINGLE
                typed = field.values if single else _values(item, field.name)
                if any(typed) or not single:
                    values[field.name] = readers[field.name](typed)
        except Problem as error:
            raise Problem(f"{path}:{field.line}: {entry.id}: {error}") from None
    values["id"] = entry.id
    return Task(title=entry.title, done=item.done, brief=item.brief, line=item.line, **values)


def _with_needs_spelt(tasks: list[Task]) -> list[Task]:
    """`t1` and `1` both mean T1."""
    spelt = {task.id[1:]: task.id for task in tasks if _OUR_ID.fullmatch(task.id)}
    spelt |= {task.id.casefold(): task.id for task in tasks}
    ids = {task.id for task in tasks}

    def meant(need: str) -> str:
        return need if need in ids else spelt.get(need.casefold().strip("#.*"), need)

    return [replace(task, needs=tuple(dict.fromkeys(map(meant, task.needs)))) for task in tasks]


def _line_at_fault(named: list[_Named], task: Task) -> int:
    same = [entry.item for entry in named if entry.id == task.id]
    needs = (field.line for field in same[0].fields if field.name == "needs")
    return task.line if len(same) > 1 else next(needs, task.line)


def render(title: str, tasks: Sequence[Task], intro: str = "") -> str:
    """Loads back to the same tasks, but for white space in titles and around a brief's lines."""
    blocks = [f"# {' '.join(title.split())}"]
    if intro.strip():
        # Quoted, so that a checkbox or an open fence in it does no harm.
        blocks.append("\n".join(f"> {line}".rstrip() for line in _lines(intro)))
    blocks += ["\n".join(_rendered(task)) for task in tasks]
    return "\n\n".join(blocks) + "\n"


def _lines(text: str) -> list[str]:
    return [line.rstrip() for line in outline.LINE_END.split(text.strip())]


def _rendered(task: Task) -> Iterator[str]:
    def listed(names: Iterable[str]) -> str:
        return ", ".join(map(fields.quoted, names))

    title = " ".join(task.title.split()) or task.id
    line = f"{task.id} {title}"
    inline = _OUR_ID.fullmatch(task.id) and _label(Item(0, "", 0, line)) == (task.id, title)
    yield f"- [{'x' if task.done else ' '}] {line if inline else title}"
    rows = [
        ("id", "" if inline else fields.quoted(task.id)),
        ("agent", task.agent),
        ("files", listed(task.files)),
        ("needs", listed(task.needs)),
        ("verify", task.verify and fields.quoted(task.verify, code=True)),
        ("review", task.review and "yes"),
        ("tier", task.tier),
        ("tokens", task.tokens),
        ("minutes", task.minutes and str(task.minutes).removesuffix(".0")),
        ("skills", listed(task.skills)),
        ("outcome", fields.prose(task.outcome)),
        *(("must do", fields.prose(text)) for text in task.must_do),
        *(("must not do", fields.prose(text)) for text in task.must_not_do),
        ("context", fields.prose(task.context)),
    ]
    yield from (f"  - {name}: {value}" for name, value in rows if value)
    if task.brief.strip():
        yield ""
        yield from (f"  {outline.escaped(line)}".rstrip() for line in _lines(task.brief))


def tick(path: Path, task: Task) -> bool:
    """Whether the task is ticked now. False where the user has taken it out of the file."""
    with _ticking, suppress(Problem, OSError):
        text = _text(path)
        body = text.removeprefix("\ufeff")
        named = _ticked.pop(text, None) or _named(list(outline.read(body)[1]))
        if not (item := _find(named, task)):
            return False
        if not item.done:
            ends = islice(outline.LINE_END.finditer(body), item.line - 1)
            at = len(text) - len(body) + max((end.end() for end in ends), default=0) + item.column
            ticked = f"{text[:at]}x{text[at + bool(item.mark) :]}"
            contents.write(path.resolve(), ticked.encode())
            item.mark = "x"
            _ticked.clear()
            _ticked[ticked] = named
        return True
    return False


def _find(named: list[_Named], task: Task) -> Item | None:
    """By title, as ids shift when tasks are added; by a written id if the title was edited."""

    def distance(entry: _Named) -> tuple[int, ...]:
        same_id = entry.id == task.id
        unmoved = same_id and (entry.written or entry.item.line == task.line)
        other_brief = entry.item.brief != task.brief
        return other_brief, not unmoved, entry.item.done, abs(entry.item.line - task.line)

    titled = [entry for entry in named if entry.title == task.title]
    written = [entry for entry in named if entry.written and entry.id == task.id]
    both = [entry for entry in written if entry.title == task.title]
    found = min(both or titled or written, key=distance, default=None)
    return found.item if found else None


def saved(shared: Path) -> list[Path]:
    """The plans under `.bu-zhen/`, the latest first."""
    files = [file for file in (shared / "plans").glob("*.md") if file.is_file()]
    return sorted(files, key=lambda file: (-file.stat().st_mtime_ns, file.name))
