"""Prompts typed in opencode's real TUI."""

from contextlib import suppress

import pexpect
from world import Step, both_lines, endless, until

from buzhen_tui.cockpit.pane.emulator import Emulator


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
    screen = Emulator(120, 40, dark=True)

    def watching(probe, what):
        def look():
            with suppress(pexpect.TIMEOUT):
                screen.feed(tui.read_nonblocking(2**16, 0.01))
                while True:
                    screen.feed(tui.read_nonblocking(2**16, 0))
            if replies := screen.outgoing():
                tui.send(replies)
            return probe()

        return until(look, what)

    def enter(text):
        tui.send(f"\x1b[200~{text}\x1b[201~")
        watching(lambda: text in screen.text(), "the typed text")
        tui.send("\r")

    try:
        watching(lambda: "FIRSTANSWER" in screen.text(), "the TUI")
        enter("write them NOWPLEASE")
        watching(lambda: world.status()["result"] == "SECONDANSWER", "the typed turn")
        assert (world.read(".env"), world.read("typed.txt")) == (None, "x\n")
        first, typed = world.model.calls[0], world.model.calls[-1]
        assert (typed.system, typed.tools, typed.model) == (first.system, first.tools, "b")

        enter("go on FOREVER")
        watching(lambda: len(world.model.calls) == 4 and world.model.calls[3].sent, "the stream")
        watching(lambda: tui.send("\x1b") and world.model.calls[3].dropped, "Esc to stop it")
        watching(lambda: world.lane()["state"] == "stopped", "the lane to stop")

        # Its keys for a new session, again if they came right behind an Esc.
        watching(lambda: "Ask anything" in screen.text() or not tui.send("\x18n"), "a new session")
        enter("SCRIPT_fresh")
        watching(lambda: world.lane("L2")["state"] == "done", "a new run")
    finally:
        tui.close(force=True)
    run = world.status("R2")
    assert (run["result"], run["lanes"][0]["agent"]) == ("A new run.", "bz-orchestrator")
    assert (world.read(".git/probe"), len(world.model.of("fresh"))) == (None, 2)
