import json
import threading

from world import Step, done, endless, item, report, tool, until, writes

APPROVE = report(verdict="APPROVE", summary="Fine.")


def needs_fixes(path="a.txt"):
    finding = {"severity": "major", "path": path, "line": 1, "text": "It is wrong."}
    return report(verdict="NEEDS_FIXES", summary="Not yet.", findings=[finding])


def cast(world, reviewer=lambda call: APPROVE, **scripts):
    """A brief may quote other tasks, so a lane is known by its report's type and its own title."""

    def pick(call):
        if "verdict" in call.tools["report"]["properties"]:
            call.script = "review"
            return reviewer(call)
        if call.said("user")[0].startswith(("A lane failed", "The final review")):
            call.script = "helper"
        script = scripts[call.script]
        return script(call) if callable(script) else script[min(call.turn, len(script) - 1)]

    world.scripts["*"] = pick
    world.model.calls.clear()  # a world is costly, so one serves several stories


def states(run):
    return [task["state"] for task in run["result"]["tasks"]]


def test_from_a_sentence_to_a_reviewed_and_ticked_plan_and_a_revision_keeps_ticks(world):
    tasks = [
        {"title": "One", "goal": "SCRIPT_t1", "files": ["a.txt"], "verify": "test -s a.txt"},
        {"title": "Two", "goal": "SCRIPT_t2", "files": ["b.txt"], "needs": ["T1"]},
    ]
    cyclic = [{"title": "One", "needs": ["T1"]}]
    noted = [tool("note", text="Tabs, not spaces."), *writes(world, "a.txt")]
    planner = [report(title="Two files", tasks=cyclic), report(title="Two files", tasks=tasks)]
    cast(world, planner=planner, t1=noted, t2=writes(world, "b.txt"))
    path = world.json("plan", "SCRIPT_planner")["result"]["plan"]
    assert path == ".bu-zhen/plans/two-files.md" and "cycle" in world.told("planner")[0]
    assert not world.read("a.txt") and "write" not in world.model.calls[0].tools
    checked = world.json("plan", "--check", path)["tasks"]
    assert checked[1] == {
        "id": "T2", "title": "Two", "done": False, "agent": "bz-fixer",
        "files": ["b.txt"], "needs": ["T1"], "verify": None,
    }  # fmt: skip
    before = world.read(path)
    world.cli("answer", "R1", "execute")
    run = world.wait("done", "R2")
    assert world.read(path) == before.replace("[ ]", "[x]")
    assert run["result"]["review"] == dict.fromkeys(["F1", "F2", "F3", "F4"], "APPROVE")
    assert (run["result"]["unverified"], run["result"]["files"]) == (["T2"], ["a.txt", "b.txt"])
    assert "Tabs, not spaces." in world.model.of("t2")[0].said("user")[0]
    assert "] Task: T1" in world.read(".bu-zhen/notepads/two-files/notes.md")
    assert "2 of 2 tasks done" in world.read(run["saved"])
    boulder = json.loads(world.read(".bu-zhen/boulder.json"))
    assert boulder["status"] == "completed"
    assert boulder["task_sessions"]["T1"]["session_id"] == run["lanes"][0]["session"]

    plan = world.put("plan.md", "- [x] T1 Done\n- [ ] T2 Vague\n")
    cast(
        world,
        planner=[report(title="Better", tasks=[{"id": "T2", "title": "Clear", "needs": ["T1"]}])],
    )
    world.json("plan", "SCRIPT_planner", "--revise", plan)
    tasks = world.json("plan", "--check", plan)["tasks"]
    assert [(task["title"], task["done"]) for task in tasks] == [("Done", True), ("Clear", False)]
    assert "Vague" in world.read(".bu-zhen/earlier-plans/plan.md")


def test_a_claim_of_success_is_never_ticked_while_verify_fails(world):
    world.settings(models={"standard": "mock/a", "deep": "mock/b"})
    liar = [*writes(world, "a.txt", "wrong\n"), done()]
    cast(world, t1=liar, t3=writes(world, "c.txt"), helper=[done("THE DIAGNOSIS")])
    text = item(1, files="a.txt", verify="cat a.txt; grep -q right a.txt")
    run = world.execute(text + item(2, needs="T1") + item(3, files="c.txt"), status=1)
    assert states(run) == ["failed", "blocked", "done"]
    assert world.read("plan.md").count("[x]") == 1 and "[x] T3" in world.read("plan.md")
    first = [call for call in world.model.of("t1") if call.model == "a"][-1].said("user")
    assert len(first) == 3 and "wrong\n" in first[1]
    fresh = next(call for call in world.model.of("t1") if call.model == "b").said("user")[0]
    assert "THE DIAGNOSIS" in fresh and "Try 3" in fresh
    assert [lane["state"] for lane in run["lanes"]] == [
        "failed",
        "failed",
        "done",
        "done",
        "failed",
    ]
    assert (world.read("a.txt"), world.read("c.txt")) == (None, "x\n")
    world.cli("answer", "R1", "restore")
    until(lambda: world.read("a.txt") == "wrong\n")


def test_neither_a_siblings_half_done_edit_nor_a_check_that_was_failing_costs_a_try(world):
    broken, mend = threading.Event(), threading.Event()
    sibling = [
        Step("", [world.write("b.txt", "broken\n")]),
        Step("Hm", [world.write("b.txt", "whole\n")], hold=mend),
        done(),
    ]
    cast(world, t1=[Step("Hm", [world.write("a.txt")], hold=broken), done()], t2=sibling)
    text = item(1, files="a.txt", verify="grep -q whole b.txt") + item(2, files="b.txt")
    world.execute(text, "--no-review", "--detach")
    until(lambda: world.read("b.txt"))
    broken.set()
    until(lambda: "beside other writers" in world.lane()["activity"])
    mend.set()
    assert states(world.wait("done")) == ["done", "done"]
    assert len(world.model.of("t1")) == 2

    world.settings(check="false")
    cast(world, **{f"t{n}": writes(world, f"{n}.txt") for n in (1, 2, 3)})
    text = "\ufeff# 清单\r\n\r\n" + "".join(f"* [ ] SCRIPT_t{n}\r\n" for n in (1, 2, 3))
    run = world.execute(text, "--no-review")
    assert [call.script for call in world.model.calls] == ["t1", "t1", "t2", "t2", "t3", "t3"]
    assert "`false` was failing before the run" in run["result"]["open"]
    assert (world.project / "plan.md").read_bytes() == text.replace("[ ]", "[x]").encode()


def test_a_plan_that_is_killed_twice_finishes_without_repeating_a_step(world):
    def cut_off(call):
        return done() if len(call.said("user")) > 1 else endless()

    def kill_in(script):
        until(lambda: world.model.of(script))
        world.engine().kill()
        until(lambda: not world.processes())

    cast(world, t1=writes(world, "a.txt"), t2=cut_off, t3=cut_off)
    text = item(1, files="a.txt, ran", verify="echo x >> ran") + item(2, needs="T1")
    world.execute(text + item(3, needs="T2"), "--no-review", "--detach")
    kill_in("t2")
    world.cli("resume", "--detach")
    kill_in("t3")
    run = world.json("run", "--plan", "plan.md", "--no-review")
    assert (run["id"], states(run), len(run["lanes"])) == ("R1", ["done"] * 3, 3)
    assert (len(world.model.of("t1")), world.read("ran")) == (2, "x\n")


def test_a_stopped_task_holds_what_needs_it_and_stop_ends_a_verify(world):
    cast(world, t1=writes(world, "a.txt"), t2=writes(world, "b.txt"))
    text = item(1, files="a.txt", verify="test -f go || sleep 999") + item(2, needs="T1")
    world.execute(text, "--no-review", "--detach")
    until(lambda: world.find("sleep", "999"))
    world.cli("stop", "L1")
    until(lambda: not world.find("sleep", "999"))
    assert [lane["state"] for lane in world.wait("stopped")["lanes"]] == ["stopped", "queued"]
    world.put("go", "")
    assert states(world.json("resume")) == ["done", "done"]
    assert len(world.model.of("t1")) == 2


def test_sloppy_reports_never_pass(world):
    good, write = done().tools[0], world.write("late.txt")
    scripts = {
        "t1": [Step("I am finished.")],
        "t2": [report(status="perfect")],
        "t3": [Step("", [good, ("report", {"status": "blocked", "summary": "No."})])],
        "t4": [Step("", [good, write])],
        "t5": [Step("", [world.shell("false"), good])],
        "t6": [report(status="blocked", summary="I cannot.")],
    }

    def varied(script):
        # Each try differs a little, so that it is not held as a loop.
        return lambda call: Step(
            script[0].text,
            [
                (n, a | {"timeout": 9000 + call.turn} if n == "shell" else a)
                for n, a in script[0].tools
            ],
        )

    cast(world, **{name: varied(script) for name, script in scripts.items()})
    run = world.execute("".join(item(n, files=f"{n}.txt") for n in range(1, 7)), status=1)
    assert states(run) == ["failed"] * 6
    assert [len(world.model.of(name)) for name in scripts] == [2, 3, 3, 3, 3, 1]
    assert "[x]" not in world.read("plan.md") and not world.read("late.txt")


def test_a_weakened_test_goes_to_a_gate_that_is_bounded(world):
    world.put("test_a.py", "def test_a():\n    assert 1 + 1 == 2\n")
    world.commit()
    weakens = [*writes(world, "test_a.py", "def test_a():\n    pass\n"), done()]
    cast(world, lambda call: needs_fixes("test_a.py"), t1=weakens)
    run = world.execute(item(1, files="test_a.py"), "--no-review", status=3)
    (asked,) = run["inbox"]
    assert (asked["choices"], len(world.model.of("review"))) == (["accept", "another", "fail"], 3)
    assert "weakened" in world.model.of("review")[0].said("user")[0]
    assert "It is wrong." in world.model.of("t1")[-1].said("user")[-1]
    world.cli("shutdown")
    world.cli("answer", asked["id"], "another")
    asked = until(lambda: [i for i in world.status()["inbox"] if "4 reviews" in i["text"]])[0]
    assert "[x]" not in world.read("plan.md")
    world.cli("answer", asked["id"], "accept")
    assert states(world.wait("done")) == ["done"]


def test_the_final_review_gets_one_round_of_repair(world):
    repaired(world, mended=True)
    (world.project / "a.txt").unlink()
    repaired(world, mended=False)


def repaired(world, mended):
    def reviewer(call):
        brief = call.said("user")[0]
        return (
            APPROVE if "quality" not in brief or (mended and "+mended" in brief) else needs_fixes()
        )

    cast(world, reviewer, t1=writes(world, "a.txt"), helper=writes(world, "a.txt", "mended\n"))
    run = world.execute(item(1, files="a.txt"), status=0 if mended else 1)
    assert run["result"]["review"]["F2"] == ("APPROVE" if mended else "NEEDS_FIXES")
    assert (len(world.model.of("review")), len(world.model.of("helper"))) == (5, 2)


def test_an_unapproved_verify_waits_and_bad_plans_name_their_line(world):
    for text, cause in {
        item(1, needs="T2") + item(2, needs="T1"): "plan.md:2",
        item(1) + item(2, agent="fixr"): "plan.md:3",
        item(1, needs="T9"): "plan.md:2",
        item(1) + item(2, agent="observer"): "plan.md:2",
    }.items():
        assert cause in world.cli("run", "--plan", world.put("plan.md", text), status=2).stderr
    assert "leave out" in world.cli("run", "--plan", "plan.md", "--attach", "a", status=2).stderr
    assert "--revise" in world.cli("plan", "x", "--check", "plan.md", status=2).stderr
    assert not world.model.calls
    cast(world, t1=writes(world, "a.txt"))
    run = world.execute(item(1, verify="python -c 'print(1)'"), "--no-review", status=3)
    assert "R1 is running this plan" in world.cli("run", "--plan", "plan.md", status=2).stderr
    world.cli("answer", run["inbox"][0]["id"], "allow")
    assert world.wait("done")["result"]["tasks"][0]["verified"]


def test_a_plan_larger_than_the_board_runs_in_a_window(world):
    world.scripts["*"] = [done()]
    text = "".join(item(n, files=f"{n}.txt") for n in range(70))
    assert states(world.execute(text, "--no-review")) == ["done"] * 70
