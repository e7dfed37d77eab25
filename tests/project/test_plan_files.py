import os

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from buzhen_tui.core.errors import Problem
from buzhen_tui.core.graph import Task
from buzhen_tui.project import plans

AGENTS = {f"{bz}{name}": f"bz-{name}" for name in ("fixer", "tester") for bz in ("", "bz-")}
PLAN = """\
# Rate limiting

- [ ] T1 Add the token bucket
  - agent: tester
  - files: src/limit.py, tests/test_limit.py
  - verify: `pytest tests/test_limit.py`

  Other text under a task is its brief.
- [x] T2 Apply it to every route
  - needs: T1
  - files: src/routes/**
  - review: yes
"""
TASKS = (
    Task(
        "T1",
        "Add the token bucket",
        agent="bz-tester",
        files=("src/limit.py", "tests/test_limit.py"),
        verify="pytest tests/test_limit.py",
        brief="Other text under a task is its brief.",
    ),
    Task(
        "T2", "Apply it to every route", True, files=("src/routes/**",), needs=("T1",), review=True
    ),
)
seeded = settings(
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=150,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)


@pytest.fixture
def file(tmp_path):
    return tmp_path / "plan.md"


def load(file, text):
    file.write_bytes(text.encode())
    return tuple(replace(task, line=0) for task in plans.load(file, AGENTS).tasks)


@pytest.mark.parametrize(
    "changes",
    [
        {"\n": "\r\n"},
        {"\n": "\r"},
        {"\n": "  \n\n"},
        {"# Rate limiting\n\n": "\ufeff"},
        {"  ": "\t"},
        {"  ": "\u3000"},
        {"  ": "\xa0\xa0"},
        {"  - ": "- ", "pytest ": "pytest\xa0"},
        {"  - ": "  "},
        {"- ": "* "},
        {"- ": "+ "},
        {"- [": "1. ["},
        {"- [": "1) ["},
        {"- [": "1、["},
        {"- [": "-["},
        {"[x]": "[X]", "[ ]": "[]"},
        {"[x]": "【x】", "[ ]": "【 】", ": ": "：", ", ": "、"},
        {"agent": "Agent", "files": "FILES", "tester": "BZ-Tester", "needs: T1": "Needs: t1"},
        {"agent:": "**Agent:**", "files:": "**files**:", "needs": "depends on"},
        {"files": "文件", "needs": "依赖", "verify": "验证", "yes": "是", ", ": "，"},
        {"] T1": "] **T1**", "] T2": "] T2:"},
        {"] T1 Add the token bucket": "] **T1: Add the token bucket**", "] T2 ": "] Task 2 - "},
        {"] T1": "] 1.", "] T2": "] 2.", "needs: T1": "needs: 1"},
        {"] T1": "]", "] T2": "]"},
        {"`": "", "src/limit.py,": "`src/limit.py` (new),"},
        {"src/limit.py,": "src\\limit.py"},
        {"files: src/limit.py, ": "files:\n    - src/limit.py\n    - "},
        {"src/limit.py, ": "src/limit.py,\n    "},
        {"src/limit.py, ": "src/limit.py\n  - files: "},
        {" `pytest tests/test_limit.py`": "\n    ```sh\n    pytest tests/test_limit.py\n    ```"},
        {"limit.py`": "limit.py` passes", "  - agent": "  - needs: none\n  - agent"},
        {"- [x]": "\n## Later\n\nSome prose.\n\n- a plain bullet\n- [x](link)\n- [x]"},
        {"- [x]": "```\n- [ ] not a task\n```\n<!--\n- [ ] nor this\n-->\n- [x]"},
        {"yes\n": "yes\n- [ ] F1 Plan audit\n  - agent: oracle\n- [ ] F4. Scope\n"},
        {"\n- [": "\n  - [", "\n  - a": "\n    - a", "  - f": "    - f", "  - v": "    - v"}
        | {"  - n": "    - n", "  - r": "    - r", "  Other": "    Other", "# Rate": "- Rate"},
    ],
)
def test_plans_as_people_type_them(file, changes):
    text = PLAN
    for old, new in changes.items():
        assert old in text
        text = text.replace(old, new)
    assert load(file, text) == TASKS
    assert plans.tick(file, TASKS[0])
    assert [task.done for task in plans.load(file, AGENTS).tasks] == [True, True]


def test_a_long_run_of_spaces_in_a_list(file):
    [task] = load(file, f"- [ ] x\n  - files: a,{' ' * 1_000_000}, b")
    assert task.files == ("a", "b")


def test_what_is_nested_or_fenced_under_a_task_is_its_brief(file):
    brief = "- [ ] step\n  - files: x\n- Note: careful\n```\n- agent: nobody\n```"
    [task] = load(file, "- [ ] 写文档\n  " + brief.replace("\n", "\n  "))
    assert task == Task("T1", "写文档", brief=brief)


def test_ids_are_given_and_words_are_not_taken_for_ids(file):
    tasks = load(file, "- [ ] S3 upload\n- [ ] T1 x\n- [ ] 2 more\n- [ ] UTF-8 names\n")
    assert [task.id for task in tasks] == ["T5", "T1", "T3", "T4"]
    assert [task.title for task in tasks] == ["S3 upload", "x", "2 more", "UTF-8 names"]
    assert [task.id for task in load(file, "- [ ] API-1 x\n- [ ] UI2 y\n")] == ["API-1", "UI2"]


def test_limits_tier_and_braces(file):
    text = "- [ ] x\n  - tokens: 80k\n  - minutes: 1.5\n  - tier: Deep\n  - files: a/*.{js,ts}, b c"
    [task] = load(file, text)
    assert (task.tokens, task.minutes, task.tier) == (80_000, 1.5, "deep")
    assert task.files == ("a/*.{js,ts}", "b c")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("agent: tester", "needs: T2", r":(4|10): cycle: T\d needs T\d needs"),
        ("] T2", "] T1", ":9: the id T1 is used twice"),
        ("tester", "testr", ":4: T1: unknown agent 'testr'. Did you mean 'bz-tester'"),
        ("needs: T1", "needs: T7", ":10: T2 needs an unknown task 'T7'"),
        ("src/routes/**", "a/../../x", ":11: .*outside the project"),
        ("src/routes/**", "/srv/x", ":11: .*outside the project"),
        ("src/routes/**", "~/x", ":11: .*outside the project"),
        ("- [", "- (", ":1: no tasks"),
        ("review: yes", "review: maybe", ":12: .*neither yes nor no"),
        ("review: yes", "tokens: -5", ":12: .*above zero"),
        ("review: yes", "tokens: 80.000", ":12: .*whole number"),
        ("review: yes", "minutes: nan", ":12: .*above zero"),
        ("review: yes", "minutes: 1,5", ":12: .*above zero"),
        ("review: yes", "tier: best", ":12: .*unknown tier"),
        ("review: yes", "review: yes\n  - review: no", ":13: .*given twice"),
        ("verify:", "verfy:", ":6: .*Did you mean 'verify'"),
        ("files: src/r", "fiels: src/r", ":11: .*Did you mean 'files'"),
        ("[x]", "[-]", ":9: .*unclear"),
        (" T2 Apply it to every route", "", ":9: .*no title"),
    ],
)
def test_errors_name_file_and_line(file, old, new, message):
    with pytest.raises(Problem, match=rf"plan\.md{message}"):
        load(file, PLAN.replace(old, new))


def test_files_that_are_no_plan(file):
    with pytest.raises(Problem, match="No such file"):
        plans.load(file, AGENTS)
    with pytest.raises(Problem, match="not a file"):
        plans.load(file.parent, AGENTS)
    file.write_text(PLAN, "utf-16")
    with pytest.raises(Problem, match="as UTF-8"):
        plans.load(file, AGENTS)
    os.truncate(file, plans.MAX_BYTES + 1)
    with pytest.raises(Problem, match="5 MB"):
        plans.load(file, AGENTS)


def test_two_thousand_tasks_and_no_more(file):
    text = "- [ ] x\n" + "".join(f"- [ ] x\n  - needs: T{n}\n" for n in range(1, 2000))
    assert len(load(file, text)) == 2000
    with pytest.raises(Problem, match=":4000: a plan holds at most 2,000"):
        load(file, f"{text}- [ ] x\n")


def test_a_tick_changes_one_character_of_the_file_as_the_user_left_it(file):
    file.write_text("- [ ] 甲\n- [ ] same\n  one\n- [ ] same\n  two\n- [ ] T9 old\n- [ ] gone\n")
    _, _, second, renamed, gone = plans.load(file, AGENTS).tasks
    edited = (
        "\ufeff- [ ] new\r\n- [ ] same\r\n  two\r\n- [ ] same\r\n  one\r\n- [ ] T9 reworded\r\n"
    )
    edited += "- [ ] half typed\r\n  - agent: fix"
    file.write_bytes(edited.encode())
    assert plans.tick(file, second) and plans.tick(file, second)
    assert file.read_bytes().decode() == edited.replace("[ ] same", "[x] same", 1)
    assert plans.tick(file, renamed)
    assert b"[x] T9" in file.read_bytes()
    assert not plans.tick(file, gone)
    file.unlink()
    assert not plans.tick(file, second)


def test_saved_plans_latest_first(tmp_path):
    assert plans.saved(tmp_path) == []
    (tmp_path / "plans").mkdir()
    for time, name in enumerate(["a.md", "b.md", "c.txt"]):
        (tmp_path / "plans" / name).touch()
        os.utime(tmp_path / "plans" / name, (time, time))
    assert [path.name for path in plans.saved(tmp_path)] == ["b.md", "a.md"]


AWKWARD = [
    "\n",
    "\r\n",
    " ",
    "\t",
    "```",
    "~~~",
    "`",
    '"',
    "\\",
    "<!--",
    "-->",
    "- [ ] ",
    "**",
    ",",
]
AWKWARD += ["- agent: x", "files: y", "- verfy: z", "T1", "F1", "none", "# ", "中", "(a)", "{", "a"]
anything = st.lists(st.sampled_from(AWKWARD) | st.text(max_size=3), max_size=8).map("".join)
something = anything.filter(str.strip)


@st.composite
def graphs(draw):
    names = st.sampled_from(["T1", "T2", "t3", "F1", "set-up", "7"]) | something
    ids = draw(st.lists(names, min_size=1, max_size=3, unique=True))
    some = st.lists(something, max_size=2, unique=True)
    return [
        Task(
            name,
            draw(something),
            done=draw(st.booleans()),
            files=tuple(f"x{path}".replace("..", "_") for path in draw(some)),
            needs=tuple(ids[: draw(st.integers(0, at))]),
            verify=draw(st.none() | something),
            brief=draw(anything),
            outcome=draw(anything),
            must_do=tuple(draw(some)),
            tokens=draw(st.none() | st.integers(1, 10**9)),
            minutes=draw(st.none() | st.floats(1e-6, 1e4)),
        )
        for at, name in enumerate(ids)
    ]


@seeded
@given(anything, graphs(), anything)
def test_whatever_a_model_wrote_loads_back(file, title, tasks, intro):
    def tidy(task):
        lines = task.brief.strip().replace("\r\n", "\n").replace("\r", "\n").split("\n")
        brief = "\n".join(line.rstrip() for line in lines)
        return replace(task, title=" ".join(task.title.split()), brief=brief)

    assert load(file, plans.render(title, tasks, intro)) == tuple(map(tidy, tasks))
    assert plans.tick(file, plans.load(file, AGENTS).tasks[-1])
    done = [task.done for task in plans.load(file, AGENTS).tasks]
    assert done == [*(task.done for task in tasks[:-1]), True]


@seeded
@given(st.integers(0, len(PLAN)), st.integers(0, 20), anything)
def test_a_damaged_plan_loads_or_names_a_line(file, at, length, text):
    try:
        assert load(file, PLAN[:at] + text + PLAN[at + length :])
    except Problem as problem:
        assert str(problem).removeprefix(f"{file}:")[0].isdigit()
