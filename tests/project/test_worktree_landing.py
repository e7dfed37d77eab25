import pytest

from buzhen_tui.core.errors import Problem
from buzhen_tui.project import tree, worktrees


@pytest.fixture
def side(repo, tmp_path, tree_at):
    repo.commit({"a.txt": repo.numbered(), "gone.txt": "x\n", ".gitignore": "*.log\n"})
    branch = worktrees.create(repo.root, tmp_path / "trees" / "R1", "R1")
    made = tree_at(tmp_path / "trees" / "R1")
    made.args = (repo.root, made.root, branch)
    return made


def test_it_needs_git_and_a_commit(folder, tmp_path):
    with pytest.raises(Problem, match="git repository"):
        worktrees.create(folder.root, tmp_path / "w", "R1")
    folder.git("init", "-q")
    with pytest.raises(Problem, match="Commit first"):
        worktrees.create(folder.root, tmp_path / "w", "R1")


def test_creating_twice_and_a_branch_name_in_use(repo, side, tmp_path):
    assert side.git("status", "--porcelain") == ""
    side.put("a.txt", "work\n")
    assert worktrees.create(repo.root, side.root, "R1") == tree.branch(side.root) == "bu-zhen/r1"
    assert side.get("a.txt") == "work\n"
    assert worktrees.create(repo.root, tmp_path / "other", "R1") == "bu-zhen/r1-2"


def test_committed_modified_and_untracked_work_lands_beside_the_users(repo, side):
    side.put("task.py", "1\n")
    side.put("a.txt", repo.numbered(at2="lane"))
    assert worktrees.commit_all(side.root, "T1", ["task.py", "never.py"])
    assert worktrees.commit_all(side.root, "T1", ["task.py"]) is None
    assert side.git("status", "--porcelain") == " M a.txt\n"
    for path, data in {"gone.txt": None, "新/new.bin": b"\0\1", "setup.log": "x"}.items():
        side.put(path, data)
    repo.commit({"a.txt": repo.numbered(at10="committed")})
    repo.put("a.txt", repo.numbered(at10="committed", at20="unstaged"))
    index, head = repo.git("ls-files", "-s"), repo.git("rev-parse", "HEAD")
    assert not worktrees.remove(*side.args)
    assert worktrees.land(*side.args) == ["a.txt", "gone.txt", "task.py", "新/new.bin"]
    assert repo.get("a.txt") == repo.numbered(at2="lane", at10="committed", at20="unstaged")
    assert sorted(repo.state()) == [".gitignore", "a.txt", "task.py", "新/new.bin"]
    assert (repo.git("ls-files", "-s"), repo.git("rev-parse", "HEAD")) == (index, head)
    side.put("task.py", "2\n")
    assert worktrees.land(*side.args) == ["task.py"]
    assert worktrees.remove(*side.args) and worktrees.remove(*side.args)
    assert not side.root.exists()
    assert repo.git("log", "-1", "--format=%s", "bu-zhen/r1") == "T1\n"


def test_a_conflict_is_named_and_clean_up_loses_nothing(repo, side):
    """Modified and untracked files that conflict with the user's."""
    for where, who in ((repo, "user"), (side, "lane")):
        where.put("a.txt", repo.numbered(at2=who))
        where.put("new.txt", who)
    side.put("fine.txt", "x\n")
    side.put("dir/x", "x\n")
    repo.put("dir", "a file\n")
    before = (repo.state(), side.state(), side.git("status", "--porcelain"))
    with pytest.raises(Problem, match=r"Conflict .* a\.txt, dir/x, new\.txt\."):
        worktrees.land(*side.args)
    assert not worktrees.remove(*side.args)
    assert (repo.state(), side.state(), side.git("status", "--porcelain")) == before
    repo.put("a.txt", side.get("a.txt"))
    repo.put("new.txt", None)
    repo.put("dir", None)
    worktrees.land(*side.args)
    assert worktrees.remove(*side.args)
    assert repo.state() == before[1]
    assert repo.git("for-each-ref", "--format=%(refname)") == "refs/heads/main\n"


def test_an_ignored_file_that_a_lane_wrote_is_work(repo, side):
    side.put("result.log", "wanted\n")
    assert not worktrees.remove(*side.args, ["result.log"])
    assert worktrees.land(*side.args, ["result.log"]) == ["result.log"]
    assert worktrees.land(*side.args) == []
    assert repo.get("result.log") == "wanted\n"


def test_commits_need_no_identity_and_run_no_hook(repo, side, tmp_path):
    (tmp_path / "gitconfig").write_text("")
    repo.put(".git/hooks/pre-commit", "#!/bin/sh\nexit 1\n")
    (repo.root / ".git/hooks/pre-commit").chmod(0o755)
    side.put("gone.txt", None)
    side.put("gone.txt/now-a-folder", "x\n")
    assert worktrees.commit_all(side.root, "T1")
    assert side.git("status", "--porcelain") == ""
