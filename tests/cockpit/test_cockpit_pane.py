"""Panes, on a small program that shows the bytes it gets."""

import sys

import psutil
from cockpit.driving import sitting, story
from cockpit.standin import StandIn
from textual import events

from buzhen_tui.api import messages as m
from buzhen_tui.cockpit.pane.emulator import Emulator
from buzhen_tui.core.errors import Problem

ECHO = r"""
import os, sys, tty
tty.setraw(0)
os.write(1, b"\x1b[?2004h\x1b[?1000h\x1b[?1006hon " + sys.argv[1].encode() + b": ")
while b"\x03" not in (got := os.read(0, 4096)):
    os.write(1, repr(got)[2:-1].encode())
"""


def engine(**replies):
    def pane(request):
        return m.Command([sys.executable, "-c", ECHO, request.lane], {}, "/")

    return StandIn(replies={m.Pane: pane, **{getattr(m, k): v for k, v in replies.items()}})


def test_a_character_split_across_reads_is_drawn_whole():
    emulator = Emulator(9, 2, dark=True)
    for byte in "布阵 ok".encode():
        emulator.feed(bytes([byte]))
    row = emulator.row(0)
    assert (row.text, row.cell_length) == ("布阵 ok  ", 9)


def test_a_paste_cannot_close_its_own_brackets():
    emulator = Emulator(80, 24, dark=True)
    emulator.feed(b"\x1b[?2004h")
    emulator.paste("a\x1b[201~!rm")
    assert emulator.outgoing() == b"\x1b[200~a!rm\x1b[201~"


@story
async def test_every_key_reaches_the_pane_but_those_on_its_border():
    stand_in = engine()
    async with sitting(stand_in.cockpit()) as user:
        user.press("2", "enter")
        await user.sees("on L4:", "Ctrl+] or F12 leave")
        user.press("q", "S", "/", "ctrl+z", "ctrl+p", "tab", "up", "shift+tab", "escape", "enter")
        await user.sees(r"qS/\x10\t\x1b[A\x1b[Z\x1b\r")
        view = user.app.deck.detail.view
        await user.pilot.click(view, offset=(4, 2))
        await user.sees(r"\x1b[<0;5;3M\x1b[<0;5;3m")
        view.post_message(events.MouseScrollUp(view, 1, 1, 0, 0, 0, False, False, False))
        await user.sees(r"\x1b[<64;2;2M")
        assert not stand_in.sent(m.Stop)
        user.press("f9")
        await user.sees("Stopped L4")
        user.press("ctrl+right_square_bracket")
        await user.sees("Enter pane")


@story
async def test_what_is_typed_while_it_starts_arrives_as_a_paste_and_is_not_sent():
    async with sitting(engine().cockpit()) as user:
        user.press("2", "enter", *"!ls", "enter")
        await user.sees(r"on L4: \x1b[200~!ls\x1b[201~ ")


@story
async def test_four_panes_stay_open_and_none_outlives_the_cockpit():
    async with sitting(engine().cockpit(), (200, 50)) as user:
        pids = []
        for digit in "12345":
            user.press(digit, "enter")
            await user.sees(f"on L{int(digit) + 2}:")
            pids.append(user.app.deck.entered.child.process.pid)
            user.press("f12")
        await user.until(lambda: not psutil.pid_exists(pids[0]), "the first pane end")
        user.press("v")
        await user.sees("on L4:", "on L5:", "on L6:", "on L7:")
        user.press("enter", "x")
        await user.sees("on L7: x")
        user.press("ctrl+c")
        await user.sees_no("on L7:")
        await user.sees("Enter pane")
    assert not any(map(psutil.pid_exists, pids))


@story
async def test_the_grid_opens_panes_when_the_settings_say_so():
    async with sitting(engine(Preferences=m.Looks({}, True, None, False)).cockpit()) as user:
        user.press("v")
        await user.sees("on L4:", "on L5:", "on L6:", "on L7:")
        assert len(user.app.deck.pool.terminals) == 4


@story
async def test_a_pane_that_cannot_start_says_why_and_gives_the_keys_back():
    for reply, words in [
        (Problem("L4 has no session yet."), "no session yet"),
        (m.Command(["/no/such/opencode"], {}, "/"), "The pane could not start"),
    ]:
        async with sitting(engine(Pane=reply).cockpit()) as user:
            user.press("2", "enter")
            await user.sees(words, "Enter pane")
