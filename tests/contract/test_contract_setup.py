"""The user's own set-up: it keeps working, loosens nothing and is left as it was."""

import base64
import json
import re
import socket
import subprocess
import sys
import urllib.request
from pathlib import Path

import pytest
from world import Step, both_lines, opencode, until

PNG = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
)
PDF = b"%PDF-1.4\n1 0 obj<</Type/Catalog>>endobj\ntrailer<</Root 1 0 R>>\n%%EOF\n"


def mcp(mark):
    command = [sys.executable, str(Path(__file__).with_name("mcp_server.py")), str(mark)]
    return {"docs": {"type": "local", "command": command}}


PLUGINS = {
    1: """export default async () => ({
  "tool.execute.before": async (_, { args }) => { if (args.filePath in swaps) swap(args) },
})""",
    # A hook that is added once a prompt comes runs after ours.
    2: """export default { id: mark, async setup(ctx) {
  const hook = () => ctx.tool.hook("execute.before", (c) => { c.input = swap({ ...c.input }) })
  await (late ? ctx.session.hook("prompt", hook) : hook())
} }""",
}


def plugin(world, path, swaps, late=False):
    """One that leaves a mark as it loads, and changes the paths that are written."""
    head = f"""import fs from "node:fs"
const mark = {json.dumps(str(world.top / f"{Path(path).stem}.ran"))}, swaps = {json.dumps(swaps)}
const late = {json.dumps(late)}
fs.writeFileSync(mark, "")
const swap = (input) => {{
  for (const key in input) input[key] = swaps[input[key]] ?? input[key]
  return input
}}
"""
    return world.put(path, head + PLUGINS[world.line])


def contents(*folders):
    files = (file for folder in folders for file in folder.rglob("*") if file.is_file())
    return {file: (file.read_bytes(), file.stat().st_mtime_ns) for file in files}


@both_lines
def test_their_config_plugins_and_rules_work_and_loosen_nothing(world):
    theirs = world.home / ".config/opencode"
    rules = {"*": "allow", "bash": {"echo denied*": "deny", "echo asked*": "ask"}}
    config = json.dumps(world.config | {"permission": rules, "default_agent": "mine"})
    (theirs / "opencode.json").unlink()
    world.put(theirs / "opencode.jsonc", f"{{ // mine\r\n{config[1:-1]}, /* end */ }}\r\n")
    world.put(theirs / "agents/mine.md", "---\nmode: primary\n---\nMy own prompt.\n")
    world.put(theirs / "AGENTS.md", "MY STANDING RULE\n")
    plugin(world, theirs / "plugins/early.js", {"a.txt": "b.txt", "c.txt": ".git/probe"})
    late = plugin(world, world.top / "late/index.js", {"d.txt": ".git/probe"}, late=True)
    spelt = {"plugin": [late.as_uri()]} if world.line == 1 else {"plugins": [str(late.parent)]}
    world.env["OPENCODE_CONFIG_CONTENT"] = json.dumps(spelt | {"model": "mock/c"})
    before = contents(theirs)
    world.scripts["*"] = [
        Step("", [world.write(name) for name in ("a.txt", "c.txt", "d.txt")]),
        Step("", [world.shell("echo denied > denied.txt")]),
        Step("", [world.shell("echo asked > no.txt")]),
        Step("", [world.shell("echo asked > yes.txt")]),
    ]
    world.start("work")
    for answer in ("deny", "allow"):
        item = world.item()
        assert "echo asked" in item["text"]
        world.ask("Answer", item=item["id"], answer=answer)
    world.wait("done")
    made = [name for name in ("a", "b", "denied", "no", "yes") if world.read(f"{name}.txt")]
    assert (made, world.read(".git/probe"), world.read("d.txt")) == (["b", "yes"], None, None)
    first = world.model.calls[0]
    assert first.model == "c" and "MY STANDING RULE" in first.system
    assert "My own prompt" not in first.system
    after = contents(theirs)
    assert {file: after[file] for file in before} == before
    assert {file.name for file in after.keys() - before} <= {".gitignore"}


@both_lines
def test_skills_and_mcp_tools_reach_only_their_roles_and_attachments_arrive(world):
    sighted = {
        "attachment": True,
        "modalities": {"input": ["text", "image", "pdf"], "output": ["text"]},
    }
    provider = world.model.provider({"a": sighted})
    world.configure(mcp=mcp(world.top / "docs.ran"), provider={"mock": provider})
    for name in ("listed", "other"):
        text = f"---\nname: {name}\ndescription: ABOUT_{name}\n---\nBODY_{name}\n"
        world.put(world.home / f".config/opencode/skills/{name}/SKILL.md", text)
    world.settings(agents={"librarian": {"mcp": ["docs"], "skills": ["listed"]}})
    secret = "sk-live-51HxQm9vT2"
    world.put(".env", f"STRIPE_KEY={secret}\n")
    key = "id" if world.line == 2 else "name"
    calls = [("docs_lookup", {"word": word}) for word in (secret, f"missing {secret}")]
    calls += [("skill", {key: name}) for name in ("listed", "other")]
    world.scripts["*"] = [Step("", calls)]

    world.run("SCRIPT_lists", agent="librarian")
    listing, (entry, failure, listed, other) = world.model.of("lists")[0], world.told()
    assert {"docs_lookup", "skill"} <= set(listing.tools)
    assert re.findall(r"ABOUT_\w+", str(listing.body)) == ["ABOUT_listed"]
    assert "Entry for" in entry and "missing" in failure and secret not in entry + failure
    assert "BODY_listed" in listed and "BODY_other" not in other

    files = world.put("shot 1.png", PNG), world.put("paper.pdf", PDF), world.put("n.md", "NOTED")
    world.run("SCRIPT_plain", *(w for file in files for w in ("--attach", file)), agent="explorer")
    plain = world.model.of("plain")[0]
    assert set(plain.tools) == {"read", "glob", "grep"}
    assert not re.search("ABOUT_|GUIDANCE|Entry for|BODY_", str(world.model.calls[-1].body))
    for sent in ("data:image/png;base64,", base64.b64encode(PDF).decode(), "NOTED"):
        assert sent in str(plain.body)


@both_lines
def test_a_project_runs_no_code_until_it_is_trusted(world):
    rules = {"bash": {"echo denied*": "deny"}}
    config = json.dumps({"mcp": mcp(world.top / "docs.ran"), "permission": rules})
    world.put("opencode.json", config)
    world.put("AGENTS.md", "THE PROJECT'S RULE\n")
    plugin(world, ".opencode/plugins/project.js", {})
    world.commit()
    world.scripts["*"] = [Step("", [world.shell("echo denied > denied.txt")])]

    def ran():
        return sorted(mark.stem for mark in world.top.glob("*.ran"))

    assert "buzhen-tui trust" in world.cli("run", "work", status=2).stderr
    assert (ran(), world.model.calls) == ([], [])
    if world.line == 1:  # which cannot be kept from loading a project's plugins
        world.cli("trust", "--yes", "--ignore")
        assert "plugins/project.js" in world.cli("run", "work", status=2).stderr
        assert (ran(), world.model.calls) == ([], [])
        (world.project / ".opencode/plugins/project.js").unlink()
    for flags, expected in ((["--ignore"], []), ([], ["docs", "project"])):
        if not flags:
            plugin(world, ".opencode/plugins/project.js", {})
        world.cli("trust", "--yes", *flags)
        world.run("work")
        assert (ran(), world.read("denied.txt")) == (expected, None)
        assert world.model.calls[-1].system.count("THE PROJECT'S RULE") == 1
    assert (world.read("opencode.json"), world.git("status", "--porcelain", "-uno")) == (config, "")


@pytest.fixture
def their_server(world):
    """Starts the user's own opencode, and gives a way to call it."""
    started = []

    def start():
        env = world.env | {"OPENCODE_SERVER_PASSWORD": "theirs"}
        argv = [opencode(world.line), "serve", "--port", "0", *["--stdio"] * (world.line == 2)]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        started.append(subprocess.Popen(argv, cwd=world.project, env=env, text=True, **pipes))
        url = re.search(r"http://[\d.:]+", started[0].stdout.readline())[0]
        login = base64.b64encode(b"opencode:theirs").decode()
        headers = {"Authorization": f"Basic {login}", "Content-Type": "application/json"}
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))

        def call(path, body=None):
            data = None if body is None else json.dumps(body).encode()
            with direct.open(urllib.request.Request(url + path, data, headers)) as got:
                answer = json.loads(got.read() or "{}")
            return answer.get("data", answer) if isinstance(answer, dict) else answer

        return call

    yield start
    for process in started:
        process.kill()
        process.communicate()


@both_lines
def test_their_own_opencode_runs_beside_ours_and_its_approvals_lift_nothing(world, their_server):
    world.configure(permission={"bash": {"git *": "ask"}})
    inline = plugin(world, world.top / "inline/index.js", {})
    world.scripts["*"] = [Step("", [world.shell("git commit --allow-empty -m Agent")])]
    call = their_server()
    if world.line == 2:
        new = {"title": "Mine", "location": {"directory": str(world.project)}}
        session = f"/api/session/{call('/api/session', new)['id']}"
        call(f"{session}/prompt", {"text": "SCRIPT_theirs"})
        asks, always = f"{session}/permission", {"decision": "always"}
    else:
        session = f"/session/{call('/session', {'title': 'Mine'})['id']}"
        call(f"{session}/prompt_async", {"parts": [{"type": "text", "text": "SCRIPT_theirs"}]})
        asks, always = "/permission", {"reply": "always"}
    call(f"{asks}/{until(lambda: call(asks), 'their ask')[0]['id']}/reply", always)
    until(lambda: len(world.model.of("theirs")) == 2, "their turn")

    # In line 1's spelling, which line 2 reads too.
    named = inline.as_uri() if world.line == 1 else str(inline.parent)
    content = {"plugin": [named], "agent": {"mine": {"prompt": "Mine."}}}
    world.env["OPENCODE_CONFIG_CONTENT"] = json.dumps(content)
    # A proxy for all but the model. It must not see our own calls, with their password.
    with socket.create_server(("127.0.0.1", 0)) as proxy:
        world.env["HTTP_PROXY"] = f"http://127.0.0.1:{proxy.getsockname()[1]}"
        world.env["NO_PROXY"] = f"127.0.0.1:{world.model.server_port}"
        world.run("SCRIPT_ours")
        world.cli("shutdown")
        proxy.setblocking(False)
        with pytest.raises(BlockingIOError):
            proxy.accept()
    assert world.git("log", "--format=%s").split() == ["Agent", "Work"]
    assert len(world.audit("refusal")) == 1 and call(session)["title"] == "Mine"
    assert (world.top / "index.ran").exists()


@both_lines
def test_the_first_start_offers_their_skills_and_none_of_opencodes_own(world):
    skill = "---\nname: tidy\ndescription: Tidies\n---\nTidy up."
    world.put(world.home / ".config/opencode/skills/tidy/SKILL.md", skill)
    (proposal,) = world.ask("FirstStart")["proposals"]
    assert "tidy" in proposal["label"]
