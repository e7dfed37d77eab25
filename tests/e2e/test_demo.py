import os

import pytest
from world import World, until

from buzhen_tui.demo.stage import stage


@pytest.fixture
def demo(inside):
    """The demo's stage, driven as a world is."""
    with stage() as project:
        staged = World.__new__(World)
        staged.project, staged.env, staged.home = project, dict(os.environ), project.parent / "home"
        until(lambda: staged.ask("Status"), "the opening task")
        yield staged
    assert not staged.processes()
    assert not project.exists()
    assert not (inside.home / ".local/share/opencode").exists()


def test_the_demo_fans_out_asks_freezes_and_answers_every_key(demo):
    def inbox():
        return {item["kind"]: item["id"] for item in demo.status()["inbox"]}

    until(lambda: inbox().keys() == {"approval", "frozen"}, "an approval and a freeze")
    demo.cli("answer", inbox()["approval"], "allow")
    run = demo.json("resume")
    assert [lane["state"] for lane in run["lanes"]] == ["done"] * 7
    assert "scripted" in run["result"]
    assert "class Bucket" in demo.read("shop/limit.py")
    assert demo.read("docs/limits.md") and demo.read("tests/test_load.py")

    started = [demo.popen(*words, "--json") for words in (["council", "Which?"], ["plan", "Notes"])]
    assert demo.json("review", "L5", status=1)["result"]["verdict"] == "NEEDS_FIXES"
    assert [process.communicate() and process.returncode for process in started] == [0, 0]
    assert "You said: thanks" in str(demo.json("send", "L2", "thanks")["lanes"][1])
