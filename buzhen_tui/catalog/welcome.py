"""What the first start proposes, and saving the proposals that the user accepts."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

from msgspec import Struct

from buzhen_tui.catalog import settings
from buzhen_tui.catalog.agents import short
from buzhen_tui.catalog.catalog import Catalog
from buzhen_tui.core import words
from buzhen_tui.core.models import Model, base_of, provider_of
from buzhen_tui.core.places import Places

# By what a server or skill is called: who gets it, and whether that is safe to tick beforehand.
_ROLES = (
    (r"context7|(?<![a-z])docs?(?![a-z])|documentation|deepwiki|grep.?app", ("librarian",), True),
    (r"lsp|ast.?grep|language.?server", ("explorer", "oracle", "reviewer", "debugger"), True),
    (r"playwright|puppeteer|browser|chrome|figma|design|frontend", ("designer",), False),
    (r"", ("fixer",), False),
)


class Proposal(Struct, frozen=True):
    id: str
    group: str
    label: str
    ticked: bool
    change: dict[str, Any] = {}  # to the user's settings; its lists add to those that are there
    allow: tuple[str, ...] = ()  # for this project alone: elsewhere `make test` is other code


def proposals(
    catalog: Catalog,
    live: Sequence[Model],
    default: str | None,
    *,
    mcp: Sequence[str] = (),
    skills: Sequence[str] = (),
    commands: Sequence[str] = (),
    installed: Mapping[str, str | None] | None = None,
) -> list[Proposal]:
    return [
        *_tiers(catalog, live, default),
        *_handed(catalog, "mcp", "MCP servers", mcp),
        *_handed(catalog, "skills", "Skills", skills),
        *(
            Proposal(f"command:{command}", "Commands", f"Allow {command}", True, allow=(command,))
            for command in commands
        ),
        *_taken_over(catalog, live, default, installed or {}),
    ]


def _price(model: Model) -> float:
    return model.price.input + model.price.output if model.price else 0


def _priced(model: Model) -> str:
    return f"{model.id} ({words.price_in_full(model)})"


def _tiers(catalog: Catalog, live: Sequence[Model], default: str | None) -> Iterator[Proposal]:
    """Price stands for strength. The newest model on each side is taken, then the nearest."""
    own = next((model for model in live if model.id == base_of(default or "")), None)
    if not own or not _price(own) or catalog.preset.providers():
        return
    kin = [m for m in live if provider_of(m.id) == provider_of(own.id) and _price(m)]
    kin.sort(key=lambda model: (-model.released, abs(_price(model) - _price(own))))
    cheaper = next((model for model in kin if _price(model) < _price(own)), None)
    stronger = next((model for model in kin if _price(model) > _price(own)), None)
    for tier, model, use in (("fast", cheaper, "Search"), ("deep", stronger, "Plan and advise")):
        if model and not getattr(catalog.settings.models, tier):
            label, change = f"{use} with {_priced(model)}", {"models": {tier: [model.id]}}
            yield Proposal(f"tier:{tier}", "Models", label, model is cheaper, change)


def _handed(catalog: Catalog, key: str, group: str, names: Sequence[str]) -> Iterator[Proposal]:
    taken = {name for agent in catalog.agents.values() for name in getattr(agent, key)}
    for name in (name for name in names if name not in taken):
        _, roles, ticked = next(row for row in _ROLES if re.search(row[0], name.casefold()))
        change = {"agents": {role: {key: [name]} for role in roles}}
        yield Proposal(f"{key}:{name}", group, f"Give {name} to {', '.join(roles)}", ticked, change)


def _taken_over(
    catalog: Catalog,
    live: Sequence[Model],
    default: str | None,
    installed: Mapping[str, str | None],
) -> Iterator[Proposal]:
    by_id, spellings = {model.id: model for model in live}, catalog.spellings()
    for name, model in installed.items():
        agent = catalog.agents.get(spellings.get(short(name), ""))
        if agent and not agent.models and model and base_of(model) in by_id:
            role, same = short(name), provider_of(model) == provider_of(default or "")
            label = f"Keep {role} on {_priced(by_id[base_of(model)])}"
            change = {"agents": {role: {"models": [model]}}}
            yield Proposal(f"agent:{role}", "Your Bu Zhen agents", label, same, change)


def _add(changes: dict[str, Any], change: dict[str, Any], stated: dict[str, Any]) -> None:
    for key, value in change.items():
        if isinstance(value, dict):
            _add(changes.setdefault(key, {}), value, stated.get(key, {}))
        else:
            changes[key] = list(dict.fromkeys([*changes.get(key, stated.get(key, ())), *value]))


def accept(places: Places, offered: Sequence[Proposal], ids: Collection[str]) -> list[str]:
    """Saves the chosen settings, and returns the command patterns to allow in this project."""
    chosen = [proposal for proposal in offered if proposal.id in ids]
    changes: dict[str, Any] = {}
    for proposal in chosen:
        _add(changes, proposal.change, settings.stated(places.config))
    settings.update(places, changes)
    return [pattern for proposal in chosen for pattern in proposal.allow]
