"""Writes the agents to opencode's own folder, for use without the cockpit."""

import hashlib
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import count, takewhile
from os.path import lexists
from pathlib import Path
from typing import Any

import yaml
from msgspec import Struct

from buzhen_tui.core.errors import Problem
from buzhen_tui.core.records import Mode
from buzhen_tui.opencode.config import AGENT_FOLDERS, MARK, Rule, folders, text_of

Step = tuple[str, Path, Callable[[], object] | None]  # what is said, of which file, and the deed


class Installable(Struct, frozen=True, kw_only=True):
    name: str
    description: str
    mode: Mode
    tools: tuple[str, ...]
    prompt: str
    temperature: float
    model: str | None = None  # None leaves it to opencode


def _at_any_depth(*names: str) -> list[str]:
    """A rule's `*` crosses folders, and its paths are relative: `*/x` misses the root's `x`."""
    return [prefix + name for name in names for prefix in ("", "*/")]


_SECRETS = [*_at_any_depth(".env*", ".ssh/*", ".aws/*"), "*.key", "*.pem"]
_PROTECTED = _at_any_depth(".git", ".git/*", "opencode.json*", ".opencode/*", ".bu-zhen/*")
_OUTSIDE = ["../*", "/*"]
_GIT = "add commit push reset checkout restore clean stash rebase merge"
_TOOLS = ("read", "glob", "grep", "webfetch", "websearch", "question", "skill")
_BUILT_IN = ("execute", "opencode_*")
_DELEGATION = """\
## Delegate

Hand work to an agent with the `{tool}` tool. Make the calls for independent tasks together, and \
never give one file to two agents at once.

- An agent sees only what you write. Use six sections: TASK, EXPECTED OUTCOME, REQUIRED TOOLS, \
MUST DO, MUST NOT DO, and CONTEXT with the paths, decisions and findings that you already have.
- Do not repeat a search that you delegated, or start a task twice.
- Run each task's check yourself. Send a failure back with its real output; after three tries, \
ask bz-oracle.

"""


def _rules(agent: Installable, shell: str, subagent: str) -> list[Rule]:
    """No `allow`: an agent's rules beat the config's, so one would lift the user's own deny."""
    rules = [(tool, "*", "deny") for tool in _TOOLS if tool not in agent.tools]
    if "read" in agent.tools:
        rules += [("read", pattern, "deny") for pattern in _SECRETS]
    for action, granted, denied in (
        ("edit", "edit" in agent.tools or "write" in agent.tools, _SECRETS + _PROTECTED + _OUTSIDE),
        (shell, "shell" in agent.tools, [f"git {command} *" for command in _GIT.split()]),
    ):
        if not granted or agent.mode != "write":
            # With no guard to hold it to its mode, the user must.
            rules.append((action, "*", "ask" if granted else "deny"))
        rules += [(action, pattern, "deny") for pattern in denied if granted]
    return rules + ([] if "delegate" in agent.tools else [(subagent, "*", "deny")])


def _line_1(agent: Installable) -> dict[str, Any]:
    patterns: dict[str, dict[str, str]] = {}
    for action, resource, effect in _rules(agent, "bash", "task"):
        patterns.setdefault(action, {})[resource] = effect
    permission = {a: "deny" if p == {"*": "deny"} else p for a, p in patterns.items()}
    model, _, variant = (agent.model or "").partition("#")
    chosen = {key: value for key, value in (("model", model), ("variant", variant)) if value}
    return chosen | {"temperature": agent.temperature, "permission": permission}


def _line_2(agent: Installable) -> dict[str, Any]:
    # `execute` can leave the project, and denying it alone offers its functions as tools.
    rules = [*_rules(agent, "shell", "subagent"), *((a, "*", "deny") for a in _BUILT_IN)]
    listed = [dict(zip(("action", "resource", "effect"), rule, strict=True)) for rule in rules]
    return ({"model": agent.model} if agent.model else {}) | {"permissions": listed}


def _prompt(agent: Installable, line: int) -> str:
    if "delegate" not in agent.tools:
        return agent.prompt
    before, *after = re.split(r"(?ms)^## Delegate$.*?(?=^## |\Z)", agent.prompt, maxsplit=1)
    section = _DELEGATION.format(tool="task" if line == 1 else "subagent")
    return f"{before.rstrip()}\n\n{section}{''.join(after)}".rstrip()


def _signed(rest: str) -> str:
    """The mark holds a digest of the rest, so a file that the user has edited becomes theirs."""
    return f"---\n{MARK} {hashlib.sha256(rest.encode()).hexdigest()[:16]}\n{rest}"


def _ours(path: Path) -> bool:
    if path.is_symlink() or not path.is_file():
        return False
    text = text_of(path)
    return text == _signed(text.split("\n", 2)[-1])


def _render(agent: Installable, line: int) -> str:
    head = {
        "description": agent.description or agent.name,
        "mode": "primary" if "delegate" in agent.tools else "all",
    } | (_line_1(agent) if line == 1 else _line_2(agent))
    front = yaml.safe_dump(head, sort_keys=False, allow_unicode=True, width=4096)
    return _signed(f"{front}---\n{_prompt(agent, line)}\n")


def _backups(path: Path) -> Iterator[Path]:
    """Names that opencode does not load."""
    return (path.with_name(f"{path.name}.backup-{number}") for number in count(1))


def _write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f"{path.name}.new")
    draft.write_text(text, encoding="utf-8")
    draft.replace(path)


def _installing(config: Path, agent: Installable, line: int, replace: bool) -> Iterator[Step]:
    paths = [config / folder / f"{agent.name}.md" for folder in AGENT_FOLDERS]
    theirs = [path for path in paths if lexists(path) and not _ours(path)]
    if theirs and not replace:
        yield "keep (yours; --replace overrides)", theirs[0], None
        return
    for path in theirs:
        backup = next(name for name in _backups(path) if not lexists(name))
        yield f"back up as {backup.name}", path, partial(path.rename, backup)
    text, target = _render(agent, line), paths[0]
    if _ours(target) and text_of(target) == text:
        yield "unchanged", target, None
    else:
        verb = "update" if _ours(target) else "write"
        yield f"{verb} ({agent.model or 'default model'})", target, partial(_write, target, text)


def _removing(config: Path, path: Path) -> Iterator[Step]:
    yield "remove", path, path.unlink
    for original in (config / folder / path.name for folder in AGENT_FOLDERS):
        kept = list(takewhile(lexists, _backups(original)))
        if kept and (original == path or not lexists(original)):
            yield f"restore from {kept[-1].name}", original, partial(kept[-1].rename, original)


def install(
    env: Mapping[str, str],
    line: int,
    agents: Sequence[Installable],
    *,
    dry_run: bool,
    replace: bool,
    remove: bool,
) -> str:
    """Says what changes, a file a line. Our files for agents that are not in `agents` go."""
    config = folders(env)[0]
    wanted = {} if remove else {agent.name: agent for agent in agents}
    steps = [step for a in wanted.values() for step in _installing(config, a, line, replace)]
    for path in sorted((config / AGENT_FOLDERS[0]).glob("*.md")):
        if path.stem not in wanted and _ours(path):
            steps += _removing(config, path)
    if not steps:
        return f"Nothing in {config} was written by `buzhen-tui install`."
    try:
        for deed in (deed for _, _, deed in steps if deed and not dry_run):
            deed()
    except OSError as error:
        raise Problem(f"{error.filename}: {error.strerror}. Fix that and run it again.") from None
    lines = [f"  {path.relative_to(config).as_posix():<32} {what}" for what, path, _ in steps]
    return "\n".join([f"{'Would change' if dry_run else 'Changed'} in {config}:", *lines])
