"""Stops, messages and restarts that arrive at an awkward moment."""

import signal
import threading

import pytest
from world import Step, done, endless, item, report, tool, until, writes


def execute(world, text, *flags, **options):
    return world.execute(text, "--no-review", *flags, **options)


def delegating(world, *later):
    task = {"agent": "fixer", "goal": "Do SCRIPT_a"}
    world.scripts["lead"] = [tool("delegate", tasks=[task]), Step("Waiting."), *later]


def frozen_writer(world):
    world.scripts["hog"] = [Step("", [world.write("a.txt")], usage=(9000, 0))]
    world.run("SCRIPT_hog", "--tokens", "9000", status=3)


@pytest.mark.parametrize("how", ["stop", "ctrl+c"])
def test_a_run_that_is_stopped_while_opencode_starts_never_starts(world, how):
    real = world.env["BUZHEN_OPENCODE"]
    wait = '[ "$1" = serve ] && until [ -f ../go ]; do sleep 0.05; done'
    slow = f'#!/bin/sh\n{wait}\nexec {real} "$@"\n'
    (program := world.put("../slow", slow)).chmod(0o755)
    world.env["BUZHEN_OPENCODE"] = str(program)
    world.cli("status")
    starting = world.popen("run", "go")
    until(lambda: world.find("serve"))
    if how == "stop":
        world.cli("stop")
    else:
        starting.send_signal(signal.SIGINT)
        starting.wait()
    world.put("../go", "")
    assert starting.wait() != 0
    assert world.run("another")["id"] == "R1" and len(world.model.calls) == 1


def test_a_stop_after_a_crash_holds_when_the_cockpit_opens(world):
    world.scripts["*"] = lambda call: endless()
    world.start("go")
    until(lambda: world.model.calls)
    world.engine().kill()
    until(lambda: not world.processes())
    world.cli("stop")
    with world.cockpit():
        world.ask("Catalog")
        assert world.lane()["reason"] == "stopped by you" and len(world.model.calls) == 1


def test_a_plan_behind_another_runs_frozen_lane_waits_across_a_restart(world):
    frozen_writer(world)
    world.scripts["t1"] = [done()]
    assert "waits for L1" in execute(world, item(1, files="a.txt"), status=3)["reason"]
    world.cli("shutdown")
    assert world.status("R2")["state"] == "waiting"
    world.json("resume", "R1")
    world.wait("done", "R2")


def test_what_waits_for_another_runs_held_lane_is_waiting(world):
    frozen_writer(world)
    world.scripts["t1"] = writes(world, "b.txt")
    assert (
        "waits for L1" in execute(world, item(1, files="b.txt", verify="false"), status=3)["reason"]
    )
    assert "waits for L2" in world.run("hello", "--files", "b.txt", status=3)["reason"]


def test_work_that_a_message_changes_during_its_check_is_checked_again(world):
    world.scripts["t1"] = [
        *writes(world, "a.txt", "right\n"),
        Step("", [world.write("a.txt", "wrong\n")]),
    ]
    world.scripts["t1"] += [Step("Changed."), report(status="blocked", summary="As you asked.")]
    verify = "grep -q right a.txt && { test -f go || sleep 999; }"
    execute(world, item(1, files="a.txt", verify=verify), "--detach")
    until(lambda: world.find("sleep", "999"))
    world.cli("stop", "L1")
    world.put("go", "")
    world.cli("send", "L1", "do it differently", status=1)
    assert "[x]" not in world.read("plan.md")


def test_the_users_questions_need_no_report_and_a_lane_cannot_tick_itself(world):
    def script(call):
        if call.turn == 0:
            return Step("", [world.write("a.txt"), world.write("plan.md", "- [x] T1\n")])
        return Step("Because.") if "why?" in call.said("user")[-1] else endless()

    world.scripts["t1"] = script
    execute(world, item(1, files="a.txt"), "--detach")
    for requests in (2, 4):
        until(lambda n=requests: len(world.model.calls) >= n)
        world.cli("stop", "L1")
        world.cli("send", "L1", "why?", "--detach")
    until(lambda: len(world.model.calls) == 6)
    assert world.lane()["state"] == "running" and world.read("a.txt")
    assert "[x]" not in world.read("plan.md")


def test_words_that_start_with_allow_are_no_approval(world):
    world.scripts["*"] = [Step("", [world.shell('python -c \'open("ran", "w")\'')])] * 2
    world.start("go")
    asked = world.item()
    world.cli("shutdown")
    world.cli("answer", asked["id"], "allowing that is out of the question")
    assert world.item()["id"] != asked["id"] and world.read("ran") is None


def test_lifting_a_runs_limit_leaves_a_stopped_lane_stopped(world):
    held = threading.Event()
    world.scripts["t1"] = lambda call: endless()
    world.scripts["t2"] = [Step("Hm", [world.write("b.txt")], usage=(40_000, 0), hold=held), done()]
    text = item(1, files="a.txt") + item(2, files="b.txt")
    execute(world, text, "--detach", "--run-tokens", "30000")
    until(lambda: len(world.model.calls) == 2)
    world.cli("stop", "L1")
    held.set()
    world.cli("answer", world.item()["id"], "go")
    assert [lane["state"] for lane in world.wait("stopped")["lanes"]] == ["stopped", "done"]


def test_a_failed_tasks_lane_answers_and_a_blocked_one_cannot_be_resumed(world):
    world.scripts["t1"] = [report(status="blocked", summary="No."), Step("Because.")]
    execute(world, item(1) + item(2, needs="T1"), status=1)
    assert world.cli("send", "L1", "why?", status=1).stdout == "Because.\n"
    for words in (["resume", "L2"], ["send", "L2", "go"]):
        assert "not been given its task" in world.cli(*words, status=2).stderr


def test_stopping_and_resuming_a_large_plan_opens_no_more_lanes(world):
    world.scripts["*"] = lambda call: endless()
    text = "".join(item(n, files=f"{n}.txt") for n in range(200))
    execute(world, text, "--detach", "--parallel", "1")
    until(lambda: world.model.calls)
    world.cli("stop")
    world.cli("resume", "--detach")
    until(lambda: len(world.model.calls) == 2)
    assert len(world.status()["lanes"]) == 64


def test_stopping_an_orchestrator_ends_the_projects_check(world):
    world.settings(check="sleep 998")
    delegating(world)
    world.start("SCRIPT_lead", agent="orchestrator")
    until(lambda: world.find("sleep", "998"))
    world.cli("stop", "L1")
    world.wait("stopped")
    assert not world.find("sleep", "998")


def test_the_fence_and_the_projects_check_hold_for_delegated_lanes_and_follow_ups(world):
    world.settings(check="! test -f src/bad")
    delegating(world, tool("follow_up", lane="L2", text="More."))
    world.scripts["a"] = [*writes(world, "outside"), *writes(world, "src/bad"), done(), done()]
    world.run("SCRIPT_lead", "--files", "src", agent="orchestrator")
    assert world.read("outside") is None
    assert "`! test -f src/bad` failed" in world.model.of("lead")[-1].said("user")[-1]


def test_a_message_leaves_a_running_run_unattended(world):
    held = threading.Event()
    world.scripts["*"] = [Step("Hm", hold=held), Step("", [world.shell("python -c 1")])]
    world.start("go", "--unattended")
    until(lambda: world.model.calls)
    world.cli("send", "L1", "and tabs", "--detach")
    held.set()
    assert world.wait("done")["refused"] == ["python -c 1"]


def is_review(call):
    return "verdict" in call.tools["report"]["properties"]


def test_work_that_is_undone_during_its_review_is_not_ticked(world):
    approving = threading.Event()

    def script(call):
        if is_review(call):
            return report(verdict="APPROVE", summary="Fine.") if approving.is_set() else endless()
        return writes(world, "a.txt")[min(call.turn, 1)]

    world.scripts["*"] = script
    execute(world, item(1, files="a.txt", review="yes"), "--detach")
    until(lambda: any(map(is_review, world.model.calls)))
    world.cli("stop")
    world.cli("undo", "L1", "--yes")
    approving.set()
    assert "undone" in world.json("resume", status=1)["reason"]
    assert "[x]" not in world.read("plan.md")


def test_when_one_part_of_a_review_fails_the_others_spend_no_more(world):
    big = [world.write(f"src/{n}", f"{'file' * 10} {n}\n" * 1000) for n in "ab"]

    def script(call):
        if is_review(call):
            return Step("No report.") if "part 1" in call.said("user")[0] else endless()
        return done() if call.turn else Step("", big)

    world.scripts["*"] = script
    run = execute(world, item(1, files="src", review="yes"), status=1)
    assert [lane["state"] for lane in run["lanes"]] == ["failed"] * 3


def test_reports_do_not_wake_a_failed_orchestrator(world):
    held = threading.Event()
    delegating(world)
    world.scripts["lead"][1] = Step("Refused", status=400)
    world.scripts["a"] = [Step("Hm", done().tools, hold=held)]
    world.start("SCRIPT_lead", agent="orchestrator")
    until(lambda: world.lane()["state"] == "failed")
    held.set()
    world.wait("failed")
    assert len(world.model.of("lead")) == 2


def test_a_key_that_the_provider_repeats_is_kept_out(world):
    world.env["OPENAI_API_KEY"] = "plain-key-value"
    world.scripts["*"] = [Step("Bad keys: plain-key-value, sk-abc123def456", status=401)]
    assert world.run("go", status=3)["reason"].endswith("Bad keys: [secret], [secret]")


def test_an_answer_is_kept_back_while_the_settings_are_wrong_and_yes_means_allow(world):
    world.scripts["*"] = [Step("", [world.shell("python -c 'print(6 * 7)'")])] * 2
    world.start("go")
    asked = world.item()["id"]
    world.cli("shutdown")
    world.settings(paralel=2)
    assert "paralel" in world.cli("answer", asked, "allow", status=2).stderr
    world.settings()
    world.cli("answer", asked, "Yes")
    world.wait("done")
    assert world.told()[-1].strip() == "42"


def test_a_stopped_plan_that_is_run_again_takes_the_new_flags(world):
    world.scripts["*"] = lambda call: done() if world.model.calls[1:] else endless()
    world.cli("run", "--plan", world.put("plan.md", item(1)), "--detach")
    until(lambda: world.model.calls)
    world.cli("stop")
    run = execute(world, item(1))
    assert (run["id"], len(run["lanes"])) == ("R1", 1)


def test_a_plan_goes_on_without_a_task_that_is_given_up(world):
    world.scripts["t1"] = [Step("", [world.write("half.txt")]), endless()]
    world.scripts["t4"] = writes(world, "d")
    plan = item(1, files="half.txt") + item(2, needs="T1") + item(3, files="c") + item(4, files="d")
    world.execute(plan, "--detach", "--no-review", "--parallel", 1)
    until(lambda: len(world.model.of("t1")) == 2)
    assert "Nothing waits" in world.cli("stop", "L2", "--give-up", status=2).stderr
    for lane in ("L3", "L1"):  # one that has not started, and one at work
        world.cli("stop", lane, "--give-up")
    states = [lane["state"] for lane in world.wait("failed")["lanes"]]
    assert states == ["failed", "failed", "failed", "done"]
    assert world.read("half.txt") is None and len(world.model.of("t1")) == 2
    assert not world.model.of("t3")
