"""What a project's own settings file, agent or preset would change, in words for the user."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from buzhen_tui.catalog import settings
from buzhen_tui.catalog.agents import load_agents, short
from buzhen_tui.catalog.files import BUNDLED, files_in
from buzhen_tui.catalog.presets import load_preset
from buzhen_tui.core.errors import Problem
from buzhen_tui.core.words import visible

_RIGHTS = ("mode", "tools", "mcp", "skills", "models")
_LIMITS = ("tokens", "minutes", "run_tokens", "run_minutes")


def described(path: Path) -> str:
    """Nothing, where it changes nothing."""
    describe = {"agents": _agent, "presets": _preset}.get(path.parent.name, _settings)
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
