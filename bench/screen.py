"""How fast the cockpit and the command line react, and what they cost at rest."""

import subprocess
import sys
import time
from collections.abc import Iterator
from statistics import quantiles

from world import World, endless, until

from bench.rig import MANY_ROUNDS, Floor, Pty, Row, cpu, dispatch, machine, medians, timed

EMPTY_APP = """
from textual.app import App
from textual.widgets import Static
class Empty(App):
    def compose(self):
        yield Static("布阵")
Empty().run()
"""


def _streaming(world: World, lanes: int) -> None:
    until(lambda: sum(call.sent > 10 for call in world.model.calls) == lanes, "every stream")


def latency() -> Iterator[Row]:
    """From the journal's time for a lane's stop until its row says so on the terminal."""

    def measure() -> list[float]:
        with machine(parallel=64) as world:
            world.scripts["*"] = lambda call: endless()
            plan = "".join(f"- [ ] T{n} Stream\n  - files: {n}\n" for n in range(64))
            world.cli("run", "--plan", world.put("plan.md", plan), "--detach")
            cockpit, delays = Pty.cockpit(world), []
            _streaming(world, 64)
            cockpit.shows("L12")
            for n in range(40):
                lane, asked = f"L{n % 10 + 2}", time.time()
                world.ask("Stop", id=lane)
                shown = cockpit.shows("stopped by you", asked)
                spans = world.ask("Timeline", run="R1")
                moved = max(span["start"] for span in spans if span["state"] == "stopped")
                delays.append((shown - moved) * 1000)
                calls = len(world.model.calls)
                world.ask("Resume", id=lane)
                until(lambda n=calls: len(world.model.calls) > n and world.model.calls[n].sent > 10)
            return [quantiles(delays, n=20)[-1]]

    ((ours,),) = medians([measure])
    yield Row("State to screen, p95, 64 lanes", ours, "a 100 ms poll", 100, "ms", 0.5)


def stop() -> Iterator[Row]:
    prompts = ["Stream"] * 8

    def dropped(world: World, since: float) -> list[float]:
        until(lambda: all(call.ended for call in world.model.calls))
        time.sleep(1)  # time for a request that must not come
        return [
            (max(call.ended for call in world.model.calls) - since) * 1000,
            len(world.model.calls),
        ]

    def by_key() -> list[float]:
        with machine() as world:
            world.scripts["*"] = lambda call: endless()
            cockpit = Pty.cockpit(world)
            dispatch(world, prompts)
            _streaming(world, 8)
            cockpit.shows("L8")
            time.sleep(1)
            return dropped(world, cockpit.send(b"S"))

    def by_api() -> list[float]:
        with machine() as world:
            world.scripts["*"] = lambda call: endless()
            sessions = (floor := Floor(world)).start(prompts)
            _streaming(world, 8)
            time.sleep(1)
            since = time.time()
            floor.post([(f"/{session}/interrupt", {}) for session in sessions])
            return dropped(world, since)

    ours, floor = medians([by_key, by_api])
    yield Row("Stop key to the last stream, 8 lanes", ours[0], "the bare API", floor[0], "ms", 2)
    yield Row("Requests, then and before", ours[1], "one for each lane", 8, "", 1)


def start() -> Iterator[Row]:
    def paint(ours: bool) -> list[float]:
        with machine() as world:
            pty = Pty.cockpit(world) if ours else Pty([sys.executable, "-c", EMPTY_APP], world)
            return [(pty.shows("布阵") - pty.began) * 1000]

    (ours,), (empty,) = medians([lambda: paint(True), lambda: paint(False)], MANY_ROUNDS)
    yield Row("First paint", ours, "an empty Textual app", empty, "ms", 1.5)
    with machine() as world:
        world.run("Say hello")
        bare = [sys.executable, "-c", "import asyncio"]
        jobs = (
            lambda: world.cli("status"),
            lambda: subprocess.run(bare, env=world.env, check=True),
        )
        (ours,), (python,) = medians(
            [lambda job=job: [timed(job) * 1000] for job in jobs], MANY_ROUNDS
        )
        yield Row("`status`", ours, "`import asyncio`", python, "ms", 3)
        cold = medians([lambda: [world.cli("shutdown") and timed(jobs[0]) * 1000]])[0][0]
        yield Row("`status`, starting the engine", cold, "`import asyncio`", python, "ms")


def idle() -> Iterator[Row]:
    with machine() as world:
        cockpit = Pty.cockpit(world)
        dispatch(world, ["Say hello"] * 8)
        cockpit.shows("✓ R8")
        time.sleep(3)
        ours = world.find("buzhen_tui") + world.find("buzhen_tui.server")
        before = cpu(ours)
        time.sleep(10)
        yield Row("Idle cockpit and engine", (cpu(ours) - before) * 10, "one core", 100, "%", 0.01)


def panes() -> Iterator[Row]:
    """The cockpit's own share of a core, with four streaming lanes side by side."""

    def share(live: bool) -> list[float]:
        with machine(panes=live) as world:
            world.scripts["*"] = lambda call: endless()
            cockpit = Pty.cockpit(world)
            dispatch(world, ["Stream"] * 4)
            cockpit.shows("L4")
            _streaming(world, 4)
            cockpit.shows("ctrl+p" if live else "and on", cockpit.send(b"v"))
            time.sleep(4)
            before = cpu(ours := world.find("buzhen_tui"))
            time.sleep(4)
            return [(cpu(ours) - before) * 25]

    (live,), (native,) = medians([lambda: share(True), lambda: share(False)])
    yield Row("Cockpit's CPU, four live panes", live, "four transcripts", native, "%")
