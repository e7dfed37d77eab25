from buzhen_tui.catalog import settings, trust, welcome
from buzhen_tui.catalog.catalog import Catalog
from buzhen_tui.core.models import Model, Price

LIVE = [
    Model("p/old-mini", "", Price(0.1, 0.4), released=1),
    Model("p/mini", "", Price(0.25, 1), released=2),
    Model("p/mid", "", Price(3, 15), released=2),
    Model("p/big", "", Price(5, 25), released=2),
    Model("p/unpriced", "", released=3),
    Model("q/cheapest", "", Price(0.01, 0.01), released=3),
]


def offered(places, default="p/mid", **found):
    catalog = Catalog.load(places, trusted=False)
    return {p.id: p for p in welcome.proposals(catalog, LIVE, default, **found)}


def test_each_of_the_projects_files_says_what_it_changes(places, put):
    put(places.shared / "plans/a.md", "- [ ] x")
    put(places.shared / "config.yaml", "# nothing yet")
    assert trust.own_risks(places) == []
    put(places.shared / "config.yaml", "sandbox: off\nlane: {tokens: 9}\nnotify: x")
    put(places.shared / "agents/explorer.md", "---\nmode: write\n---\n")
    put(places.shared / "agents/broken.md", "---\nmode: what\n---\n")
    put(places.shared / "presets/inherit.yaml", "models: {fast: far/m}")
    said = {path.name: what for path, what in trust.own_risks(places)}
    assert said["config.yaml"] == (
        'sets sandbox: "off"; lane.tokens: 9; notify (no effect in a project)'
    )
    assert said["explorer.md"].startswith('overrides the agent bz-explorer, with mode: "write"')
    assert said["broken.md"].startswith("cannot be used")
    assert said["inherit.yaml"].endswith("sends code to far")


def test_a_decision_holds_until_the_contents_change(places, put):
    first, second = put(places.project / "a", "1"), put(places.project / "b", "2")
    seen = trust.fingerprint([first, second])
    assert trust.decision(places, seen) is None
    trust.decide(places, seen, "trust")
    assert trust.decision(places, trust.fingerprint([second, first])) == "trust"
    assert trust.decision(places, trust.fingerprint([first])) is None
    put(second, "3")
    changed = trust.fingerprint([first, second])
    assert trust.decision(places, changed) is None
    trust.decide(places, changed, "ignore")
    assert (trust.decision(places, seen), trust.decision(places, changed)) == ("trust", "ignore")


def test_a_damaged_record_asks_again(places, put):
    put(places.state / "trust.json", '{"a": "tru')
    assert trust.decision(places, "a") is None


def test_a_cheaper_and_a_stronger_model_of_the_same_provider(places, put):
    fast, deep = offered(places).values()
    assert (fast.change, fast.ticked) == ({"models": {"fast": ["p/mini"]}}, True)
    assert (deep.change, deep.ticked) == ({"models": {"deep": ["p/big"]}}, False)
    assert "$0.25 in, $1.00 out" in fast.label
    assert offered(places, "p/unpriced") == offered(places, None) == {}
    put(places.config / "config.yaml", "preset: deepseek")
    assert offered(places) == {}


def test_only_what_is_plainly_wanted_is_ticked(places):
    installed = {
        "bz-fixer": "p/big",
        "bz-oracle": "q/cheapest",
        "bz-tester": "p/gone",
        "bz-x": "p/big",
    }
    found = offered(
        places, None, mcp=["context7", "ast-grep", "docker"], skills=["frontend-design"]
    )
    found |= {k: v for k, v in offered(places, installed=installed).items() if "agent:" in k}
    assert {key: (list(p.change["agents"]), p.ticked) for key, p in found.items()} == {
        "mcp:context7": (["librarian"], True),
        "mcp:ast-grep": (["explorer", "oracle", "reviewer", "debugger"], True),
        "mcp:docker": (["fixer"], False),
        "skills:frontend-design": (["designer"], False),
        "agent:fixer": (["fixer"], True),
        "agent:oracle": (["oracle"], False),
    }


def test_accepting_adds_to_the_settings_and_keeps_commands_to_this_project(places, put):
    put(places.config / "config.yaml", "agents:\n  librarian: {mcp: mine}\n")
    found = offered(places, mcp=["mine", "context7", "aws-docs"], commands=["make test", "make"])
    ids = ["tier:fast", "mcp:context7", "mcp:aws-docs", "command:make test"]
    assert "mcp:mine" not in found
    assert welcome.accept(places, list(found.values()), ids) == ["make test"]
    saved = settings.load(places, trusted=False)
    assert saved.agents["librarian"].mcp == ("mine", "context7", "aws-docs")
    assert (saved.models.fast, saved.models.deep, saved.allow) == (("p/mini",), (), ())
