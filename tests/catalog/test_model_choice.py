import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from buzhen_tui.catalog import presets
from buzhen_tui.catalog.catalog import Catalog
from buzhen_tui.catalog.models import Chooser
from buzhen_tui.core.errors import Problem
from buzhen_tui.core.models import Model, base_of, provider_of

LIVE = [
    Model("p/small", "", released=1),
    Model("p/mid", "", variants=("high",), released=2),
    Model("p/big-1", "", variants=("high", "low"), released=3),
    Model("p/big-2", "", vision=True, released=4),
    Model("q/one", "", variants=("high",)),
    Model("r/one", ""),
]
TIERS = {"models": {"fast": "p/small", "standard": "p/mid", "deep": "p/big-1"}}
BU_ZHEN = """\ufeff// see https://example.com/presets
{
  "$schema": "https://example.com/s.json", /* a block */
  "preset": "old", "description": "keeps out of **/.git/** // really",
  "agents": {
    "bz-fixer": {"model": "q/one", "variant": "high", "temperature": 0.5},
    "bz-somebody-else": {"model": "q/one"},
  },
}
"""


@pytest.fixture
def setup(places, put):
    def load(config, default="p/mid", live=LIVE):
        put(places.config / "config.yaml", config)
        catalog = Catalog.load(places, trusted=False)
        return Chooser(catalog, live, default), catalog.agent

    return load


def test_inherit_is_the_default_model_with_no_fallback(setup):
    chooser, agent = setup({})
    assert chooser.choose(agent("oracle"), up=1) == chooser.choose(agent("explorer")) == ("p/mid",)
    assert [model.id for model in chooser.chosen()] == ["p/mid"]
    assert [model.id for model in chooser.others()] == ["p/big-2", "p/big-1", "p/small"]


def test_the_order_of_choice(setup):
    chooser, agent = setup(TIERS | {"agents": {"fixer": {"models": "q/one"}}, "fallback": "r/one"})
    assert chooser.choose(agent("fixer")) == ("q/one", "p/mid", "r/one")
    assert chooser.choose(agent("fixer"), named="p/small", effort="deep") == ("p/small", "r/one")
    assert chooser.choose(agent("fixer"), up=1) == ("p/big-1", "r/one")


@pytest.mark.parametrize(
    ("name", "how", "model"),
    [
        ("fixer", {}, "p/small"),
        ("fixer", {"effort": "normal"}, "p/mid"),
        ("explorer", {}, "p/small"),
        ("explorer", {"up": 1}, "p/mid"),
        ("explorer", {"tier": "deep", "effort": "deep"}, "p/big-1"),
    ],
)
def test_effort_and_escalation_move_by_tiers(setup, name, how, model):
    chooser, agent = setup(TIERS | {"effort": "thrifty"})
    assert chooser.choose(agent(name), **how) == (model,)


def test_a_fallback_keeps_the_variant_where_it_has_it(setup):
    chooser, agent = setup({"fallback": ["q/one", "r/one", "p/big-1#low", "p/mid"]})
    chain = chooser.choose(agent("fixer"), named="p/mid#high")
    assert chain == ("p/mid#high", "q/one#high", "r/one", "p/big-1#low")


def test_a_pattern_resolves_newest_first_and_what_is_gone_is_shown(setup):
    chooser, agent = setup({"models": {"deep": ["p/old", "p/big-*", "*/one"]}})
    assert chooser.choose(agent("oracle")) == ("p/big-2", "p/big-1")
    assert chooser.gone() == ["p/old", "*/one"]
    assert "p/old → gone\n  p/big-* → p/big-2, p/big-1" in chooser.status()


def test_the_observer_falls_back_only_on_models_that_see(setup):
    chooser, agent = setup({"models": {"vision": "q/one"}, "fallback": ["p/mid", "p/big-2"]})
    assert chooser.choose(agent("observer"), effort="thrifty") == ("q/one", "p/big-2")


def test_a_task_on_the_vision_tier_never_gets_a_blind_fallback(setup):
    chooser, agent = setup({"fallback": "p/mid"})
    with pytest.raises(Problem, match=r"models\.vision"):
        chooser.choose(agent("designer"), tier="vision")


@pytest.mark.parametrize(
    ("config", "named", "words"),
    [
        ({}, "p/mdi", "Did you mean 'p/mid'"),
        ({}, "p/mid#max", "variant of p/mid: 'max'"),
        ({"models": {"standard": "p/old"}}, None, "fits p/old"),
        (TIERS | {"agents": {"fixer": {"models": "q/old"}}}, None, "fits q/old"),
        ({"preset": "deepseek"}, None, "fits deepseek/"),
    ],
)
def test_there_is_never_a_silent_default(setup, config, named, words):
    chooser, agent = setup(config)
    with pytest.raises(Problem, match=words):
        chooser.choose(agent("fixer"), named=named)


def test_with_no_model_at_all_the_demo_is_offered(setup):
    chooser, agent = setup({}, default=None, live=[])
    with pytest.raises(Problem, match="buzhen-tui demo"):
        chooser.choose(agent("fixer"))


def test_seats_are_different_models_and_no_weaker_where_possible(setup):
    chooser, agent = setup(TIERS)
    reviewer = agent("reviewer")
    assert chooser.seats(agent("oracle"), 5) == ["p/big-1", "p/mid", "p/small"]
    assert chooser.seats(reviewer, 1, avoid=["p/mid#high"]) == ["p/big-1"]
    assert chooser.seats(reviewer, 1, avoid=["p/big-1"]) == ["p/mid"]
    assert chooser.seats(agent("explorer"), 1, avoid=["p/mid"]) == ["p/big-1"]
    assert chooser.seats(reviewer, 2, named=["q/one"]) == ["q/one", "p/big-1"]
    with pytest.raises(Problem, match="p/mid is named twice"):
        chooser.seats(reviewer, 3, named=["p/mid", "p/mid#high"])
    assert setup({})[0].seats(reviewer, 1, avoid=["p/mid"]) == []


@pytest.mark.parametrize(
    ("preset", "providers"),
    [
        ("deepseek", ["deepseek"]),
        ("opencode-free", ["opencode"]),
        ("mixed", ["deepseek", "opencode"]),
    ],
)
def test_a_bundled_preset_serves_every_agent(setup, places, preset, providers):
    free = (
        "big-pickle",
        "nemotron-3-ultra-free",
        "nemotron-3.5-lightning-free",
        "mimo-v2.6-flash-free",
    )
    ids = ["deepseek/deepseek-v4-pro", "deepseek/deepseek-flash", *(f"opencode/{m}" for m in free)]
    chooser, _ = setup({"preset": preset}, live=[*LIVE, *(Model(name, "") for name in ids)])
    catalog = Catalog.load(places, trusted=False)
    used = {m for a in catalog.agents.values() if not a.disabled for m in chooser.choose(a)}
    assert sorted(set(map(provider_of, used))) == providers == catalog.preset.providers()
    assert chooser.gone() == []


def test_a_bu_zhen_preset_loads_unchanged_and_fills_its_own_gaps(setup, places, put):
    put(places.config / "presets/old.jsonc", BU_ZHEN)
    chooser, agent = setup({"preset": "old"})
    assert agent("fixer").temperature == 0.5
    assert chooser.choose(agent("fixer")) == chooser.choose(agent("planner")) == ("q/one#high",)
    listed = presets.listing(places, "old", trusted=False)
    assert "* old            keeps out of **/.git/** // really Providers: q." in listed


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('{\n"agents": {]}', r"old\.json:2: Unexpected"),
        ('{"agents": {"bz-fixer": {"model": 3}}}', r"old\.json: Expected"),
        ('{"agents": {"bz-fixer": {"modle": "q/one"}}}', "names no model"),
        ("", r"old\.json"),
    ],
)
def test_a_broken_preset_is_an_error(setup, places, put, text, words):
    put(places.config / "presets/old.json", text)
    with pytest.raises(Problem, match=words):
        setup({"preset": "old"})
    assert "Broken: " in presets.listing(places, "inherit", trusted=False)


def test_an_unknown_preset_names_the_choices(setup):
    with pytest.raises(Problem, match="Did you mean 'mixed'"):
        setup({"preset": "mixd"})


ENTRY = st.sampled_from(["p/mid#high", "p/big-*", "p/*", "q/one", "q/old", "*/one", "*", "?/*"])
ENTRIES = st.lists(ENTRY, max_size=2)
BY_TIER = st.dictionaries(st.sampled_from(["fast", "standard", "deep", "vision"]), ENTRIES)
BY_AGENT = st.dictionaries(
    st.sampled_from(["fixer", "oracle", "observer"]), st.fixed_dictionaries({"models": ENTRIES})
)
LISTS = st.fixed_dictionaries({"models": BY_TIER, "agents": BY_AGENT})


@settings(derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck))
@given(own=LISTS, preset=st.none() | LISTS, fallback=ENTRIES, up=st.integers(0, 2))
def test_nothing_reaches_a_provider_that_the_user_did_not_choose(
    setup, places, put, own, preset, fallback, up
):
    put(places.config / "presets/mine.yaml", preset or {})
    config = own | {"fallback": fallback, "preset": "mine" if preset else "inherit"}
    typed = json.dumps([config, preset])
    allowed = {name for name in "pq" if f'"{name}/' in typed} | (set() if preset else {"r"})
    try:
        chooser, agent = setup(config, default="r/one")
    except Problem as problem:
        assert "names no model" in str(problem)
        return
    reached = [model.id for model in (*chooser.chosen(), *chooser.others())]
    for role in map(agent, ("fixer", "oracle", "explorer")):
        try:
            lists = [chooser.choose(role, up=up), chooser.seats(role, 5)]
        except Problem:
            continue
        assert all(len(set(map(base_of, models))) == len(models) for models in lists)
        reached += [model for models in lists for model in models]
    assert set(map(provider_of, reached)) <= allowed
