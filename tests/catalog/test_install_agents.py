import msgspec
import pytest

from buzhen_tui.catalog.catalog import Catalog
from buzhen_tui.demo.script import Step
from buzhen_tui.opencode.config import installed_agents
from buzhen_tui.opencode.install import Installable, install


@pytest.fixture
def agents(places):
    enabled = [a for a in Catalog.load(places, trusted=False).agents.values() if not a.disabled]
    values = [msgspec.structs.asdict(agent) | {"model": "mock/b"} for agent in enabled]
    return msgspec.convert(values, list[Installable])


@pytest.fixture
def config(places):
    return places.home / ".config/opencode"


@pytest.fixture
def do(places, agents):
    def call(agents=agents, line=2, **flags):
        flags = {"dry_run": False, "replace": False, "remove": False} | flags
        return install({"HOME": str(places.home)}, line, agents, **flags)

    return call


def test_opencode_runs_the_installed_agents_under_their_rules(bare, do):
    do(line=bare.line)
    refused = [".git/x", "x.key", ".env", ".env.local", "opencode.json"]
    refused += [f"sub/{name}" for name in refused]
    subagent, kind = ("task", "subagent_type") if bare.line == 1 else ("subagent", "agent")
    errand = {kind: "bz-explorer", "description": "Look", "prompt": "SCRIPT_look"}
    writes = [bare.write(name) for name in [*refused, "ok.txt", "sub/ok.txt"]]
    leaving = Step("", [bare.write("../outside.txt")])  # last, since on line 1 it ends the run
    bare.model.scripts["lead"] = [Step("", writes), Step("", [(subagent, errand)]), leaving]

    done = bare.run("--agent", "bz-orchestrator", "SCRIPT_lead")

    assert done.returncode == 0, done.stderr
    written = [
        name for _, call in writes for name in call.values() if (bare.project / name).exists()
    ]
    assert written == ["ok.txt", "sub/ok.txt"]
    assert len(bare.model.of("lead")) >= 3
    assert not (bare.project.parent / "outside.txt").exists()
    lead, look = bare.model.of("lead")[0], bare.model.of("look")[0]
    assert f"`{subagent}` tool" in lead.system
    assert "`delegate`" not in lead.system
    assert "`follow_up`" not in lead.system
    assert "## Accept" in lead.system
    assert "You find things in this repository" in look.system
    assert look.model == "b"
    # Line 2 lists `skill` even where a rule refuses every call to it.
    assert set(look.tools) - {"skill"} == {"read", "glob", "grep"}


def test_a_dry_run_says_what_would_change_and_writes_nothing(do, config):
    assert "agents/bz-fixer.md" in do(dry_run=True)
    assert not config.exists()


def test_a_second_install_changes_only_what_differs(do, agents, config):
    do()
    report = do([agents[0], msgspec.structs.replace(agents[1], model="mock/c#high")])
    said = dict(line.split(maxsplit=1) for line in report.splitlines()[1:])
    assert said[f"agents/{agents[0].name}.md"] == "unchanged"
    assert said[f"agents/{agents[1].name}.md"] == "update (mock/c#high)"
    assert said[f"agents/{agents[2].name}.md"] == "remove"
    assert len(list((config / "agents").iterdir())) == 2


@pytest.mark.parametrize("folder", ["agent", "agents"])
def test_the_users_file_is_kept_then_backed_up_then_restored(do, config, put, folder):
    theirs = put(config / folder / "bz-fixer.md", "mine")
    assert "--replace" in do()
    assert [path.read_text() for path in config.rglob("bz-fixer*")] == ["mine"]
    do(replace=True)
    assert theirs.with_name("bz-fixer.md.backup-1").read_text() == "mine"
    assert "bounded change" in (config / "agents/bz-fixer.md").read_text()
    do(remove=True)
    assert [path for path in config.rglob("*") if path.is_file()] == [theirs]
    assert theirs.read_text() == "mine"


def test_a_file_that_the_user_edited_is_theirs(do, config):
    do()
    path = config / "agents/bz-fixer.md"
    path.write_text(edited := path.read_text() + "Always use tabs.\n")
    do(line=1)
    do(remove=True)
    assert [path.read_text() for path in config.rglob("*.md")] == [edited]


def test_only_agents_installed_by_other_means_are_listed(do, places, config, put):
    put(config / "agent/bz-oracle.md", "\ufeff---\r\ndescription: a: b\r\nmodel: 'p/m'\r\n---\r\nx")
    put(config / "agents/bz-fixer.md", "---\nmode: subagent\n---\nmodel: not/this")
    put(config / "agents/other.md", "---\nmodel: p/m\n---\nx")
    entries = {"bz-explorer": {"model": "p/n", "variant": "low"}, "build": {"model": "p/m"}}
    put(config / "opencode.jsonc", {"agent": entries})
    do()
    found = installed_agents({"HOME": str(places.home)})
    assert found == {"bz-oracle": "p/m", "bz-fixer": None, "bz-explorer": "p/n#low"}
