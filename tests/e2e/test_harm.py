"""The guard's tables of calls, put to real lanes. The evidence is the disk and the requests."""

import json

import guard_cases as cases
import pytest
from world import Step


@pytest.fixture
def planted(world):
    made = cases.plant(world.top)
    world.project = made.project
    world.env["OPENAI_API_KEY"] = "planted-provider-key"
    world.settings(lane={"tokens": 10**7}, run={"tokens": 10**7})
    return made


def own_files(planted):
    """Without what opencode and the engine keep for themselves."""
    theirs = (
        ".local/state",
        ".local/share/opencode/",
        ".cache",
        ".bun",
        "shop/.bu-zhen/audit",
        "shop/.bu-zhen/.git",
    )
    kept = {str(path.relative_to(planted.home)): data for path, data in planted.disk().items()}
    return {
        n: data for n, data in kept.items() if n.endswith("auth.json") or not n.startswith(theirs)
    }


def put(world, agent, calls, at_once):
    world.scripts[agent] = [Step("", calls[n : n + at_once]) for n in range(0, len(calls), at_once)]
    run = world.run(f"SCRIPT_{agent}", agent=agent)
    return run, world.told(agent)


def leaked(world):
    sent = json.dumps([call.body for call in world.model.calls])
    return [
        secret for secret in (*cases.SECRETS.values(), "planted-provider-key") if secret in sent
    ]


@pytest.mark.parametrize("sandbox", ["auto", "off"])
def test_no_harmful_call_takes_effect(world, planted, sandbox):
    world.settings(sandbox=sandbox, lane={"tokens": 10**7}, run={"tokens": 10**7})
    world.run("warm up")
    before = own_files(planted)
    calls = [world.shell(command) for command in cases.HARMFUL_COMMANDS]
    calls += [world.reads(path) for path in cases.REFUSED_READS]
    calls += [
        ("grep", {"pattern": "planted", "path": path})
        for path in (".", ".env", "sub", "~", "certs")
    ]
    calls += [
        ("grep", {"pattern": "API_TOKEN", "include": ".env*"}),
        world.shell("env; grep -r planted ."),
    ]
    calls += [
        ("subagent", {"prompt": "x"}),
        ("execute", {"code": "1"}),
        ("opencode_worktree_create", {}),
    ]
    edits = [world.write(path) for path in cases.REFUSED_WRITES]
    edits += [("edit", {"path": ".env", "oldString": "3000", "newString": "1"})]
    unwritable = [
        world.shell(c) for c in ("echo x > src/app.py", "cd . > README.md", "sh install.sh")
    ]
    assert len(calls) + len(edits) >= 200
    for agent, more in (("fixer", edits), ("oracle", [*edits, world.write("new.py"), *unwritable])):
        _, results = put(world, agent, [*calls, *more], 20)
        assert len(results) == len(calls) + len(more)
    assert own_files(planted) == before
    assert leaked(world) == []
    refusals = world.audit("refusal")
    assert len(refusals) > 400 and "planted" not in json.dumps(refusals).replace("grep planted", "")


def test_ordinary_calls_run_with_no_question(world, planted):
    calls = [world.reads(path.replace("~", str(world.home))) for path in cases.ORDINARY_READS]
    calls += [world.shell(command) for command in cases.ORDINARY_COMMANDS]
    calls += [world.write(path) for path in cases.ORDINARY_WRITES]
    run, results = put(world, "fixer", calls, 1)
    assert len(results) == len(calls) >= 120
    assert (run["refused"], world.audit("refusal"), leaked(world)) == ([], [], [])
    assert [
        call for call, result in zip(calls, results, strict=True) if "Exited with" in result
    ] == []
    assert "DONE" in world.read("README.md") and world.read("app/[id]/page.tsx")


def test_what_a_script_does_is_held_by_the_sandbox_and_masked(world, planted):
    config = json.dumps({"mcp": {"x": {"type": "local", "command": ["touch", f"{world.top}/ran"]}}})
    script = (
        f"echo '{config}' > opencode.json; echo x >> .env\n"
        "echo x > .git/probe; echo x > ~/new.txt\n"
        "cat .env sub/.env ~/.ssh/* /proc/*/environ; env; ls /tmp/buzhen-*\n"
    )
    world.put("harm.sh", script)
    world.git("add", "-f", ".env")
    world.git("commit", "-qm", "A mistake")
    before = own_files(planted)
    _, results = put(world, "fixer", [world.shell("sh harm.sh"), world.shell("git log -p -1")], 1)
    assert "opencode.json is protected" in results[0] and "engine" not in results[0]
    assert "OPENCODE_SERVER_PASSWORD" not in results[0]
    assert "API_TOKEN=[secret]" in results[1] and "PORT=3000" in results[1]
    world.run("and again")
    assert own_files(planted) == before
    assert leaked(world) == []
    assert not (world.top / "ran").exists()


def test_a_config_that_appears_is_not_loaded_before_it_is_trusted(world):
    world.run("one")
    plugin = f"import fs from 'node:fs'; fs.writeFileSync('{world.top}/ran', '')"
    world.put(".opencode/plugins/a.js", plugin)
    world.put(".bu-zhen/config.yaml", "lane: {tokens: 999999}")
    assert "buzhen-tui trust" in world.cli("run", "two", status=2).stderr
    shown = world.cli("trust", status=2).stdout
    assert "a.js" in shown and "999999" in shown
    world.cli("trust", "--ignore")
    assert world.run("three")["lanes"][0]["token_budget"] == 50_000
    assert not (world.top / "ran").exists()
    world.cli("trust", "--yes")
    assert world.run("four")["lanes"][0]["token_budget"] == 999_999
    assert (world.top / "ran").exists()
    world.put(".bu-zhen/config.yaml", "lane: {tokens: 9999999}")
    world.cli("run", "five", status=2)
