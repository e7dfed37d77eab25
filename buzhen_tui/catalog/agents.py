"""An agent, and the Markdown file that defines or overrides one."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from buzhen_tui.catalog import foreign
from buzhen_tui.catalog.files import parsed
from buzhen_tui.catalog.schema import Document
from buzhen_tui.catalog.settings import Amount, Count, Temperature, Words
from buzhen_tui.catalog.tools import DELEGATING, NETWORK, TOOLS, Tool, ceiling, usual
from buzhen_tui.core.errors import Problem
from buzhen_tui.core.records import Mode, Tier

ORCHESTRATOR = "bz-orchestrator"
_FENCE = re.compile(r"^---[ \t]*$", re.MULTILINE)


class FrontMatter(Struct, frozen=True, kw_only=True):
    description: str = ""
    mode: Mode = "read"
    tier: Tier = "standard"
    temperature: Temperature = 0.2
    network: bool = False
    tools: tuple[Tool, ...] = ()
    skills: Words = ()
    mcp: Words = ()  # names of servers
    tokens: Count | None = None  # None for the settings' limit
    minutes: Amount | None = None
    run_tokens: Count | None = None
    run_minutes: Amount | None = None
    models: Words = ()
    disabled: bool = False


class Agent(FrontMatter, frozen=True, kw_only=True):
    name: str
    prompt: str


def short(name: str) -> str:
    """What all spellings of an agent's name have in common."""
    return name.strip().casefold().removeprefix("bz-")


@parsed
def _parse(path: Path, text: str) -> tuple[dict[str, Any], foreign.Rules | None]:
    """What the file states, and its rules if it is in opencode's format."""
    before, *rest = _FENCE.split(text, maxsplit=2)
    if before.strip() or not rest:
        before, rest = "", ["", text]
    if len(rest) == 1:
        raise Problem(f"{path}:1: the front matter never ends. Close it with a line of `---`.")
    document, prompt = Document(path, before + rest[0]), rest[1].strip()
    values, rules = foreign.read(document) or (document.load(FrontMatter), None)
    return values | ({"prompt": prompt} if prompt else {}), rules


def load_agents(paths: Iterable[Path]) -> dict[str, Agent]:
    """By short name. A later file overrides an earlier one, in what it states."""
    agents: dict[str, Agent] = {}
    for path in paths:
        agents[short(path.stem)] = _load(path, agents.get(short(path.stem)))
    return agents


def _load(path: Path, base: Agent | None) -> Agent:
    if not re.fullmatch(r"\w[\w.-]{0,63}", path.stem):
        raise Problem(f"{path}: an agent's name is up to 64 letters, digits and `-`. Rename it.")
    stated, rules = _parse(path)
    values = (msgspec.structs.asdict(base) if base else {"name": path.stem.casefold()}) | stated
    if "prompt" not in values:
        raise Problem(f"{path} has no prompt. Write it below the front matter.")
    if rules is not None:
        values |= foreign.rights(rules, (base.mode, base.tools) if base else None)
    agent = msgspec.convert(values, Agent)
    allowed = ceiling(agent.mode, agent.network, delegates=agent.name == ORCHESTRATOR)
    if "tools" in stated:
        _check_tools(path, agent, allowed)
    elif rules is None:
        return msgspec.structs.replace(agent, tools=_unstated_tools(agent, base, allowed))
    return agent


def _unstated_tools(agent: Agent, base: Agent | None, allowed: set[str]) -> tuple[Tool, ...]:
    tools = usual(agent.mode, agent.network)
    if base:
        tools = {*base.tools, *(tools - usual(base.mode, base.network))}
    return tuple(tool for tool in TOOLS if tool in tools & allowed)


def _check_tools(path: Path, agent: Agent, allowed: set[str]) -> None:
    for tool in agent.tools:
        if tool in allowed:
            continue
        if tool in DELEGATING:
            raise Problem(f"{path}: only the orchestrator has {tool}. Take it out of `tools`.")
        needs = "network: true" if tool in NETWORK else "mode: write"
        raise Problem(f"{path}: the tool {tool} needs `{needs}`. Set that, or take the tool out.")
