"""The settings: one schema, read from the user's file and then the project's."""

from io import StringIO
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from buzhen_tui.catalog.files import SETTINGS, parsed, read, write
from buzhen_tui.catalog.schema import Document, merged
from buzhen_tui.core.places import Places
from buzhen_tui.core.records import Effort

USER_ONLY = ("writable", "readable", "unprotected", "notify")

Count = Annotated[int, Meta(gt=0, le=10**12)]
Amount = Annotated[float, Meta(gt=0, le=10**9)]
Temperature = Annotated[float, Meta(ge=0, le=2)]
Words = tuple[Annotated[str, Meta(min_length=1)], ...]


def doc(text: str) -> Meta:
    return Meta(description=text)


class Tiers(Struct, frozen=True):
    fast: Annotated[Words, doc("Models for searches and errands, in order of choice.")] = ()
    standard: Annotated[Words, doc("Models that write and review code.")] = ()
    deep: Annotated[Words, doc("Models that plan, orchestrate and diagnose.")] = ()
    vision: Annotated[
        Words, doc("Models that read images. Setting one turns the observer on.")
    ] = ()


class AgentSettings(Struct, frozen=True):
    models: Annotated[Words, doc("This agent's models, ahead of its tier's.")] = ()
    skills: Annotated[Words, doc("Skills that it may load, besides those in its file.")] = ()
    mcp: Annotated[Words, doc("MCP servers that it may use, besides those in its file.")] = ()
    tokens: Annotated[Count | None, doc("Its lanes' token limit.")] = None
    minutes: Annotated[Amount | None, doc("Its lanes' time limit.")] = None
    disabled: Annotated[bool | None, doc("Turns the agent off.")] = None


class LaneLimits(Struct, frozen=True):
    tokens: Annotated[Count, doc("Tokens that a lane may use before it is frozen.")] = 50_000
    minutes: Annotated[Amount, doc("Minutes that a lane may run.")] = 10
    cost: Annotated[Amount | None, doc("US dollars that a lane may spend.")] = None
    steps: Annotated[Count, doc("Model requests that a lane may make.")] = 500


class RunLimits(Struct, frozen=True):
    tokens: Annotated[Count, doc("Tokens for all the lanes of a run.")] = 500_000
    minutes: Annotated[Amount, doc("Minutes in which any of its lanes runs.")] = 120
    cost: Annotated[Amount | None, doc("US dollars for a run; `null` for no limit.")] = 10
    steps: Annotated[Count, doc("Model requests for a run.")] = 3_000


class Settings(Struct, frozen=True):
    preset: Annotated[str, doc("The [preset](models.md) that maps tiers to models.")] = "inherit"
    effort: Annotated[Effort, doc("Moves every lane one tier down or up.")] = "normal"
    parallel: Annotated[int, Meta(ge=1, le=256), doc("Lanes that run at once, at most 256.")] = 8
    models: Tiers = Tiers()
    fallback: Annotated[Words, doc("Models to move to when a lane's own ones fail.")] = ()
    agents: dict[str, AgentSettings] = {}
    lane: LaneLimits = LaneLimits()
    run: RunLimits = RunLimits()
    approvals: Annotated[
        Literal["strict", "relaxed"],
        doc("Without a sandbox, `relaxed` asks only about risky commands."),
    ] = "strict"
    sandbox: Annotated[
        Literal["auto", "off"], doc("`auto` runs commands in bubblewrap where it works.")
    ] = "auto"
    allow: Annotated[Words, doc("Command patterns that need no approval: `pnpm test *`.")] = ()
    writable: Annotated[Words, doc("Folders outside the project that lanes may write.")] = ()
    readable: Annotated[Words, doc("Folders outside the project that lanes may read.")] = ()
    unprotected: Annotated[Words, doc("Patterns of protected files to treat as ordinary.")] = ()
    check: Annotated[str | None, doc("The command that verifies a task with no `verify`.")] = None
    setup: Annotated[str | None, doc("The command that prepares a new worktree.")] = None
    notify: Annotated[str | None, doc("A command run when a lane needs you or a run ends.")] = None
    keys: Annotated[dict[str, str], doc("Keys for an action of the cockpit: `stop: x,f8`.")] = {}
    panes: Annotated[bool, doc("The grid shows opencode's panes in place of transcripts.")] = False
    theme: Annotated[str | None, doc("The name of a Textual theme.")] = None
    silent_seconds: Annotated[Amount, doc("A lane with no output for this long is marked.")] = 60
    idle_seconds: Annotated[Amount, doc("The engine exits after being idle for this long.")] = 60


@parsed
def _stated(path: Path, text: str) -> dict[str, Any]:
    return Document(path, text).load(Settings)


def stated(folder: Path) -> dict[str, Any]:
    """What the settings file in this folder sets."""
    return _stated(folder / SETTINGS) if (folder / SETTINGS).exists() else {}


def load(places: Places, *, trusted: bool) -> Settings:
    user = stated(places.config)
    project = stated(places.shared) if trusted else {}
    values = merged(user, {key: project[key] for key in project if key not in USER_ONLY})
    values["allow"] = list(dict.fromkeys([*user.get("allow", ()), *project.get("allow", ())]))
    return msgspec.convert(values, Settings)


def update(places: Places, changes: dict[str, Any]) -> None:
    """Sets these keys in the user's file. Mappings are merged; a list replaces the old one."""
    from ruamel.yaml import YAML

    if not changes:
        return
    stated(places.config)  # a broken file is reported, never rewritten
    path, editor, out = places.config / SETTINGS, YAML(), StringIO()
    editor.preserve_quotes, editor.width = True, 4096
    editor.indent(mapping=2, sequence=4, offset=2)
    text = read(path) if path.exists() else ""
    tree = editor.load(text)
    if tree is None:
        out.writelines(f"{line}\n" for line in text.splitlines() if line.lstrip().startswith("#"))
    editor.dump(_changed(tree, msgspec.to_builtins(changes)), out)
    Document(path, out.getvalue()).load(Settings)
    write(path, out.getvalue())


def _changed(old: Any, new: Any) -> Any:
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return new
    tree = old.copy()  # another key may be an alias of it
    for key, value in new.items():
        tree[key] = _changed(old.get(key), value)
    return tree


def place_of_agent(folders: list[Path], name: str) -> str:
    """The file and line of an entry under `agents`."""
    path = next(f / SETTINGS for f in folders if name in stated(f).get("agents", ()))
    document = Document(path, read(path))
    _, entries = document.pairs(document.root(), "the file")["agents"]
    return f"{path}:{document.pairs(entries, 'agents')[name][0].start_mark.line + 1}"
