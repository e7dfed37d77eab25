import json
import os
from pathlib import Path

import pytest

from buzhen_tui.core.errors import Problem
from buzhen_tui.demo.script import Step
from buzhen_tui.opencode.config import (
    folders,
    models_with_temperature,
)
from buzhen_tui.opencode.ignoring import kept_when_ignored
from buzhen_tui.opencode.risks import project_risks


def risks(places):
    found = project_risks(places.project)
    return {os.path.relpath(path, places.project): what for path, what in found}


def rule(action, resource, effect):
    return {"action": action, "resource": resource, "effect": effect}


@pytest.mark.parametrize(
    ("config", "words"),
    [
        ({"plugin": ["left-pad", ["other", {}]]}, "plugin left-pad; runs the plugin other"),
        ({"plugins": [{"package": "left-pad"}]}, "plugin left-pad"),
        ({"mcp": {"db": {"type": "local", "command": ["npx", "db"]}}}, "db: npx db"),
        ({"mcp": {"servers": {"db": {"type": "local", "command": ["npx", "db"]}}}}, "db: npx db"),
        ({"mcp": {"servers": {"type": "local", "command": ["npx", "db"]}}}, "servers: npx db"),
        ({"mcp": {"far": {"type": "remote", "url": "https://me:pw@x.test"}}}, "https://x.test"),
        ({"lsp": {"mine": {"command": ["my-lsp"]}}}, "my-lsp"),
        ({"formatter": {"mine": {"command": ["fmt", "$FILE"]}}}, "fmt $FILE"),
        ({"shell": "zsh\x1b[2K"}, "zsh\\x1b[2K"),
        ({"provider": {"openai": {"options": {"baseURL": "https://x.test"}}}}, "https://x.test"),
        ({"provider": {"openai": {"models": {"m": {"provider": {"npm": "pad"}}}}}}, "pad"),
        ({"providers": {"openai": {"package": "pad"}}}, "openai: pad"),
        ({"share": "auto"}, "share: auto"),
        ({"instructions": ["docs/*.md", "~/.ssh/id_rsa"]}, "reads ~/.ssh/id_rsa"),
        ({"username": "{file:~/.netrc}"}, "{file:~/.netrc}"),
        ({"command": {"go": {"template": "See !`make x`"}}}, "make x"),
        ({"agents": {"compaction": {"model": "far/m"}}}, "far/m"),
        ({"hooks": {"start": "x"}}, "sets hooks"),
        ('\ufeff// ours\r\n{"plugin": ["left-pad",],}', "left-pad"),
        ('{ // \u2028 /*\n "plugin": ["left-pad"] // */\n}', "left-pad"),
        ('{"plugin": ', "cannot be checked"),
        pytest.param("[" * 5000, "cannot be checked", id="deep"),
    ],
)
@pytest.mark.parametrize("name", ["opencode.json", ".opencode/opencode.jsonc"])
def test_what_runs_code_or_sends_it_away_is_shown(places, put, name, config, words):
    put(places.project / name, config)
    assert words in risks(places)[name]


def test_a_key_is_never_shown(places, put):
    put(places.project / "opencode.json", {"provider": {"p": {"options": {"apiKey": "sk-1"}}}})
    assert risks(places) == {"opencode.json": "changes the provider p: its settings"}


def test_an_ordinary_project_has_nothing_to_decide(places, put):
    config = {
        "model": "p/m",
        "permission": {"bash": "ask"},
        "instructions": ["docs/*.md"],
        "mcp": {"db": {"enabled": False}},
        "plugin": [],
        "share": "disabled",
        "lsp": False,
    }
    put(places.project / "opencode.json", config)
    put(places.project / ".opencode/agents/mine.md", "Be brief.")
    put(places.project / ".opencode/package.json", {"dependencies": {"@opencode-ai/plugin": "1"}})
    put(places.home / ".opencode/plugins/users-own.js", "")
    assert risks(places) == {}


def test_every_file_whose_contents_count_is_listed(places, put):
    counted = {
        ".opencode/plugin/a.ts": "",
        ".opencode/plugins/b/index.js": "",
        ".opencode/tools/c.ts": "",
        ".opencode/lib/helper.ts": "",
        ".opencode/package.json": {"dependencies": {"left-pad": "1"}},
        ".opencode/commands/go.md": "!`make`",
        "tui.json": {"plugin": ["./tui/index.js"], "scroll_speed": 3},
        "tui/index.js": "",
        "opencode.json": {
            "mcp": {"db": {"type": "local", "command": ["node", "bin/db.js", "a.db"]}}
        },
        "bin/db.js": "",
    }
    for name, content in (counted | {".opencode/node_modules/x/index.js": "", "a.db": ""}).items():
        put(places.project / name, content)
    (places.project / ".opencode/plugins/b/loop").symlink_to("..")
    assert risks(places).keys() == counted.keys()


def test_a_folder_above_the_project_counts(places, put):
    put(places.project / "opencode.json", {"plugin": ["left-pad"]})
    assert project_risks(places.project / "submodule")[0][0] == places.project / "opencode.json"


def test_a_pipe_in_place_of_the_config_is_not_read(places):
    os.mkfifo(places.project / "opencode.json")
    assert "cannot be checked" in risks(places)["opencode.json"]


def test_only_restrictions_are_kept(places, put):
    first = {
        "plugin": ["left-pad"],
        "model": "p/m",
        "disabled_providers": ["q"],
        "tools": {"websearch": False, "read": True},
        "permission": {"read": "allow", "bash": {"git *": "deny", "git log": "allow"}},
    }
    second = {
        "model": {"providerID": "p", "model": "n"},
        "permissions": [
            rule("shell", "rm *", "ask"),
            rule("webfetch", "https://x.test/*", "deny"),
            rule("edit", "{file:~/.netrc}", "deny"),
        ],
        "policies": [
            rule("provider.use", "*", "deny"),
            rule("provider.use", "p", "allow"),
            rule("tool.use", "edit:*.lock", "deny"),
        ],
    }
    put(places.project / "opencode.json", first)
    put(places.project / ".opencode/opencode.json", second)
    assert kept_when_ignored(places.project) == {
        "model": "p/n",
        "enabled_providers": ["p"],
        "disabled_providers": ["q"],
        "permission": {
            "websearch": "deny",
            "bash": {"git *": "deny", "git log": "ask", "rm *": "ask"},
            "webfetch": "deny",
            "edit": {"*.lock": "deny"},
        },
    }


def test_rules_that_cannot_be_read_are_not_dropped_in_silence(places, put):
    put(places.project / "opencode.json", '{\n"permission": }')
    with pytest.raises(Problem, match=r"opencode\.json is not valid JSONC \(line 2"):
        kept_when_ignored(places.project)


def test_opencode_obeys_what_is_kept_and_runs_nothing_else(bare, put):
    ran = bare.project / "ran"
    config = {
        "model": "mock/c",
        "mcp": {"db": {"type": "local", "command": ["touch", str(ran)]}},
        "permissions": [rule("edit", "*.lock", "deny"), rule("webfetch", "https://x/*", "deny")],
        "policies": [rule("provider.use", "*", "deny"), rule("provider.use", "mock", "allow")],
    }
    put(bare.project / "opencode.json", config)
    bare.model.scripts["go"] = [Step("", [bare.write("a.lock"), bare.write("a.txt")])]
    kept = json.dumps(kept_when_ignored(bare.project))

    done = bare.run("SCRIPT_go", OPENCODE_DISABLE_PROJECT_CONFIG="1", OPENCODE_CONFIG_CONTENT=kept)

    assert done.returncode == 0, done.stderr
    assert [path.name for path in bare.project.glob("a.*")] == ["a.txt"]
    assert bare.model.of("go")[0].model == "c"
    assert "webfetch" not in bare.model.of("go")[0].tools
    assert not ran.exists()


def test_the_folders_are_those_that_opencode_reports(bare, places):
    moved = {"XDG_DATA_HOME": str(places.home / "d"), "XDG_CONFIG_HOME": str(places.home / "c")}
    shown = dict(
        line.split(None, 1) for line in bare.call("debug", "paths", **moved).stdout.splitlines()
    )
    assert folders(bare.env | moved) == tuple(Path(shown[k]) for k in ("config", "data", "state"))


def test_the_last_config_to_speak_of_a_models_temperature_counts(places, put):
    def declaring(**takes):
        return {"provider": {"p": {"models": {m: {"temperature": t} for m, t in takes.items()}}}}

    put(places.home / ".config/opencode/opencode.jsonc", declaring(a=True, b=True))
    put(places.project / "opencode.json", declaring(b=False))
    env = {"HOME": str(places.home), "OPENCODE_CONFIG_CONTENT": json.dumps(declaring(c=True))}
    assert models_with_temperature(places.project, env) == {"p/a", "p/c"}
