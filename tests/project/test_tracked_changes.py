import os
import sqlite3
from concurrent.futures import ThreadPoolExecutor

import pytest

from buzhen_tui.core.errors import Problem
from buzhen_tui.project import contents, recorder
from buzhen_tui.project.changes import Tracker


def test_every_kind_of_change_is_shown_undone_and_restored(project):
    project.put("logo.png", b"\x89PNG\0one")
    project.put("dos.txt", "one\r\ntwo\r\n")
    project.put("old.log", "kept\n")
    project.put("lib/m0.py", "the user's own\n")
    project.put("private", "mine\n")
    (project.root / "private").chmod(0o600)
    before, in_git = project.state(), project.state(inside_git=True)
    project.begin()
    project.write("L1", "新 文件.py", "no newline")
    project.write("L1", "old.log", "overwritten\n")
    project.write("L1", "dos.txt", "one\r\n2\r\n")
    with project.turn("L1", "**"):
        (project.root / "a.txt").rename(project.root / "b.txt")
        project.put("logo.png", b"\x89PNG\0two")
        project.put("lib/m1.py", None)
        project.put("private", None)
        project.put("deep/er/new.py", "x\n")
        (project.root / "lib/m2.py").chmod(0o755)
        (project.root / "link").symlink_to("lib")
    files, after = project.files(), project.state()
    assert {path: file.status for path, file in files.items()} == {
        "b.txt": "renamed",
        "deep/er/new.py": "added",
        "dos.txt": "modified",
        "lib/m1.py": "deleted",
        "lib/m2.py": "modified",
        "link": "added",
        "logo.png": "modified",
        "old.log": "modified",
        "private": "deleted",
        "新 文件.py": "added",
    }
    assert files["b.txt"].old_path == "a.txt"
    assert files["logo.png"].binary
    assert files["dos.txt"].patch == "@@ -1,2 +1,2 @@\n one\r\n-two\r\n+2\r\n"
    assert files["新 文件.py"].patch.endswith("+no newline\n\\ No newline at end of file\n")
    assert project.apart() == []
    project.restart()
    assert not project.undo().redo
    assert project.state() == before
    assert not (project.root / "deep").exists()
    assert project.tracker.is_undone("R1", ["L1"])
    assert (project.files(), project.apart()) == ({}, [])
    assert project.undo().redo
    assert (project.state(), project.files()) == (after, files)
    assert project.state(inside_git=True) == in_git


def test_a_command_owns_only_its_files_and_the_rest_is_apart(project):
    project.begin()
    project.put("lib/m3.py", "the user, before the turn\n")
    with project.turn("L1", "lib/*.py", "build", "app/[id].tsx"):
        for path in ("lib/m1.py", "lib/run.log", "build/out.js", "app/[id].tsx", "a.txt"):
            project.put(path, "changed\n")
    assert project.tracker.changed("R1", ["L1"]) == ["app/[id].tsx", "build/out.js", "lib/m1.py"]
    assert project.apart() == ["a.txt", "lib/m3.py"]
    project.undo()
    assert project.get("a.txt") == "changed\n"
    assert project.undo(paths=["a.txt"]).paths == ("a.txt",)
    assert project.get("a.txt") == project.numbered()
    assert project.apart() == ["lib/m3.py"]
    assert project.undo(paths=["./a.txt"]).redo
    assert project.apart() == ["a.txt", "lib/m3.py"]


def test_commands_and_tools_take_turns_on_one_file(project):
    project.begin()
    with project.turn("L1", "a.txt", "new.txt"):
        project.put("a.txt", "by a command\n")
        project.put("new.txt", "by a command\n")
        project.write("L1", "a.txt", "by a tool\n")
        project.write("L1", "new.txt", "by a tool\n")
        project.put("a.txt", "formatted\n")
        assert project.apart() == []
    assert project.files()["new.txt"].status == "added"
    project.undo()
    assert project.get("a.txt") == project.numbered()


def test_files_gained_during_a_turn(project):
    project.begin()
    project.put("lib/m5.py", "the user, before the turn\n")
    project.age("lib/m5.py")
    project.tracker.open_turn("R1", "L1", [])
    project.write("L1", "a.txt", "by a tool\n")
    project.put("a.txt", "formatted\n")
    project.put("lib/m1.py", "by a command\n")
    project.put("lib/m2.py", None)
    project.tracker.close_turn("R1", "L1", ["a.txt", "lib"])
    assert list(project.files()) == ["a.txt", "lib/m1.py", "lib/m2.py"]
    assert project.files()["lib/m1.py"].patch.endswith("-value = 1\n+by a command\n")
    assert project.apart() == ["lib/m5.py"]


def test_a_file_that_is_no_longer_ignored_is_not_the_lanes(project):
    project.put("notes.log", "precious\n")
    project.age("notes.log")
    project.begin()
    with project.turn("L1", "**"):
        project.put(".gitignore", "")
        (project.root / "lib").rename(project.root / "src")
    assert project.files()["src/m1.py"].old_path == "lib/m1.py"
    assert project.apart() == []
    project.undo()
    assert project.get("notes.log") == "precious\n"
    assert not (project.root / "src").exists()


def test_edits_while_a_run_rests_are_not_listed_with_it(project):
    project.begin()
    project.put("lib/m1.py", "during\n")
    project.begin()
    project.tracker.end("R1")
    project.put("lib/m2.py", "days later\n")
    project.tracker.end("R1")
    assert project.apart() == ["lib/m1.py"]
    project.begin()
    project.put("lib/m3.py", "after it resumed\n")
    assert project.apart() == ["lib/m1.py", "lib/m3.py"]


def test_another_runs_lane_is_not_apart(project):
    project.begin()
    project.begin("R2")
    project.write("L2", "a.txt", "theirs\n", run="R2")
    assert (project.files(), project.apart()) == ({}, [])


def test_secrets_appear_by_name_and_are_never_stored(project):
    project.put(".env", "KEY=first-secret\n")
    project.begin()
    with project.turn("L1", "**"):
        project.put(".env", "KEY=second-secret\n")
        project.put(".bu-zhen/audit.jsonl", "{}\n")
    diff = project.tracker.diff("R1")
    assert diff.files == ()
    assert [(file.path, file.secret, file.patch) for file in diff.apart] == [(".env", True, "")]
    with pytest.raises(Problem, match=r"No copy .*\.env"):
        project.undo(paths=[".env"])
    assert not any(b"-secret" in file.read_bytes() for file in project.folder.iterdir())


def test_a_baseline_copies_only_what_git_lacks(repo):
    repo.commit({f"f{n}": f"committed text {n}\n" for n in range(40)})
    repo.put("f0", "dirty text\n")
    repo.begin()
    stored = b"".join(file.read_bytes() for file in repo.folder.iterdir())
    assert b"dirty text" in stored
    assert b"committed text" not in stored


def test_files_that_git_converts_or_overlooks_come_back_byte_for_byte(repo):
    repo.commit({".gitattributes": "* text=auto\n"} | {f"f{n}": f"{n}\r\n" for n in range(40)})
    repo.commit({"hidden": "aaa\n"})
    repo.git("update-index", "--assume-unchanged", "hidden")
    repo.put("hidden", "bbb\n")
    before = repo.state()
    repo.begin()
    with repo.turn("L1", "**"):
        repo.put("f1", "x")
        repo.put("hidden", "x")
    repo.undo()
    assert repo.state() == before


def test_files_of_a_repository_inside_the_project(repo, tree_at):
    inner = tree_at(repo.root / "inner")
    inner.git("init", "-q")
    inner.commit({"x.py": "1\n"})
    repo.begin()
    with repo.turn("L1", "**"):
        inner.put("x.py", "2\n")
    assert repo.files()["inner/x.py"].patch.endswith("-1\n+2\n")


def test_a_crash_in_a_write_and_in_a_turn(project):
    project.begin()
    project.tracker.open_turn("R1", "L1", ["lib"])
    project.put("lib/m1.py", "by a command\n")
    project.tracker.before_write("R1", "L2", "a.txt")
    project.put("a.txt", "by a tool\n")
    project.restart()
    project.tracker.close_turn("R1", "L1", ["lib"])
    assert list(project.files("L1")) == ["lib/m1.py"]
    assert list(project.files("L2")) == ["a.txt"]


def test_a_write_that_never_happened_does_not_claim_a_much_later_edit(folder, monkeypatch):
    folder.begin()
    folder.tracker.before_write("R1", "L1", "a.txt")
    monkeypatch.setattr(recorder, "_TOOL_TIME", -(10**10))
    folder.put("a.txt", "the user\n")
    folder.tracker.end("R1")
    assert (folder.files(), folder.apart()) == ({}, ["a.txt"])


def test_writes_through_a_link_and_outside_the_root(folder, tmp_path):
    folder.put("real.txt", "1\n")
    (folder.root / "alias.txt").symlink_to("real.txt")
    outside = str(tmp_path / "allowed" / "x.txt")
    folder.begin()
    folder.write("L1", "alias.txt", "2\n")
    folder.write("L1", outside, "3\n")
    assert list(folder.files()) == [outside, "real.txt"]
    folder.undo()
    assert folder.get("alias.txt") == "1\n"
    assert os.listdir(tmp_path / "allowed") == []


def test_a_huge_file_and_a_pipe(folder):
    folder.begin()
    with folder.turn("L1", "**"):
        os.mkfifo(folder.root / "pipe")
        folder.put("huge.bin", "")
        os.truncate(folder.root / "huge.bin", contents.MAX_BYTES + 1)
    assert [(file.path, file.binary) for file in folder.files().values()] == [("huge.bin", True)]
    with pytest.raises(Problem, match=r"No copy .*huge\.bin"):
        folder.undo()


def test_lanes_in_threads(project):
    def work(n):
        project.begin()
        with project.turn(f"L{n}", f"lib/m{n}.py"):
            project.write(f"L{n}", f"new{n}.py", f"{n}\n")
            project.put(f"lib/m{n}.py", "changed\n")
        project.tracker.diff("R1")
        return project.tracker.changed("R1", [f"L{n}"])

    with ThreadPoolExecutor(8) as pool:
        found = list(pool.map(work, range(8)))
    assert found == [[f"lib/m{n}.py", f"new{n}.py"] for n in range(8)]
    assert project.apart() == []


def test_a_store_of_a_newer_format_is_refused(folder):
    database = sqlite3.connect(folder.folder / "changes.db")
    database.execute("PRAGMA user_version = 99")
    database.close()
    with pytest.raises(Problem, match="format 99"):
        Tracker(folder.folder, folder.is_secret)
