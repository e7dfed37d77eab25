import pytest

from buzhen_tui.core.errors import Problem
from buzhen_tui.project import codemap, tree
from buzhen_tui.project.shared import Shared


def test_branch(folder):
    assert tree.branch(folder.root) == ""
    folder.git("init", "-qb", "feature/限流")
    assert tree.branch(folder.root) == "feature/限流"
    folder.commit({"a": ""})
    folder.git("switch", "-q", "--detach")
    assert tree.branch(folder.root) == folder.git("rev-parse", "HEAD")[:7]


def test_ignored_files_are_not_listed(project):
    project.put("sub/.gitignore", "\ufeff!keep.log\r\n/tmp\r\n!\r\n")
    for path in ("x.log", "build/x", ".bu-zhen/x", "sub/keep.log", "sub/tmp/x", "sub/a/tmp"):
        project.put(path, "")
    files = [path for path in tree.list_files(project.root) if not path.startswith("lib/")]
    assert files == [".gitignore", "a.txt", "sub/.gitignore", "sub/a/tmp", "sub/keep.log"]


def test_completion_puts_the_likeliest_first():
    files = ["x/l/i/m.py", "a/limits/x.py", "src/unlimited.py", "limbo/x.py", "src/Limit.py", "b"]
    assert tree.complete(files, "lim") == files[4::-1]
    assert tree.complete(files, "", 1) == ["b"]
    assert tree.complete(files, "[^\\") == []


def test_project_commands(folder):
    assert tree.project_commands(folder.root) == []
    folder.put("package.json", '\ufeff{"scripts": {"test": "x", "lint": "x", "deploy": "x"}}')
    folder.put("Makefile", "build := 1\ncheck lint: x\n\ttest: no\ndeploy:\n")
    folder.put("pyproject.toml", "[tool.pytest.ini_options]\n")
    folder.put("uv.lock", "")
    rest = ["make lint", "make check", "uv run pytest"]
    assert tree.project_commands(folder.root) == ["npm test", "npm run lint", *rest]
    folder.put("package.json", "[1")
    assert tree.project_commands(folder.root) == rest


def test_one_edit_makes_its_folder_and_the_parents_stale(project):
    for path in ("src/main.py", "src/a/b/c/x.py", "src/d/y.ts", "docs/z.md", "tests/test_x.py"):
        project.put(path, "1\n")
    folders = codemap.survey(project.root, project.is_secret)
    assert [folder.path for folder in folders] == ["src/a/b/c", "src/d", "lib", "src", "."]
    assert (folders[3].files, folders[3].children) == (("src/main.py",), ("src/a/b/c", "src/d"))
    shared = Shared(project.root / ".bu-zhen")
    assert codemap.load(shared) == {}
    codemap.save(shared, {f.path: codemap.Described(f.hash, "说明") for f in folders})
    codemap.add_pointer(project.root)
    project.put("src/d/y.ts", "2\n")
    project.put("lib/m1.py", project.get("lib/m1.py"))
    stale = codemap.stale(codemap.survey(project.root, project.is_secret), codemap.load(shared))
    assert [folder.path for folder in stale] == ["src/d", "src", "."]
    shared.save("codemap.json", "<<<<<<<")
    with pytest.raises(Problem, match=r"codemap\.json cannot be read"):
        codemap.load(shared)


def test_many_folders_are_folded_and_the_map_is_bounded(folder):
    assert codemap.survey(folder.root, folder.is_secret) == []
    paths = sorted(f"p{n % 7}/q{n % 31}/r{n}/x.go" for n in range(300))
    for path in paths:
        folder.put(path, "")
    folders = codemap.survey(folder.root, folder.is_secret)
    assert len(folders) == codemap.MAX_FOLDERS
    assert sorted(path for each in folders for path in each.files) == paths
    described = {each.path: codemap.Described(each.hash, "word " * 900) for each in folders}
    text = codemap.root_map(folders, described, 5000)
    assert len(text) <= 5000
    assert text.count("\n## ") == len(folders)


def test_the_pointer_is_added_once(folder):
    folder.put("AGENTS.md", "# Rules\r\nBe brief.")
    assert codemap.add_pointer(folder.root)
    assert not codemap.add_pointer(folder.root)
    assert folder.get("AGENTS.md") == f"# Rules\r\nBe brief.\r\n\r\n{codemap.POINTER}\r\n"
