import os

import pytest
from world import World, until

from buzhen_tui.demo import play
from buzhen_tui.demo.stage import stage


@pytest.fixture
def demo(inside, monkeypatch):
    """The demo's stage, driven as a world is."""
    monkeypatch.setattr(play, "PACE", 0)
    with stage() as project:
        staged = World.__new__(World)
        staged.project, staged.env, staged.home = project, dict(os.environ), project.parent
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

    asked = ["plan", "council", "debate", "design", "debug", "deepwork", "research", "verify"]
    texts = dict.fromkeys(asked, "Which?") | {"codemap": "", "reflect": "", "review": "L5"}
    for workflow, text in texts.items():
        demo.ask("Start", workflow=workflow, text=text, options={"yes": True})
    demo.ask("Send", lane="L2", text="thanks")
    until(lambda: all(run["state"] != "running" for run in demo.ask("Status")), "every workflow")
    _, *done, review = demo.ask("Status")
    assert [(run["state"], run["reason"]) for run in done] == [("done", None)] * 10
    assert review["result"]["verdict"] == "NEEDS_FIXES"
    assert "You said: thanks" in str(demo.status("L2")["lanes"][1])
