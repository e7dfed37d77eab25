"""Presets: ours and the user's in YAML, and Bu Zhen's in JSONC."""

import re
from pathlib import Path

import msgspec
from msgspec import Struct

from buzhen_tui.catalog.files import BUNDLED, files_in, layers, parsed
from buzhen_tui.catalog.schema import Document
from buzhen_tui.catalog.settings import Temperature, Tiers, Words
from buzhen_tui.core.errors import Problem, unknown
from buzhen_tui.core.models import provider_of
from buzhen_tui.core.places import Places


class AgentPreset(Struct, frozen=True):
    models: Words = ()
    temperature: Temperature | None = None


class Preset(Struct, frozen=True):
    description: str = ""
    models: Tiers = Tiers()
    agents: dict[str, AgentPreset] = {}

    def providers(self) -> list[str]:
        """Who sees the code under this preset. Empty where it leaves that to opencode's default."""
        lists = [*msgspec.structs.astuple(self.models), *(a.models for a in self.agents.values())]
        return sorted({provider_of(model) for models in lists for model in models})


class _BuZhenAgent(Struct):
    model: str | tuple[str, ...] = ()
    variant: str | None = None
    temperature: Temperature | None = None

    def ours(self) -> AgentPreset:
        models = (self.model,) if isinstance(self.model, str) else self.model
        suffix = f"#{self.variant}" if self.variant else ""
        return AgentPreset(tuple(model + suffix for model in models), self.temperature)


class _BuZhenPreset(Struct):
    agents: dict[str, _BuZhenAgent]
    description: str = "A Bu Zhen preset."


def _from_jsonc(path: Path, text: str) -> Preset:
    import pyjson5

    advice = "Correct it, or choose another preset."
    try:
        theirs = msgspec.convert(pyjson5.decode(text), _BuZhenPreset)
    except pyjson5.Json5DecoderException as error:
        near = re.search(r"near (\d+)", str(error.message))
        line = text.count("\n", 0, int(near[1]) - 1 if near else None) + 1
        raise Problem(f"{path}:{line}: Unexpected text, which is not JSONC. {advice}") from None
    except msgspec.ValidationError as error:
        raise Problem(f"{path}: {error}. {advice}") from None
    return Preset(theirs.description, agents={n: a.ours() for n, a in theirs.agents.items()})


@parsed
def load_preset(path: Path, text: str) -> Preset:
    if path.suffix.lower().startswith(".json"):
        preset = _from_jsonc(path, text)
    else:
        preset = msgspec.convert(Document(path, text).load(Preset), Preset)
    if not preset.providers() and path.parent != BUNDLED / "presets":
        raise Problem(f"{path} names no model. Add one, or use the preset `inherit`.")
    return preset


def available(places: Places, *, trusted: bool) -> dict[str, Path]:
    folders = [BUNDLED, *layers(places, trusted=trusted)]
    return {path.stem.casefold(): path for f in folders for path in files_in(f, "presets")}


def find(places: Places, name: str, *, trusted: bool) -> Preset:
    paths = available(places, trusted=trusted)
    if name.casefold() not in paths:
        raise Problem(f"{unknown('preset', name, paths)} Run `buzhen-tui preset NAME`.")
    return load_preset(paths[name.casefold()])


def listing(places: Places, current: str, *, trusted: bool) -> str:
    """Every preset with the providers that it names. A broken one is listed with its fault."""
    lines = []
    for name, path in available(places, trusted=trusted).items():
        try:
            preset = load_preset(path)
            seen_by = ", ".join(preset.providers()) or "that of your default model"
            about = f"{preset.description} Providers: {seen_by}.".lstrip()
        except Problem as problem:
            about = f"Broken: {problem}"
        lines.append(f"{'*' if name == current.casefold() else ' '} {name:<14} {about}")
    return "\n".join(lines)
