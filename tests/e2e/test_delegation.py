import threading

from world import Step, done, endless, tool, until


def task(name, agent="fixer", **more):
    return {"id": name, "agent": agent, "title": name, "goal": f"Do SCRIPT_{name}", **more}


def lead(world, *steps):
    world.scripts["lead"] = [*steps, Step("Waiting.", usage=None), Step("All in.")]


def test_a_run_counts_its_lanes_and_reports_arrive_once_as_one_message(world):
    tasks = [task("a", files=["a.txt"]), task("b", "explorer"), task("c", needs=["a", "b"])]
    delegate = Step("", [("delegate", {"kind": "feature", "tasks": tasks})], usage=(900, 100))
    world.scripts["lead"] = [
        delegate,
        Step("Waiting.", usage=(900, 0)),
        Step("All in.", usage=(900, 0)),
    ]
    for name in "abc":
        world.scripts[name] = [Step("", done(f"result of {name}").tools, usage=(19_000, 1000))]
    run = world.run("SCRIPT_lead", agent="orchestrator")
    assert (run["tokens"], run["kind"], run["result"]) == (61_000, "feature", "All in.")
    assert [len(world.model.of(name)) for name in ("lead", *"abc")] == [3, 1, 1, 1]
    _, reports = world.model.of("lead")[-1].said("user")
    assert all(f"result of {name}" in reports for name in "abc")
    (brief,) = world.model.of("c")[0].said("user")
    heads = [line[3:] for line in brief.splitlines() if line.startswith("## ")]
    assert heads == [
        "TASK",
        "EXPECTED OUTCOME",
        "REQUIRED TOOLS",
        "MUST DO",
        "MUST NOT DO",
        "CONTEXT",
    ]
    assert "result of a" in brief and "result of b" in brief
    assert len(world.audit("delegation")) == 3


def test_a_run_is_not_done_until_its_waiting_lane_is_and_says_so_once(world):
    world.settings(notify=f'echo "$1" >> {world.top}/notices')
    lead(world, tool("delegate", tasks=[task("quick"), task("asks")]))
    world.scripts["quick"] = [done()]
    world.scripts["asks"] = [Step("", [world.shell("python -c 'print(1)'")]), done()]
    world.start("SCRIPT_lead", agent="orchestrator")
    run = world.wait("waiting")
    assert [lane["state"] for lane in run["lanes"]] == ["queued", "done", "waiting"]
    (item,) = run["inbox"]
    assert (item["lane"], item["kind"], item["text"]) == ("L3", "approval", "python -c 'print(1)'")
    world.cli("answer", item["id"], "allow")
    assert world.wait("done")["result"] == "All in."
    notices = until(lambda: "done" in (text := world.read("../notices")) and text).splitlines()
    assert notices == ["L3 needs you: allow `python -c 'print(1)'`?", "R1 done: SCRIPT_lead"]


def test_stopping_the_orchestrator_stops_its_lanes_and_resuming_resumes_them(world):
    lead(world, tool("delegate", tasks=[task("a"), task("b", needs=["a"])]))
    world.scripts["a"] = lambda call: done() if len(call.said("user")) > 1 else endless()
    world.scripts["b"] = [done()]
    world.start("SCRIPT_lead", agent="orchestrator")
    until(lambda: world.model.of("a") and world.lane()["state"] == "queued")
    assert world.json("stop", "L1")["stopped"] == ["L1", "L2", "L3"]
    assert world.status()["state"] == "stopped"
    run = world.json("resume", "L1")
    assert (run["result"], len(run["lanes"])) == ("All in.", 3)


def test_reports_never_wake_a_frozen_orchestrator(world):
    world.scripts["lead"] = [
        Step("", [("delegate", {"tasks": [task("a")]})], usage=(9000, 0)),
        Step("All in."),
    ]
    world.scripts["a"] = [done("the answer")]
    run = world.run("SCRIPT_lead", "--tokens", "9000", agent="orchestrator", status=3)
    assert [lane["state"] for lane in run["lanes"]] == ["frozen", "done"]
    assert len(world.model.of("lead")) == 1
    world.json("resume")
    assert "the answer" in world.model.of("lead")[-1].said("user")[-1]


def test_each_wrong_call_gets_the_fix_and_starts_nothing(world):
    wrong = {
        "names no agent": [task("a", "")],
        "Did you mean 'fixer'": [task("a", "fixr")],
        "orchestrator takes no tasks": [task("a", "orchestrator")],
        "bz-observer is disabled": [task("a", "observer")],
        "Choices: fast, standard, deep": [task("a", tier="huge")],
        "unknown skill 'juggling'": [task("a", skills=["juggling"])],
        "`goal` is empty": [task("a", goal=" ")],
        "needs an unknown task 'z'": [task("a", needs=["z"])],
        "cycle": [task("a", needs=["b"]), task("b", needs=["a"])],
        "outside the project": [task("a", files=["../x"])],
        "already task 1 of this call": [task("a"), task("a", id="again")],
        "the limit is 256": [task(f"t{n}") for n in range(256)],
    }
    world.scripts["lead"] = [tool("delegate", tasks=tasks) for tasks in wrong.values()]
    run = world.run("SCRIPT_lead", agent="orchestrator")
    for words, said in zip(wrong, world.told("lead"), strict=True):
        assert words in said
    assert len(run["lanes"]) == 1


def test_a_running_task_is_not_started_twice_and_follow_up_continues_its_session(world):
    held = threading.Event()
    world.scripts["lead"] = [
        tool("delegate", tasks=[task("a", verify="test -s a.txt")]),
        tool("delegate", tasks=[task("a", title="the same")]),
        Step("Waiting."),
        tool("follow_up", lane="L2", text="Now b.txt"),
        Step("Waiting again."),
        Step("All in."),
    ]
    world.scripts["a"] = [
        Step("Hm", [world.write("a.txt")], hold=held),
        done(),
        Step("", [world.write("b.txt")]),
        done("and b"),
    ]
    world.start("SCRIPT_lead", agent="orchestrator")
    until(lambda: world.lane()["state"] == "queued" and len(world.model.of("lead")) == 3)
    assert "already L2, which is running" in world.told("lead")[1]
    held.set()
    run = world.wait("done")
    assert (run["result"], run["lanes"][1]["files"]) == ("All in.", ["a.txt", "b.txt"])
    assert "`test -s a.txt` passed)\nand b" in world.model.of("lead")[-1].said("user")[-1]
