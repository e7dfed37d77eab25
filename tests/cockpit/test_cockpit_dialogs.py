"""What the dialogs send, and what they keep."""

import asyncio

import pytest
from cockpit.driving import sitting, story
from cockpit.standin import BUSY, FLASH, HEALTH, PRO, REPLIES, StandIn, lane
from msgspec.structs import replace

from buzhen_tui.api import messages as m
from buzhen_tui.core.errors import Problem
from buzhen_tui.core.graph import Plan, Task
from buzhen_tui.core.results import MAX_PROMPT, Options

PLAN = ".bu-zhen/plans/rate-limit.md"


async def sent(user, engine, kind):
    await user.until(lambda: engine.sent(kind), kind)
    return engine.sent(kind)


@story
async def test_text_typed_straight_after_n_is_never_taken_for_commands():
    engine = StandIn()
    async with sitting(engine.cockpit()) as user:
        user.press(*"nStop using qsx", "backspace", *"ort")
        user.press("ctrl+j")
        user.type("谢谢")
        user.press("enter", "enter")
        assert await sent(user, engine, m.Start) == [m.Start("task", "Stop using qsort\n谢谢")]
        assert not engine.sent(m.Stop)


@story
async def test_the_fields_become_options_and_a_bad_number_is_named(tmp_path):
    engine, picture = StandIn(), tmp_path / "a shot.png"
    picture.touch()
    async with sitting(engine.cockpit(tmp_path)) as user:
        user.type("nGo")
        await sent(user, engine, m.Catalog)
        user.paste(f"'{picture}'")
        user.press("tab", "right", "tab", *"src/*.{a,b}, c.py", "tab", "space")
        await user.sees("$1.74 in")
        user.press(*"pro", "enter")
        await user.sees_no("$1.74 in")
        user.press("tab", "tab", "left", "tab", *"80k", "tab", "space", "tab", *"x", "enter")
        await user.sees("Lane minutes: 'x' is not a number")
        user.press("backspace", *"1.5", "enter")
        (start,) = await sent(user, engine, m.Start)
        assert start.options == Options(
            agent="fixer",
            files=("src/*.{a,b}", "c.py"),
            models=(PRO,),
            effort="deep",
            attachments=(str(picture),),
            tokens=80_000,
            minutes=1.5,
            worktree=True,
        )


@story
async def test_text_survives_a_refusal_an_escape_and_the_history():
    engine = StandIn(replies={m.Start: Problem("No model [/here].")})
    async with sitting(engine.cockpit()) as user:
        user.type("nMy long thought")
        user.press("enter")
        await user.sees("⚠ No model [/here].", "My long thought")
        assert user.ink("No model") == user.app.console.get_style("bad").color.triplet
        user.press("up")
        await user.sees("An earlier task")
        user.press("ctrl+c")
        await user.sees_no("New task")
        user.press("n")
        await user.sees("My long thought")


@story
async def test_a_file_is_completed_and_the_editor_rewrites_the_text(editor):
    editor('sed "s/See/Read/" "$1" > "$1.new" && mv "$1.new" "$1"')
    engine = StandIn()
    async with sitting(engine.cockpit()) as user:
        user.type("nSee @sto")
        await user.sees("src/store.py")
        user.press("down", "enter", "ctrl+o")
        await user.sees("Read @src/store.py")
        assert engine.sent(m.Files)[-1] == m.Files("sto")
        assert not engine.sent(m.Start)


@story
async def test_a_paste_past_the_limit_is_refused_and_a_missing_editor_is_named(monkeypatch):
    monkeypatch.setenv("EDITOR", "no-such-editor")
    async with sitting(StandIn().cockpit()) as user:
        user.type("nKept")
        user.paste("x" * MAX_PROMPT)
        await user.sees("past 1 MB", "Kept")
        user.press("ctrl+o")
        await user.sees("Your editor did not start", "Kept")
        monkeypatch.setenv("EDITOR", "rm")
        user.press("ctrl+o")
        await user.sees("Your editor removed the file", "Kept")


@story
async def test_the_council_is_seated_as_ticked():
    engine = StandIn()
    async with sitting(engine.cockpit()) as user:
        user.type("cWhy?")
        await user.sees("At most $0.52", "$0.14 in", "cost unknown")
        user.press("tab", "down", "space", "up", "space", "enter")
        start = m.Start("council", "Why?", Options(models=(PRO, FLASH)))
        assert await sent(user, engine, m.Start) == [start]


@story
async def test_an_approval_takes_an_edited_pattern_and_the_env_files():
    engine = StandIn()
    async with sitting(engine.cockpit()) as user:
        user.press("i", "enter", "tab", *" *", "tab", "space", "enter")
        await user.sees("[x] Let it read", "1-4 answer")
        user.press("2")
        answer = m.Answer("A1", "allow-run", ("pip install redis *",), env_files=True)
        assert await sent(user, engine, m.Answer) == [answer]
        engine.news.put_nowait(m.Update(items=(replace(BUSY.items[0], answer="allow-run"),)))
        await user.sees("Go on, with more budget")


@story
async def test_a_command_is_not_allowed_before_all_of_it_was_in_sight():
    item = replace(BUSY.items[0], text="ls \x1b[8m" + "\n" * 30 + "rm -r src")
    engine = StandIn(replace(BUSY, items=(item,)))
    async with sitting(engine.cockpit(), (80, 24)) as user:
        user.press("i", "1")
        await user.sees("There is more of it")
        user.press("pageup")
        await user.sees(r"ls \x1b[8m")
        assert not engine.sent(m.Answer)
        user.press(*["pagedown"] * 9)
        await user.sees("rm -r src", "It installs a package")
        user.press("1")
        assert await sent(user, engine, m.Answer) == [m.Answer("A1", "allow")]


@story
async def test_f9_stops_everything_from_a_dialog():
    engine = StandIn()
    async with sitting(engine.cockpit()) as user:
        user.press("n", "f9")
        assert await sent(user, engine, m.Stop) == [m.Stop()]


@story
async def test_S_stops_everything_wherever_it_is_not_text():
    plans = asyncio.Future()
    engine = StandIn(replies={m.Plans: plans})
    async with sitting(engine.cockpit()) as user:
        user.type("pSplit")
        await sent(user, engine, m.Plans)
        assert not engine.sent(m.Stop)
        user.press("S")
        await sent(user, engine, m.Stop)
        assert not user.app.dialogs and not user.app.keyboard.waiting.empty()
        plans.set_result([])
        await user.sees("New plan", "Split ")
        user.press("escape", "i", "S", "tab", "S")
        await user.sees("pip install redisS")
        assert engine.sent(m.Stop) == [m.Stop()] * 2


@story
async def test_ctrl_c_copies_a_selection_and_else_closes_any_dialog():
    async with sitting(StandIn().cockpit()) as user:
        user.press(*"nab", "shift+left", "ctrl+c")
        await user.until(lambda: user.app.clipboard == "b")
        user.press("end", "ctrl+c", *(key for start in "i?:Eq/" for key in (start, "ctrl+c")), "2")
        await user.sees("6 passed", "Enter pane")
        assert not user.app.dialogs


@story
async def test_undo_defaults_to_no_and_takes_a_file_listed_apart_by_name():
    engine = StandIn()
    async with sitting(engine.cockpit()) as user:
        user.press("2", "u")
        await user.sees("Undo L4?", "L5 changed the same files")
        user.press("enter")
        await user.sees_no("Undo L4?")
        user.press("d")
        await user.sees("notes.txt")
        user.press("end", "u")
        await user.sees("Undo L4?")
        user.press("y")
        await user.sees("Restored 1 file")
        assert [u for u in engine.sent(m.Undo) if u.confirmed] == [
            m.Undo("L4", ("notes.txt",), True)
        ]


@story
async def test_a_plan_starts_with_the_proposed_limits():
    engine = StandIn()
    async with sitting(engine.cockpit()) as user:
        user.press("p")
        await user.sees("paused R3")
        user.press("down", "enter")
        await user.sees("e edit", "web/**")
        user.press("enter")
        await user.sees("At most")
        user.press("enter")
        start = m.Start("execute", PLAN, Options(run_tokens=150_000, run_minutes=30))
        assert await sent(user, engine, m.Start) == [start]


@story
async def test_a_plain_checklist_is_offered_to_the_planner():
    engine = StandIn(replies={m.CheckPlan: Plan(PLAN, "List", (Task("T1", "One"),))})
    async with sitting(engine.cockpit()) as user:
        user.press("p")
        await user.sees("paused R3")
        user.press("down", "enter")
        await user.sees("A plain checklist")
        user.press("f")
        await user.sees("Add files, needs and verify to every task")
        user.press("enter")
        (start,) = await sent(user, engine, m.Start)
        assert (start.workflow, start.options.plan) == ("plan", PLAN)


@pytest.mark.parametrize(("key", "last"), [("s", [m.Stop()]), ("u", [m.Unattend()]), ("l", [])])
@story
async def test_quitting_asks_about_lanes_at_work(key, last):
    engine = StandIn()
    async with sitting(engine.cockpit()) as user:
        user.press("q", key)
        await user.until(lambda: user.app.return_code == 0)
    assert engine.sent(m.Stop | m.Unattend) == last


@pytest.mark.parametrize(
    ("keys", "saved"), [("escape", ()), ("down space enter", ("deep", "test"))]
)
@story
async def test_the_first_start_saves_what_is_ticked_and_escape_skips(keys, saved):
    first = replace(REPLIES[m.Preferences], first_start=True)
    engine = StandIn(replies={m.Preferences: first})
    async with sitting(engine.cockpit()) as user:
        await user.sees(f"Your code will go to {FLASH}")
        user.press(*keys.split())
        assert await sent(user, engine, m.Accept) == [m.Accept(saved)]


@story
async def test_trust_is_given_for_what_was_shown():
    engine = StandIn(m.Update(health=replace(HEALTH, cause="trust", trouble="Not trusted.")))
    async with sitting(engine.cockpit()) as user:
        await user.sees("node tools/mcp.js")
        user.press("up", "enter")
        await user.until(lambda: m.Trust("trust", "f1") in engine.asked)


@story
async def test_with_no_model_the_demo_is_offered():
    engine = StandIn(m.Update(health=replace(HEALTH, cause="model", trouble="Log in first.")))
    async with sitting(engine.cockpit()) as user:
        await user.sees("Open the demo")
        user.press("enter")
        await user.until(lambda: user.app.return_value == "demo")


@story
async def test_an_engine_of_another_version_is_restarted_before_it_is_watched():
    engine = StandIn(version="0.0.1")
    async with sitting(engine.cockpit()) as user:
        await user.sees("version 0.0.1")
        engine.news.put_nowait(None)
        user.press("y")
        await user.sees("Rate limiting")
        assert [type(request) for request in engine.asked[:2]] == [m.Shutdown, m.Watch]


@story
async def test_without_colour_the_cursors_and_the_scrollbar_still_show(monkeypatch):
    def marked(how):
        strips = user.app.screen._compositor.render_strips()
        return [part.text for row in strips for part in row if getattr(part.style, how, None)]

    monkeypatch.setenv("NO_COLOR", "1")
    async with sitting(StandIn().cockpit(), (80, 24)) as user:
        user.press(":")
        await user.until(lambda: "new" in marked("underline"), "the chosen row")
        await user.until(lambda: {"T", " "} <= set(marked("reverse")), "the cursor and the thumb")


@story
async def test_a_long_paste_stands_as_its_name_and_is_sent_whole():
    engine, log = StandIn(), "one line of a log\n" * 50_000
    async with sitting(engine.cockpit()) as user:
        user.type("nWhy ")
        user.paste(log)
        await user.sees("Why [long text 1: 900,000 characters]")
        user.press("?", "escape", "n")
        await user.sees("[long text 1: 900,005 characters]")
        user.press("enter")
        await user.until(lambda: engine.sent(m.Start))
        assert engine.sent(m.Start)[0].text == f"Why {log}?"


@story
async def test_a_lane_is_given_up_only_after_a_yes():
    held = lane("L4", "R3", "fixer", "Held", "stopped", reason="stopped by you", step="0/T2")
    engine = StandIn(m.Update(runs=BUSY.runs[2:], lanes=(held,)))
    async with sitting(engine.cockpit()) as user:
        user.press("1")
        await user.sees("x give up")
        user.press("x", "enter", "x")
        await user.sees("Give L4 up?")
        assert not engine.sent(m.GiveUp)
        user.press("y")
        await user.until(lambda: engine.sent(m.GiveUp) == [m.GiveUp("L4")])
