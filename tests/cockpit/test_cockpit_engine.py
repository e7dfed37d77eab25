"""From key press to result, on the real engine and the real opencode."""

import asyncio

from cockpit.driving import cockpit, dispatch, story
from world import done, endless, tool

from buzhen_tui.demo.script import Step


@story
async def test_a_task_is_dispatched_then_its_diff_is_undone_redone_and_committed(inside):
    write = Step("Writing it.", [inside.write("src/limit.py", "RATE = 10\n")])
    inside.scripts["*"] = [write, Step("Added the rate.")]
    async with cockpit(inside) as user:
        await dispatch(user, "Add a rate")
        await user.sees("✓ R1", "Writing it.", "✎ src/limit.py")
        inside.put("mine.txt", "the user's\n")
        user.press("d")
        await user.sees("1 + RATE = 10", "Diff +1 −0")
        user.press("u")
        await user.sees("Undo L1?", "src/limit.py")
        user.press("y")
        await user.sees("Restored 1 file")
        assert inside.read("src/limit.py") is None
        user.press("u")
        await user.sees("Take back the undo")
        user.press("y")
        await user.until(lambda: inside.read("src/limit.py") == "RATE = 10\n")
        user.press("C", "enter")
        await user.until(lambda: "Add a rate" in inside.git("log", "-1", "--format=%s"))
        assert inside.git("show", "--name-only", "--format=").split() == ["src/limit.py"]


@story
async def test_other_keys_offer_a_restart_and_a_worktree_is_landed(inside, monkeypatch):
    inside.scripts["*"] = [Step("", [inside.write("new.txt")]), Step("Written.")]
    inside.run("Write", "--worktree")
    old = inside.engine().pid
    monkeypatch.setenv("DEEPSEEK_API_KEY", "another")
    async with cockpit(inside) as user:
        await user.sees("other provider keys")
        user.press("y")
        await user.sees("✓ R1", "L land")
        assert inside.engine().pid != old
        assert inside.read("new.txt") is None
        user.press("L", "y")
        await user.sees_no("L land")
        await user.until(lambda: inside.read("new.txt") == "x\n", "the work land")


@story
async def test_g_lifts_a_freeze_and_after_S_no_request_leaves(inside):
    heavy = Step("Thinking.", [inside.reads("README.md")], usage=(9000, 1500))
    inside.scripts["*"] = [heavy, endless()]
    async with cockpit(inside) as user:
        await dispatch(user, "Think", *["tab"] * 5, *"10k")
        await user.sees("❄ L1", "1 needs you", "/10k!", "g go on")
        assert len(inside.model.calls) == 1
        user.press("g")
        await user.sees("● L1", "/20k", "and on and on")
        user.press("S")
        await user.sees("■ L1", "Stopped L1")
        await user.until(lambda: inside.model.calls[-1].dropped, "the stream drop")
        assert len(inside.model.calls) == 2
        user.press("G")
        await user.until(lambda: len(inside.model.calls) == 3, "it go on")


@story
async def test_a_delegated_lanes_approval_shows_while_another_is_watched(inside):
    command = "python -c 'print(6 * 7)'"
    tasks = [
        {"agent": "explorer", "title": "Talk", "goal": "SCRIPT_talk"},
        {"agent": "fixer", "title": "Ask", "goal": "SCRIPT_ask"},
    ]
    inside.scripts["lead"] = [tool("delegate", kind="bug", tasks=tasks), Step("Delegated.")]
    inside.scripts["talk"] = [endless()]
    inside.scripts["ask"] = [Step("", [inside.shell(command)]), done()]
    async with cockpit(inside) as user:
        user.press("n", *"SCRIPT_lead", "enter")
        await user.sees("L2 explorer")
        user.press("2")
        await user.sees("L2 explorer · mock/a", "and on and on", "1 needs you", "◆ L3")
        user.press("i")
        await user.sees("Allow once", command)
        user.press("1")
        await user.sees("✓ L3")
        await user.sees_no("needs you")
        assert "42" in inside.told("ask")[0]


@story
async def test_brackets_stay_as_typed_through_the_engines_death_and_a_restart(inside):
    title, answer = "Fix [/ and [/some/path] and [b", "It is list[int], not [/bold]."
    inside.scripts["*"] = [Step("", [inside.reads("[/x] [b")]), Step(answer)]
    async with cockpit(inside) as user:
        user.press("n", *title, "enter")
        await user.sees("✓ R1 Fix [/ and [/some/path]", answer, "read [/x] [b")
        inside.engine().kill()
        await user.sees("was started again")
        user.press("m", *"Again [/", "enter")
        await user.sees("Again [/")
        await user.until(lambda: len(inside.model.calls) == 3, "the message arrive")
    async with cockpit(inside) as user:
        user.press("1")
        await user.sees(title, answer, "read [/x] [b")
        user.press("H", *"some/path")
        await user.sees("Past runs", "task")
        user.press("escape", "$")
        await user.sees("By agent", "mock/a")


@story
async def test_an_engine_that_was_shut_down_stays_down_until_it_is_wanted(inside):
    async with cockpit(inside) as user:
        for wake in lambda: user.press("j"), lambda: inside.cli("status"):
            await asyncio.to_thread(inside.ask, "Shutdown")
            await user.sees("The engine was shut down")
            await user.until(lambda: not inside.processes(), "every process end")
            wake()
            await user.sees_no("The engine was shut down")
