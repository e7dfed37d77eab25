"""Finds and reads the files that the catalog is made of."""

import shutil
from collections.abc import Callable
from functools import lru_cache, wraps
from pathlib import Path
from stat import S_ISREG
from typing import TypeVar

from buzhen_tui.core.errors import Problem
from buzhen_tui.core.places import Places

T = TypeVar("T")
MAX_BYTES = 2**20
SETTINGS = "config.yaml"
SUFFIXES = {"agents": (".md",), "presets": (".yaml", ".yml", ".json", ".jsonc")}

_PACKAGE = Path(__file__).resolve().parents[1]
BUNDLED = _PACKAGE / "bundled" if (_PACKAGE / "bundled").is_dir() else _PACKAGE.parent


def layers(places: Places, *, trusted: bool) -> list[Path]:
    """The folders that hold the user's own files. A later one overrides an earlier one."""
    return [places.config, places.shared] if trusted else [places.config]


def files_in(layer: Path, kind: str) -> list[Path]:
    return sorted(
        path
        for path in (layer / kind).glob("[!.]*")
        if path.suffix.lower() in SUFFIXES[kind] and path.stem.lower() != "readme"
    )


def read(path: Path, limit: int = MAX_BYTES) -> str:
    try:
        found = path.stat()
        if not S_ISREG(found.st_mode):
            raise Problem(f"{path} is not a file. Move it away.")
        if found.st_size > limit:
            raise Problem(f"{path} is over the limit of {limit:,} bytes. Make it smaller.")
        # A no-break space comes with text pasted from the web, and spoils a key or a command.
        return path.read_text(encoding="utf-8-sig").replace("\xa0", " ")
    except UnicodeDecodeError:
        raise Problem(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except OSError as error:
        raise Problem(f"{path} cannot be read: {error.strerror}. Fix or remove it.") from None


def write(path: Path, text: str) -> None:
    """All or nothing, through a symlink, and with the permissions that the file has."""
    path = path.resolve()
    draft = path.with_name(f".{path.name}.new")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.write_text(text, encoding="utf-8")
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)
    except OSError as error:
        raise Problem(f"{path} cannot be written: {error.strerror}. Fix that and retry.") from None


def parsed(parse: Callable[[Path, str], T]) -> Callable[[Path], T]:
    """Reads a file each time, and parses it only when its text is new. Do not change the result.

    A modification time would miss an edit made within the clock's resolution.
    """
    remembered = lru_cache(maxsize=256)(parse)
    return wraps(parse)(lambda path: remembered(path, read(path)))
