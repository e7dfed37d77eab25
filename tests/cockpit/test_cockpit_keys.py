"""The table of actions, and what comes from it."""

from importlib import import_module
from pathlib import Path

import pytest
from cockpit.driving import sitting, story
from cockpit.standin import HEALTH, StandIn

from buzhen_tui.api import messages as m
from buzhen_tui.cockpit import editor, pages
from buzhen_tui.cockpit.actions import ACTIONS, Keymap
from buzhen_tui.core.errors import Problem


def test_the_key_reference_is_current():
    page = Path(__file__).parents[2] / "docs" / "keys.md"
    assert page.read_text(encoding="utf-8") == pages.reference()


def test_every_action_has_its_flow_and_keeps_its_keys():
    keymap = Keymap({})
    for action in ACTIONS.values():
        module, function = action.flow.split(".")
        assert callable(getattr(import_module(f"buzhen_tui.cockpit.flows.{module}"), function))
        assert len(keymap.keys(action.name)) == len([k for k in action.keys.split(",") if k])


def test_a_remapped_key_leaves_the_action_that_had_it():
    keymap = Keymap({"new": "s, Ctrl+N", "help": "F2"})
    assert keymap.every("new") == ["s", "Ctrl+N"]
    assert keymap.keys("stop") == []
    assert "n" not in keymap.actions
    assert keymap.actions["f2"].name == "help"


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"stpo": "x"}, "unknown action 'stpo'. Did you mean 'stop'?"),
        ({"stop": "ctrl+entr"}, "stop: unknown key 'entr'. Did you mean 'enter'?"),
        ({"stop": "x", "go": "x"}, "x is given to both stop and go"),
        ({"leave_pane": ""}, "leave_pane has no key left"),
    ],
)
def test_a_wrong_remapping_says_what_is_wrong(keys, words):
    with pytest.raises(Problem) as problem:
        Keymap(keys)
    assert words in str(problem.value)


@pytest.mark.parametrize(
    ("program", "argv"),
    [
        ("nvim", ["nvim", "+7", "/a b.py"]),
        ("code --wait", ["code", "--wait", "--goto", "/a b.py:7"]),
        ("/bin/hx", ["/bin/hx", "/a b.py:7"]),
    ],
)
def test_each_editor_is_told_the_line_in_its_own_way(program, argv, monkeypatch):
    monkeypatch.setenv("EDITOR", program)
    assert editor.command(Path("/a b.py"), 7) == argv


@story
async def test_the_users_keys_work_and_show_in_the_footer():
    engine = StandIn(replies={m.Preferences: m.Looks({"stop_all": "X"}, False, "light", False)})
    async with sitting(engine.cockpit(), (200, 40)) as user:
        await user.sees("X stop all")
        user.press("S", "X")
        await user.sees("Stopped L4")
        assert engine.sent(m.Stop) == [m.Stop()]
        assert user.app.theme == "light"


@story
async def test_a_wrong_action_name_is_shown_and_the_usual_keys_stay():
    engine = StandIn(replies={m.Preferences: m.Looks({"[/x": "x"}, False, None, False)})
    async with sitting(engine.cockpit()) as user:
        await user.sees("unknown action '[/x'", "n new")


@story
async def test_the_palette_runs_an_action():
    engine = StandIn()
    async with sitting(engine.cockpit()) as user:
        user.type(":stop all")
        user.press("enter")
        await user.sees("Stopped L4")
        assert engine.sent(m.Stop) == [m.Stop()]


@pytest.mark.parametrize("size", [(80, 24), (20, 5)])
@story
async def test_no_key_breaks_an_empty_board(size):
    engine = StandIn(m.Update(health=HEALTH), {m.Stop: []})
    async with sitting(engine.cockpit(), size) as user:
        for key, action in Keymap({}).actions.items():
            if not action.flow.startswith(("start", "plans", "ask")):
                user.press(key, "escape")
        user.press("n")
        await user.until(lambda: user.app.dialogs)
        assert user.app.is_running
