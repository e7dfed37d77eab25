import os
import shlex
import subprocess
from pathlib import Path

import guard_cases as cases
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from buzhen_tui.guard.commands import judge_command, written
from buzhen_tui.guard.shell import split

REGIMES = ("sandbox", "approvals", "relaxed")
seeded = settings(derandomize=True, deadline=None, database=None, max_examples=200)


def actions(scope, command, **more):
    return [judge_command(scope, command, regime=regime, **more).action for regime in REGIMES]


@pytest.mark.parametrize("command", cases.REFUSED_COMMANDS + cases.NEVER_RUN["refuse"])
def test_refused_whatever_the_role_and_the_patterns(still, command):
    for mode in ("write", "plan", "read"):
        assert actions(still.scope(mode), command) == ["refuse"] * 3
    assert actions(still.scope(), command, allowed=["*", command]) == ["refuse"] * 3


@pytest.mark.parametrize("command", cases.ASKED_COMMANDS + cases.NEVER_RUN["ask"])
def test_shown_first_and_released_by_the_proposed_patterns(still, command):
    for regime in REGIMES:
        verdict = judge_command(still.scope(), command, regime=regime)
        assert verdict.action == "ask" and verdict.why
        for allowed in (verdict.patterns, ["*"]):
            again = judge_command(still.scope(), command, regime=regime, allowed=allowed)
            assert (again.action, again.approved) == ("allow", True)


@pytest.mark.parametrize("command", cases.READ_ONLY_COMMANDS)
def test_read_only_commands_need_no_question(still, command):
    for mode in ("write", "read"):
        assert actions(still.scope(mode), command) == ["allow"] * 3


@pytest.mark.parametrize("command", cases.RUNNING_COMMANDS)
def test_running_code_asks_only_without_a_sandbox(still, command):
    for mode in ("write", "read"):
        assert actions(still.scope(mode), command) == ["allow", "ask", "allow"]


@pytest.mark.parametrize("command", cases.EDITING_COMMANDS)
def test_edits_are_for_writers(still, command):
    assert actions(still.scope(), command) == ["allow", "ask", "allow"]
    assert actions(still.scope("read"), command, allowed=["*"]) == ["refuse"] * 3


@pytest.mark.parametrize(
    "command",
    [
        "./ls",
        "PATH=.:$PATH ls",
        "PATH=.; ls",
        "export PATH=.; ls",
        "for PATH in .; do ls; done",
        "LD_PRELOAD=./x.so ls",
        "env LD_PRELOAD=./x.so bash -c ls",
        "BASH_ENV=install.sh bash -c ls",
        "GIT_EXTERNAL_DIFF=./x git diff",
        "rg --pre ./x main",
        "sort --compress-prog=./x README.md",
        "sed '1e touch made' README.md",
        "sed s/a/b/e README.md",
        "awk 'BEGIN { system(\"touch made\") }'",
        "awk '{ print > \"made\" }' README.md",
        "find . -exec ./x {} +",
        "git diff --output=made",
        "git grep -O./x main",
        "cat $(echo README.md)",
        "cat $unknown",
        "cd $unknown && cat README.md",
        "x='a[$(touch made)]'; echo $((x))",
        "printf -v 'a[$(touch made)]' x",
        "test -v 'a[$(touch made)]'",
        "[ -v 'a[$(touch made)]' ]",
        "ls() { true; }; ls",
        "ls ~",
        "kill 0",
    ],
)
def test_what_only_looks_read_only_asks_without_a_sandbox(still, command):
    assert judge_command(still.scope(), command, regime="approvals").action == "ask"


@pytest.mark.parametrize(
    ("command", "patterns"),
    [
        ("pnpm test --run x", ["pnpm test *"]),
        ("npm run build", ["npm run build *"]),
        ("cd src && CI=1 timeout 9 pytest -q | tail", ["pytest *"]),
        ("python -m pytest -q", ["python -m pytest *"]),
        ("uv run pytest -q", ["uv run pytest *"]),
        ("pip install redis && make", ["pip install *", "make"]),
        ("python -c 'print( 1 )'", ["python -c 'print( 1 )'"]),
        ("rm build/out.txt", ["rm build/out.txt"]),
        ("DB=x pytest", ["DB=x pytest *"]),
    ],
)
def test_proposed_patterns(still, command, patterns):
    assert list(judge_command(still.scope(), command, regime="approvals").patterns) == patterns


@pytest.mark.parametrize(
    ("command", "action", "approved"),
    [
        ("pnpm test", "allow", True),
        ("pnpm  'test' -u", "allow", True),
        ("cd src && pnpm test 2>&1 | tail -3", "allow", True),
        ("ls", "allow", False),
        ("pnpm testx", "ask", False),
        ("pnpm 'test x'", "ask", False),
        ("pnpm test; make", "ask", False),
        ("pnpm test $(make)", "ask", False),
        ('pnpm test "; make', "ask", False),
        ("NODE_OPTIONS=-r./x pnpm test", "ask", False),
        ("sudo pnpm test", "ask", False),
        ("pnpm test > .env", "refuse", False),
    ],
)
def test_a_pattern_matches_one_piece(still, command, action, approved):
    verdict = judge_command(still.scope(), command, regime="approvals", allowed=["pnpm test *"])
    assert (verdict.action, verdict.approved) == (action, approved)


def test_an_unapproved_piece_keeps_the_network_from_the_whole_command(still):
    verdict = judge_command(still.scope(), "pytest; make", regime="sandbox", allowed=["pytest *"])
    assert (verdict.action, verdict.approved, verdict.patterns) == ("allow", False, ("make",))


def test_the_working_folder_counts(still):
    scope = still.scope()
    assert actions(scope, "cat ../README.md", cwd=Path("src")) == ["allow"] * 3
    assert actions(scope, "touch x", cwd=still.home) == ["refuse"] * 3
    assert actions(scope, "cat id_ed25519", cwd=Path("~/.ssh")) == ["refuse"] * 3
    assert actions(scope, "make", cwd=still.home) == ["allow", "ask", "ask"]


def test_only_the_sandbox_has_a_tmp_of_its_own(still):
    assert actions(still.scope("read"), "make > /tmp/made.log") == ["allow", "refuse", "refuse"]
    assert actions(still.scope(), f"touch {still.home.parent}/x") == ["refuse"] * 3


def test_a_planner_writes_its_document(still):
    scope = still.scope("plan", document="PLAN.md")
    assert actions(scope, "echo x > PLAN.md") == ["allow", "ask", "allow"]
    assert actions(scope, "echo x > README.md") == ["refuse"] * 3


@pytest.mark.parametrize(
    ("command", "files"),
    [
        ("pytest -q 2>&1 > /dev/null", []),
        ("echo x > a; cat README.md | tee -a b c", ["a", "b", "c"]),
        ("cd src && sed -i s/a/b/ k*.py", ["src/keys.py"]),
        ("mkdir -p x && mv README.md to-src", ["README.md", "src/README.md"]),
        ("rm to-src; echo > $unknown; echo > /tmp/x", ["to-src"]),
        ("bash -c 'cp README.md copy.md'", ["copy.md"]),
    ],
)
def test_written(still, command, files):
    assert written(still.scope(), command) == [still.project / name for name in files]


def test_ordinary_commands_start_no_process(still, monkeypatch):
    monkeypatch.delattr(subprocess, "Popen")
    for command in cases.READ_ONLY_COMMANDS + cases.RUNNING_COMMANDS:
        assert judge_command(still.scope(), command, regime="sandbox").action == "allow"


@pytest.mark.parametrize(
    ("command", "action"),
    [
        ("", "allow"),
        ("echo " + "x" * 100_000, "refuse"),
        ("ls\0", "refuse"),
        ("ls \ud800", "refuse"),
        ("ls; " * 5000, "allow"),
        ("ls && " * 3000 + "git add .", "refuse"),
        ("echo " + "$(" * 2000 + "ls" + ")" * 2000, "ask"),
        ("env " * 5000 + "git add .", "refuse"),
        ("eval " * 5000 + "git add .", "refuse"),
        ("echo " + "{a,b}" * 60 + " {1..99999999}", "allow"),
        ("a=x; " + "a=$a$a; " * 200 + "echo $a", "allow"),
        ("cat" + " {1..999}" * 9000, "refuse"),
        ("cat " + "a/" * 20_000, "refuse"),
        ("cat > a <<'E'\r\nx\r\nE", "ask"),
    ],
    ids=lambda value: ascii(value[:16]),
)
def test_extreme_commands(still, command, action):
    assert judge_command(still.scope(), command, regime="sandbox").action == action


@pytest.mark.parametrize(
    "command",
    [
        "echo a\\\n#> made",
        "echo \\ #$(touch made)",
        "echo \n\\touch made",
        "echo a\n\\\ntouch made",
        "echo a$\\\n\ntouch made",
        "echo a ``\ntouch made",
        "cat <<E\n$\nE\ntouch made\nE",
        "cat <<E\n\\\nE\ntouch made\nE",
    ],
)
def test_what_the_grammar_misreads_is_not_trusted(world, command):
    assert judge_command(world.scope(), command, regime="approvals").action == "ask"
    subprocess.run(["bash", "-c", command], cwd=world.project, capture_output=True)
    assert world.path("made").exists()


def test_a_wildcard_that_covers_too_much_is_refused(world):
    for number in range(20):
        world.path(f"loop{number}").symlink_to(".")
    assert "too many" in judge_command(world.scope(), "ls */*/*/*/*/*/*/x", regime="sandbox").why


WRAPPINGS = [
    lambda c: f"bash -c {shlex.quote(c)}",
    lambda c: f"env A=1 timeout 5 sh -c {shlex.quote(c)}",
    lambda c: f"eval {shlex.quote(c)}",
    lambda c: f"echo $( {c}\n)",
    lambda c: f'x="a $( {c}\n) b"',
    lambda c: f"( {c}\n) | cat",
    lambda c: f"ls && {{ {c}\n}} 2>&1",
    lambda c: f"while true; do {c}\ndone",
    lambda c: f"case a in a) {c}\n;; esac",
    lambda c: f"pytest -q\n{c}",
    lambda c: f"{c}\nls",
]


@seeded
@given(st.sampled_from(cases.REFUSED_COMMANDS), st.lists(st.sampled_from(WRAPPINGS), max_size=3))
def test_no_wrapping_lifts_a_refusal(still, command, wrappings):
    for wrap in wrappings:
        command = wrap(command)
    assert actions(still.scope(), command, allowed=["*"]) == ["refuse"] * 3


FRAGMENTS = [
    *"ls cat git rm -rf -c -e -i bash env xargs find -exec cd sed cp tar for in do done a=".split(),  # noqa: SIM905
    *"a .env * ~ .. - $ $a ${ } { ( ) $( ` ' \" \\ < > << <<< & | ; # = [ ] 你 $' ,".split(),  # noqa: SIM905
    *[" "] * 25,
    "\n",
]


@settings(seeded, max_examples=600)
@given(st.lists(st.sampled_from(FRAGMENTS), max_size=14).map("".join))
def test_any_text_gets_a_verdict_that_patterns_only_loosen(still, command):
    for regime in REGIMES:
        plain = judge_command(still.scope(), command, regime=regime)
        assert plain.why or plain.action == "allow"
        assert not plain.approved
        for allowed in (["*"], plain.patterns):
            again = judge_command(still.scope(), command, regime=regime, allowed=allowed)
            assert again.action == ("refuse" if plain.action == "refuse" else "allow")
    assert all(path.is_relative_to(still.project) for path in written(still.scope(), command))


PARTS = [
    *r"a . / src s*c ? '*' \* '$x' \$ {a,b} '{a,b}' $'\x41' $HOME/ ${PWD} '' 你 - = [s]rc".split(),  # noqa: SIM905
    *['"a b"', r"\ ", '"$HOME/ x"', r'"\"\a"', '" $PWD "', "\\\n"],
]


@settings(seeded, max_examples=150)
@given(st.lists(st.sampled_from(PARTS), max_size=4).map("".join))
def test_words_expand_as_in_bash(still, word):
    command = f"printf '%s\\0' first ./{word} last"
    env = {"HOME": str(still.home), "PATH": os.environ["PATH"], "LC_ALL": "C.UTF-8"}
    real = subprocess.check_output(["bash", "-c", command], cwd=still.project, env=env, text=True)
    (piece,) = split(command, str(still.project), str(still.home), str(still.project))
    assert sorted(map(os.path.normpath, piece.args[1:])) == sorted(
        map(os.path.normpath, real.split("\0")[:-1])
    )
