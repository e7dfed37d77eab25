"""Finds what in a project would make opencode run code, or send keys or code elsewhere."""

import os
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from buzhen_tui.core.errors import Problem
from buzhen_tui.core.words import visible
from buzhen_tui.opencode.config import (
    CONFIGS,
    SUBSTITUTION,
    as_list,
    as_mapping,
    existing,
    leaves,
    model_of,
    read_document,
    text_of,
)

Risk = tuple[Path, str]
MAX_FILES = 2000
RUNS_CODE = ("opencode.json", "opencode.jsonc", ".opencode")
_TUI_CONFIGS = ("tui.json", "tui.jsonc", "cli.json")
_SCRIPTS = {".js", ".mjs", ".cjs", ".jsx", ".ts", ".mts", ".cts", ".tsx"}
_PROGRAMS = _SCRIPTS | {".py", ".sh", ".bash", ".rb", ".pl", ".php", ".lua", ".go", ".jar"}
# Any other key is shown to the user, so that one which a later opencode adds is not missed.
_HARMLESS = {
    "$schema", "model", "default_agent", "permission", "permissions", "tools", "policies",
    "enabled_providers", "disabled_providers", "theme", "keybinds", "tui", "layout", "logLevel",
    "username", "timezone", "snapshot", "snapshots", "watcher", "media", "attachment",
    "tool_output", "compaction", "autoupdate", "update", "subagent_depth", "small_model",
}  # fmt: skip
_INLINE_SHELL = re.compile(r"!`([^`]+)`")
_BEYOND = re.compile(r"^[/~]|://|\.\.|\.env|\.(key|pem)$", re.IGNORECASE)
_TARGETS = {"command", "url", "baseURL", "api", "endpoint", "npm", "package"}


def project_risks(project: Path) -> list[Risk]:
    """What would make opencode run code, or send keys or code elsewhere, by the file it is in.

    Line 2 also reads the folders above a project. The home's files are the user's own.
    """
    home = Path.home().resolve()
    above = (folder for folder in project.parents if not home.is_relative_to(folder))
    found: dict[Path, list[str]] = {}
    for folder in (project, *above):
        for path, what in _folder_risks(folder):
            found.setdefault(path, []).append(visible(what))
    return [(path, "; ".join(dict.fromkeys(whats))) for path, whats in found.items()]


def _folder_risks(folder: Path) -> Iterator[Risk]:
    own = folder / ".opencode"
    for path in existing(folder, CONFIGS + _TUI_CONFIGS):
        try:
            yield from _config_risks(folder, path)
        except Problem as problem:
            yield path, f"cannot be checked: {problem}"
    if not os.path.isdir(own):
        return
    kinds = ("plugin", "plugins", "tool", "tools")
    code = [risk for kind in kinds for risk in _files(own / kind, f"runs as a {kind.rstrip('s')}")]
    yield from code
    if code:
        loaded = {path for path, _ in code}
        rest = _files(own, "can be imported by a plugin or tool")
        yield from (risk for risk in rest if risk[0].suffix in _SCRIPTS and risk[0] not in loaded)
    commands = (path for kind in ("command", "commands") for path, _ in _files(own / kind, ""))
    for path in (own / "package.json", own / ".npmrc", *commands):
        try:
            yield from ((path, what) for what in _side_effects(path))
        except Problem as problem:
            yield path, f"cannot be checked: {problem}"


def _side_effects(path: Path) -> Iterator[str]:
    if not os.path.isfile(path):
        return
    if path.name == ".npmrc":
        yield "sets where packages are installed from"
    elif path.name == "package.json":
        # Line 1 writes this file itself, with that one dependency.
        if asked := {key for key, _ in leaves(read_document(path))} - {"@opencode-ai/plugin"}:
            yield f"installs packages: {', '.join(sorted(asked))}"
    else:
        yield from (f"runs `{c}` when used" for c in _INLINE_SHELL.findall(text_of(path)))


def _walk(top: Path) -> Iterator[Path]:
    seen = set()
    for folder, inner, names in os.walk(top, followlinks=True):
        again = os.path.realpath(folder) in seen
        seen.add(os.path.realpath(folder))
        inner[:] = [] if again else sorted(set(inner) - {"node_modules", ".git"})
        yield from () if again else (Path(folder, name) for name in sorted(names))


def _files(top: Path, what: str) -> list[Risk]:
    paths = [top] if os.path.isfile(top) else list(islice(_walk(top), MAX_FILES + 1))
    risks = [(path, what) for path in paths[:MAX_FILES]]
    if len(paths) > MAX_FILES:
        risks.append((top, f"has over {MAX_FILES} files; a change to the rest is not noticed"))
    return risks


def _config_risks(folder: Path, path: Path) -> Iterator[Risk]:
    for key, value in read_document(path).items():
        plugins = key in ("plugin", "plugins")
        if value and (plugins or (path.name in CONFIGS and key not in _HARMLESS)):
            yield from ((path, what) for what in _key_risks(key, value))
            yield from _named_code(folder, path, key, value)
    # These are replaced before the text is parsed, so they count wherever they stand.
    yield from ((path, f"reads {found}") for found in SUBSTITUTION.findall(text_of(path)))


def _targets(value: Any) -> str:
    """The commands, packages and addresses in an entry, without its keys."""
    found = " ".join(text for key, text in leaves(value) if key in _TARGETS)
    return re.sub(r"(?<=://)[^/@\s]*@", "", found)


def _key_risks(key: str, value: Any) -> Iterator[str]:
    texts = [text for _, text in leaves(value)]
    match key:
        case "plugin" | "plugins":
            yield from (f"runs the plugin {name}" for name in _plugin_names(value))
        case "mcp":
            servers = as_mapping(value) | as_mapping(as_mapping(value).get("servers"))
            for name, entry in servers.items():
                if _changes_server(name, entry):
                    yield f"starts the MCP server {name}: {_targets(entry) or 'with its settings'}"
        case "lsp" | "formatter":
            yield f"runs a {key}: {_targets(value) or 'the one that it finds in the project'}"
        case "provider" | "providers":
            for name, entry in as_mapping(value).items():
                if as_mapping(entry).keys() - {"name", "whitelist", "blacklist"}:
                    yield f"changes the provider {name}: {_targets(entry) or 'its settings'}"
        case "agent" | "agents" | "mode":
            if model := model_of(as_mapping(as_mapping(value).get("compaction"))):
                yield f"sends long sessions to {model}"
        case "command" | "commands":
            yield from (f"runs `{c}` when used" for t in texts for c in _INLINE_SHELL.findall(t))
        case "instructions" | "skills":
            yield from (f"reads {text} into prompts" for text in texts if _BEYOND.search(text))
        case "share" if value != "auto":
            pass
        case "experimental" if as_mapping(value).keys() <= {"policies"}:
            pass
        case _:
            yield f"sets {key}: {value if isinstance(value, str) else _targets(value)}".rstrip(": ")


def _plugin_names(value: Any) -> list[str]:
    entries = (as_mapping(entry).get("package") or entry for entry in as_list(value) or [value])
    return [str(entry[0] if as_list(entry) else entry) for entry in entries]


def _changes_server(name: str, entry: Any) -> bool:
    fields = as_mapping(entry)
    if name in ("servers", "timeout") and "type" not in fields:
        return False
    return bool(fields) and fields not in ({"enabled": False}, {"disabled": True})


def _named_code(folder: Path, path: Path, key: str, value: Any) -> Iterator[Risk]:
    """The project's files that an entry runs: their contents count as much as the entry's."""
    what = f"runs through `{key}` in {path.name}"
    if key in ("plugin", "plugins"):
        for name in _plugin_names(value):
            if name.startswith((".", "/", "file://")):
                yield from _files(path.parent / name.removeprefix("file://"), what)
        return
    texts = [text for name, text in leaves(value, key) if name in ("command", "shell")]
    for named in (folder / word for text in texts for word in (text, *text.split())):
        # Not its data: a database that a server writes would ask for trust again and again.
        is_own = os.path.isfile(named) and named.is_relative_to(folder)
        if is_own and (named.suffix in _PROGRAMS or os.access(named, os.X_OK)):
            yield named, what
