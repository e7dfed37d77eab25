"""The three keys, the first start and trust: from key press to result on the real engine."""

import json

from cockpit.driving import cockpit, dispatch, story
from world import done, report

from buzhen_tui.demo.script import Step


def wants(call):
    return call.tools.get("report", {}).get("properties", {})


@story
async def test_a_plan_is_made_edited_and_run(inside, editor):
    def task(id, name, *needs):
        fields = {"title": f"Write {name}", "goal": f"SCRIPT_{name}", "files": [f"{name}.txt"]}
        return {"id": id, "agent": "fixer", "needs": needs, **fields}

    def others(call):
        if "tasks" in wants(call):
            return report(title="Two files", tasks=[task("T1", "one"), task("T2", "two", "T1")])
        return report(verdict="APPROVE", summary="Fine.")

    inside.scripts["*"] = others
    for name in "one", "two":
        inside.scripts[name] = [Step("", [inside.write(f"{name}.txt")]), done()]
    editor('sed "s/Write two/Write the second/" "$1" > "$1.new" && mv "$1.new" "$1"')
    async with cockpit(inside) as user:
        user.press("p", *"Two files")
        await user.sees("planner: mock/a", "At most")
        user.press("enter")
        await user.sees("Start this plan", "after T1")
        user.press("p")
        await user.sees("0/2")
        user.press("enter")
        await user.sees("e edit", "two.txt")
        user.press("e")
        await user.sees("T2 Write the second")
        user.press("enter")
        await user.sees("Last review", "At most")
        user.press(*["tab"] * 4, "space", "enter")
        await user.sees("✓ R2", "2 of 2 tasks done")
        assert inside.read("one.txt") and inside.read("two.txt")
        assert inside.read(".bu-zhen/plans/two-files.md").count("[x]") == 2
        user.press("t")
        await user.sees("T2 Write the second", "▆")


@story
async def test_a_review_on_another_model_opens_its_finding_and_has_it_fixed(inside):
    finding = {"severity": "major", "path": "limit.py", "line": 2, "text": "Zero lets none in."}

    def model(call):
        if "findings" not in wants(call):
            content = f"BURST = 5\nRATE = {10 * (call.turn > 1)}\n"
            ending = done() if wants(call) else Step("Added.")
            return ending if call.turn % 2 else Step("", [inside.write("limit.py", content)])
        if "RATE = 10" in call.said("user")[-1]:
            return report(verdict="APPROVE", summary="Mended.")
        return report(verdict="NEEDS_FIXES", summary="One fault.", findings=[finding])

    inside.scripts["*"] = model
    async with cockpit(inside) as user:
        await dispatch(user, "Add limits")
        await user.sees("✓ R1")
        user.press("r")
        await user.sees("not independent", "[ ] mock/b")
        user.press("tab", "down", "space")
        await user.sees("reviewer: mock/b")
        await user.sees_no("not independent")
        user.press("enter")
        await user.sees("limit.py:2", "NEEDS_FIXES from mock/b")
        assert user.screen.count("Zero lets none in.") == 1
        user.press("enter", "enter")
        await user.sees("2 + RATE = 0")
        await user.until(lambda: user.at == ("Diff", "limit.py", 2), "the finding's line")
        user.press("escape")
        await user.sees("Fix the findings")
        user.press("a")
        await user.sees("APPROVE from mock/b")
        assert "RATE = 10" in inside.read("limit.py")


@story
async def test_a_council_needs_two_models_and_shows_their_answers_side_by_side(inside):
    def model(call):
        if "agreement" in wants(call):
            split = ["They differ."]
            return report(answer="Either.", agreement=[], disagreements=split, confidence="low")
        return report(answer=f"Opinion of {call.model}.")

    inside.scripts["*"] = model
    async with cockpit(inside) as user:
        user.press("c", *"Which store?", "enter")
        await user.sees("A council needs two", "Which store?", "[ ] mock/b")
        assert not inside.model.calls
        user.press("tab", "space", "down", "space")
        await user.sees("mock/a, mock/b", "At most")
        user.press("enter")
        await user.sees("✓ R1", "They differ.", "Opinion of b.")
        assert any("Opinion of a." in row and "Opinion of b." in row for row in user.lines)


@story
async def test_a_newcomer_decides_on_trust_sees_the_model_and_sets_the_effort(inside):
    (inside.home / ".local/state/buzhen/welcomed").unlink()
    server = {"type": "local", "command": ["touch", "ran"]}
    inside.put("opencode.json", json.dumps({"mcp": {"tools": server}}))
    async with cockpit(inside) as user:
        await user.sees("Trust this project?", "touch ran")
        user.press("down", "enter")
        await user.sees("Your code will go to mock/a")
        user.press("escape", "E", "d")
        await user.sees("effort deep")
        user.press("n", *"Hello", "enter")
        await user.sees("✓ R1")
        assert (inside.home / ".local/state/buzhen/welcomed").exists()
        assert inside.read("ran") is None
