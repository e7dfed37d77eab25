import socket
import threading

import pytest
from world import Step, tool, until


def runs(world, name, *commands):
    world.scripts[name] = [Step("", [world.shell(command)]) for command in commands]


def test_without_anyone_there_an_approval_is_refused_and_listed(world):
    runs(world, "a", "pip install --no-index nothing", "git commit -am x")
    assert world.run("SCRIPT_a")["refused"] == ["pip install --no-index nothing"]
    assert world.run("SCRIPT_a", "--allow", "*")["refused"] == []
    assert "No matching" in world.told()[0] and "commit" in world.told()[1]
    assert len(world.git("log", "--oneline").splitlines()) == 1


def test_a_pattern_releases_every_call_that_matches_and_lasts_for_the_project(world):
    world.settings(sandbox="off")
    world.put("a.py", "print('ran', __import__('sys').argv[1])\n")
    for name in "abc":
        runs(world, name, "git status -s", f"python a.py {name}" if name != "c" else "make")
        world.start(f"SCRIPT_{name}")
    first, _, other = (world.item(f"R{n}") for n in (1, 2, 3))
    world.cli("answer", first["id"], "allow-project", "--pattern", "python a.py *")
    for run, name in (("R1", "a"), ("R2", "b")):
        world.wait("done", run)
        assert world.told(name)[1].strip() == f"ran {name}"
    world.cli("answer", other["id"], "use pytest")
    world.wait("done", "R3")
    assert "They said: use pytest" in world.told("c")[1]
    assert "no longer open" in world.cli("answer", other["id"], "allow", status=2).stderr
    world.cli("shutdown")
    assert world.run("SCRIPT_a")["refused"] == []
    assert [line["answer"] for line in world.audit("approval")] == ["allow-project", "deny"]


def test_without_a_sandbox_stop_still_ends_a_detached_child_and_keys_stay_out(world):
    world.settings(sandbox="off", approvals="relaxed")
    world.env["ANTHROPIC_API_KEY"] = "planted-key"
    world.put("spawn.sh", "env > env.txt; setsid sleep 998 & sleep 999")
    runs(world, "a", "sh spawn.sh")
    world.start("SCRIPT_a")
    until(lambda: world.find("sleep", "998") and world.find("sleep", "999"))
    world.cli("stop")
    assert not world.find("sleep")
    assert (
        "HOME=" in (env := world.read("env.txt")) and "planted" not in env and "OPENCODE" not in env
    )


def test_a_suite_that_needs_env_and_a_database_runs_after_one_approval(world):
    database = socket.create_server(("127.0.0.1", 0))
    world.put(".env", f"DB_PORT={database.getsockname()[1]}\n")
    world.put(
        "test_db.py",
        "import socket\n\ndef test_db():\n"
        "    env = dict(line.strip().split('=') for line in open('.env'))\n"
        "    socket.create_connection(('127.0.0.1', int(env['DB_PORT'])))\n",
    )
    runs(world, "a", "pytest -q test_db.py", "pytest -q test_db.py -x")
    world.start("SCRIPT_a")
    asked = world.item()
    assert asked["text"] == "pytest -q test_db.py" and "sandbox" in asked["why"]
    world.cli("answer", asked["id"], "allow-run", "--env-files")
    world.wait("done")
    assert ["1 passed" in result for result in world.told()] == [True, True]
    assert len(world.model.calls) == 3
    database.close()


def test_an_approval_survives_the_engine(world):
    command = "python -c 'print(6 * 7)'"
    runs(world, "a", command, command)
    world.start("SCRIPT_a")
    asked = world.item()
    world.cli("shutdown")
    assert world.status()["state"] == "waiting"
    world.cli("answer", asked["id"], "allow")
    world.wait("done")
    assert world.told()[-1].strip() == "42"


def search(world, text="needle"):
    return Step("Let me look again.", [("grep", {"pattern": text})])


def test_the_third_identical_call_is_held(world):
    def script(call):
        return Step("Fine.") if "look in src" in "".join(call.said("tool")) else search(world)

    world.scripts["*"] = script
    (asked,) = world.run("go", status=3)["inbox"]
    assert (asked["kind"], len(world.model.calls)) == ("loop", 3)
    world.cli("answer", asked["id"], "allow")
    again = until(lambda: [i for i in world.status()["inbox"] if i["id"] != asked["id"]])[0]
    assert len(world.model.calls) == 4
    world.cli("answer", again["id"], "look in src")
    assert world.wait("done")["result"] == "Fine."
    assert len(world.audit("loop")) == 2


def test_a_cycle_is_a_loop_but_editing_and_testing_is_not(world):
    world.scripts["cycle"] = lambda call: search(world, "ab"[call.turn % 2])
    (asked,) = world.run("SCRIPT_cycle", status=3)["inbox"]
    assert len(world.model.calls) == 5
    world.cli("answer", asked["id"], "stop")
    assert world.wait("stopped")["inbox"] == []
    rounds = [(world.write("a.txt", str(n)), world.shell("test -s b.txt")) for n in range(4)]
    world.scripts["work"] = [Step("", [call]) for pair in rounds for call in pair]
    assert world.run("SCRIPT_work")["state"] == "done"


def test_unattended_nothing_waits(world):
    question = tool("question", questions=[{"question": "Red or blue?", "options": []}])
    asking = [question, Step("", [world.shell("python -c 1")])]
    world.scripts["*"] = lambda call: asking[call.turn] if call.turn < 2 else search(world)
    world.start("go", "--unattended", agent="orchestrator")
    run = world.wait("failed")
    assert (run["questions"], run["refused"]) == (["Red or blue?"], ["python -c 1"])
    assert "kept repeating" in run["reason"] and len(world.model.calls) == 2 + 3 + 3


def test_leaving_unattended_settles_what_is_open(world):
    runs(world, "a", "python -c 1")
    world.start("SCRIPT_a")
    world.item()
    world.ask("Unattend")
    assert world.wait("done")["refused"] == ["python -c 1"]


def fault(status, after=None):
    return Step("It is down", status=status, headers={"Retry-After": str(after)} if after else {})


def test_a_provider_that_is_down_queues_its_lanes_and_they_start_again(world):
    up = threading.Event()
    world.scripts["*"] = lambda call: Step("Back.") if up.is_set() else fault(503)
    world.start("go")
    until(lambda: world.lane()["warning"] == "provider error, try 3 in 2 s")
    queued = until(lambda: (lane := world.lane())["state"] == "queued" and lane)
    assert "next try" in queued["reason"] and len(world.model.calls) == 3
    assert (world.status()["state"], world.lane()["seconds"]) == ("running", queued["seconds"])
    up.set()
    lane = world.wait("done")["lanes"][0]
    assert (lane["tokens"], lane["requests"], lane["estimated"]) == (1050, 1, False)
    assert {call.model for call in world.model.calls} == {"a"}


@pytest.mark.parametrize(("flags", "state"), [((), "waiting"), (("--unattended",), "queued")])
def test_a_long_wait_is_put_to_the_user_or_sat_out(world, flags, state):
    world.scripts["*"] = lambda call: Step("Back.") if world.model.calls[1:] else fault(429, 3600)
    world.start("go", *flags)
    until(lambda: world.lane()["state"] == state and "rate limited" in world.lane()["reason"])
    assert len(world.model.calls) == 1
    assert world.json("resume")["result"] == "Back."


def test_a_silent_stream_is_marked_until_it_speaks(world):
    world.settings(silent_seconds=0.5)
    held = threading.Event()
    world.scripts["*"] = [Step("One chunk", hold=held)]
    world.start("go")
    until(lambda: world.model.calls and "no output for" in (world.lane()["warning"] or ""))
    held.set()
    assert world.wait("done")["lanes"][0]["warning"] is None


def test_a_tool_that_the_role_lacks_is_audited_and_counts_as_a_loop(world):
    world.scripts["*"] = lambda call: Step("", [world.write("a.txt")])
    assert world.run("go", agent="explorer", status=3)["inbox"][0]["kind"] == "loop"
    assert [line["tool"] for line in world.audit("refusal")] == ["write", "write"]
