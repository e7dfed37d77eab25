import json
import os
import random
import resource
import sqlite3
import threading
from contextlib import closing, suppress

import psutil
from world import Step, done, endless, until


def test_a_killed_engine_leaves_no_process_and_loses_no_token(world):
    world.settings(sandbox="off", approvals="relaxed")
    world.put("spawn.sh", "setsid sleep 998 & sleep 999")
    world.scripts["*"] = [Step("", [world.write("a.txt")]), Step("", [world.shell("sh spawn.sh")])]
    world.start("go")
    until(lambda: world.find("sleep", "998"))
    before = world.lane()
    world.engine().kill()
    until(lambda: not world.processes(), "every process to end")
    (lane,) = world.json("status")["runs"][0]["lanes"]
    assert lane["state"] == "stopped" and "unexpectedly" in lane["reason"]
    assert lane["tokens"] >= max(1050, before["tokens"]) and len(world.model.calls) == 2
    assert "+x" in world.cli("diff").stdout
    with world.cockpit():
        assert world.wait("done")["lanes"][0]["session"] == before["session"]


def test_a_server_that_keeps_dying_is_given_up_on(world):
    world.scripts["*"] = lambda call: endless()
    world.start("go")
    for deaths in range(1, 5):
        until(lambda n=deaths: len(world.model.calls) == n)
        world.find("serve")[0].kill()
    assert "keeps dying" in world.wait("stopped")["reason"]


def test_a_full_disk_stops_the_lanes_and_destroys_nothing(world):
    world.scripts["*"] = lambda call: Step("", [world.write(f"{call.turn}.txt")], delay=0.05)
    world.start("go")
    until(lambda: world.read("2.txt"))
    engine = world.engine()
    engine.rlimit(resource.RLIMIT_FSIZE, (4096, resource.RLIM_INFINITY))
    assert "cannot be written" in world.wait("stopped")["lanes"][0]["reason"]
    assert "free some disk space" in world.cli("resume", status=2).stderr
    requests = len(world.model.calls)
    engine.rlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    world.scripts["*"] = [Step("unused")]
    lane = world.json("resume")["lanes"][0]
    assert lane["state"] == "done" and lane["requests"] >= len(world.model.calls) == requests + 1
    world.places.log.write_text("")  # it tells of the writes that failed


def test_a_damaged_or_newer_journal_is_named_and_left_as_it_is(world):
    world.run("go")
    world.cli("shutdown")
    journal = world.places.state / "journal.db"
    whole = journal.read_bytes()
    for damaged in (b"rubbish" * 999, whole[:4096] + b"\xff" * (len(whole) - 4096)):
        journal.write_bytes(damaged)
        assert "is damaged" in world.cli("run", "x", status=2).stderr
        assert journal.read_bytes() == damaged
    journal.write_bytes(whole)
    assert world.status()["state"] == "done"
    world.cli("shutdown")
    with closing(sqlite3.connect(journal)) as db:
        db.execute("PRAGMA user_version = 99")
    assert "newer buzhen-tui" in world.cli("status", status=2).stderr
    assert len(world.model.calls) == 1


def test_a_client_that_stops_reading_does_not_hold_the_gate(world):
    world.cli("status")
    with world.dial() as deaf:
        asks = [{"type": "Watch"}, {"type": "Follow", "lanes": ["L1"]}]
        deaf.sendall("".join(f"{json.dumps([n, ask])}\n" for n, ask in enumerate(asks, 1)).encode())
        world.scripts["*"] = [Step("x" * 400_000, [world.write(f"{n}")]) for n in range(8)]
        assert world.run("go", "--tokens", "9000000", "--run-tokens", "9000000")["state"] == "done"


def test_input_past_a_limit_is_refused_under_a_cap_on_memory_and_time(world):
    engine = world.engine()
    engine.rlimit(resource.RLIMIT_AS, (engine.memory_info().vms + 2**29,) * 2)
    engine.rlimit(resource.RLIMIT_CPU, (20, 20))

    def capped():
        resource.setrlimit(resource.RLIMIT_AS, (2**29, 2**29))

    def refused(cause, *words, **options):
        assert cause in world.cli(*words, status=2, preexec_fn=capped, **options).stderr

    def huge(path):
        os.truncate(file := world.put(path, ""), 2**33)
        return file

    with open(huge("prompt.txt")) as text:
        process = world.popen("run", "-", stdin=text, preexec_fn=capped)
        assert "1 MB" in process.communicate()[1]
    refused("5 MB", "plan", "--check", huge("plan.md"))
    refused("2,000", "plan", "--check", world.put("many.md", "- [ ] a\n" * 500_000))
    assert (
        len(world.json("plan", "--check", world.put("most.md", "- [ ] a\n" * 2000))["tasks"])
        == 2000
    )
    huge(world.home / ".config/buzhen/config.yaml")
    refused("over the limit", "run", "x")


def test_soak(world):
    """SOAK_KILLS=20 makes the long form."""
    seed, kills = int(os.environ.get("SOAK_SEED", 1)), int(os.environ.get("SOAK_KILLS", 3))
    chance, lock, steps = random.Random(seed), threading.Lock(), 2 + kills // 3

    def script(call):
        with lock:
            roll = chance.random()
        if roll < 0.06:
            return Step("Down", status=503, headers={"Retry-After": "0.1"})
        if roll < 0.09:
            return Step("Half a", cut=True)
        usage = 1000 + 300 * len(call.messages), 40
        written = sum("successfully" in result for result in call.said("tool"))
        tools = done().tools if written >= steps else [world.write(f"{call.script}/{call.turn}")]
        return Step("Working ", tools, chunks=3, delay=0.03, usage=usage)

    world.scripts["*"] = script
    plan = "".join(f"- [ ] T{n} SCRIPT_t{n}\n  - files: t{n}\n" for n in range(64))
    flags = "--parallel", "64", "--run-tokens", "9000000", "--no-review", "--detach"
    world.cli("run", "--plan", world.put("plan.md", plan), *flags)
    for n in range(kills):
        due = (n + chance.random()) * 64 * steps / kills
        until(lambda due=due: len(world.model.calls) > due, "more requests", 120)
        victims = [world.engine()] if n % 2 == 0 else world.find("serve")
        for victim in victims:
            with suppress(psutil.NoSuchProcess):
                victim.kill()
        if n % 2 == 0:
            until(lambda: not world.processes(), "every process to end")
            assert "running" not in {lane["state"] for lane in world.status()["lanes"]}
            world.cli("resume", "--detach")
    run = world.wait("done", seconds=150)
    assert [lane["state"] for lane in run["lanes"]] == ["done"] * 64
    assert world.read("plan.md").count("[x]") == 64
    with closing(sqlite3.connect(world.places.state / "journal.db")) as db:
        rows = db.execute("SELECT lane, billed, estimated FROM spending WHERE steps").fetchall()
    for lane in run["lanes"]:
        calls = world.model.of(lane["title"].partition("SCRIPT_")[2])
        served = [sum(call.served[:2]) for call in calls if call.served]
        exact = [billed for name, billed, guess in rows if name == lane["id"] and not guess]
        guessed = [billed for name, billed, guess in rows if name == lane["id"] and guess]
        assert sum(exact + guessed) == lane["billed_tokens"]
        for billed in exact:
            served.remove(billed)  # each is a reply that was served, and none counts twice
        # A reply that a kill kept from opencode's store stays as an estimate.
        assert len(served) <= len(guessed) and lane["estimated"] == bool(guessed)
    assert run["billed_tokens"] == sum(lane["billed_tokens"] for lane in run["lanes"])
