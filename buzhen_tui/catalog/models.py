"""Chooses a lane's models from what the user listed, against opencode's live list."""

from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase

from buzhen_tui.catalog.agents import Agent
from buzhen_tui.catalog.catalog import Catalog
from buzhen_tui.core.errors import Problem, unknown
from buzhen_tui.core.models import Model, base_of, provider_of
from buzhen_tui.core.records import Effort, Tier

LADDER: tuple[Tier, ...] = ("fast", "standard", "deep")
_SHIFT = {"thrifty": -1, "normal": 0, "deep": 1}
_NEAREST: dict[Tier, tuple[Tier, ...]] = {
    "fast": ("fast", "standard", "deep"),
    "standard": ("standard", "deep", "fast"),
    "deep": ("deep", "standard", "fast"),
}


def _distinct(models: Iterable[str]) -> list[str]:
    first: dict[str, str] = {}
    for model in models:
        first.setdefault(base_of(model), model)
    return list(first.values())


def _shifted(tier: Tier, steps: int) -> Tier:
    if tier not in LADDER:
        return tier
    return LADDER[max(0, min(LADDER.index(tier) + steps, len(LADDER) - 1))]


class Chooser:
    def __init__(self, catalog: Catalog, live: Sequence[Model], default: str | None) -> None:
        self._catalog = catalog
        self._settings = catalog.settings
        self._live = {m.id: m for m in sorted(live, key=lambda m: (-m.released, m.id))}
        self._default = (default,) if default else ()
        self._agents = [agent for agent in catalog.agents.values() if not agent.disabled]
        self._tiers = {tier: self._listed(tier) for tier in (*LADDER, "vision")}

    def _listed(self, tier: Tier) -> tuple[str, ...]:
        """A tier's entries. A preset fills its own gaps, lest the default add a provider."""
        preset = self._catalog.preset
        own: tuple[str, ...] = getattr(self._settings.models, tier) or getattr(preset.models, tier)
        if own or tier == "vision" or not preset.providers():
            return own
        agents, spellings = self._catalog.agents, self._catalog.spellings()
        for near in _NEAREST[tier]:
            entries: tuple[str, ...] = getattr(preset.models, near) or tuple(
                model
                for name, entry in preset.agents.items()
                if name.casefold() in spellings and agents[spellings[name.casefold()]].tier == near
                for model in entry.models
            )
            if entries:
                return tuple(dict.fromkeys(entries))
        return ()

    def _entries(self, tier: Tier) -> tuple[str, ...]:
        inherits = tier != "vision" and not self._catalog.preset.providers()
        return self._tiers[tier] or (self._default if inherits else ())

    def _matches(self, entry: str) -> list[str]:
        """Newest first. The provider is never a pattern, so that no entry reaches a new one."""
        pattern, mark, variant = entry.partition("#")
        if pattern in self._live:
            found = [self._live[pattern]]
        else:
            same = (m for m in self._live.values() if provider_of(m.id) == provider_of(pattern))
            found = [model for model in same if fnmatchcase(model.id, pattern)]
        return [m.id + mark + variant for m in found if not variant or variant in m.variants]

    def _resolve(self, entries: Iterable[str]) -> list[str]:
        return _distinct(model for entry in entries for model in self._matches(entry))

    def _named(self, name: str) -> str:
        base, _, variant = name.partition("#")
        if base not in self._live:
            raise Problem(unknown("model", base, self._live))
        if variant and variant not in self._live[base].variants:
            raise Problem(unknown(f"variant of {base}:", variant, self._live[base].variants))
        return name if variant else base

    def choose(
        self,
        agent: Agent,
        *,
        named: str | None = None,
        tier: Tier | None = None,
        effort: Effort | None = None,
        up: int = 0,
    ) -> tuple[str, ...]:
        """The model, then those that the user listed to fall back on."""
        fallback = self._resolve(self._settings.fallback)
        if "vision" in (agent.tier, tier):
            tier, fallback = "vision", [m for m in fallback if self._live[base_of(m)].vision]
        if named:
            return self._chain([self._named(named), *fallback])
        tier = _shifted(_shifted(tier or agent.tier, _SHIFT[effort or self._settings.effort]), up)
        moved = tier != agent.tier and self._tiers[tier]
        entries = agent.models if agent.models and not moved else self._entries(tier)
        first = self._resolve(entries)
        if not (first or fallback):
            raise Problem(self._lacking(agent, tier, entries))
        return self._chain(
            [*first, *(self._resolve(self._tiers[tier]) if first else ()), *fallback]
        )

    def _chain(self, models: list[str]) -> tuple[str, ...]:
        """Each fallback keeps the first model's variant, if it has that one and names no other."""
        variant = models[0].partition("#")[2]
        return tuple(
            f"{m}#{variant}" if m in self._live and variant in self._live[m].variants else m
            for m in _distinct(models)
        )

    def _lacking(self, agent: Agent, tier: Tier, entries: tuple[str, ...]) -> str:
        if not self._live:
            return "opencode has no model. Run `opencode auth login`, or try `buzhen-tui demo`."
        if not entries:
            return f"No model is set for {agent.name}. Set `models.{tier}` in the settings."
        return (
            f"opencode has no model for {agent.name} that fits {', '.join(entries)}. Log in with "
            "`opencode auth login`, or see `buzhen-tui preset status` and change the entry."
        )

    def _lists(self) -> dict[str, tuple[str, ...]]:
        """Every list that a lane's model can come from, by a label."""
        lists: dict[str, tuple[str, ...]] = {tier: self._entries(tier) for tier in self._tiers}
        lists |= {f"agent {agent.name}": agent.models for agent in self._agents if agent.models}
        return lists | {"fallback": self._settings.fallback}

    def _all(self) -> list[str]:
        return self._resolve(entry for entries in self._lists().values() for entry in entries)

    def chosen(self) -> list[Model]:
        return [self._live[base_of(model)] for model in self._all()]

    def others(self) -> list[Model]:
        """The rest of the chosen providers' models, newest first."""
        chosen = {model.id for model in self.chosen()}
        providers = set(map(provider_of, chosen))
        rest = (model for model in self._live.values() if model.id not in chosen)
        return [model for model in rest if provider_of(model.id) in providers]

    def _ranks(self) -> dict[str, int]:
        """The highest tier that each model leads or serves, counted from 1."""
        ranks: dict[str, int] = {}
        for rank, tier in enumerate(LADDER, 1):
            own = (model for a in self._agents if a.tier == tier for model in a.models)
            ranks |= {base_of(m): rank for m in self._resolve([*self._entries(tier), *own])}
        return ranks

    def seats(
        self, agent: Agent, count: int, *, named: Sequence[str] = (), avoid: Sequence[str] = ()
    ) -> list[str]:
        """Up to `count` different models: those named, then the best of the chosen not avoided."""
        seated = [self._named(name) for name in named]
        taken = [base_of(model) for model in seated]
        if twice := next((model for model in taken if taken.count(model) > 1), None):
            raise Problem(f"{twice} is named twice. Each seat needs a different model.")
        if len(seated) > count:
            raise Problem(f"{len(seated)} models are named, but {count} at most can be seated.")
        if len(seated) == count:
            return seated
        ranks, shunned = self._ranks(), {base_of(model) for model in avoid}
        floor = max((ranks.get(model, 0) for model in shunned), default=0)
        rest = sorted(self._all(), key=lambda model: -ranks.get(base_of(model), 0))
        own = self.choose(agent, named=seated[0] if seated else None)[:1]
        free = [m for m in _distinct([*own, *rest]) if base_of(m) not in {*shunned, *taken}]
        free.sort(key=lambda model: ranks.get(base_of(model), 0) < floor)
        return [*seated, *free][:count]

    def gone(self) -> list[str]:
        """The entries that fit no model in the live list."""
        listed = dict.fromkeys(entry for entries in self._lists().values() for entry in entries)
        return [entry for entry in listed if not self._matches(entry)]

    def status(self) -> str:
        lines = [f"Preset {self._settings.preset}, effort {self._settings.effort}"]
        for label, entries in self._lists().items():
            lines.append(f"{label}:" if entries else f"{label}: not set")
            for entry in entries:
                found = ", ".join(self._matches(entry)) or "gone"
                lines.append(f"  {entry}" if found == entry else f"  {entry} → {found}")
        providers = sorted({provider_of(model.id) for model in self.chosen()})
        return "\n".join([*lines, f"Providers that see the code: {', '.join(providers) or 'none'}"])
