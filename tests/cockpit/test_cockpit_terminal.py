"""The real cockpit in a real terminal, with opencode's real TUI in its pane."""

import fcntl
import os
import struct
import termios
from base64 import b64encode

from cockpit.window import Window
from rich.cells import cell_len
from world import endless

from buzhen_tui.demo.script import Step

PASTE = "\n".join(f"{n}: assert A != B && touch ran-{n}" for n in range(12))
CHINESE = "修复登录页面的限流逻辑，并补充一段很长很长的中文标题用来对齐各列"
LEAVE, F9 = "\x1d", "\x1b[20~"


def window(world, size=(120, 40)):
    return Window(cwd=world.project, env=world.env, size=size)


def test_pastes_and_split_chinese_reach_the_model_exactly(world):
    world.scripts["*"] = lambda call: Step(f"Reply {len(world.model.calls)}.")

    def last_said():
        return world.model.calls[-1].said("user")[-1]

    def dribble(text):
        for byte in text.encode():
            cockpit.send(bytes([byte]))
            cockpit.read() if byte % 8 == 0 else None

    with window(world, (101, 40)) as cockpit:
        cockpit.sees("No lanes yet")
        dribble(f"n{CHINESE}\r")
        cockpit.sees("Reply 1.", "✓ R1")
        assert last_said().endswith(CHINESE)
        rows = [row for row in cockpit.screen.splitlines()[2:5] if "修复" in row]
        assert len({cell_len(row[: row.rindex("$")]) for row in rows}) == 1 < len(rows)

        y = 1 + cockpit.screen.splitlines().index(" Reply 1.")
        cockpit.send(f"\x1b[<0;2;{y}M\x1b[<32;6;{y}M\x1b[<0;6;{y}m")
        cockpit.until(lambda: len({part.style for part in cockpit.emulator.row(y - 1)}) > 2)
        cockpit.send("y")
        cockpit.until(lambda: b"\x1b]52;c;" + b64encode(b"Reply") in cockpit.output, "the copy")

        cockpit.send("m")
        cockpit.paste(PASTE)
        cockpit.send("\r")
        cockpit.sees("Reply 2.")
        assert last_said() == PASTE

        cockpit.send("\r")
        cockpit.sees("F12 leave", "ctrl+p")
        cockpit.paste(PASTE)
        cockpit.sees("Pasted")
        cockpit.send("\r")
        cockpit.sees("Reply 3.")
        assert last_said().strip() == PASTE

        dribble(CHINESE[:6] + "OK")
        cockpit.sees(CHINESE[:6] + "OK")
        cockpit.send("\r")
        cockpit.sees("Reply 4.")
        assert last_said() == CHINESE[:6] + "OK"
        assert len(world.model.calls) == 4
        assert not list(world.project.glob("ran-*"))

        cockpit.until(lambda: world.status()["state"] == "done")
        cockpit.send(LEAVE)
        cockpit.sees("Enter pane")
        cockpit.until(lambda: b"\x1b]9;buzhen-tui: R1" in cockpit.output, "a notification")
        cockpit.send("q")
        assert cockpit.ended() == 0
    assert not world.find("--server")


def size_of(process):
    tty = os.open(process.terminal(), os.O_RDONLY | os.O_NOCTTY)
    try:
        rows, columns = struct.unpack("HH", fcntl.ioctl(tty, termios.TIOCGWINSZ, bytes(4 * 2))[:4])
    finally:
        os.close(tty)
    return columns, rows


def test_a_streaming_pane_is_resized_and_f9_stops_it(world):
    world.scripts["*"] = [endless()]
    world.start("Talk")
    with window(world) as cockpit:
        cockpit.sees("L1 fixer")
        cockpit.send("1\r")
        cockpit.sees("F12 leave", "ctrl+p")
        pane = world.find("--server")[0]
        first = size_of(pane)
        for width, height in (200, 50), (80, 24), (20, 5), (120, 40):
            cockpit.resize(width, height)
            cockpit.until(lambda width=width: size_of(pane)[0] == width, f"{width} columns")
        cockpit.until(lambda: size_of(pane) == first, "the first size")
        cockpit.sees("ctrl+p", "and on")
        cockpit.send(F9)
        cockpit.sees("Stopped L1")
        cockpit.until(lambda: world.model.calls[0].dropped, "the stream drop")
        assert pane.is_running()
