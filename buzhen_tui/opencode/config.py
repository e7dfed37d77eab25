"""Reads opencode's configuration files, of either line, without starting opencode."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any

from buzhen_tui.core.errors import Problem
from buzhen_tui.core.words import visible

Risk = tuple[Path, str]
Rule = tuple[str, str, str]  # action, resource, effect

MAX_BYTES = 2**20
MAX_FILES = 2000
RUNS_CODE = ("opencode.json", "opencode.jsonc", ".opencode")
AGENT_FOLDERS = ("agents", "agent")
MARK = "# Written by `buzhen-tui install`:"
_CONFIGS = ("opencode.json", "opencode.jsonc")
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
_SUBSTITUTION = re.compile(r"\{(?:env|file):[^}]{0,200}\}?")
_INLINE_SHELL = re.compile(r"!`([^`]+)`")
_BEYOND = re.compile(r"^[/~]|://|\.\.|\.env|\.(key|pem)$", re.IGNORECASE)
_TARGETS = {"command", "url", "baseURL", "api", "endpoint", "npm", "package"}
_LINE_1_ACTIONS = {"shell": "bash", "subagent": "task", "write": "edit", "patch": "edit"}
_NO_PATTERNS = {"webfetch", "websearch", "question", "todowrite", "doom_loop"}  # on line 1


def folders(env: Mapping[str, str]) -> tuple[Path, Path, Path]:
    """opencode's config, data and state folders. It follows XDG on macOS too."""
    home = Path(env.get("HOME") or Path.home())

    def folder(kind: str, usual: str) -> Path:
        return Path(env.get(f"XDG_{kind}_HOME") or home / usual) / "opencode"

    config = Path(env.get("OPENCODE_CONFIG_DIR") or folder("CONFIG", ".config"))
    return config, folder("DATA", ".local/share"), folder("STATE", ".local/state")


def text_of(path: Path) -> str:
    try:
        if not path.is_file() or path.stat().st_size > MAX_BYTES:
            raise Problem(f"{path} is not a file of at most 1 MB. Fix or remove it.")
        return path.read_text(encoding="utf-8-sig", errors="replace")
    except OSError as error:
        raise Problem(f"{path} cannot be read: {error.strerror}. Fix or remove it.") from None


@lru_cache(maxsize=32)
def parse(text: str, place: str) -> dict[str, Any]:
    """A config's JSONC. The result is shared: do not change it."""
    import pyjson5

    try:
        # To JSON5 these two end a comment; to opencode they do not.
        return _mapping(pyjson5.decode(re.sub("[\u2028\u2029]", " ", text))) if text.strip() else {}
    except pyjson5.Json5DecoderException as error:
        near = re.search(r"near (\d+)", str(error.message))
        line = text.count("\n", 0, int(near[1]) - 1 if near else None) + 1
        raise Problem(f"{place} is not valid JSONC (line {line}). Correct it.") from None


def _document(path: Path) -> dict[str, Any]:
    return parse(text_of(path), str(path))


def _mapping(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _items(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def _leaves(value: Any, key: str = "") -> Iterator[tuple[str, str]]:
    """Every string below `value`, with its nearest key."""
    if isinstance(value, str):
        yield key, value
    for name, inner in [*_mapping(value).items(), *((key, item) for item in _items(value))]:
        yield from _leaves(inner, name)


def _existing(folder: Path, names: tuple[str, ...]) -> list[Path]:
    return [p for top in ("", ".opencode") for n in names if os.path.exists(p := folder / top / n)]


def _project_configs(project: Path) -> list[Path]:
    """The nearest last."""
    return [path for f in (*reversed(project.parents), project) for path in _existing(f, _CONFIGS)]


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
    for path in _existing(folder, _CONFIGS + _TUI_CONFIGS):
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
        if asked := {key for key, _ in _leaves(_document(path))} - {"@opencode-ai/plugin"}:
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
    for key, value in _document(path).items():
        plugins = key in ("plugin", "plugins")
        if value and (plugins or (path.name in _CONFIGS and key not in _HARMLESS)):
            yield from ((path, what) for what in _key_risks(key, value))
            yield from _named_code(folder, path, key, value)
    # These are replaced before the text is parsed, so they count wherever they stand.
    yield from ((path, f"reads {found}") for found in _SUBSTITUTION.findall(text_of(path)))


def _targets(value: Any) -> str:
    """The commands, packages and addresses in an entry, without its keys."""
    found = " ".join(text for key, text in _leaves(value) if key in _TARGETS)
    return re.sub(r"(?<=://)[^/@\s]*@", "", found)


def _key_risks(key: str, value: Any) -> Iterator[str]:
    texts = [text for _, text in _leaves(value)]
    match key:
        case "plugin" | "plugins":
            yield from (f"runs the plugin {name}" for name in _plugin_names(value))
        case "mcp":
            servers = _mapping(value) | _mapping(_mapping(value).get("servers"))
            for name, entry in servers.items():
                if _changes_server(name, entry):
                    yield f"starts the MCP server {name}: {_targets(entry) or 'with its settings'}"
        case "lsp" | "formatter":
            yield f"runs a {key}: {_targets(value) or 'the one that it finds in the project'}"
        case "provider" | "providers":
            for name, entry in _mapping(value).items():
                if _mapping(entry).keys() - {"name", "whitelist", "blacklist"}:
                    yield f"changes the provider {name}: {_targets(entry) or 'its settings'}"
        case "agent" | "agents" | "mode":
            if model := _model_of(_mapping(_mapping(value).get("compaction"))):
                yield f"sends long sessions to {model}"
        case "command" | "commands":
            yield from (f"runs `{c}` when used" for t in texts for c in _INLINE_SHELL.findall(t))
        case "instructions" | "skills":
            yield from (f"reads {text} into prompts" for text in texts if _BEYOND.search(text))
        case "share" if value != "auto":
            pass
        case "experimental" if _mapping(value).keys() <= {"policies"}:
            pass
        case _:
            yield f"sets {key}: {value if isinstance(value, str) else _targets(value)}".rstrip(": ")


def _plugin_names(value: Any) -> list[str]:
    entries = (_mapping(entry).get("package") or entry for entry in _items(value) or [value])
    return [str(entry[0] if _items(entry) else entry) for entry in entries]


def _changes_server(name: str, entry: Any) -> bool:
    fields = _mapping(entry)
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
    texts = [text for name, text in _leaves(value, key) if name in ("command", "shell")]
    for named in (folder / word for text in texts for word in (text, *text.split())):
        # Not its data: a database that a server writes would ask for trust again and again.
        is_own = os.path.isfile(named) and named.is_relative_to(folder)
        if is_own and (named.suffix in _PROGRAMS or os.access(named, os.X_OK)):
            yield named, what


def kept_when_ignored(project: Path) -> dict[str, Any]:
    """What must still apply without the project's config, in the form that both lines read."""
    kept: dict[str, Any] = {}
    rules: list[Rule] = []
    for document in map(_document, _project_configs(project)):
        rules += _rules(document)
        _keep_providers(kept, document)
        if (model := _model_of(document)) and not _SUBSTITUTION.search(model):
            kept["model"] = model
    permission = _restrictions(rules)
    return kept | ({"permission": permission} if permission else {})


def _statements(listed: Any) -> list[Rule]:
    entries = map(_mapping, _items(listed))
    found = [(str(e.get("action")), str(e.get("resource")), str(e.get("effect"))) for e in entries]
    return [rule for rule in found if not _SUBSTITUTION.search(" ".join(rule))]


def _policies(document: dict[str, Any], action: str) -> list[tuple[str, str]]:
    both = (_mapping(document.get("experimental")).get("policies"), document.get("policies"))
    return [(r, effect) for listed in both for a, r, effect in _statements(listed) if a == action]


def _rules(document: dict[str, Any]) -> list[Rule]:
    def by_pattern(value: Any) -> dict[str, Any]:
        return {"*": value} if isinstance(value, str) else _mapping(value)

    rules = [(tool, "*", "deny") for tool, on in _mapping(document.get("tools")).items() if not on]
    for action, patterns in by_pattern(document.get("permission")).items():
        rules += [(action, resource, effect) for resource, effect in by_pattern(patterns).items()]
    rules += _statements(document.get("permissions"))
    for resource, effect in _policies(document, "tool.use"):
        action, _, pattern = resource.partition(":")
        rules.append((action, pattern or "*", effect))
    # The fragment passes through opencode's substitution too.
    plain = (rule for rule in rules if not _SUBSTITUTION.search(f"{rule[0]} {rule[1]}"))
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
            kept[key] = [p for _, p in _leaves(document[key]) if not _SUBSTITUTION.search(p)]
    for provider, effect in _policies(document, "provider.use"):
        if (provider, effect) == ("*", "deny"):
            kept["enabled_providers"] = []
        elif effect == "deny":
            kept.setdefault("disabled_providers", []).append(provider)
        elif "enabled_providers" in kept:
            kept["enabled_providers"].append(provider)


def _model_of(entry: dict[str, Any]) -> str | None:
    model = entry.get("model")
    if isinstance(model, dict):
        entry, model = model, f"{model.get('providerID')}/{model.get('model')}"
    if not isinstance(model, str):
        return None
    return f"{model}#{entry['variant']}" if entry.get("variant") and "#" not in model else model


def _readable(paths: Iterable[Path]) -> Iterator[dict[str, Any]]:
    for path in paths:
        with suppress(Problem):  # missing, or broken, which opencode itself reports
            yield _document(path)


def files(project: Path, env: Mapping[str, str]) -> list[Path]:
    """Every config file that a line may read there, the weakest first. Some do not exist."""
    tops = dict.fromkeys([folders({**env, "OPENCODE_CONFIG_DIR": ""})[0], folders(env)[0]])
    paths = [top / name for top in tops for name in ("config.json", *_CONFIGS)]
    paths += [Path(env.get("HOME", "/"), ".opencode", name) for name in _CONFIGS]
    paths += [Path(env["OPENCODE_CONFIG"])] if env.get("OPENCODE_CONFIG") else []
    return paths + ([] if env.get("OPENCODE_DISABLE_PROJECT_CONFIG") else _project_configs(project))


def stamp(project: Path, env: Mapping[str, str]) -> list[tuple[Path, int]]:
    """Changes with the files that a server reads only as it starts."""
    paths = [*files(project, env), project / "AGENTS.md", folders(env)[0] / "AGENTS.md"]
    return [(path, path.stat().st_mtime_ns) for path in paths if os.path.exists(path)]


def _in_force(project: Path, env: Mapping[str, str]) -> list[dict[str, Any]]:
    inline = parse(env.get("OPENCODE_CONFIG_CONTENT", ""), "OPENCODE_CONFIG_CONTENT")
    return [*_readable(files(project, env)), inline]


def key_variables(project: Path, env: Mapping[str, str]) -> set[str]:
    """The environment variables from which a config takes a provider's or a server's key."""
    sections = (d.get(k) for d in _in_force(project, env) for k in ("provider", "providers", "mcp"))
    named: set[str] = set()
    for key, text in (leaf for section in sections for leaf in _leaves(section)):
        named.update([text] if key == "env" else re.findall(r"\{env:(\w+)\}", text))
    return named - {"HOME", "PATH", "USER"}


def readable_folders(env: Mapping[str, str]) -> list[Path]:
    """Within opencode's own folders: the whole of long tool results, and the skills' files."""
    config, data, _ = folders(env)
    return [data / "tool-output", data / "shell", config / "skills", config / "skill"]


def models_with_temperature(project: Path, env: Mapping[str, str]) -> set[str]:
    """The models that a config declares, in line 1's form, as taking a temperature."""
    declared = {
        f"{provider}/{model}": fields["temperature"]
        for document in _in_force(project, env)
        for provider, entry in _mapping(document.get("provider")).items()
        for model, fields in _mapping(_mapping(entry).get("models")).items()
        if "temperature" in _mapping(fields)
    }
    return {model for model, takes in declared.items() if takes}


def installed_agents(env: Mapping[str, str]) -> dict[str, str | None]:
    """The bz-* agents that the user installed by other means than `install`, with their models."""
    config = folders(env)[0]
    found: dict[str, str | None] = {}
    for document in _readable(config / name for name in _CONFIGS):
        entries = _mapping(document.get("agent")) | _mapping(document.get("agents"))
        found |= {name: _model_of(_mapping(entry)) for name, entry in entries.items()}
    for path in sorted(p for name in AGENT_FOLDERS for p in (config / name).glob("bz-*.md")):
        with suppress(Problem):
            if MARK not in (text := text_of(path)):
                # opencode accepts front matter that is not strictly YAML.
                head = text.partition("\n---")[0]
                fields = re.findall(r"""(?m)^(model|variant):[ \t]*["']?([^\s"']+)""", head)
                found[path.stem] = _model_of(dict(fields)) or found.get(path.stem)
    return {name: model for name, model in found.items() if name.startswith("bz-")}
