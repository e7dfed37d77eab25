"""The part of a project's opencode config that still applies when the user ignores the rest."""

from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from buzhen_tui.opencode.config import (
    SUBSTITUTION,
    Rule,
    as_list,
    as_mapping,
    leaves,
    model_of,
    project_configs,
    read_document,
)

_LINE_1_ACTIONS = {"shell": "bash", "subagent": "task", "write": "edit", "patch": "edit"}
_NO_PATTERNS = {"webfetch", "websearch", "question", "todowrite", "doom_loop"}  # on line 1


def kept_when_ignored(project: Path) -> dict[str, Any]:
    """What must still apply without the project's config, in the form that both lines read."""
    kept: dict[str, Any] = {}
    rules: list[Rule] = []
    for document in map(read_document, project_configs(project)):
        rules += _rules(document)
        _keep_providers(kept, document)
        if (model := model_of(document)) and not SUBSTITUTION.search(model):
            kept["model"] = model
    permission = _restrictions(rules)
    return kept | ({"permission": permission} if permission else {})


def _statements(listed: Any) -> list[Rule]:
    entries = map(as_mapping, as_list(listed))
    found = [(str(e.get("action")), str(e.get("resource")), str(e.get("effect"))) for e in entries]
    return [rule for rule in found if not SUBSTITUTION.search(" ".join(rule))]


def _policies(document: dict[str, Any], action: str) -> list[tuple[str, str]]:
    both = (as_mapping(document.get("experimental")).get("policies"), document.get("policies"))
    return [(r, effect) for listed in both for a, r, effect in _statements(listed) if a == action]


def _rules(document: dict[str, Any]) -> list[Rule]:
    def by_pattern(value: Any) -> dict[str, Any]:
        return {"*": value} if isinstance(value, str) else as_mapping(value)

    rules = [
        (tool, "*", "deny") for tool, on in as_mapping(document.get("tools")).items() if not on
    ]
    for action, patterns in by_pattern(document.get("permission")).items():
        rules += [(action, resource, effect) for resource, effect in by_pattern(patterns).items()]
    rules += _statements(document.get("permissions"))
    for resource, effect in _policies(document, "tool.use"):
        action, _, pattern = resource.partition(":")
        rules.append((action, pattern or "*", effect))
    # The fragment passes through opencode's substitution too.
    plain = (rule for rule in rules if not SUBSTITUTION.search(f"{rule[0]} {rule[1]}"))
    return [(_LINE_1_ACTIONS.get(a, a), resource, effect) for a, resource, effect in plain]


def _covers(wide: Rule, narrow: Rule) -> bool:
    return all(fnmatchcase(narrow[i], wide[i].replace("[", "[[]")) for i in (0, 1))


def _restrictions(rules: list[Rule]) -> dict[str, Any]:
    """An `allow` could lift the user's own deny. As an exception to a deny it becomes `ask`."""
    kept: list[Rule] = []
    for rule in rules:
        if rule[2] in ("deny", "ask"):
            kept = [*(old for old in kept if not _covers(rule, old)), rule]
        elif any(old[2] == "deny" and _covers(old, rule) for old in kept):
            kept.append((rule[0], rule[1], "ask"))
    grouped: dict[str, dict[str, str]] = {}
    for action, resource, effect in kept:
        grouped.setdefault(action, {})[resource] = effect
    return {
        action: max(effects.values()) if action in _NO_PATTERNS else effects  # deny beats ask
        for action, effects in grouped.items()
    }


def _keep_providers(kept: dict[str, Any], document: dict[str, Any]) -> None:
    for key in ("enabled_providers", "disabled_providers"):
        if key in document:
            kept[key] = [p for _, p in leaves(document[key]) if not SUBSTITUTION.search(p)]
    for provider, effect in _policies(document, "provider.use"):
        if (provider, effect) == ("*", "deny"):
            kept["enabled_providers"] = []
        elif effect == "deny":
            kept.setdefault("disabled_providers", []).append(provider)
        elif "enabled_providers" in kept:
            kept["enabled_providers"].append(provider)
