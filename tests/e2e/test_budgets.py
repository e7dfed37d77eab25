import pytest
from world import Step, endless, until


def growing(world, tokens=10_000):
    return lambda call: Step(
        "More.", [world.write(f"{call.script}/{call.turn}")], usage=(tokens * (call.turn + 1), 0)
    )


def test_a_lane_that_never_ends_is_frozen_and_goes_on_in_its_session(world):
    world.scripts["*"] = growing(world)
    run = world.run("go", status=3)
    (lane,) = run["lanes"]
    assert (run["state"], lane["tokens"], len(world.model.calls)) == ("frozen", 50_000, 5)
    assert lane["reason"] == "at its token limit of 50,000"
    assert [item["kind"] for item in run["inbox"]] == ["frozen"]
    lane = world.json("resume", status=3)["lanes"][0]
    assert (lane["tokens"], lane["token_budget"]) == (100_000, 100_000)
    lane = world.json("resume", "L1", "--tokens", "120000", status=3)["lanes"][0]
    assert (lane["tokens"], lane["token_budget"]) == (120_000, 120_000)
    world.cli("send", "L1", "a message lifts no limit", status=3)
    assert len(world.model.calls) == 12 and world.model.calls[-1].said("user") == ["go"]
    assert len(world.audit("freeze")) == 3


def test_a_runs_limit_freezes_all_its_lanes(world):
    plan = "".join(f"- [ ] T{n} SCRIPT_t{n}\n  - files: t{n}\n" for n in range(8))
    world.scripts["*"] = growing(world)
    flags = "--run-tokens", "150000", "--tokens", "900000"
    run = world.json("run", "--plan", world.put("plan.md", plan), *flags, status=3)
    assert [lane["state"] for lane in run["lanes"]] == ["frozen"] * 8
    assert run["tokens"] == 10_000 * len(world.model.calls)
    assert 130_000 <= run["tokens"] <= 150_000 + 8 * 10_000
    assert [(item["kind"], item["lane"]) for item in run["inbox"]] == [("frozen", None)]
    again = world.json("resume", "L3", status=3)
    assert again["token_budget"] == 300_000 and again["tokens"] >= 280_000


def test_a_request_that_would_pass_the_limit_is_never_sent(world):
    world.put("big.txt", ("word " * 20 + "\n") * 400)
    world.scripts["*"] = [Step("", [world.reads("big.txt")])]
    lane = world.run("read it", "--tokens", "8000", status=3)["lanes"][0]
    assert (lane["state"], lane["tokens"], len(world.model.calls)) == ("frozen", 1050, 1)


def test_an_endless_stream_is_cut_by_tokens_or_by_time(world):
    world.scripts["fast"] = [Step("the same sentence " * 20, chunks=10**6, delay=0.01)]
    world.scripts["slow"] = [endless()]
    fast = world.run("SCRIPT_fast", "--tokens", "5000", status=3)["lanes"][0]
    assert fast["estimated"] and fast["tokens"] > 5500 and "token limit" in fast["reason"]
    slow = world.run("SCRIPT_slow", "--minutes", "0.02", status=3)["lanes"][0]
    assert "its time limit" in slow["reason"]
    whole = world.run("SCRIPT_slow", "--run-minutes", "0.02", status=3)
    assert "run's time limit" in whole["reason"]
    until(lambda: all(call.dropped for call in world.model.calls))
    assert world.json("resume", "R2", "--minutes", "5")["state"] == "done"


def test_cost_and_steps_are_limits_too(world):
    world.scripts["*"] = growing(world)
    run = world.run("go", "--max-cost", "0.05", status=3)
    assert "cost limit of $0.05" in run["reason"]
    assert run["cost"] == pytest.approx(0.06) or run["cost"] == pytest.approx(0.03)
    world.settings(lane={"steps": 2})
    lane = world.run("go", status=3)["lanes"][0]
    assert (lane["requests"], lane["reason"]) == (2, "at its step limit of 2")


def test_cached_and_reasoning_tokens_count_once(world):
    world.scripts["*"] = [Step("Hi", usage=(1000, 300, 800, 200))]
    assert world.run("go")["lanes"][0]["tokens"] == 1300


def test_an_unpriced_model_is_never_free_and_no_usage_is_an_estimate(world):
    world.configure(
        provider={"mock": world.model.provider({"a": {"cost": {"input": 0, "output": 0}}})}
    )
    world.scripts["*"] = [Step("Hello " * 100, usage=None)]
    lane = world.run("go")["lanes"][0]
    assert (lane["cost"], lane["estimated"]) == (None, True)
    assert lane["tokens"] == pytest.approx(world.model.calls[0].size / 4 + 150, rel=0.2)
    shown = world.cli("status").stdout
    assert "cost unknown (1 request)" in shown and "$0" not in shown and "~" in shown
