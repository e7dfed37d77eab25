"""The files of the codemap: which folders to describe, what was said of them, and the root map."""

import hashlib
import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import msgspec
from msgspec import Struct

from buzhen_tui.core.errors import Problem
from buzhen_tui.core.words import gist
from buzhen_tui.project import contents, git
from buzhen_tui.project.listing import SHARED, list_files
from buzhen_tui.project.patches import IsSecret, shown
from buzhen_tui.project.scan import in_git
from buzhen_tui.project.shared import Shared
from buzhen_tui.project.store import blob_id

FORMAT = 1
MAX_FOLDERS = 24
ROOT = "."
MAP = "codemap.md"
POINTER = f"`{SHARED}/{MAP}` says what each source folder is for. Read it before searching."
_SOURCE = re.compile(
    r"pyi?|[cm]?[jt]sx?|vue|svelte|astro|go|rs|[ch](pp)?|cc|cs|java|kt|scala|swift|mm?|rb|php|lua"
    r"|dart|exs?|erl|hs|ml|clj|r|jl|zig|sh|sql|proto|tf|s?css|html"
)
_NOT_OURS = {"node_modules", "vendor", "third_party", "dist", "test", "tests", "__tests__"}


class Folder(Struct, frozen=True):
    path: str  # `.` for the root
    hash: str  # of every source file below it
    files: tuple[str, ...]  # its own, and those of the folders folded into it
    children: tuple[str, ...]


class Described(Struct, frozen=True):
    hash: str
    description: str


class _Saved(Struct):
    version: int
    folders: dict[str, Described] = {}


def survey(root: Path, is_secret: IsSecret, limit: int = MAX_FOLDERS) -> list[Folder]:
    """At most `limit` source folders, each after its children. Small ones fold into a parent."""
    own: dict[str, dict[str, str]] = defaultdict(dict)
    for path, oid in _sources(root, is_secret):
        own[path.rpartition("/")[0] or ROOT][path] = oid
    below = defaultdict(list)
    for folder in own:
        for above in _upwards(folder):
            below[above].append(folder)
    # A folder that only leads to one other, as `src/main/java` does, has nothing to describe.
    passages = {_parent(f) for f in below if f != ROOT and len(below[f]) == len(below[_parent(f)])}
    weight = {f: sum(len(own[inner]) for inner in below[f]) for f in below.keys() - passages}
    largest = sorted(weight.keys() - {ROOT}, key=lambda folder: (-weight[folder], folder))
    kept = {ROOT, *largest[: limit - 1]} if own else set()
    files: dict[str, list[str]] = defaultdict(list)
    children = defaultdict(list)
    for folder in own:
        files[next(filter(kept.__contains__, _upwards(folder)))] += own[folder]
    for folder in sorted(kept - {ROOT}):
        children[next(filter(kept.__contains__, _upwards(_parent(folder))))].append(folder)

    def digest(folder: str) -> str:
        entries = (f"{path}\0{oid}" for inner in below[folder] for path, oid in own[inner].items())
        return hashlib.sha256(git.joined(entries)).hexdigest()[:16]

    order = sorted(kept, key=lambda folder: (folder == ROOT, -folder.count("/"), folder))
    return [Folder(f, digest(f), tuple(sorted(files[f])), tuple(children[f])) for f in order]


def _parent(folder: str) -> str:
    return posixpath.dirname(folder) or ROOT


def _upwards(folder: str) -> Iterator[str]:
    while folder != ROOT:
        yield folder
        folder = _parent(folder)
    yield ROOT


def _is_source(path: str) -> bool:
    *folders, name = path.split("/")
    ours = _NOT_OURS.isdisjoint(folders) and not path.startswith(".") and ".min." not in name
    return ours and "." in name and bool(_SOURCE.fullmatch(name.rpartition(".")[2].lower()))


def _sources(root: Path, is_secret: IsSecret) -> Iterator[tuple[str, str]]:
    paths = (path for path in list_files(root) if _is_source(path) and not is_secret(path))
    files = {path: found for path in paths if (found := contents.status(f"{root}/{path}"))}
    ids = in_git(root, files) if git.usable(root) else {}
    for path, found in files.items():
        yield (
            shown(path),
            ids.get(path) or blob_id(contents.data_of(f"{root}/{path}", found) or b""),
        )


def load(shared: Shared) -> dict[str, Described]:
    """By folder. Empty before the first codemap."""
    if not (text := shared.read("codemap.json")):
        return {}
    try:
        saved = msgspec.json.decode(text, type=_Saved)
    except msgspec.DecodeError as error:
        why = str(error)
    else:
        if saved.version == FORMAT:
            return saved.folders
        why = f"it has format {saved.version}, not {FORMAT}"
    raise Problem(f"{shared.folder / 'codemap.json'} cannot be read: {why}. Delete it to map anew.")


def save(shared: Shared, described: Mapping[str, Described]) -> None:
    data = msgspec.json.encode(_Saved(FORMAT, dict(sorted(described.items()))))
    shared.save("codemap.json", f"{msgspec.json.format(data).decode()}\n")


def stale(folders: Sequence[Folder], described: Mapping[str, Described]) -> list[Folder]:
    """Those that are new, or changed since they were described."""
    return [f for f in folders if f.path not in described or described[f.path].hash != f.hash]


def root_map(
    folders: Sequence[Folder], described: Mapping[str, Described], max_chars: int = 12_000
) -> str:
    """Markdown. Short descriptions stay whole, and the long ones share the room that is left."""
    paths = sorted((f.path for f in folders if f.path in described), key=lambda p: (p != ROOT, p))
    names = {path: "The top folder" if path == ROOT else gist(path, 200) for path in paths}
    headings = {path: f"\n## {name}\n\n" for path, name in names.items()}
    title = "# Code map\n"
    room = max_chars - len(title) - sum(len(heading) + 1 for heading in headings.values())
    texts = {path: described[path].description.strip() for path in paths}
    for done, path in enumerate(sorted(paths, key=lambda path: len(texts[path]))):
        share = max(1, room // (len(paths) - done))
        if len(texts[path]) > share:
            texts[path] = f"{texts[path][: share - 1]}…"
        room -= len(texts[path])
    return (title + "".join(f"{headings[path]}{texts[path]}\n" for path in paths))[:max_chars]


def has_pointer(root: Path) -> bool:
    file = root / "AGENTS.md"
    return file.is_file() and f"{SHARED}/{MAP}".encode() in file.read_bytes()


def add_pointer(root: Path) -> bool:
    """Adds a line on the map to AGENTS.md. False where it has one."""
    file = Path(os.path.realpath(root / "AGENTS.md"))
    if not file.is_relative_to(root.resolve()) or file.suffix != ".md":
        raise Problem(f"AGENTS.md is a link to {file}. Add this line there yourself: {POINTER}")
    if has_pointer(root):
        return False
    contents.add_paragraph(file, POINTER)
    return True
