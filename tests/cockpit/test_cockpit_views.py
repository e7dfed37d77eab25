"""The board and the detail area, on fixed records."""

import gc
from unittest import mock

import pytest
from cockpit.driving import sitting, story
from cockpit.standin import BUSY, FAILING, NOW, StandIn, lane, run
from msgspec.structs import replace
from rich.cells import cell_len
from textual.strip import Strip
from textual.widget import Widget

from buzhen_tui.api import messages as m
from buzhen_tui.cockpit import rows, themes
from buzhen_tui.cockpit.mirror import Mirror
from buzhen_tui.cockpit.transcripts import MAX_ENTRIES, MAX_TEXT, Tail
from buzhen_tui.core.records import PAUSED_AFTER, Clock, Job
from buzhen_tui.core.results import Diff, Entry, FileDiff, Finding, Outcome

pytestmark = pytest.mark.usefixtures("still_clock")


@pytest.mark.parametrize("snapshot", [BUSY, FAILING])
def test_rows_fill_every_width_exactly(snapshot):
    known = Mirror("p")
    known.take(snapshot)
    for width in range(60, 220, 7):
        shape = rows.columns(width, list(snapshot.lanes))
        drawn = [rows.lane_row(x, known.runs[x.run], " ", shape, NOW) for x in snapshot.lanes]
        drawn += [rows.run_row(x, known, " ", False, shape, NOW) for x in snapshot.runs]
        assert {cell_len(text.plain) for text in drawn} == {width}


def test_no_timer_runs_while_no_clock_does():
    def wait(**state):
        known = Mirror("p")
        known.take(m.Update(runs=(run("R1", "x", updated=NOW, **state),)))
        return known.next_change(NOW)

    assert wait(state="done") is None
    assert wait(state="waiting") == PAUSED_AFTER
    assert wait(clock=Clock(since=NOW)) == 1


def test_a_transcript_is_bounded_and_keeps_what_streamed_while_it_loaded():
    tail = Tail()
    tail.take(Entry("last", "text", " world", append=True))
    tail.load([*(Entry(str(n), "text", "x") for n in range(2000)), Entry("last", "text", "Hello")])
    assert len(tail.entries) == MAX_ENTRIES
    assert tail.entries["last"].text == "Hello world"
    tail.take(Entry("last", "text", "y" * 10**7, append=True))
    assert len(tail.entries["last"].text) <= MAX_TEXT


@story
async def test_a_transcript_follows_the_stream_unless_it_is_scrolled_back():
    said = [Entry(str(n), "text", f"Thought {n}. " + "word " * 2000) for n in range(1000)]
    engine = StandIn(replies={m.Transcript: [*said, Entry("end", "text", "So far")]})
    async with sitting(engine.cockpit()) as user:
        user.press("2")
        await user.sees("So far")
        engine.news.put_nowait(
            m.Update(entries=(("L4", Entry("end", "text", " so good", append=True)),))
        )
        await user.sees("So far so good")
        view = user.app.deck.detail.view
        assert len(view.lines) < 200
        user.press("pageup")
        await user.sees_no("So far")
        engine.news.put_nowait(m.Update(entries=(("L4", Entry("new", "text", "Newer")),)))
        await user.sees("Transcript ↓")
        user.press("tab", "end")
        await user.sees("Newer")
        user.press("home")
        await user.until(lambda: len(view.lines) > 200, "earlier lines")


@story
async def test_a_long_diff_and_a_large_plan_are_reached_to_their_ends():
    patch = "@@ -0,0 +1,20000 @@\n" + "".join(f"+line {n}\n" for n in range(1, 20_001))
    jobs = [
        Job(
            id=f"R3/T{n}",
            run="R3",
            task=f"T{n}",
            title=f"Task {n}",
            needs=(f"T{n // 2}",) * (n > 1),
        )
        for n in range(1, 2001)
    ]
    diff = Diff((FileDiff("big.txt", "added", patch, 20_000),))
    async with sitting(
        StandIn(replace(BUSY, jobs=tuple(jobs)), {m.Changes: diff}).cockpit()
    ) as user:
        await user.sees("0 of 2000 tasks done")
        user.press("tab", "end")
        await user.sees("Task 2000")
        user.press("d")
        await user.sees("big.txt")
        user.press("end")
        await user.sees("20000 + line 20000")


@story
async def test_a_hidden_view_comes_back_with_another_runs_rows():
    other = Job(id="R1/X1", run="R1", task="X1", title="Another task")
    runs = (replace(BUSY.runs[0], state="waiting", results=0), *BUSY.runs[1:])
    engine = StandIn(replace(BUSY, runs=runs, jobs=(*BUSY.jobs, other)))
    async with sitting(engine.cockpit()) as user:
        await user.sees("T6 Load test")
        user.press("2")
        await user.sees("6 passed")
        user.press("end", "k")
        await user.sees("X1 Another task")


@story
async def test_a_finding_opens_at_its_line_in_the_diff_and_in_the_editor(tmp_path, editor):
    (tmp_path / "src").mkdir()
    (tmp_path / "src/limit.py").touch()
    editor(f'echo "$@" > {tmp_path}/opened')
    runs = tuple(replace(each, root=str(tmp_path)) for each in BUSY.runs)
    engine = StandIn(replace(BUSY, runs=runs), {m.Take: "R3"})
    async with sitting(engine.cockpit(tmp_path)) as user:
        user.press("end", "k", "enter")
        await user.sees("src/limit.py:11")
        user.press("enter")
        await user.sees("self.tokens -= 1")
        await user.until(lambda: user.at == ("Diff", "src/limit.py", 11), "the finding's line")
        await user.sees_no("src/limit.py:11")
        user.press("escape")
        await user.sees("src/limit.py:11")
        user.press("enter")
        await user.sees_no("src/limit.py:11")
        user.press("escape", "j", "e", "a")  # before the result is on the screen again
        await user.until(lambda: engine.sent(m.Take) == [m.Take("R2", "fix")])
        assert (tmp_path / "opened").read_text() == f"+9 {tmp_path}/src/limit.py\n"


@story
async def test_a_finding_outside_the_project_is_not_opened(tmp_path, editor):
    (tmp_path / "outside").touch()
    editor(f"touch {tmp_path}/opened")
    runs = tuple(replace(each, root=str(tmp_path / "project")) for each in BUSY.runs)
    outcome = Outcome(findings=(Finding("minor", "../outside", 1, "Look"),))
    async with sitting(StandIn(replace(BUSY, runs=runs), {m.Result: outcome}).cockpit()) as user:
        user.press("end", "enter")
        await user.sees("../outside:1")
        user.press("e")
        await user.sees("not a file of this project")
    assert not (tmp_path / "opened").exists()


@story
async def test_the_filter_narrows_the_board_and_its_letters_are_not_commands():
    engine = StandIn()
    async with sitting(engine.cockpit()) as user:
        user.type("/reDiS")
        user.press("enter", "1")
        await user.sees("L6 fixer · deepseek")
        assert user.app.deck.board.order == ["R3", "L6"]
        assert not engine.sent(m.Stop)
        user.press("escape")
        await user.sees("Load test")


@story
async def test_a_past_run_is_found_and_put_on_the_board():
    engine = StandIn(replace(BUSY, runs=BUSY.runs[2:], lanes=BUSY.lanes[2:]))
    async with sitting(engine.cockpit()) as user:
        user.type("Hstore")
        await user.until(lambda: m.History("store", limit=200) in engine.asked)
        await user.sees("Which store")
        user.press("up", "enter")
        await user.sees("Distil the answers", "survives restarts")


@story
async def test_a_notice_rings_once_and_reaches_the_terminal_as_text(monkeypatch):
    engine, written = StandIn(), []
    async with sitting(engine.cockpit()) as user:
        monkeypatch.setattr(user.app._driver, "write", written.append)
        monkeypatch.setattr(user.app, "bell", lambda: written.append("bell"))
        answered = replace(BUSY.items[1], answer="go")
        engine.news.put_nowait(m.Update(items=(answered,), notices=("R3 [/done\x07\x1b[2J",)))
        await user.sees("R3 [/done", "1 needs you")
        await user.until(lambda: "1 needs you" in user.app.title)
        title = "\x1b]2;◆ 1 needs you · shop-api · 布阵\x07"
        assert written == ["\x1b]9;buzhen-tui: R3 [/done\x07", "bell", title]


@story
async def test_the_view_is_copied():
    async with sitting(StandIn().cockpit()) as user:
        user.press("2", "d")
        await user.sees("return True")
        user.press("y")
        await user.sees("Copied")
        assert user.app.clipboard.startswith("--- a/src/limit.py\n+++ b/src/limit.py\n@@ -8")


@story
async def test_the_mouse_selects_a_lane_a_tab_and_the_inbox():
    async with sitting(StandIn().cockpit()) as user:
        for target, sign in [
            ("L5 designer", "L5 designer ·"),
            ("Brief", "TASK"),
            ("2 need", "Deny"),
        ]:
            await user.sees(target)
            y, row = next((y, row) for y, row in enumerate(user.lines) if target in row)
            await user.pilot.click(offset=(cell_len(row[: row.index(target)]), y))
            await user.sees(sign)


def test_a_crash_shows_no_local_variables(capsys):
    def broken(request):
        secret = "hunter" + "2"
        raise ZeroDivisionError(len(secret))

    app = StandIn(replies={m.Preferences: broken}).cockpit()
    app.run(headless=True)
    printed = capsys.readouterr().err
    assert app.return_code == 1
    assert "ZeroDivisionError" in printed
    assert "hunter2" not in printed


@story
async def test_a_result_that_arrives_is_shown_whatever_tab_was_open():
    going = run("R1", "Plan it", workflow="plan")
    engine = StandIn(m.Update(runs=(going,)), {m.Result: Outcome(markdown="The plan.")})
    async with sitting(engine.cockpit()) as user:
        await user.sees("Plan it")
        user.press("enter")
        await user.until(lambda: user.app.deck.inside)
        engine.news.put_nowait(m.Update(runs=(replace(going, state="done", results=1),)))
        await user.sees("The plan.")


@story
async def test_a_lead_that_only_delegated_stands_for_its_runs_changes():
    lanes = (
        lane("L1", "R1", "orchestrator", "Lead", "done"),
        lane("L2", "R1", "fixer", "Work", "done", parent="L1", claimed=("src/limit.py",)),
    )
    engine = StandIn(m.Update((run("R1", "Lead", state="done", lead="L1"),), lanes))
    async with sitting(engine.cockpit()) as user:
        user.press("1")
        await user.sees("L1 orchestrator ·", "d diff")
        user.press("d", "u")
        await user.sees("Undo R1?")
        await user.until(lambda: engine.sent(m.Changes) == [m.Changes("R1")])


@story
async def test_a_selected_runs_lanes_come_into_sight_and_long_ids_stay_whole():
    runs = [run(f"R{n}", "Old", state="done") for n in range(1, 30)]
    runs[0] = run("R1", "Stuck", state="waiting")
    lanes = tuple(lane(f"L{n}", "R1", "fixer", f"Part {n}", "done") for n in (12345, 12346))
    spans = [m.Span("L12345", "running", NOW - 9, NOW)]
    engine = StandIn(m.Update(tuple(runs), lanes), {m.Timeline: spans})
    async with sitting(engine.cockpit(), (80, 24)) as user:
        user.press(*"j" * 28)
        await user.sees("▸ ◆ R1", "L12345 fixer Part 12345 ▆")
        await user.until(lambda: user.screen.count("L12346") == 2, "it on the board too")


@story
async def test_a_huge_brief_loses_nothing_at_the_edge():
    brief = "x" * 200 + "\n\n" + "限流 ab" * 150_000 + "\nThe end."
    async with sitting(StandIn(replies={m.Brief: brief}).cockpit(), (80, 24)) as user:
        user.press("2", "l", "l")
        await user.sees("xxx")
        user.press("tab", "end")
        await user.sees("The end.")
        view = user.app.deck.detail.view
        assert "".join(view.lines) == brief.replace("\n", "")
        assert max(map(cell_len, view.lines[:50])) == view.room


@pytest.mark.parametrize("theme", [themes.DARK, themes.LIGHT])
def test_with_256_colours_a_change_is_marked_by_its_text_and_not_its_ground(theme):
    variables = theme.to_color_system().generate()
    for true_colour in True, False:
        styles = themes.inks(theme, variables, true_colour=true_colour).styles
        for style in styles["added"], styles["removed"]:
            assert (bool(style.bgcolor), bool(style.color)) == (true_colour, not true_colour)


@story
@pytest.mark.parametrize("size", [(120, 40), (200, 50)])
async def test_a_repaint_lays_out_only_what_has_changed(size):
    async with sitting(StandIn().cockpit(), size) as user:
        for keys, sign in (("", "0:00"), ("2", "Transcript"), ("v", "╭")):
            user.press(*keys)
            await user.sees(sign)
            user.app.repaint()
            with mock.patch.object(Widget, "refresh", autospec=True) as refresh:
                user.app.repaint()
            assert not [call for call in refresh.call_args_list if call.kwargs.get("layout")]


@story
async def test_a_stream_leaves_no_drafts_of_itself_in_memory():
    def strips():
        gc.collect()
        return sum(type(thing) is Strip for thing in gc.get_objects())

    engine = StandIn(replies={m.Transcript: [Entry("a", "text", "So far " * 100)]})
    async with sitting(engine.cockpit()) as user:
        user.press("2")
        await user.sees("So far")
        before = strips()
        for _ in range(100):
            user.app.heard(m.Update(entries=(("L4", Entry("a", "text", "more ", append=True)),)))
            user.app.repaint()
        await user.sees("more more")
        assert strips() - before < 400
