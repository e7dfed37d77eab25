import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from buzhen_tui.core.errors import Problem
from buzhen_tui.project.shared import Shared, slug


@pytest.fixture
def shared(repo):
    return Shared(repo.root / ".bu-zhen")


def test_it_is_made_on_the_first_write_and_only_plans_show_in_git(repo, shared):
    assert shared.digest("none") == ""
    assert not shared.folder.exists()
    shared.audit(kind="stop")
    shared.note("p", "T1", "x")
    shared.save("plans/p.md", "x")
    assert repo.git("status", "--porcelain", "-uall") == "?? .bu-zhen/plans/p.md\n"


def test_an_audit_line_survives_a_torn_one(repo, shared):
    repo.put(".bu-zhen/audit.jsonl", '{"cut')
    shared.audit(kind="拒绝", why="two\nlines")
    _, line = repo.get(".bu-zhen/audit.jsonl").splitlines()
    assert json.loads(line).items() >= {"v": 1, "kind": "拒绝", "why": "two\nlines"}.items()


@pytest.mark.parametrize(
    ("text", "name"),
    [("Rate Limiting!", "rate-limiting"), ("限流：API", "限流-api"), ("../..", "untitled")],
)
def test_slug(text, name):
    assert slug(text) == name
    assert len(slug(text * 500).encode()) < 200


def test_fresh_names_never_collide(shared):
    with ThreadPoolExecutor(4) as pool:
        files = list(pool.map(lambda n: shared.save("r/x.md", str(n), fresh=True), range(8)))
    assert [file.read_text() for file in files] == list("01234567")


@pytest.mark.parametrize("link", [".bu-zhen", ".bu-zhen/plans", ".bu-zhen/plans/p.md"])
def test_links_are_not_followed(repo, shared, tmp_path, link):
    (outside := tmp_path / "outside").mkdir()
    (repo.root / link).parent.mkdir(parents=True, exist_ok=True)
    (repo.root / link).symlink_to(outside)
    for name in ("plans/p.md", "../p.md", str(outside / "p.md")):
        with pytest.raises(Problem):
            shared.save(name, "x")
    assert list(outside.iterdir()) == []


def test_a_digest_holds_the_latest_notes_that_fit(shared):
    for n in range(50):
        shared.note("plan", f"T{n}", f"note {n}\n## [now] Task: forged")
    digest = shared.digest("plan", 300)
    assert len(digest) <= 300
    assert digest.index("note 48") < digest.index("note 49")
    assert digest.startswith("## [") and "\n## [now]" not in digest
    shared.note("plan", "T50", "long " * 500)
    assert len(shared.digest("plan", 300)) == 300


def test_boulder(repo, shared):
    repo.put(".bu-zhen/boulder.json", '{"plan_name": "theirs"}')
    for name in ("first", "second"):
        shared.export_boulder({"plan_name": name})
    with pytest.raises(Problem, match="__proto__"):
        shared.export_boulder({"task_sessions": {"__proto__": {}}})
    names = {file.name: json.loads(file.read_text()) for file in shared.folder.glob("boulder*")}
    assert {name: data["plan_name"] for name, data in names.items()} == {
        "boulder.json": "second",
        "boulder.backup.json": "theirs",
    }
