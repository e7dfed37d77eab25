"""Dispatch, usage, limits, stop, reports and questions, on both lines."""

import threading

from world import Step, both_lines, endless, report, tool, until

READER = {"read", "glob", "grep"}


@both_lines
def test_each_role_gets_its_own_prompt_and_tools_in_a_lean_request(world):
    world.scripts["write"] = [Step("Writing.", [world.write("a.txt")]), Step("Written \ud83d.")]
    world.scripts["look"] = [Step("", [world.write("b.txt")]), Step("Looked.")]
    world.start("SCRIPT_write")
    world.start("SCRIPT_look", "--model", "mock/b", agent="explorer")
    # Half a character, as a cut reply can end in, is no reason to lose the answer.
    assert world.wait("done")["result"] == "Written \ufffd."
    assert world.wait("done", "R2")["result"] == "Looked."
    assert (world.read("a.txt"), world.read("b.txt")) == ("x\n", None)
    writer, reader = world.model.of("write")[0], world.model.of("look")[0]
    assert writer.system.startswith("You implement one bounded change")
    assert reader.system.startswith("You find things in this repository")
    assert set(writer.tools) == READER | {"write", "edit", world.shell("")[0]}
    assert set(reader.tools) == READER
    assert (writer.model, reader.model, writer.body["temperature"]) == ("a", "b", 0.2)
    assert (writer.size < 10_000, reader.size < 6_500) == (True, True)

    world.ask("Send", lane="L1", text="and then?")
    assert until(lambda: world.status()["result"] == "done", "the second answer")
    first, *_, last = world.model.of("write")
    assert last.said("user")[-1] == "and then?"
    assert (first.system, first.tools) == (last.system, last.tools)
    shown = [(e["kind"], e["text"]) for e in world.ask("Transcript", lane="L1")]
    assert shown[1:3] == [("text", "Writing."), ("tool", "write a.txt")]
    assert shown[-2:] == [("user", "and then?"), ("text", "done")]


@both_lines
def test_a_token_counts_once_and_is_estimated_where_none_is_reported(world):
    small = {"limit": {"context": 20_000, "output": 2_000}}
    world.configure(provider={"mock": world.model.provider({"a": {}, "small": small})})
    world.scripts["cached"] = [Step("Hi.", usage=(1000, 300, 800, 200))]
    lane = world.run("SCRIPT_cached")["lanes"][0]
    assert (lane["tokens"], lane["billed_tokens"], lane["estimated"]) == (1300, 1300, False)

    world.scripts["mute"] = [Step("word " * 400, usage=None)]
    lane = world.run("SCRIPT_mute")["lanes"][0]
    expected = world.model.of("mute")[0].size / 4 + 500
    assert lane["estimated"] and 0.7 * expected < lane["tokens"] < 1.3 * expected

    summary = "## Objective\n- Read.\n\n## Work State\n- Read it.\n\n## Next Move\n1. Answer."
    steps = [
        Step("", [world.reads("README.md")], usage=(19_000, 100)),
        Step(summary, usage=(19_200, 400)),
        Step("Compacted.", usage=(2_000, 50)),
    ]
    world.scripts["*"] = lambda call: steps.pop(0)
    run = world.run("read it", "--model", "mock/small")
    lane = run["lanes"][0]
    assert (run["result"], lane["tokens"], lane["billed_tokens"]) == ("Compacted.", 19_550, 40_750)


@both_lines
def test_a_lane_freezes_before_the_request_and_goes_on_when_resumed(world):
    world.scripts["*"] = [
        *(Step("", [world.write(f"{n}.txt")], usage=(n * 10_000, 50)) for n in (1, 2, 3)),
        Step("Finished.", usage=(30_100, 50)),
    ]
    run = world.run("grow", "--tokens", 20_000, status=3)
    assert (run["state"], len(world.model.calls), world.read("2.txt")) == ("frozen", 2, "x\n")
    run = world.json("resume")
    assert (run["result"], run["lanes"][0]["tokens"]) == ("Finished.", 30_150)

    world.scripts["*"] = lambda call: Step("and on " * 20, chunks=10**6, delay=0.002)
    lane = world.run("ramble", "--tokens", 4000, status=3)["lanes"][0]
    assert (lane["state"], lane["estimated"]) == ("frozen", True)
    until(lambda: world.model.calls[-1].dropped, "the stream to be cut")


@both_lines
def test_stop_drops_the_stream_ends_the_command_and_refuses_what_was_held(world):
    append = "while true; do echo more >> log.txt; sleep 0.02; done"
    outside = world.put(world.top / "outside.txt", "private\n")
    world.scripts["stream"] = lambda call: endless()
    world.scripts["append"] = [Step("", [world.shell(append)])]
    world.scripts["held"] = [Step("", [world.reads(outside)])]
    for name in ("stream", "append", "held"):
        world.start(f"SCRIPT_{name}")
    until(lambda: world.read("log.txt") and world.model.of("stream")[0].sent, "both at work")
    world.item("R3")
    world.cli("stop")
    until(lambda: world.model.of("stream")[0].dropped, "the stream to drop")
    until(lambda: not world.find(append), "the command to end")
    log = world.read("log.txt")
    # Stopped at once, in a folder that opencode has not used yet.
    world.scripts["early"] = lambda call: endless()
    world.ask("Stop", id=world.start("SCRIPT_early", "--worktree"))

    world.scripts["held"] = lambda call: Step("Resumed.")
    assert world.json("resume", "R3")["result"] == "Resumed."
    assert "private" not in " ".join(world.told("held"))
    assert [len(world.model.of(name)) for name in ("stream", "append")] == [1, 1]
    assert world.read("log.txt") == log
    until(lambda: all(call.dropped for call in world.model.of("early")), "no stream to be left")
    assert [world.status(run)["state"] for run in ("R1", "R2", "R4")] == ["stopped"] * 3


@both_lines
def test_a_question_waits_in_the_inbox_and_a_message_steers(world):
    choices = [{"label": "Redis"}, {"label": "Memory"}]
    hold = threading.Event()
    world.scripts["*"] = [
        tool("question", questions=[{"question": "Which store?", "options": choices}]),
        Step("Redis it is.", hold=hold),
        Step("Steered."),
    ]
    world.start("choose", agent="orchestrator")
    item = world.item()
    assert (item["kind"], item["text"]) == ("question", "Which store?")
    assert world.lane()["state"] == "waiting"
    world.cli("answer", item["id"], "Redis")
    until(lambda: len(world.model.calls) == 2, "the next request")
    assert "Answer: Redis" in world.told()[0]
    world.ask("Send", lane="L1", text="one more thing")
    hold.set()
    assert world.wait("done")["result"] == "Steered."
    assert "one more thing" in world.model.calls[-1].said("user")[-1]


@both_lines
def test_each_lane_is_offered_its_own_report_which_is_checked_and_ends_its_turn(world):
    # opencode 1 rewrites the schemas that go to these three.
    providers = {
        "mock": world.model.provider({"a": {}, "gemini": {}, "kimi": {}}),
        "other": world.model.provider({"o": {}}, "responses"),
    }
    world.configure(provider=providers, enabled_providers=list(providers))
    world.put("README.md", "# Changed\n")
    finding = {"severity": "minor", "path": "README.md", "line": 1, "text": "Say more."}
    together = threading.Barrier(4, timeout=60)

    def play(call):
        if call.turn < 2:
            together.wait()
            return tool("glob", pattern="*" * (call.turn + 1))
        verdict = ["FINE", "APPROVE"][call.turn - 2]
        review = report(verdict=verdict, summary="Sound.", findings=[finding])
        return review if call.model == "a" else endless()

    world.scripts["*"] = play
    seats = ["mock/gemini", "mock/kimi", "other/o"]
    world.ask("Start", workflow="council", text="Why?", options={"models": seats, "yes": True})
    run = world.json("review", "--model", "mock/a")
    assert (run["result"]["verdict"], run["result"]["findings"]) == ("APPROVE", [finding])
    for call in world.model.calls:
        expected = ["verdict", "summary"] if call.model == "a" else ["answer"]
        assert call.tools["report"]["required"] == expected
    reviews = [call for call in world.model.calls if call.model == "a"]
    assert len(reviews) == 4 and "FINE" in reviews[-1].said("tool")[-1]
