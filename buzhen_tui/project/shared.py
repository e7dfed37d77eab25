"""The files under `.bu-zhen/`, which are meant for people."""

import json
import os
import re
import threading
import unicodedata
from datetime import datetime
from itertools import chain, count
from pathlib import Path
from typing import Any

from buzhen_tui.core.errors import Problem
from buzhen_tui.core.words import gist, plain
from buzhen_tui.project import contents

FORMAT = 1
_IGNORE = """\
# Settings, agents, presets, plans and the code map are worth committing. The rest is local.
/*
!/config.yaml
!/agents/
!/presets/
!/plans/
!/deepwork/
!/codemap.*
"""
_OURS = "buzhen_tui"  # the key that marks our boulder.json, and holds its format
_REFUSED_KEYS = ("__proto__", "prototype", "constructor")  # they poison JavaScript readers
_NOTE = re.compile(r"^(?=## \[)", re.MULTILINE)


def slug(text: str) -> str:
    """A safe file name, in the letters of any language."""
    words = re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", plain(text[:400])).lower())
    return "-".join(words)[:48].rstrip("-") or "untitled"


def unused(file: Path) -> Path:
    """With a number added, where the name is taken."""
    numbered = (file.with_stem(f"{file.stem}-{n}") for n in count(2))
    return next(name for name in chain([file], numbered) if not os.path.lexists(name))


def _now() -> str:
    return datetime.now().astimezone().isoformat(timespec="seconds")


def _encoded(text: str) -> bytes:
    return text.encode(errors="backslashreplace")


class Shared:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._lock = threading.RLock()

    def save(self, relative: str, text: str, *, fresh: bool = False) -> Path:
        """With `fresh`, a number is added to a name that is taken."""
        with self._lock:
            file = unused(self._path(relative)) if fresh else self._path(relative)
            self._write(file, _encoded(text), append=False)
            return file

    def read(self, relative: str) -> str:
        """Empty where there is no such file."""
        file = self._path(relative)
        return file.read_text("utf-8-sig", errors="replace") if file.is_file() else ""

    def audit(self, **fields: object) -> None:
        line = json.dumps({"v": FORMAT, "time": _now(), **fields}, ensure_ascii=False, default=str)
        self._write(self._path("audit.jsonl"), _encoded(f"{line}\n"), append=True)

    def note(self, notepad: str, task: str, text: str) -> None:
        # Escaped, so that a note cannot pass for another task's.
        body = _NOTE.sub(r"\\", plain(text).strip())
        entry = f"## [{_now()}] Task: {gist(task)}\n\n{body}\n\n"
        self._write(self._path(_notes(notepad)), _encoded(entry), append=True)

    def digest(self, notepad: str, max_chars: int = 2000) -> str:
        """The latest notes that fit, oldest first."""
        kept = ""
        for note in reversed(_NOTE.split(self.read(_notes(notepad)))):
            if len(note) + len(kept) > max_chars:
                return kept.strip() or f"{note[: max_chars - 1]}…"[:max_chars]
            kept = note + kept
        return kept.strip()

    def export_boulder(self, data: dict[str, Any]) -> None:
        _refuse_keys(data)
        with self._lock:
            if (old := self.read("boulder.json")) and not old.startswith(f'{{\n  "{_OURS}"'):
                self.save("boulder.backup.json", old, fresh=True)
            text = json.dumps({_OURS: FORMAT, **data}, ensure_ascii=False, indent=2)
            self.save("boulder.json", f"{text}\n")

    def _path(self, relative: str) -> Path:
        file = self.folder / relative
        if os.path.isabs(relative) or ".." in file.parts[len(self.folder.parts) :]:
            raise Problem(f"{relative!r} is not a name inside {self.folder}.")
        # A link could come with a cloned repository, and lead to a secret or into `.git`.
        real = Path(os.path.realpath(file))
        if not real.is_relative_to(self.folder.parent.resolve() / self.folder.name):
            raise Problem(f"{file} is behind a link that leads to {real}. Remove the link.")
        return file

    def _write(self, file: Path, data: bytes, *, append: bool) -> None:
        try:
            with self._lock:
                if not os.path.lexists(ignore := self.folder / ".gitignore"):
                    contents.write(ignore, _IGNORE.encode())
                if append:
                    _append(file, data)
                else:
                    contents.write(file, data)
        except OSError as error:
            raise Problem(f"{file} cannot be written: {error.strerror}.") from None


def _notes(notepad: str) -> str:
    return f"notepads/{slug(notepad)}/notes.md"


def _append(file: Path, data: bytes) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    with file.open("a+b") as stream:
        size = stream.tell()
        # A line that a crash cut short must not spoil the next one.
        torn = size and os.pread(stream.fileno(), 1, size - 1) != b"\n"
        stream.write(b"\n" + data if torn else data)


def _refuse_keys(value: object) -> None:
    if isinstance(value, dict):
        for key in _REFUSED_KEYS:
            if key in value:
                raise Problem(f"boulder.json cannot hold the key {key!r}. Rename that task.")
        value = list(value.values())
    if isinstance(value, list | tuple):
        for item in value:
            _refuse_keys(item)
