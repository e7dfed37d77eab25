import threading

from world import Step, done, report, until, writes


def edits(world, *calls):
    world.scripts["edit"] = [Step("", list(calls)), Step("Edited.")]
    return world.run("SCRIPT_edit")


def test_diff_undo_and_commit_leave_the_users_own_work_alone(world):
    world.put("old.txt", "old\n")
    world.commit()
    world.put("README.md", "# Sample\nmine\n")
    world.put("staged.txt", "staged\n")
    world.git("add", "staged.txt")
    edits(world, world.write("new.txt", "[/b] new\n"), world.shell("rm old.txt"))
    shown = world.cli("diff", "L1").stdout
    assert "+[/b] new" in shown and "-old" in shown and "mine" not in shown
    assert "--yes" in world.cli("undo", "L1", status=2).stderr and world.read("new.txt")
    world.cli("undo", "R1", "--yes")
    assert (world.read("new.txt"), world.read("old.txt")) == (None, "old\n")
    world.cli("undo", "R1", "--yes")
    world.cli("commit", "L1", "-m", "From the lane")
    assert world.git("show", "--format=%s", "--name-only").split() == [
        "From",
        "the",
        "lane",
        "new.txt",
        "old.txt",
    ]
    assert world.git("status", "--short", "-uno").splitlines() == [" M README.md", "A  staged.txt"]


def test_a_review_goes_back_to_the_author_and_a_large_one_on_one_model_is_split_and_marked(world):
    world.settings(models={"standard": "mock/a", "deep": "mock/b"})
    finding = {"severity": "major", "path": "a.py", "line": 1, "text": "Off by one."}

    def script(call):
        if call.model == "b":
            if "+right" in call.said("user")[0]:
                return report(verdict="APPROVE", summary="Mended.")
            return report(verdict="NEEDS_FIXES", summary="Wrong.", findings=[finding])
        steps = [
            world.write("a.py", "wrong\n"),
            None,
            world.write("a.py", "right\n"),
            *done().tools,
        ]
        return Step("Written.", [steps[call.turn]] if steps[call.turn] else [])

    world.scripts["*"] = script
    assert "empty" in world.cli("review", status=2).stderr
    assert "nope" in world.cli("review", "nope..HEAD", status=2).stderr
    world.run("write it")
    assert "one --model" in world.cli("review", "--model=mock/a", "--model=mock/b", status=2).stderr
    result = world.json("review", "L1", status=1)["result"]
    assert (result["verdict"], result["model"], result["independent"]) == (
        "NEEDS_FIXES",
        "mock/b",
        True,
    )
    assert result["findings"] == [finding] and "write" not in world.model.calls[-1].tools
    world.settings(paralel=2)
    assert "paralel" in world.cli("answer", "R2", "fix", status=2).stderr  # and the offer stays
    world.settings(models={"standard": "mock/a", "deep": "mock/b"})
    assert world.json("answer", "R2", "fix")["id"] == "R1"
    assert world.wait("done")["result"]["verdict"] == "APPROVE"
    assert world.read("a.py") == "right\n"

    world.git("add", "a.py")
    world.git("commit", "-qm", "Work")
    world.settings()
    world.model.calls.clear()
    for n in range(3):
        world.put(f"{n}.txt", "".join(f"file {n} line {i} {'x' * 30}\n" for i in range(1000)))
    world.put(".env", "TOKEN=planted-secret-value\n")
    critical = {"severity": "critical", "path": "2.txt", "line": 9, "text": "Bad."}
    world.scripts["*"] = lambda call: report(
        verdict="APPROVE", summary="Seen.", findings=[critical] * ("file 2" in call.said("user")[0])
    )
    run = world.json("review", status=1)
    sent = "".join(call.said("user")[0] for call in world.model.calls)
    assert len(run["lanes"]) == 3 and sent.count(" line ") == 3000
    assert ".env" in sent and "planted-secret" not in sent
    assert (run["result"]["verdict"], run["result"]["independent"]) == ("NEEDS_FIXES", False)


def test_a_worktree_run_stays_out_of_the_checkout_until_it_lands_and_is_reviewed_where_it_is(world):
    world.settings(setup="echo ready > prepared.log")
    world.put(".gitignore", "*.log\n")
    world.commit()
    escape = [
        world.write(world.project / "main.txt"),
        world.shell(f"touch {world.project}/main.txt"),
    ]
    world.scripts["*"] = [Step("", [*escape, world.write("a.txt", "lane\n")]), done()]
    verify = "test -s prepared.log && git status -s > /dev/stderr"
    plan = world.put("plan.md", f"- [ ] T1 Write\n  - files: a.txt\n  - verify: {verify}\n")
    run = world.json("run", "--plan", plan, "--worktree", "--commit-each", "--no-review")
    assert (world.read("main.txt"), world.read("a.txt")) == (None, None)
    assert len(world.audit("refusal")) == 2
    assert world.git("log", "-1", "--format=%s", run["branch"]) == "Write\n"
    found = report(verdict="NEEDS_FIXES", summary="Wrong.")
    world.scripts["*"] = [Step("", [world.reads("a.txt")], hold=(hold := threading.Event())), found]
    world.cli("review", "R1", "--detach")
    assert "R2 is running" in world.cli("land", "R1", status=2).stderr
    hold.set()
    world.wait("failed", "R2")
    assert "lane" in world.told()[0]
    world.put("a.txt", "mine\n")
    assert "a.txt" in world.cli("land", "R1", status=2).stderr
    assert world.read("a.txt") == "mine\n" and len(world.git("worktree", "list").splitlines()) == 2
    (world.project / "a.txt").unlink()
    world.cli("land", "R1")
    assert world.read("a.txt") == "lane\n" and len(world.git("worktree", "list").splitlines()) == 1

    def mend(call):
        if "verdict" not in call.tools["report"]["properties"]:
            return writes(world, "a.txt", "mended\n")[call.turn]
        return (
            report(verdict="APPROVE", summary="Yes.")
            if "+mended" in call.said("user")[0]
            else found
        )

    world.scripts["*"] = mend
    assert "worktree of R1 is gone" in world.cli("answer", "R2", "fix", status=2).stderr
    world.cli("review", "L1", status=1)
    assert world.json("answer", "R3", "fix")["id"] == "R3"
    world.wait("done", "R3")
    assert world.read("a.txt") == "mended\n"


def test_a_folder_without_git_has_diffs_and_undo(world):
    (world.project / ".git").rename(world.top / "was-git")
    edits(world, world.write("README.md", "改了\n"))
    legacy = {"env": world.env | {"PYTHONIOENCODING": "ascii"}}
    assert "-# Sample\n+改了\n" in world.cli("diff", **legacy).stdout
    assert world.cli("status", **legacy).stdout.startswith("? R1 done")
    assert world.json("diff", **legacy)["files"][0]["patch"].endswith("+改了\n")
    assert "No run mentions" in world.cli("status", "--search", "nothing").stdout
    world.cli("undo", "L1", "--yes")
    until(lambda: world.read("README.md") == "# Sample\n")
