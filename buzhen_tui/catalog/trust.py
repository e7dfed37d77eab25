"""What the user decided about a project's own configuration, for as long as it is unchanged.

Light to import: opencode's server does not start before this has been asked.
"""

import hashlib
import json
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

from buzhen_tui.catalog.files import SETTINGS, files_in, write
from buzhen_tui.core.places import Places

Choice = Literal["trust", "ignore"]
_FILE = "trust.json"


def own_risks(places: Places) -> list[tuple[Path, str]]:
    """The project's settings, agents and presets, each with what it changes."""
    own = places.shared
    files = [
        *filter(Path.exists, [own / SETTINGS]),
        *files_in(own, "agents"),
        *files_in(own, "presets"),
    ]
    if not files:
        return []
    from buzhen_tui.catalog.effects import described

    return [(path, what) for path in files if (what := described(path))]


def _digest(path: Path) -> bytes:
    try:
        if not path.is_file():  # a pipe would never end
            return b"no file"
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").digest()
    except OSError:
        return b"unreadable"


def fingerprint(paths: Iterable[Path]) -> str:
    """Changes when one of the files is added, removed, renamed or edited."""
    parts = (os.fsencode(path) + b"\0" + _digest(path) for path in sorted(set(paths)))
    return hashlib.sha256(b"\0".join(parts)).hexdigest()


def _decisions(places: Places) -> dict[str, Choice]:
    import msgspec

    try:
        return msgspec.json.decode((places.state / _FILE).read_bytes(), type=dict[str, Choice])
    except (OSError, msgspec.DecodeError):
        return {}  # so the user is asked again


def decision(places: Places, fingerprint: str) -> Choice | None:
    return _decisions(places).get(fingerprint)


def decide(places: Places, fingerprint: str, choice: Choice) -> None:
    """Earlier decisions are kept, so that switching between branches asks nothing twice."""
    write(places.state / _FILE, json.dumps(_decisions(places) | {fingerprint: choice}))
