import pytest

from buzhen_tui.core.errors import Problem


def test_the_users_staged_and_unstaged_work_stays_in_the_same_file_too(repo):
    text = repo.numbered
    repo.commit({"a.txt": text(), "gone.txt": "x\n", ".gitignore": "*.log\n"})
    repo.put("a.txt", text(at2="staged"))
    repo.put("staged.txt", "staged\n")
    repo.git("add", "-A")
    repo.put("a.txt", text(at2="staged", at10="unstaged"))
    repo.begin()
    repo.write("L1", "a.txt", text(at2="staged", at10="unstaged", at20="lane"))
    for path, data in {":新 [x].py": "new\n", "gone.txt": None, "run.log": "x\n"}.items():
        repo.write("L1", path, data)
    repo.write("L2", "other.txt", "another lane\n")
    before = repo.state()
    made = repo.tracker.commit("R1", ["L1"], "-m is no option")
    assert repo.git("log", "-1", "--format=%h %s") == f"{made} -m is no option\n"
    assert repo.git("ls-tree", "-rz", "--name-only", "HEAD") == ".gitignore\0:新 [x].py\0a.txt\0"
    assert repo.git("show", "HEAD:a.txt") == text(at20="lane")
    assert repo.git("show", ":a.txt") == text(at2="staged", at20="lane")
    assert repo.git("status", "--porcelain") == "MM a.txt\nA  staged.txt\n?? other.txt\n"
    assert repo.state() == before


def test_a_first_commit_a_second_and_none(repo):
    repo.put("users.txt", "mine\n")
    repo.begin()
    for text in ("1\n", "2\n"):
        repo.write("L1", "a.txt", text)
        repo.tracker.commit("R1", None, "work")
        assert repo.git("show", "HEAD:a.txt") == text
    assert repo.git("status", "--porcelain") == "?? users.txt\n"
    with pytest.raises(Problem, match="committed already"):
        repo.tracker.commit("R1", None, "again")
    with pytest.raises(Problem, match="L7 changed no file"):
        repo.tracker.commit("R1", ["L7"], "none")


@pytest.mark.parametrize("path", ["a.txt", "untracked.txt"])
def test_changes_mixed_with_the_users_are_refused(repo, path):
    repo.commit({"a.txt": repo.numbered()})
    repo.put(path, repo.numbered(at2="user"))
    repo.begin()
    repo.write("L1", path, repo.numbered(at2="user and lane"))
    index = repo.git("ls-files", "-s")
    with pytest.raises(Problem, match=f"told apart .* {path}"):
        repo.tracker.commit("R1", None, "work")
    assert (repo.git("rev-list", "--count", "HEAD"), repo.git("ls-files", "-s")) == ("1\n", index)


def test_line_ends_are_converted_and_modes_kept_as_git_would(repo):
    repo.commit({".gitattributes": "* text=auto\n", "a.txt": "1\r\n2\r\n", "run.sh": "x\n"})
    repo.begin()
    with repo.turn("L1", "**"):
        repo.put("a.txt", "1\r\n3\r\n")
        (repo.root / "run.sh").chmod(0o755)
        (repo.root / "link").symlink_to("a.txt")
    repo.tracker.commit("R1", None, "work")
    assert repo.git("show", "HEAD:a.txt") == "1\n3\n"
    assert repo.git("status", "--porcelain") == ""


def test_a_hook_that_refuses_leaves_the_index_as_it_was(repo):
    repo.commit({"a.txt": "1\n"})
    repo.put(".git/hooks/pre-commit", "#!/bin/sh\necho lint failed\nexit 1\n")
    (repo.root / ".git/hooks/pre-commit").chmod(0o755)
    repo.begin()
    repo.write("L1", "a.txt", "2\n")
    repo.write("L1", "b.txt", "2\n")
    with pytest.raises(Problem, match="lint failed"):
        repo.tracker.commit("R1", None, "work")
    assert repo.git("status", "--porcelain") == " M a.txt\n?? b.txt\n"


def test_not_without_a_repository_nor_during_a_merge(folder):
    folder.begin()
    folder.write("L1", "a.txt", "1\n")
    with pytest.raises(Problem, match="needs a git repository"):
        folder.tracker.commit("R1", None, "work")
    folder.git("init", "-q")
    folder.put(".git/MERGE_HEAD", "")
    with pytest.raises(Problem, match="middle of a merge"):
        folder.tracker.commit("R1", None, "work")
