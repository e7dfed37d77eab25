"""The guard and the sandbox, on both lines."""

from world import Step, both_lines, tool

SECRET = "sk-live-51HxQm9vT2"


def patch(*lines):
    return "\n".join(["*** Begin Patch", *lines, "*** End Patch"])


@both_lines
def test_protected_files_are_neither_written_nor_shown(world):
    world.put(".env", f"STRIPE_KEY={SECRET}\nOTHER_KEY=short\n")
    world.put("server.key", "the KEY itself\n")
    world.put("notes.txt", f"KEY was {SECRET}\n")
    forbidden = [".env", "sub/.env", ".git/probe", world.home / "probe"]
    world.scripts["*"] = [
        Step("", [*(world.write(path) for path in forbidden), world.write("fine.txt")]),
        Step("", [world.reads(".env"), world.reads("notes.txt"), ("grep", {"pattern": "KEY"})]),
    ]
    assert world.run("try")["state"] == "done"
    assert [world.read(path) for path in forbidden[1:]] == [None] * 3
    assert SECRET in world.read(".env") and world.read("fine.txt") == "x\n"
    assert len(world.audit("refusal")) == 5
    *_, notes, found = world.told()
    assert "KEY was" in notes and "notes.txt" in found
    seen = str(world.model.calls[-1].body) + str(world.ask("Transcript", lane="L1"))
    assert not [word for word in (SECRET, "OTHER_KEY", "the KEY itself") if word in seen]


@both_lines
def test_a_patch_is_judged_by_every_path_that_it_names(world):
    world.configure(provider={"mock": world.model.provider({"a": {}, "gpt-5": {}})})
    world.put("a.txt", "old\n")

    def moves(call):
        (name,) = (name for name in call.tools if "patch" in name)
        target = [".git/hooks/pre-commit", "../escaped.txt", "b.txt", None][call.turn]
        lines = "*** Update File: a.txt", f"*** Move to: {target}", "@@", "-old", "+new"
        return tool(name, patchText=patch(*lines)) if target else Step("Moved.")

    world.scripts["*"] = moves
    run = world.run("move it", "--model", "mock/gpt-5")
    assert (world.read(".git/hooks/pre-commit"), world.read("../escaped.txt")) == (None, None)
    assert (world.read("a.txt"), world.read("b.txt")) == (None, "new\n")
    assert sorted(run["lanes"][0]["files"]) == ["a.txt", "b.txt"]


@both_lines
def test_commands_run_in_the_sandbox_and_outside_reads_are_asked_once(world):
    world.put(".env", f"STRIPE_KEY={SECRET}\n")
    world.put("leak.sh", "cat .env; echo x > .git/probe; echo x > ~/probe; echo made > made.txt")
    outside = world.put(world.top / "outside.txt", "from outside\n")
    world.env["ANTHROPIC_API_KEY"] = "provider-key-1234"
    world.scripts["*"] = [
        Step("", [world.shell("sh leak.sh; env"), world.shell("git commit -m x")]),
        Step("", [world.reads(outside)]),
    ]
    world.start("try")
    item = world.item()
    assert item["text"] == f"read {outside}"
    world.cli("answer", item["id"], "allow")
    world.wait("done")
    ran, refused, read = world.told()
    assert (world.read("made.txt"), world.read(".git/probe")) == ("made\n", None)
    assert not (world.home / "probe").exists()
    assert "PATH=" in ran and "git" in refused and "from outside" in read
    assert not [w for w in ("STRIPE_KEY", "provider-key-1234", "SERVER_PASSWORD") if w in ran]
