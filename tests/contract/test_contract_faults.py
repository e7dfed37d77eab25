"""Providers that fail, processes that die and events that get lost, on both lines."""

import threading

from world import Step, both_lines, endless, until


def in_turn(*steps):
    left = list(steps)
    return lambda call: left.pop(0)


def warns(world, lane, words):
    return until(lambda: words in (world.lane(lane)["warning"] or ""), f"{lane}: {words}")


@both_lines
def test_a_failing_provider_is_tried_again_and_then_its_fallback(world):
    world.settings(fallback=["mock/b"])
    world.scripts["down"] = lambda c: Step("busy", status=503) if c.model == "a" else Step("On b.")
    limited = Step("slow down", status=429, headers={"Retry-After": "3"})
    world.scripts["limited"] = in_turn(limited, Step("After the wait."))
    world.scripts["cut"] = lambda c: Step("Half a", cut=True) if c.model == "a" else Step("Whole.")
    world.scripts["stall"] = in_turn(Step("Half a", hold=threading.Event()), Step("At last."))
    world.edit_relay("s/silence = welcome.silence/silence = welcome.silence \\/ 60/")  # 3 s
    world.start("SCRIPT_down")
    warns(world, "L1", "provider error, try")
    world.start("SCRIPT_limited")
    warns(world, "L2", "rate limited, try 2 in 3 s")
    world.start("SCRIPT_cut")
    warns(world, "L3", "stream cut short, try")
    world.start("SCRIPT_stall")
    results = [world.wait("done", run)["result"] for run in ("R1", "R2", "R3", "R4")]
    assert results == ["On b.", "After the wait.", "Whole.", "At last."]
    models = ["".join(c.model for c in world.model.of(name)) for name in ("down", "limited", "cut")]
    assert models == ["aaab", "aa", "aaab"]
    down, cut = world.lane("L1"), world.lane("L3")
    assert (down["model"], down["tokens"], down["estimated"]) == ("mock/b", 1050, False)
    assert cut["estimated"]
    assert world.model.of("down")[-1].messages == world.model.of("down")[0].messages


@both_lines
def test_a_refused_key_waits_for_the_user_and_silence_is_marked(world):
    world.settings(silent_seconds=0.5)
    world.scripts["key"] = in_turn(Step("Invalid API key", status=401), Step("Let in."))
    world.scripts["silent"] = [Step("One chunk", hold=(hold := threading.Event()))]
    world.start("SCRIPT_silent")
    run = world.run("SCRIPT_key", status=3)
    assert (run["state"], len(world.model.of("key"))) == ("waiting", 1)
    assert "key refused" in run["lanes"][0]["reason"] and "Invalid API key" in str(run["inbox"])
    assert world.json("resume", "R2")["result"] == "Let in."
    warns(world, "L1", "no output for")
    hold.set()
    assert world.wait("done")["result"] == "One chunk"


@both_lines
def test_a_lane_outlives_its_server_and_the_server_dies_with_the_engine(world):
    forever = "while true; do sleep 0.1; done"
    world.scripts["*"] = in_turn(
        Step("", [world.write("a.txt")]),
        endless(),
        Step("", [world.shell(forever)]),
        Step("Survived."),
    )
    world.start("work")
    until(lambda: len(world.model.calls) == 2 and world.model.calls[1].sent, "the stream")
    (server,) = world.find("serve")
    server.kill()
    until(lambda: world.find(forever), "the lane to go on in a new server")
    world.engine().kill()
    until(lambda: not world.processes(), "the server and the command to end")
    assert (world.status()["state"], len(world.model.calls)) == ("stopped", 3)
    assert world.json("resume")["result"] == "Survived."
    assert world.model.calls[-1].said("user").count(world.model.calls[0].said("user")[0]) == 1
