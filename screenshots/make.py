"""Remakes the pictures in this folder, by pressing keys in the running demo."""

import os
import sys
import time
from pathlib import Path

import picture

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parent / "tests"))

from cockpit.window import Window  # noqa: E402

PINNED = HERE.parent / ".opencode-bin/2/node_modules/.bin/opencode"
ESC, HOME, LEAVE = "\x1b[27u", "\x1b[H", "\x1d"
WIDE, USUAL, SMALL = (169, 36), (120, 36), (80, 24)


class Camera(Window):
    def shoot(self, name: str, *signs: str) -> None:
        self.sees(*signs)
        settled = time.monotonic() + 0.4
        self.until(lambda: time.monotonic() > settled)
        for private in str(HERE.parent), f"{Path.home()}/", "buzhen-demo-":
            assert private not in self.screen, f"{name} shows {private}"
        rows = (self.emulator.row(y) for y in range(self.size[1]))
        picture.save(rows, HERE / f"{name}.png")
        print(f"{name}.png")

    def step(self, keys: str, *signs: str) -> None:
        self.send(keys)
        self.sees(*signs)


def watch(demo: Camera) -> None:
    demo.sees("L7 tester")
    demo.send("3")
    demo.shoot("board", "2 need you", "class Bucket")
    demo.resize(*USUAL)
    demo.send("v")
    demo.shoot("grid", "┏")
    demo.resize(*SMALL)
    demo.send(f"v{HOME}")
    demo.shoot("small", "tasks done")
    demo.send("i")
    demo.shoot("inbox", "Allow once")
    demo.step("1", "Go on, with more budget")
    demo.resize(*USUAL)
    demo.step("1", "✓ R1")
    demo.send(f"{HOME}Tt")
    demo.shoot("timeline-light", "◆ waiting")
    demo.send("T3\r")
    demo.shoot("pane", "ctrl+p")
    demo.step(f"{LEAVE}{ESC}{HOME}", "Enter open")


def three_keys(demo: Camera) -> None:
    demo.step("r", "At most")
    demo.send("\r")
    demo.shoot("review", "Fix the findings", "Diff +")
    demo.step("p给限流写一份上线说明\r", "Start this plan")
    demo.step("a", "Last review", "At most")
    demo.step("\r", "0 of 3 tasks")
    demo.shoot("plan", "2 of 3 tasks")
    demo.step("cA fixed window, or a token bucket?\r", "Confidence")
    demo.send("z")
    demo.shoot("council", "Seat A ·")


def main() -> None:
    env = {"BUZHEN_OPENCODE": str(PINNED), **os.environ}
    env |= {"TERM": "xterm-256color", "COLORTERM": "truecolor"}
    env.pop("NO_COLOR", None)
    with Camera("demo", cwd=HERE, env=env, size=WIDE) as demo:
        try:
            watch(demo)
            three_keys(demo)
        finally:
            demo.send(f"{LEAVE}{ESC}{ESC}q")
            demo.ended()


if __name__ == "__main__":
    main()
