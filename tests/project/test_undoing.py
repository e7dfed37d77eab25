import random
import subprocess
import sys

import pytest

from buzhen_tui.core.errors import Problem


@pytest.fixture
def work(folder):
    folder.put("a.txt", folder.numbered())
    folder.begin()
    folder.write("L1", "a.txt", folder.numbered(at2="L1"))
    folder.write("L1", "b.txt", "new\n")
    return folder


def test_later_lanes_of_any_run_are_named_and_go_too(work):
    work.begin("R2")
    work.write("L2", "a.txt", work.numbered(at2="L2"), run="R2")
    work.write("L2", "c.txt", "L2\n", run="R2")
    work.write("L3", "c.txt", "L3\n")
    work.write("L4", "d.txt", "L4\n")
    before = work.state()
    expected = (("a.txt", "b.txt", "c.txt"), ("L2", "L3"))
    assert work.undo("L1", confirmed=False) == (*expected, False)
    assert work.state() == before
    work.undo("L1")
    assert sorted(work.state()) == ["a.txt", "d.txt"]
    assert work.tracker.is_undone("R2", None)
    assert not work.tracker.is_undone("R1", None)
    assert work.undo("L1") == (*expected, True)
    assert work.state() == before
    assert work.tracker.changed("R2") == ["a.txt", "c.txt"]


def test_a_file_that_the_user_changed_since_is_refused(work):
    work.put("a.txt", work.numbered(at2="L1", at20="user"))
    before = work.state()
    with pytest.raises(Problem, match=r"Changed since.*: a\.txt\."):
        work.undo("L1")
    assert work.state() == before
    assert work.undo("L1", paths=["b.txt"]).paths == ("b.txt",)


def test_a_redo_is_refused_likewise(work):
    work.undo("L1")
    work.put("b.txt", "the user's\n")
    with pytest.raises(Problem, match=r"b\.txt"):
        work.undo("L1")
    assert work.get("a.txt") == work.numbered()


def test_the_users_edit_between_two_writes_survives(work):
    work.put("a.txt", work.numbered(at2="L1", at15="user"))
    work.write("L1", "a.txt", work.numbered(at2="L1", at15="user", at28="L1"))
    assert "user" not in work.files()["a.txt"].patch
    assert work.apart() == ["a.txt"]
    work.undo("L1")
    assert work.get("a.txt") == work.numbered(at15="user")
    work.undo("L1")
    assert work.get("a.txt") == work.numbered(at2="L1", at15="user", at28="L1")


def test_an_edit_that_cannot_be_told_apart_is_refused(work):
    work.put("a.txt", work.numbered(at2="user"))
    work.write("L1", "a.txt", work.numbered(at2="user", at28="L1"))
    with pytest.raises(Problem, match=r"a\.txt"):
        work.undo("L1")


def test_changes_set_aside_come_back_over_a_siblings(work):
    work.undo("L1")
    work.write("L2", "a.txt", work.numbered(at20="L2"))
    assert work.undo("L1").redo
    assert work.get("a.txt") == work.numbered(at2="L1", at20="L2")
    assert (work.files("L1")["a.txt"].added, work.apart()) == (1, [])


def test_an_undo_is_not_blamed_on_a_lane_at_work(work):
    with work.turn("L2", "**"):
        work.undo("L1")
    assert work.files("L2") == {}


def test_a_file_and_a_folder_swap_places(work):
    before = work.state()
    with work.turn("L2", "**"):
        work.put("b.txt", None)
        work.put("b.txt/inner", "x\n")
    work.put("b.txt/users", "mine\n")
    with pytest.raises(Problem, match=r"b\.txt"):
        work.undo("L2")
    work.put("b.txt/users", None)
    work.undo("L2")
    assert work.state() == before
    work.undo("L2")
    assert work.get("b.txt/inner") == "x\n"


def test_an_undo_cut_short_is_finished_at_the_next_start(work):
    script = """
import os, pathlib, sys
from buzhen_tui.project.changes import Tracker
pathlib.Path.replace = lambda *_: os._exit(9)
Tracker(pathlib.Path(sys.argv[1]), lambda _: False).undo("R1", confirmed=True)
"""
    assert subprocess.run([sys.executable, "-c", script, work.folder]).returncode == 9
    assert "b.txt" not in work.state()
    assert work.get("a.txt") != work.numbered()
    work.restart()
    assert list(work.state()) == ["a.txt"]
    assert work.get("a.txt") == work.numbered()
    assert work.undo().redo


def test_nothing_to_undo_and_an_unknown_name(work):
    assert work.undo("L9") == ((), (), False)
    with pytest.raises(Problem, match=r"Not among the changes of R1: nope\.txt"):
        work.undo(paths=["nope.txt"])


@pytest.mark.parametrize("seed", range(25))
def test_any_history_is_undone_and_restored(folder, seed):
    dice = random.Random(seed)
    folder.put("f0", "start\n")
    start = folder.state()
    folder.begin()
    lane, path = "L0", "f0"
    for step in range(12):
        if dice.random() < 0.6:
            lane, path = f"L{dice.randrange(3)}", f"f{dice.randrange(4)}"
        data = None if path in folder.state() and dice.random() < 0.3 else f"{step}\n"
        if dice.random() < 0.5:
            folder.write(lane, path, data)
        else:
            with folder.turn(lane, dice.choice([path, "**"])):
                folder.put(path, data)
    end = folder.state()
    for lane in ("L0", "L1", "L2"):
        files = folder.files(lane)
        folder.restart()  # which prunes
        folder.undo(lane)
        folder.restart()
        folder.undo(lane)
        assert (folder.state(), folder.files(lane)) == (end, files)
    folder.undo()
    assert (folder.state(), folder.apart()) == (start, [])
