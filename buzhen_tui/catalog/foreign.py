"""Reads opencode's own agent files, of either line, granting no more than they state."""

import re
from fnmatch import fnmatchcase
from typing import Any, Literal

import yaml

from buzhen_tui.catalog.schema import Document
from buzhen_tui.catalog.settings import Temperature
from buzhen_tui.catalog.tools import NETWORK, READING, TOOLS, WRITING, Tool
from buzhen_tui.core.records import Mode

Rules = list[tuple[str, str, str]]  # action, resource and effect; the last match wins
Effect = Literal["allow", "ask", "deny"]

_MODES = ("primary", "subagent", "all")
_THEIR_KEYS = {
    "model", "variant", "permission", "permissions", "disable", "hidden", "color", "steps",
    "maxSteps", "top_p", "options", "request", "name",
}  # fmt: skip
_CARRIED: dict[str, tuple[str, Any]] = {
    "description": ("description", str),
    "temperature": ("temperature", Temperature),
    "disable": ("disabled", bool),
    "disabled": ("disabled", bool),
}
_ACTIONS = {
    "write": ("write", "edit"),
    "shell": ("shell", "bash"),
    "delegate": ("task", "subagent"),
    "follow_up": ("task", "subagent"),
    "note": (),
}
# The guard already keeps every agent from these, so a rule about them need not cost the tool.
_SECRET = r"\.env(\*|\.\*)?|\*\.env(\.\*)?|\*\.(key|pem)"
_GUARDED = {
    "read": re.compile(rf"(\*\*?/)?({_SECRET})"),
    "edit": re.compile(rf"(\*\*?/|~/)?({_SECRET}|\.(git|ssh|aws)(/\*\*?)?)"),
}


def read(document: Document) -> tuple[dict[str, Any], Rules] | None:
    """The values that carry over, and the rules; None for a file in our own format."""
    nodes = {key: pair[1] for key, pair in document.pairs(document.root(), "front matter").items()}
    mode = nodes["mode"].value if "mode" in nodes else None
    switches = isinstance(nodes.get("tools"), yaml.MappingNode)
    ours = mode in ("read", "plan", "write") or nodes.keys() & {"tier", "network", "models"}
    if ours or not (mode in _MODES or switches or nodes.keys() & _THEIR_KEYS):
        return None
    values = {
        field: document.value(nodes[key], kind, key)
        for key, (field, kind) in _CARRIED.items()
        if key in nodes
    }
    if "model" in nodes:
        named = (document.value(nodes[k], str, k) for k in ("model", "variant") if k in nodes)
        values["models"] = ["#".join(named)]
    return values, _rules(document, nodes)


def _rules(document: Document, nodes: dict[str, yaml.Node]) -> Rules:
    rules: Rules = []
    if "tools" in nodes:
        switches = document.value(nodes["tools"], dict[str, bool], "tools")
        rules += [(tool, "*", "allow" if on else "deny") for tool, on in switches.items()]
    if "permission" in nodes:
        for action, node in _by_pattern(document, nodes["permission"]).items():
            for resource, effect in _by_pattern(document, node).items():
                rules.append((action, resource, document.value(effect, Effect, "permission")))
    if "permissions" in nodes:
        listed = document.value(nodes["permissions"], tuple[dict[str, str], ...], "permissions")
        rules += [(r.get("action", "*"), r.get("resource", "*"), r.get("effect")) for r in listed]
    return rules


def _by_pattern(document: Document, node: yaml.Node) -> dict[str, yaml.Node]:
    if isinstance(node, yaml.ScalarNode):
        return {"*": node}
    return {key: pair[1] for key, pair in document.pairs(node, "permission").items()}


def _granted(rules: Rules, tool: str, granted: bool) -> bool:
    """A tool that is limited in a way that an agent here cannot express is withheld whole."""
    guarded = _GUARDED.get("edit" if tool in WRITING else "read" if tool in READING else "")
    if tool == "write" and ("write", "*", "deny") in rules:
        return False
    for action, resource, effect in rules:
        if not any(fnmatchcase(name, action) for name in _ACTIONS.get(tool, (tool,))):
            continue
        if resource in ("*", "**"):
            granted = effect == "allow"
        elif effect != "allow" and not (guarded and guarded.fullmatch(resource)):
            granted = False
    return granted


def rights(rules: Rules, base: tuple[Mode, tuple[Tool, ...]] | None) -> dict[str, Any]:
    """The mode, network and tools. A file that overrides an agent can only narrow it."""
    if base:
        mode, tools = base[0], [tool for tool in base[1] if _granted(rules, tool, True)]
    else:
        possible = READING | WRITING | NETWORK | {"shell", "question"}
        mode = "write"
        tools = [t for t in TOOLS if t in possible and _granted(rules, t, t in READING)]
    return {
        "mode": mode if WRITING.intersection(tools) else "read",
        "network": bool(NETWORK.intersection(tools)),
        "tools": tools,
    }
