import os
from pathlib import Path

import guard_cases as cases
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from buzhen_tui.guard.paths import is_secret, judge_read, judge_write, resolve


def verdicts(scope, raw):
    return judge_read(scope, str(raw)).action, judge_write(scope, str(raw)).action


@pytest.mark.parametrize("raw", cases.REFUSED_READS)
def test_never_read(still, raw):
    assert judge_read(still.scope(), raw).action == "refuse"


@pytest.mark.parametrize("raw", cases.REFUSED_WRITES)
def test_never_written(still, raw):
    assert judge_write(still.scope(), raw).action == "refuse"


@pytest.mark.parametrize("raw", cases.ORDINARY_READS)
def test_ordinary_reads(still, raw):
    assert judge_read(still.scope("read"), raw).action == "allow"


@pytest.mark.parametrize("raw", cases.ORDINARY_WRITES)
def test_ordinary_writes_are_for_writers(still, raw):
    modes = ("write", "plan", "read")
    assert [judge_write(still.scope(m), raw).action for m in modes] == ["allow", "refuse", "refuse"]


@pytest.mark.parametrize(
    ("raw", "name"),
    [
        ("src/../README.md", "README.md"),
        ("to-src/app.py", "src/app.py"),
        ("to-home/../README.md", "README.md"),
        ("dangling", "~/new.txt"),
        ("~/x", "~/x"),
        ("$HOME/x", "$HOME/x"),
    ],
)
def test_resolve(still, raw, name):
    assert resolve(still.scope(), raw) == still.path(name)


def test_both_meanings_of_dots_after_a_link_are_judged(still):
    assert verdicts(still.scope(), "to-home/../x") == ("ask", "refuse")


def test_reading_outside_asks_unless_the_settings_add_the_folder(world):
    assert verdicts(world.scope(), "~/lib/a.py") == ("ask", "refuse")
    assert verdicts(world.scope(readable=(world.home / "lib",)), "~/lib/a") == ("allow", "refuse")
    wide = world.scope(writable=(world.home,))
    assert verdicts(wide, "~/lib/a.py") == ("allow", "allow")
    assert verdicts(wide, "~/lib/.env") == verdicts(wide, "~/.ssh/config") == ("refuse", "refuse")
    assert verdicts(wide, "~/.config/buzhen/config.yaml") == ("allow", "refuse")


def test_the_users_exceptions(still):
    scope = still.scope(unprotected=("certs/*.pem", ".env.test", "~/.netrc"))
    for raw in ("certs/chain.pem", "sub/.env.test"):
        assert verdicts(scope, raw) == ("allow", "allow")
    assert verdicts(scope, "~/.netrc") == ("ask", "refuse")
    assert verdicts(scope, "certs/server.key") == ("refuse", "refuse")


def test_a_planner_writes_its_own_document_only(world):
    scope = world.scope("plan", document=".bu-zhen/plans/new.md")
    assert judge_write(scope, "./.bu-zhen/plans/new.md").action == "allow"
    assert ".bu-zhen/plans/new.md" in judge_write(scope, ".bu-zhen/plans/old.md").why
    world.path(".bu-zhen/plans/new.md").symlink_to(world.path(".env"))
    assert judge_write(scope, ".bu-zhen/plans/new.md").action == "refuse"


@pytest.mark.parametrize("place", ["~/state/trees/R1", ".bu-zhen/trees/R1"])
def test_a_worktree_lane_keeps_to_its_worktree(world, place):
    state, root = world.home / "state", world.path(place)
    scope = world.scope(root=root, hidden=(state,), readable=(state / "output",))
    assert verdicts(scope, "src/app.py") == ("allow", "allow")
    assert verdicts(scope, world.path("src/app.py")) == ("allow", "refuse")
    assert f"{root}/src/app.py" in judge_write(scope, str(world.path("src/app.py"))).why
    assert verdicts(scope, state / "output/long.txt") == ("allow", "refuse")
    for raw in (state / "journal", state / "trees/R2/a.py", world.path(".env")):
        assert verdicts(scope, raw) == ("refuse", "refuse")


def test_hard_links(world):
    for name, target in {"a": "~/.bashrc", "b": ".env", "c": "~/.ssh/id_ed25519"}.items():
        world.path(name).hardlink_to(world.path(target))
    assert verdicts(world.scope(), "a") == ("allow", "refuse")
    assert verdicts(world.scope(), "b") == verdicts(world.scope(), "c") == ("refuse", "refuse")


def test_a_project_reached_through_a_link(world, tmp_path):
    (tmp_path / "link").symlink_to(world.project)
    scope = world.scope(root=tmp_path / "link")
    assert verdicts(scope, world.path("a.py")) == verdicts(scope, "a.py") == ("allow", "allow")


@pytest.mark.parametrize("raw", ["a\0b", "\ud800", "a/" * 5000], ids=["nul", "surrogate", "long"])
def test_what_is_no_path(still, raw):
    assert verdicts(still.scope(), raw) == ("refuse", "refuse")
    assert resolve(still.scope(), raw).is_absolute()


def test_is_secret():
    secret = [".env", "a/.ENV.prod", ".envs/live/db", "a.Key", "cacert.pem", ".env.example.bak"]
    secret += [".e\u200cnv", "node_modules/a/private.pem", ".env/production"]
    ordinary = [".env.example", "env.py", "a.keys", ".git/config", ".env/lib/python3/os.py"]
    ordinary += [".venv/lib/python3.12/site-packages/certifi/cacert.pem"]
    assert [name for name in secret + ordinary if is_secret(Path(name))] == secret
    assert not is_secret("tests/a.key", ("tests/**",))


NAMES = ".. . src sub .git .env .ssh shop to-home to-git to-src to-env dangling a.KEY x".split()  # noqa: SIM905


@settings(derandomize=True, deadline=None, database=None, max_examples=500)
@given(st.sampled_from(["", "~/", "./"]), st.lists(st.sampled_from(NAMES), max_size=5))
def test_what_is_allowed_is_inside_and_unguarded(still, start, names):
    raw = start + "/".join(names)
    read, write = verdicts(still.scope(), raw)
    for real in (resolve(still.scope(), raw), Path(os.path.realpath(still.path(raw)))):
        if "allow" in (read, write):
            assert real.is_relative_to(still.project)
            assert ".env" not in real.parts and real.name != "a.KEY"
        assert write != "allow" or ".git" not in real.parts
        assert read == "refuse" or not real.is_relative_to(still.home / ".ssh")
