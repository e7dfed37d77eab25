"""The settings, the preset and the agents, as they stand for one run."""

from dataclasses import dataclass

from msgspec.structs import replace

from buzhen_tui.catalog import presets, settings
from buzhen_tui.catalog.agents import ORCHESTRATOR, Agent, load_agents, short
from buzhen_tui.catalog.files import BUNDLED, files_in, layers
from buzhen_tui.catalog.presets import AgentPreset, Preset
from buzhen_tui.catalog.settings import AgentSettings, Settings
from buzhen_tui.core.errors import Problem, unknown
from buzhen_tui.core.places import Places


@dataclass(frozen=True)
class Catalog:
    settings: Settings
    preset: Preset
    agents: dict[str, Agent]  # by name, the disabled ones too

    @classmethod
    def load(cls, places: Places, *, trusted: bool) -> "Catalog":
        chosen = settings.load(places, trusted=trusted)
        preset = presets.find(places, chosen.preset, trusted=trusted)
        folders = layers(places, trusted=trusted)
        agents = load_agents(p for f in (BUNDLED, *folders) for p in files_in(f, "agents"))
        # A preset may be shared between people, so it may name agents that are not here.
        for name, preferred in preset.agents.items():
            if short(name) in agents:
                agents[short(name)] = _with_preset(agents[short(name)], preferred)
        for name, entry in chosen.agents.items():
            if short(name) not in agents:
                place = settings.place_of_agent(folders, name)
                raise Problem(f"{place}: {unknown('agent', name, agents)}")
            agents[short(name)] = _with_settings(agents[short(name)], entry)
        sees = bool(chosen.models.vision or preset.models.vision)
        return cls(chosen, preset, {a.name: _finished(a, sees) for a in agents.values()})

    def spellings(self) -> dict[str, str]:
        """Each agent's name by the ways to write it, in lower case."""
        return {prefix + short(name): name for name in self.agents for prefix in ("", "bz-")}

    def workers(self) -> list[str]:
        """The agents that can be given a task."""
        return [a.name for a in self.agents.values() if not a.disabled and a.name != ORCHESTRATOR]

    def agent(self, name: str) -> Agent:
        agent = self.agents.get(self.spellings().get(short(name), ""))
        if agent and not agent.disabled:
            return agent
        choices = [short(other.name) for other in self.agents.values() if not other.disabled]
        if not agent:
            raise Problem(unknown("agent", name, choices))
        blind = agent.tier == "vision" and not (agent.models or self.settings.models.vision)
        fix = "models.vision" if blind else f"agents.{short(name)}.disabled: false"
        raise Problem(
            f"{agent.name} is disabled. Set `{fix}` in the settings, "
            f"or choose from: {', '.join(choices)}."
        )


def _with_preset(agent: Agent, entry: AgentPreset) -> Agent:
    temperature = agent.temperature if entry.temperature is None else entry.temperature
    return replace(agent, models=agent.models or entry.models, temperature=temperature)


def _with_settings(agent: Agent, entry: AgentSettings) -> Agent:
    return replace(
        agent,
        models=entry.models or agent.models,
        skills=tuple(dict.fromkeys(agent.skills + entry.skills)),
        mcp=tuple(dict.fromkeys(agent.mcp + entry.mcp)),
        tokens=entry.tokens or agent.tokens,
        minutes=entry.minutes or agent.minutes,
        disabled=agent.disabled if entry.disabled is None else entry.disabled,
    )


def _finished(agent: Agent, sees: bool) -> Agent:
    if agent.skills and "skill" not in agent.tools:
        agent = replace(agent, tools=(*agent.tools, "skill"))
    if agent.tier == "vision" and not (sees or agent.models):
        agent = replace(agent, disabled=True)
    return agent
