"""Reads opencode's configuration files, of either line, without starting opencode."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

from buzhen_tui.core.errors import Problem

Rule = tuple[str, str, str]  # action, resource, effect

MAX_BYTES = 2**20
AGENT_FOLDERS = ("agents", "agent")
MARK = "# Written by `buzhen-tui install`:"
CONFIGS = ("opencode.json", "opencode.jsonc")
SUBSTITUTION = re.compile(r"\{(?:env|file):[^}]{0,200}\}?")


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
        return (
            as_mapping(pyjson5.decode(re.sub("[\u2028\u2029]", " ", text))) if text.strip() else {}
        )
    except pyjson5.Json5DecoderException as error:
        near = re.search(r"near (\d+)", str(error.message))
        line = text.count("\n", 0, int(near[1]) - 1 if near else None) + 1
        raise Problem(f"{place} is not valid JSONC (line {line}). Correct it.") from None


def read_document(path: Path) -> dict[str, Any]:
    return parse(text_of(path), str(path))


def as_mapping(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def leaves(value: Any, key: str = "") -> Iterator[tuple[str, str]]:
    """Every string below `value`, with its nearest key."""
    if isinstance(value, str):
        yield key, value
    for name, inner in [*as_mapping(value).items(), *((key, item) for item in as_list(value))]:
        yield from leaves(inner, name)


def existing(folder: Path, names: tuple[str, ...]) -> list[Path]:
    return [p for top in ("", ".opencode") for n in names if os.path.exists(p := folder / top / n)]


def project_configs(project: Path) -> list[Path]:
    """The nearest last."""
    return [path for f in (*reversed(project.parents), project) for path in existing(f, CONFIGS)]


def model_of(entry: dict[str, Any]) -> str | None:
    model = entry.get("model")
    if isinstance(model, dict):
        entry, model = model, f"{model.get('providerID')}/{model.get('model')}"
    if not isinstance(model, str):
        return None
    return f"{model}#{entry['variant']}" if entry.get("variant") and "#" not in model else model


def _readable(paths: Iterable[Path]) -> Iterator[dict[str, Any]]:
    for path in paths:
        with suppress(Problem):  # missing, or broken, which opencode itself reports
            yield read_document(path)


def files(project: Path, env: Mapping[str, str]) -> list[Path]:
    """Every config file that a line may read there, the weakest first. Some do not exist."""
    tops = dict.fromkeys([folders({**env, "OPENCODE_CONFIG_DIR": ""})[0], folders(env)[0]])
    paths = [top / name for top in tops for name in ("config.json", *CONFIGS)]
    paths += [Path(env.get("HOME", "/"), ".opencode", name) for name in CONFIGS]
    paths += [Path(env["OPENCODE_CONFIG"])] if env.get("OPENCODE_CONFIG") else []
    return paths + ([] if env.get("OPENCODE_DISABLE_PROJECT_CONFIG") else project_configs(project))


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
    for key, text in (leaf for section in sections for leaf in leaves(section)):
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
        for provider, entry in as_mapping(document.get("provider")).items()
        for model, fields in as_mapping(as_mapping(entry).get("models")).items()
        if "temperature" in as_mapping(fields)
    }
    return {model for model, takes in declared.items() if takes}


def installed_agents(env: Mapping[str, str]) -> dict[str, str | None]:
    """The bz-* agents that the user installed by other means than `install`, with their models."""
    config = folders(env)[0]
    found: dict[str, str | None] = {}
    for document in _readable(config / name for name in CONFIGS):
        entries = as_mapping(document.get("agent")) | as_mapping(document.get("agents"))
        found |= {name: model_of(as_mapping(entry)) for name, entry in entries.items()}
    for path in sorted(p for name in AGENT_FOLDERS for p in (config / name).glob("bz-*.md")):
        with suppress(Problem):
            if MARK not in (text := text_of(path)):
                # opencode accepts front matter that is not strictly YAML.
                head = text.partition("\n---")[0]
                fields = re.findall(r"""(?m)^(model|variant):[ \t]*["']?([^\s"']+)""", head)
                found[path.stem] = model_of(dict(fields)) or found.get(path.stem)
    return {name: model for name, model in found.items() if name.startswith("bz-")}
