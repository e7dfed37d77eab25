import json
import signal
import threading

import pexpect
import pytest
from world import COMMAND, Step, both_lines, endless, until


@both_lines
def test_a_lane_works_and_its_usage_is_counted(world):
    world.scripts["*"] = [
        Step("Writing.", [world.write("a.txt"), world.shell("echo hi > b.txt; echo ran")]),
        Step("All done.", usage=(1200, 20)),
    ]
    run = world.run("write two files")
    (lane,) = run["lanes"]
    assert (run["state"], run["result"]) == ("done", "All done.")
    assert (world.read("a.txt"), world.read("b.txt")) == ("x\n", "hi\n")
    assert (lane["tokens"], lane["billed_tokens"], lane["estimated"]) == (1220, 2270, False)
    assert lane["cost"] == (2200 + 70 * 4) / 1e6
    assert sorted(lane["files"]) == ["a.txt", "b.txt"]


def test_a_done_lane_continues_in_its_own_session(world):
    world.scripts["*"] = [Step("First."), Step("Second.")]
    session = world.run("one")["lanes"][0]["session"]
    run = world.json("send", "l1", "-", input="\ufeff两 [/b]\r\nlines")
    assert (run["id"], run["result"], run["lanes"][0]["session"]) == ("R1", "Second.", session)
    assert world.model.calls[-1].said("user") == ["one", "两 [/b]\nlines"]


def test_a_message_steers_a_running_lane(world):
    held = threading.Event()
    world.scripts["*"] = [Step("Thinking", hold=held), Step("Steered.")]
    world.start("one")
    until(lambda: world.model.calls)
    world.cli("send", "L1", "go left", "--detach")
    held.set()
    assert world.wait("done")["result"] == "Steered."
    assert world.model.calls[-1].said("user") == ["one", "go left"]


def test_eight_commands_at_once_share_one_engine_and_one_server(world):
    held = threading.Event()
    world.scripts["*"] = [Step("Working", hold=held)]
    started = [world.popen("run", f"task {n}", "--agent", "fixer", "--json") for n in range(8)]
    until(lambda: len(world.model.calls) == 8, "eight streams")
    assert len(world.find("buzhen_tui.server")) == len(world.find("serve")) == 1
    ninth = world.start("one too many")
    assert until(lambda: world.lane("L9")["reason"] == "for a free slot")
    held.set()
    assert {json.loads(p.communicate()[0])["id"] for p in started} == {
        f"R{n + 1}" for n in range(8)
    }
    world.wait("done", ninth)


def test_one_writer_a_file(world):
    held = threading.Event()
    world.scripts["owner"] = [Step("", [world.write("free.txt")]), Step("Busy", hold=held)]
    world.scripts["other"] = [
        Step("", [world.write("free.txt"), world.write("src/a.py"), world.write("mine.txt")]),
        Step("", [world.shell("python -m zipfile -c free.txt README.md")]),
    ]
    world.scripts["fenced"] = [Step("", [world.write("src/a.py"), world.write("docs/b.md")])]
    world.start("SCRIPT_owner", "--files", "src/**", "--files", "free.txt")
    until(lambda: len(world.model.of("owner")) == 2)
    world.run("SCRIPT_other")
    first, second, third, command = world.told("other")
    assert "belongs to L1" in first and "belongs to L1" in second and "belongs" not in third
    assert "Read-only" in command and world.read("free.txt") == "x\n"
    world.start("SCRIPT_fenced", "--files", "src/a.py")
    until(lambda: world.lane("L3")["reason"] == "for src/a.py, after L1")
    held.set()
    world.wait("done", "R3")
    assert world.read("src/a.py") and not world.read("docs/b.md")
    assert "outside the files" in world.told("fenced")[1]


def test_stop_drops_streams_and_ends_commands(world):
    grow = "setsid sh -c 'while :; do echo x >> log.txt; sleep 0.02; done' & sleep 1000"
    world.scripts["stream"] = lambda call: Step("Back.") if call.turn else endless()
    world.scripts["command"] = [Step("", [world.shell(grow)])]
    world.start("SCRIPT_stream")
    world.start("SCRIPT_command", "--allow", "*")
    until(lambda: world.read("log.txt") and world.status()["lanes"][0]["activity"] == "writing")
    assert world.json("stop") == {"stopped": ["L1", "L2"]}
    assert not world.find("sleep", "1000") and not world.find("sh", "-c", grow.split("'")[1])
    size = len(world.read("log.txt"))
    until(lambda: world.model.of("stream")[0].dropped)
    stopped = world.status()["lanes"][0]
    assert (stopped["state"], stopped["estimated"]) == ("stopped", True)
    assert len(world.audit("stop")) == 2
    assert world.json("resume", "L1")["result"] == "Back."
    assert (len(world.model.of("command")), len(world.read("log.txt"))) == (1, size)
    assert world.status("R2")["state"] == "stopped"


def test_ctrl_c_stops_the_run_and_a_hang_up_does_not(world):
    world.scripts["*"] = [endless()]
    interrupted, hung_up = (world.popen("run", "go", "--agent", "fixer") for _ in range(2))
    for process in (interrupted, hung_up):
        assert any("running" in line for line in process.stderr)
    hung_up.send_signal(signal.SIGHUP)
    interrupted.send_signal(signal.SIGINT)
    assert (interrupted.wait(), hung_up.wait()) == (3, -signal.SIGHUP)
    assert sorted(run["state"] for run in world.ask("Status")) == ["running", "stopped"]


def test_lanes_outlive_a_killed_cockpit_and_the_idle_engine_leaves_nothing(world):
    world.settings(idle_seconds=0.3, lane={"tokens": 4000})
    held = threading.Event()
    world.scripts["*"] = lambda call: Step(
        "On", [world.write(f"{call.turn}.txt")], usage=(1500 * (call.turn + 1), 9), hold=held
    )
    cockpit = pexpect.spawn(
        COMMAND[0], COMMAND[1:], cwd=world.project, env=world.env, encoding="utf-8"
    )
    cockpit.expect("布阵")
    world.start("go")
    until(lambda: world.model.calls)
    cockpit.kill(signal.SIGKILL)
    cockpit.close()
    held.set()
    until(lambda: not world.processes(), "the engine to end by itself")
    (lane,) = world.json("status")["runs"][0]["lanes"]
    assert (lane["state"], len(world.model.calls)) == ("frozen", 3)
    world.scripts["*"] = [Step("unused")]
    again = world.json("resume")["lanes"][0]
    assert (again["state"], again["session"], again["token_budget"]) == (
        "done",
        lane["session"],
        8000,
    )


def test_a_terminal_is_asked_inline(world):
    world.scripts["*"] = [Step("", [world.shell("python -c 'print(6*7)'")])]
    words = [*COMMAND[1:], "run", "go", "--agent", "fixer"]
    terminal = pexpect.spawn(COMMAND[0], words, cwd=world.project, env=world.env, timeout=60)
    terminal.expect("your own words")
    terminal.sendline("allow")
    terminal.expect(pexpect.EOF)
    terminal.close()
    assert (terminal.exitstatus, world.told()[0].strip()) == (0, "42")


def test_requests_are_lean_and_start_alike(world):
    world.scripts["*"] = [Step("", [world.reads("README.md")])]
    for agent, most in (("fixer", 10_000), ("explorer", 6_500), ("orchestrator", 16_000)):
        del world.model.calls[:]
        world.run("one", agent=agent)
        world.run("another", agent=agent)
        calls = world.model.calls
        assert calls[0].size <= most
        assert len({json.dumps([call.system, call.body["tools"]]) for call in calls}) == 1
        assert ("write" in calls[0].tools) == (agent != "explorer")
        assert ("delegate" in calls[0].tools) == (agent == "orchestrator")
        assert not {"subagent", "execute", "webfetch", "skill"} & calls[0].tools.keys()


def test_status_shows_history_spending_and_text_as_text(world):
    world.run("fix [/some/path] \x1b[31m[b 红")
    world.run("another thing", agent="explorer")
    world.cli("shutdown")
    shown = world.cli("status", "--timeline").stdout
    assert "fix [/some/path] [b 红" in shown and "\x1b" not in shown and "█" in shown
    assert [run["id"] for run in world.json("status", "--search", "THING another")["runs"]] == [
        "R2"
    ]
    spent = world.json("status", "--spending")
    assert {name: used["tokens"] for name, used in spent["agent"].items()} == {
        "bz-fixer": 1050,
        "bz-explorer": 1050,
    }
    assert spent["model"]["mock/a"]["steps"] == sum(d["steps"] for d in spent["day"].values()) == 2


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["run"], "either a task or --plan"),
        (["rnu", "x"], "Did you mean 'run'"),
        (["run", "x", "--tokens", "many"], "--tokens: invalid"),
    ],
)
def test_bad_usage(world, words, cause):
    assert cause in world.cli(*words, status=2).stderr


def test_bad_input_is_named_and_sends_nothing(world):
    def refused(cause, *words, **options):
        said = world.cli(*words, status=2, **options).stderr
        assert cause in said and "Traceback" not in said, said

    def env(program):
        return world.env | {"BUZHEN_OPENCODE": str(program)}

    def script(name, body):
        file = world.put(world.top / name, f"#!/bin/sh\n{body}\n")
        file.chmod(0o755)
        return env(file)

    refused("npm install", "run", "x", env=env("/no/opencode"))
    refused("'0.9.1', which is not supported", "run", "x", env=script("old", "echo 0.9.1"))
    real = world.env["BUZHEN_OPENCODE"]
    bare = script("bare", f'unset OPENCODE_CONFIG_CONTENT; exec {real} "$@"')
    refused("relay did not load", "run", "x", env=bare)
    refused("Did you mean 'fixer'", "run", "x", "--agent", "fixr")
    refused("unknown model 'mock/z'", "run", "x", "--model", "mock/z")
    refused("empty", "run", " ")
    refused("1 MB", "run", "-", input="x" * (2**20 + 1))
    refused("--minutes: must be a number above 0", "run", "x", "--minutes", "nan")
    refused("at most 256", "run", "x", "--parallel", "257")
    refused("outside the project", "run", "x", "--files", "../x")
    refused("secrets", "run", "x", "--attach", world.put(".env", "A=b"))
    refused("no lane 'L9'", "send", "L9", "hello")
    refused("too wide", "status", cwd=world.home)
    world.put(world.home / ".config/buzhen/config.yaml", "parallel: 2\nlane:\n  tokns: 5\n")
    refused("config.yaml:3: unknown key under lane: 'tokns'. Did you mean 'tokens'?", "run", "x")
    world.settings()
    world.configure(enabled_providers=[], provider={})
    refused("opencode auth login", "run", "x")
    assert (world.model.calls, world.ask("Status")) == ([], [])
