"""What the user decided about a project's own configuration, for as long as it is unchanged."""

import hashlib
import json
import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, Literal

import msgspec

from buzhen_tui.catalog import settings
from buzhen_tui.catalog.agents import load_agents, short
from buzhen_tui.catalog.files import BUNDLED, files_in, write
from buzhen_tui.catalog.presets import load_preset
from buzhen_tui.core.errors import Problem
from buzhen_tui.core.places import Places
from buzhen_tui.core.words import visible

Choice = Literal["trust", "ignore"]
_FILE = "trust.json"
_RIGHTS = ("mode", "tools", "mcp", "skills", "models")
_LIMITS = ("tokens", "minutes", "run_tokens", "run_minutes")


def own_risks(places: Places) -> list[tuple[Path, str]]:
    """The project's settings, agents and presets, each with what it changes."""
    config = places.shared / settings.FILE
    found = [(config, _settings)] if config.exists() else []
    found += [(path, _agent) for path in files_in(places.shared, "agents")]
    found += [(path, _preset) for path in files_in(places.shared, "presets")]
    return [(path, what) for path, describe in found if (what := _described(describe, path))]


def _described(describe: Callable[[Path], str], path: Path) -> str:
    try:
        return visible(describe(path))
    except Problem as problem:
        return visible(f"cannot be used: {problem}")


def _facts(values: dict[str, Any], prefix: str = "") -> Iterator[str]:
    for key, value in values.items():
        if isinstance(value, dict):
            yield from _facts(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}: {json.dumps(value, ensure_ascii=False)}"


def _settings(path: Path) -> str:
    stated = settings.stated(path.parent)
    facts = list(_facts({key: stated[key] for key in stated if key not in settings.USER_ONLY}))
    facts += [f"{key} (no effect in a project)" for key in stated if key in settings.USER_ONLY]
    return f"sets {'; '.join(facts)}" if facts else ""


def _agent(path: Path) -> str:
    ours = [p for p in files_in(BUNDLED, "agents") if short(p.stem) == short(path.stem)]
    (agent,) = load_agents([*ours, path]).values()
    facts = _facts({key: getattr(agent, key) for key in _RIGHTS + _LIMITS if getattr(agent, key)})
    return f"{'overrides' if ours else 'adds'} the agent {agent.name}, with {'; '.join(facts)}"


def _preset(path: Path) -> str:
    return f"the preset {path.stem} sends code to {', '.join(load_preset(path).providers())}"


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
    try:
        return msgspec.json.decode((places.state / _FILE).read_bytes(), type=dict[str, Choice])
    except (OSError, msgspec.DecodeError):
        return {}  # so the user is asked again


def decision(places: Places, fingerprint: str) -> Choice | None:
    return _decisions(places).get(fingerprint)


def decide(places: Places, fingerprint: str, choice: Choice) -> None:
    """Earlier decisions are kept, so that switching between branches asks nothing twice."""
    write(places.state / _FILE, json.dumps(_decisions(places) | {fingerprint: choice}))
