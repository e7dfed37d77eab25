"""What an earlier release stored opens whole. Add a dump of each new format; change none."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from world import item, writes

from buzhen_tui.engine.journal import FORMAT


@pytest.mark.parametrize("version", range(1, FORMAT + 1))
def test_a_stored_journal_opens_and_its_waiting_plan_goes_on(world, version):
    dump = (Path(__file__).parent / f"stored/journal-{version}.sql").read_text()
    world.places.state.mkdir(parents=True)
    with closing(sqlite3.connect(world.places.state / "journal.db")) as db:
        db.executescript(dump.replace("PROJECT", str(world.project)))
    world.put("plan.md", item(1, files="a.txt") + item(2, needs="T1", files="b.txt"))
    first, second = world.json("status")["runs"]
    assert (first["result"], first["tokens"], second["state"]) == ("Hello.", 1050, "waiting")
    world.scripts["t2"] = writes(world, "b.txt")
    world.cli("answer", second["inbox"][0]["id"], "allow")
    assert world.wait("done", "R2")["result"]["done"] == 2
    assert {call.script for call in world.model.calls} == {"t2"}
