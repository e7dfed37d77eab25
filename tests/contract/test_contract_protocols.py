"""Anthropic's and OpenAI's own wire formats."""

import pytest
from world import Step

THINKING = {
    "messages": {"thinking": {"type": "enabled", "budgetTokens": 2000}},
    "responses": {"reasoningEffort": "high"},
}


@pytest.mark.parametrize(
    ("world", "protocol"), [(2, "messages"), (2, "responses"), (1, "messages")], indirect=["world"]
)
def test_gate_tools_temperature_and_count_hold(world, protocol):
    thinks = {"reasoning": True, "variants": {"high": THINKING[protocol]}}
    models = {
        "a": {"cost": {"input": 1, "output": 4, "cache_read": 0.1, "cache_write": 2}},
        "cold": {"temperature": False},
        "deep": thinks,
        "always": {"reasoning": True, "options": THINKING[protocol]},
    }
    world.configure(provider={"mock": world.model.provider(models, protocol)})
    written = 600 if protocol == "messages" else 0  # OpenAI reports no cache writes
    world.scripts["work"] = [
        Step(
            "Writing.",
            [world.write("a.txt"), world.write(".env")],
            usage=(3000, 300, 0, 200, written),
        ),
        Step("Finished.", usage=(3400, 100, 3000, 50, written // 2)),
    ]
    run = world.run("SCRIPT_work", "--tokens", 3300, status=3)
    assert (run["state"], len(world.model.calls)) == ("frozen", 1)
    assert (world.read("a.txt"), world.read(".env")) == ("x\n", None)
    (lane,) = world.json("resume")["lanes"]
    # Anthropic counts thought as output and OpenAI apart, and only output is in the next prompt.
    new = 100 if protocol == "messages" else 300
    assert (lane["tokens"], lane["billed_tokens"]) == (3300 + new + 100, 6800)
    assert lane["cost"] == pytest.approx((3400 + 1.5 * written + 300 + 400 * 4) / 1e6)
    first = world.model.calls[0]
    assert set(first.tools) == {"read", "glob", "grep", "write", "edit", world.shell("")[0]}
    assert first.system.startswith("You implement") and first.body["temperature"] == 0.2

    # Both providers turn a request down that has a temperature together with thinking.
    for model in ("cold", "deep#high", "always"):
        world.ask("Start", workflow="task", text="hi", options={"models": [f"mock/{model}"]})
    for run in ("R2", "R3", "R4"):
        world.wait("done", run)
    bodies = {call.model: call.body for call in world.model.calls[2:]}
    assert [bodies[model].get("temperature") for model in ("cold", "deep", "always")] == [None] * 3
    if world.line == 2:
        assert bodies["deep"].keys() & {"thinking", "reasoning"}
