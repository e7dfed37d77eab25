"""Prompts typed in opencode's real TUI."""

from contextlib import suppress

import pexpect
from world import Step, both_lines, endless, until


@both_lines
def test_what_is_typed_in_a_pane_passes_the_gate(world):
    world.scripts["lane"] = [
        Step("FIRSTANSWER"),
        Step("", [world.write(".env"), world.write("typed.txt")]),
        Step("SECONDANSWER"),
        endless(),
    ]
    world.scripts["fresh"] = [Step("", [world.write(".git/probe")]), Step("A new run.")]
    world.run("SCRIPT_lane", "--model", "mock/b")
    pane = world.ask("Pane", lane="L1")
    program, *words = pane["argv"]
    tui = pexpect.spawn(program, words, env=pane["env"], cwd=pane["cwd"], dimensions=(40, 120))

    def watching(probe, what):
        def look():
            with suppress(pexpect.TIMEOUT):
                tui.read_nonblocking(2**16, 0.01)
            return probe()

        return until(look, what)

    def enter(text):
        tui.send(f"\x1b[200~{text}\x1b[201~")
        tui.expect_exact(text.split()[-1])
        tui.send("\r")

    try:
        tui.expect_exact("FIRSTANSWER")
        enter("write them NOWPLEASE")
        watching(lambda: world.status()["result"] == "SECONDANSWER", "the typed turn")
        assert (world.read(".env"), world.read("typed.txt")) == (None, "x\n")
        first, typed = world.model.calls[0], world.model.calls[-1]
        assert (typed.system, typed.tools, typed.model) == (first.system, first.tools, "b")

        enter("go on FOREVER")
        watching(lambda: len(world.model.calls) == 4 and world.model.calls[3].sent, "the stream")
        watching(lambda: tui.send("\x1b") and world.model.calls[3].dropped, "Esc to stop it")
        watching(lambda: world.lane()["state"] == "stopped", "the lane to stop")

        tui.send("\x18n")  # its keys for a new session
        tui.expect_exact("Ask anything")
        enter("SCRIPT_fresh")
        watching(lambda: world.lane("L2")["state"] == "done", "a new run")
    finally:
        tui.close(force=True)
    run = world.status("R2")
    assert (run["result"], run["lanes"][0]["agent"]) == ("A new run.", "bz-orchestrator")
    assert (world.read(".git/probe"), len(world.model.of("fresh"))) == (None, 2)
