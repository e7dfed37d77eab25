import asyncio

from buzhen_tui.core.places import Places
from buzhen_tui.core.records import Lane, Run
from buzhen_tui.engine.calls import Calls
from buzhen_tui.engine.engine import Engine
from buzhen_tui.guard.scope import Scope


def test_the_journal_grows_no_faster_than_the_files_that_a_lane_claims(tmp_path):
    async def claim():
        e = Engine(Places(*[tmp_path] * 5), None)
        e.board.add(Run(id="R1", workflow="task", title="", root="/p", started=0, updated=0))
        e.board.add(Lane(id="L1", run="R1", agent="a", model="m/a", title="", mode="write"))
        scope = Scope(tmp_path, tmp_path, tmp_path, "write")
        for n in range(300):
            Calls(e).claim(e.board.lane("L1"), scope, [tmp_path / f"src/{n}.py"])
            e.board.flush()
        return e.journal

    journal = asyncio.run(claim())
    assert journal.query("SELECT sum(length(change)) FROM events")[0][0] < 300 * 50
    assert journal.rows("R1")[1].claimed == tuple(f"src/{n}.py" for n in range(300))
    journal.close()
