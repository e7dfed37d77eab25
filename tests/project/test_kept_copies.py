"""What changes.db holds over time. Add a dump of each new format; change none."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from buzhen_tui.project.store import FORMAT


def copies(tracked):
    with closing(sqlite3.connect(tracked.folder / "changes.db")) as db:
        return sorted(data.decode() for (data,) in db.execute("SELECT data FROM blobs"))


@pytest.mark.parametrize("pruned", [False, True])
@pytest.mark.parametrize("version", range(1, FORMAT + 1))
def test_a_stored_log_opens_and_all_of_it_can_be_undone(folder, version, pruned):
    folder.tracker.close()
    (folder.folder / "changes.db").unlink()
    dump = (Path(__file__).parent / f"stored/changes-{version}.sql").read_text()
    with closing(sqlite3.connect(folder.folder / "changes.db")) as db:
        db.executescript(dump.replace("'PROJECT'", f"X'{bytes(folder.root.resolve()).hex()}'"))
    for path, data in {"a.txt": "three\n", "mine.txt": "edited\n", "c.txt": "cut off\n"}.items():
        folder.put(path, data)
        (folder.root / path).chmod(0o644)
    folder.open()
    if pruned:
        folder.restart()
    assert folder.files("L1")["a.txt"].patch.endswith("-one\n+three\n")
    assert folder.apart() == ["mine.txt"]
    folder.tracker.close_turn("R2", "L3", ["c.txt"])
    folder.tracker.undo("R2", confirmed=True)
    folder.undo("L1")
    assert folder.undo("L2").redo
    folder.undo(paths=["mine.txt"])
    assert {path: folder.get(path) for path in folder.state()} == {
        "a.txt": "one\n",
        "旧.txt": "old\n",
        "b.txt": "set aside\n",
        "c.txt": "c\n",
        "mine.txt": "mine\n",
    }


def test_drafts_and_the_users_own_versions_are_not_kept(folder):
    folder.put("a.txt", "start")
    for n in (1, 2, 3):
        folder.put("mine.txt", f"mine {n}")
        folder.age("mine.txt")
        folder.begin(f"R{n}")
        for text in ("a draft", "another", f"by L{n}"):
            folder.write(f"L{n}", "a.txt", text, run=f"R{n}")
        folder.tracker.end(f"R{n}")
        folder.restart()
    assert copies(folder) == ["by L1", "by L2", "by L3", "mine 3", "start"]
    for n, text in ((3, "by L2"), (2, "by L1"), (1, "start")):
        folder.tracker.undo(f"R{n}", confirmed=True)
        assert folder.get("a.txt") == text


def test_a_baseline_taken_between_two_writes_still_explains_them(folder):
    folder.begin()
    folder.write("L1", "a.txt", "first\n")
    folder.begin("R2")
    folder.write("L1", "a.txt", "second\n")
    folder.restart()
    assert folder.tracker.diff("R2").apart == ()
