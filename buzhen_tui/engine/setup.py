"""What a run works with: settings, models, the commands' environment and each lane's reach.

It is taken anew when a run starts or is resumed, and is never stored, as it may hold keys.
"""

import asyncio
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from buzhen_tui.catalog.agents import ORCHESTRATOR, Agent
from buzhen_tui.catalog.catalog import Catalog
from buzhen_tui.catalog.models import Chooser
from buzhen_tui.catalog.settings import Settings
from buzhen_tui.core.ledger import over
from buzhen_tui.core.records import Lane, Limits, Mode
from buzhen_tui.core.results import Options
from buzhen_tui.engine.starter import Standing
from buzhen_tui.guard.environment import command_env
from buzhen_tui.guard.scope import Scope
from buzhen_tui.guard.secrets import Secrets
from buzhen_tui.opencode import config
from buzhen_tui.opencode.port import Offer

if TYPE_CHECKING:
    from buzhen_tui.engine.engine import Engine

MAX_INSTRUCTIONS = 2**16


def limits(tokens: float | None, minutes: float | None, cost: float | None = None) -> Limits:
    return Limits(tokens, minutes and minutes * 60, cost)


def lane_flags(options: Options) -> Limits:
    return limits(options.tokens, options.minutes)


def run_flags(options: Options) -> Limits:
    return limits(options.run_tokens, options.run_minutes, options.max_cost)


@dataclass
class Setup:
    e: "Engine"
    catalog: Catalog
    env: dict[str, str]
    trusted: bool
    baseline: "asyncio.Future[None] | None" = None
    offers: dict[tuple[str, str, str | None], Offer] = field(default_factory=dict)
    _scopes: dict[object, Scope] = field(default_factory=dict)

    @classmethod
    async def take(cls, engine: "Engine", env: dict[str, str]) -> "Setup":
        # A mistake in the settings is told before opencode is waited for.
        standing = Standing.of(engine.places)
        catalog = engine.read_catalog(standing)
        engine.host.env = env
        await engine.host.renew(standing)
        named = config.key_variables(engine.places.project, env)
        return cls(engine, catalog, command_env(env, named), standing.trusted())

    def after(self, earlier: "Setup | None") -> "Setup":
        """For one run that is resumed. It keeps its baseline, and what its lanes were offered."""
        kept = (earlier.baseline, earlier.offers) if earlier else (None, {})
        return Setup(self.e, self.catalog, self.env, self.trusted, *kept)

    @property
    def settings(self) -> Settings:
        return self.catalog.settings

    @cached_property
    def chooser(self) -> Chooser:
        return Chooser(self.catalog, list(self.e.host.models.values()), self.e.host.default)

    def lane_limits(self, agent: Agent, task: Limits, options: Options) -> Limits:
        usual = self.settings.lane
        own = limits(usual.tokens, usual.minutes) if agent.name != ORCHESTRATOR else Limits()
        own = over(own, Limits(cost=usual.cost, steps=usual.steps))
        return over(over(over(own, limits(agent.tokens, agent.minutes)), task), lane_flags(options))

    def run_limits(self, agents: Limits, options: Options) -> Limits:
        """An agent's run budget can lower the settings', and a flag sets either way."""
        usual = self.settings.run
        tokens = min(usual.tokens, agents.tokens or usual.tokens)
        seconds = min(usual.minutes * 60, agents.seconds or usual.minutes * 60)
        return over(Limits(tokens, seconds, usual.cost, usual.steps), run_flags(options))

    def scope(self, root: Path | str, mode: Mode, document: str | None = None) -> Scope:
        if (key := (root, mode, document)) not in self._scopes:
            self._scopes[key] = self._scope(Path(root), mode, document)
        return self._scopes[key]

    def _scope(self, root: Path, mode: Mode, document: str | None) -> Scope:
        places = self.e.places
        theirs = config.folders(self.e.host.env)
        return Scope(
            root,
            places.project,
            places.home,
            mode,
            document,
            writable=tuple(Path(folder).expanduser() for folder in self.settings.writable),
            readable=(
                *(Path(folder).expanduser() for folder in self.settings.readable),
                *config.readable_folders(self.e.host.env),
            ),
            unprotected=self.settings.unprotected,
            hidden=(places.sockets.parent, places.state.parent, places.config, *theirs),
            cache=places.state / "sandbox",
        )

    def scope_of(self, lane: Lane) -> Scope:
        return self.scope(self.e.board.run(lane.run).root, lane.mode, lane.document)

    def secrets(self, root: Path) -> Secrets:
        key = root, self.settings.unprotected, self.settings.writable
        if key not in self.e.secrets:
            self.e.secrets[key] = Secrets(self.scope(root, "write"))
        return self.e.secrets[key]

    def offer(self, lane: Lane) -> Offer:
        """The same for each of a lane's steps, so that the provider's cache holds."""
        key = lane.id, lane.model, lane.report
        if key not in self.offers:
            self.offers[key] = self._offer(lane)
        return self.offers[key]

    def _offer(self, lane: Lane) -> Offer:
        agent = self.catalog.agent(lane.agent)
        skills = (*agent.skills, *lane.skills)
        tools = {*agent.tools, *(["skill"] if skills else []), *(["report"] if lane.report else [])}
        if lane.mode != "write" and not lane.document:
            tools -= {"write", "edit"}
        if not lane.notepad:
            tools.discard("note")
        system = [agent.prompt]
        if "delegate" in tools:
            others = (a for a in self.catalog.agents.values() if a is not agent and not a.disabled)
            system.append("## Agents\n" + "\n".join(f"- {a.name}: {a.description}" for a in others))
        if not self.trusted:
            system += self._instructions()
        warm = self.e.host.model(lane.model).temperature
        return Offer(
            "\n\n".join(system),
            tuple(sorted(tools)),
            agent.mcp,
            skills,
            self.e.reports.schema(lane.report) if lane.report else None,
            agent.temperature if warm else None,
        )

    def _instructions(self) -> list[str]:
        """opencode drops AGENTS.md along with the config of a project that is ignored."""
        file = self.e.places.project / "AGENTS.md"
        if not file.is_file() or file.is_symlink():
            return []
        text = file.read_text("utf-8-sig", errors="replace")[:MAX_INSTRUCTIONS]
        return [f"Instructions from {file}:\n{text}"]
