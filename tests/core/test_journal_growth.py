from buzhen_tui.core.records import Lane
from buzhen_tui.engine.board import Board
from buzhen_tui.engine.journal import Journal


def test_the_log_grows_with_the_files_that_a_lane_claims(tmp_path):
    board = Board(journal := Journal(tmp_path / "journal.db"))
    lane = board.add(Lane(id="L1", run="R1", agent="a", model="m/a", title="t", mode="write"))
    for n in range(500):
        lane = board.change(lane, claimed=(*lane.claimed, f"src/{n:03}.py"))
    assert journal.query("SELECT sum(length(change)) FROM events")[0][0] < 500 * 50
    assert journal.rows("R1") == [lane]
    journal.close()
