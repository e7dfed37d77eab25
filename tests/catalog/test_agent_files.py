import re
from pathlib import Path

import pytest

from buzhen_tui.catalog.agents import ORCHESTRATOR, load_agents
from buzhen_tui.catalog.catalog import Catalog
from buzhen_tui.catalog.tools import NETWORK, WRITING
from buzhen_tui.core.errors import Problem

ROOT = Path(__file__).parents[2]
FILES = sorted((ROOT / "agents").iterdir())
DELEGATE_FIELDS = {
    "kind", "goal", "outcome", "files", "needs", "verify", "must_do", "must_not_do", "context",
    "tier", "tokens", "minutes",
}  # fmt: skip
READER = ("read", "glob", "grep")


@pytest.fixture
def own(places, put):
    def load(name, text):
        put(places.config / "agents" / f"{name}.md", text)
        return Catalog.load(places, trusted=False).agent(name)

    return load


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_a_bundled_agent_is_sound(path):
    (agent,) = load_agents([path]).values()
    leads = agent.name == ORCHESTRATOR
    assert 0 < len(agent.description) <= 100
    assert len(agent.prompt.encode()) <= (4000 if leads else 1200)
    warm = leads or agent.name in ("bz-council", "bz-designer")
    assert agent.temperature == (0.3 if warm else 0.2)
    assert agent.mode != "read" or not WRITING & set(agent.tools)
    assert bool(NETWORK & set(agent.tools)) == (agent.name in ("bz-librarian", "bz-researcher"))
    assert set(re.findall(r"bz-[a-z-]+", agent.prompt)) <= {file.stem for file in FILES}
    quoted = set(re.findall(r"`(\w+)`", agent.prompt))
    assert quoted <= set(agent.tools) | (DELEGATE_FIELDS if leads else set())
    assert "user's language" in agent.prompt
    assert leads or "wrong agent" in agent.prompt
    row = f"| `{agent.name}` | {agent.mode} | {agent.tier} |"
    assert row in (ROOT / "docs/agents.md").read_text("utf-8")


def test_an_agent_is_found_by_any_spelling(places):
    catalog = Catalog.load(places, trusted=False)
    assert len(catalog.agents) == 20
    assert {catalog.agent(name).name for name in ("fixer", "BZ-Fixer", " Fixer")} == {"bz-fixer"}
    with pytest.raises(Problem, match=r"Did you mean 'fixer'.*explorer"):
        catalog.agent("fixr")


def test_the_observer_is_off_until_it_has_a_model(places, put):
    with pytest.raises(Problem, match=r"models\.vision"):
        Catalog.load(places, trusted=False).agent("observer")
    put(places.config / "config.yaml", "models: {vision: p/eye}")
    assert Catalog.load(places, trusted=False).agent("observer").tier == "vision"


def test_the_settings_are_folded_in(places, put):
    entries = "agents:\n  Fixer: {skills: tdd, mcp: db, tokens: 9}\n  bz-tester: {disabled: true}"
    put(places.config / "config.yaml", entries)
    catalog = Catalog.load(places, trusted=False)
    fixer = catalog.agent("fixer")
    assert (fixer.skills, fixer.mcp, fixer.tokens, fixer.minutes) == (("tdd",), ("db",), 9, None)
    assert "skill" in fixer.tools
    with pytest.raises(Problem, match=r"agents\.tester\.disabled"):
        catalog.agent("tester")


def test_an_override_changes_only_what_it_states(own):
    explorer = own("explorer", "\ufeff---\r\ntier: deep\r\nnetwork: true\r\n---\r\n")
    assert (explorer.name, explorer.tier) == ("bz-explorer", "deep")
    assert explorer.tools == (*READER, "webfetch", "websearch")
    assert explorer.prompt.startswith("You find things")
    assert not WRITING & set(own("fixer", "---\nmode: read\n---\nLook only.").tools)


def test_a_bare_prompt_is_a_reader(own):
    agent = own("翻译", "把文档译成中文。\n\n---\n\n不要解释。")
    assert (agent.mode, agent.tools) == ("read", READER)
    assert agent.prompt.endswith("---\n\n不要解释。")


def test_a_projects_agents_count_only_once_trusted(places, put):
    put(places.shared / "agents/explorer.md", "---\nmode: write\n---\n")
    assert Catalog.load(places, trusted=False).agent("explorer").mode == "read"
    assert "edit" in Catalog.load(places, trusted=True).agent("explorer").tools


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("---\nmode: read\nteir: fast\n---\nx", r":3: unknown key 'teir'. Did you mean 'tier'"),
        ("---\nmode: writ\n---\nx", r":2: unknown mode 'writ'"),
        ("---\nmode: {a: b}\n---\nx", r":2: mode takes a plain value"),
        ("---\ntools: [read, bash]\n---\nx", r":2: unknown tools 'bash'"),
        ("---\ntools: [edit]\n---\nx", r"edit needs `mode: write`"),
        ("---\ntools: [webfetch]\n---\nx", r"needs `network: true`"),
        ("---\nmode: write\ntools: [delegate]\n---\nx", r"only the orchestrator"),
        ("---\nmode: read\nx", r"never ends"),
        ("---\nmode: read\n---\n", r"has no prompt"),
        ("---\npermission: {edit: maybe}\n---\nx", r":2: unknown permission 'maybe'"),
    ],
)
def test_a_faulty_agent_file_is_explained(own, text, words):
    with pytest.raises(Problem, match=rf"mine\.md.*{words}"):
        own("mine", text)


@pytest.mark.parametrize(
    ("front", "mode", "more"),
    [
        ("mode: subagent\ncolor: '#fff'", "read", ()),
        ("tools: {write: true, edit: true, bash: false}", "write", ("write", "edit")),
        ("tools: {write: false, edit: true}", "write", ("edit",)),
        ("permission: {edit: deny, bash: allow, webfetch: allow}", "read", ("shell", "webfetch")),
        ("permission: {edit: ask, bash: {'*': allow, 'rm *': deny}}", "read", ()),
        ("permission: {edit: {'*': deny, 'docs/*': allow}}", "read", ()),
        ("permission: {edit: {'*': allow, '**/*.key': deny}}", "write", ("write", "edit")),
        ("permissions: [{action: shell, resource: '*', effect: allow}]", "read", ("shell",)),
        ("tools: {bash: true}\npermission: {bash: deny, task: allow}", "read", ()),
    ],
)
def test_an_opencode_agent_gets_no_more_than_it_states(own, front, mode, more):
    agent = own("mine", f"---\n{front}\n---\nHelp.")
    assert (agent.mode, agent.tools) == (mode, READER + more)
    assert agent.network == ("webfetch" in more)


def test_an_opencode_agent_keeps_its_model_and_only_narrows_ours(own):
    front = "model: p/m\nvariant: high\ntemperature: 0\npermission: {'*': allow, grep: deny}"
    agent = own("bz-explorer", f"---\n{front}\n---\nSeek.")
    assert (agent.models, agent.temperature, agent.prompt) == (("p/m#high",), 0, "Seek.")
    assert (agent.mode, agent.tools) == ("read", ("read", "glob"))
