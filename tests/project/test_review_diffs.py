import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from buzhen_tui.core.errors import Problem
from buzhen_tui.core.results import unified
from buzhen_tui.project import diffs, lines
from buzhen_tui.project.contents import Content
from buzhen_tui.project.patches import Pair, file_diffs
from buzhen_tui.project.weakening import weakened_tests

texts = st.lists(st.sampled_from(["a\n", "b\n", "c\r\n", "\n", "@@ 中\n", "d"]), max_size=120).map(
    "".join
)


def between(old, new):
    def side(files, path):
        return Content(0o100644, files[path].encode()) if path in files else None

    return file_diffs((Pair(p, side(old, p), side(new, p)) for p in old | new), lambda _: False)


def applied(text, patch):
    old, new, at = re.findall(r".*\n|.+", text), [], 0
    for line in re.findall(r".*\n(?:\\.*\n)?", patch):
        line = line.removesuffix("\n\\ No newline at end of file\n")
        if header := re.match(r"@@ -(\d+),(\d+) \+(\d+),(\d+)", line):
            start = int(header[1]) - (header[2] != "0")
            new, at = new + old[at:start], start
            assert len(new) == int(header[3]) - (header[4] != "0")
            continue
        if line[0] != "+":
            assert old[at] == line[1:]
            at += 1
        if line[0] != "-":
            new.append(line[1:])
    return "".join(new + old[at:])


@settings(derandomize=True, deadline=None, database=None)
@given(texts, texts, st.integers(150, 600))
def test_a_patch_whole_or_split_leads_from_old_to_new(old, new, limit):
    [file] = between({"f": old}, {"f": new})
    assert applied(old, file.patch) == new
    parts = diffs.split([file], limit)
    pieces = [piece for part in parts for piece in part]
    assert applied(old, "".join(piece.patch for piece in pieces)) == new
    assert sum(piece.added for piece in pieces) == file.added
    assert all(len(unified(part).encode()) <= limit for part in parts)


def test_a_large_diff_stays_small():
    old = [f"line {n}\n" if n % 3 else "}\n" for n in range(20_000)]
    new = [f"new {n}\n" if n % 100 == 1 else line for n, line in enumerate(old)]
    [file] = between({"f": "".join(old)}, {"f": "".join(new)})
    assert (file.added, file.removed) == (200, 200)


def test_a_merge_takes_both_sides_or_refuses():
    assert lines.merge(b"1\n2\n3\n", b"a\n2\n3\n", b"1\n2\nb") == b"a\n2\nb"
    for ours, theirs in [(b"a\n2\n3\n", b"b\n2\n3\n"), (b"a\n1\n2\n3\n", b"b\n1\n2\n3\n")]:
        with pytest.raises(lines.Conflict):
            lines.merge(b"1\n2\n3\n", ours, theirs)


def test_small_files_share_a_part_and_stay_whole():
    files = between({}, {f"f{n}": f"{n}\n" * 20 for n in range(9)})
    parts = diffs.split(files, 400)
    assert 1 < len(parts) < 9
    assert tuple(file for part in parts for file in part) == files


def test_uncommitted_work_of_every_kind(repo):
    repo.commit({"a": "1\n", "b": repo.numbered(), "c": "c\n", ".env": "K=old-secret\n"})
    repo.commit({".gitignore": "*.log\n", ".gitattributes": "c text\n"})
    repo.git("mv", "b", "moved")
    changes = {"a": "2\n", "新/x": "x\n", "x.log": "x", ".env": "K=new-secret\n", "c": "c\r\nd\r\n"}
    for path, data in (changes | {"moved": repo.numbered(at3="x"), ".bu-zhen/x": "x"}).items():
        repo.put(path, data)
    in_git = repo.state(inside_git=True)
    files = diffs.uncommitted(repo.root, repo.is_secret).files
    assert [(file.path, file.status, file.added, file.removed) for file in files] == [
        (".env", "modified", 0, 0),
        ("a", "modified", 1, 1),
        ("c", "modified", 1, 0),
        ("moved", "renamed", 1, 1),
        ("新/x", "added", 1, 0),
    ]
    assert "-secret" not in unified(files)
    assert repo.state(inside_git=True) == in_git


def test_git_applies_a_printed_diff_and_skips_what_is_not_shown(repo, tmp_path):
    old = {"a b": "1\n", "gone": "x\n", "same": "s\n", "near": repo.numbered(), "void": ""}
    hidden = {".env": "K=1\n", "bin": "\0"}
    repo.commit(old | hidden)
    new = {"a b": "2", "新/x": "x\r\n", "kept": "s\n", "moved": repo.numbered(at3="x"), "empty": ""}
    for path, data in (dict.fromkeys(old) | new | {".env": "", "bin": "\0\0", "b2": "\0x"}).items():
        repo.put(path, data)
    (tmp_path / "patch").write_text(unified(diffs.uncommitted(repo.root, repo.is_secret).files))
    repo.git("stash", "--include-untracked")
    repo.git("apply", tmp_path / "patch")
    assert {path: repo.get(path) for path in repo.state()} == new | hidden


def test_uncommitted_without_a_repository_and_without_a_commit(folder):
    folder.put("a", "1\n")
    with pytest.raises(Problem, match="git repository"):
        diffs.uncommitted(folder.root, folder.is_secret)
    folder.git("init", "-q")
    assert [file.path for file in diffs.uncommitted(folder.root, folder.is_secret).files] == ["a"]


def test_ranges(repo):
    repo.commit({"first": "1\n"})
    repo.git("switch", "-qc", "side")
    repo.commit({"second": "2\n", ".env": "K=a-secret\n"})
    repo.git("switch", "-q", "main")
    repo.commit({"third": "3\n"})

    def paths(spec):
        files = diffs.of_range(repo.root, spec, repo.is_secret).files
        assert "a-secret" not in unified(files)
        return [file.path for file in files]

    assert paths("main..side") == paths("...side") == paths("side") == [".env", "second"]
    assert paths("HEAD~1") == ["first"]
    assert paths("HEAD~1..") == ["third"]
    for spec in ("nope", "main..nope", "--output=x", "-h", "", "HEAD:first", "a\0b", "^main"):
        with pytest.raises(Problem, match="does not exist"):
            paths(spec)


PY = "def test_a():\n    assert f() == 1\n    assert g()\n\ndef test_b():\n    assert h() == 2\n"
JS = "it('adds', () => {\n  expect(add(1, 2)).toBe(3)\n})\n"
GO = 'func TestA(t *testing.T) {\n\tif f() != 1 {\n\t\tt.Fatal("no")\n\t}\n}\n'
RS = "fn f() {}\n#[test]\nfn works() {\n    assert_eq!(f(), 1);\n}\n"
JAVA = "@Test\nvoid works() {\n  assertEquals(1, f());\n}\n"


@pytest.mark.parametrize(
    ("path", "text", "old", "new", "sign"),
    [
        ("tests/test_a.py", PY, PY, "", "2 tests deleted"),
        ("test_a.py", PY, "def test_b", "def b", "1 test deleted"),
        ("test_a.py", PY, "def test_b", "@pytest.mark.skip\ndef test_b", "skips"),
        ("test_a.py", PY, "assert g()", "# assert g()", "1 assertion removed"),
        ("test_a.py", PY, "assert g()", "assert True", "cannot fail"),
        ("test_a.py", PY, "f() == 1", "f() is not None", "loosened"),
        ("test_a.py", PY, "== 1", "== 7", "a value changed"),
        ("a.test.ts", JS, "it(", "it.skip(", "skips"),
        ("a.spec.js", JS, "it(", "it.only(", "skips"),
        ("a.test.js", JS, "toBe(3)", "toBeDefined()", "loosened"),
        ("a_test.go", GO, "\tif", "\tt.Skip()\n\tif", "skips"),
        ("a_test.go", GO, "t.Fatal", "t.Log", "removed"),
        ("src/lib.rs", RS, "#[test]", "#[test]\n#[ignore]", "skips"),
        ("src/FooTest.java", JAVA, "@Test", "@Disabled\n@Test", "skips"),
        ("pytest.ini", "addopts = -q\n", "-q", "--deselect x", "left out"),
    ],
)
def test_weakening_is_named(path, text, old, new, sign):
    [found] = weakened_tests(between({path: text}, {path: text.replace(old, new)}))
    assert found.startswith(f"{path}: ") and sign in found


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ({}, {"test_a.py": PY}),
        ({"test_a.py": PY}, {"test_a.py": PY + "\ndef test_c():\n    assert k() == 3\n"}),
        ({"test_a.py": PY}, {"tests/test_b.py": PY}),
        ({"test_a.py": PY}, {"test_a.py": PY.replace("test_b", "test_c").replace("h()", "k()")}),
        ({"test_a.py": PY, "test_b.py": "x\n"}, {"test_a.py": "y\n", "test_b.py": f"x\n{PY}"}),
        ({"a.test.js": JS}, {"a.test.js": JS.replace("'", '"').replace("  ", "\t")}),
        ({"app.py": "assert x\n"}, {"app.py": "pass\n"}),
    ],
)
def test_adding_moving_and_renaming_are_not_weakening(old, new):
    assert weakened_tests(between(old, new)) == []


def test_a_test_file_deleted_or_renamed_out_of_sight():
    assert weakened_tests(between({"test_a.py": PY}, {})) == ["test_a.py: 2 tests deleted"]
    [found] = weakened_tests(between({"test_a.py": PY}, {"test_a.py.bak": PY}))
    assert "no longer named as a test" in found
