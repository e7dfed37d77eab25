"""Whole jobs: the lanes job, a plan, the gate's cost for a step, and the size of a request."""

import json
import random
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise
from statistics import median
from threading import Semaphore

from world import Step, World, done, until

from bench.rig import MANY_ROUNDS, Floor, Meter, Pty, Row, dispatch, machine, medians
from buzhen_tui.demo.script import Call

Way = Callable[[World, list[str]], object]
STEPS, STRETCH = 100, 10


def _cockpit(world: World, prompts: list[str]) -> object:
    cockpit = Pty.cockpit(world)
    dispatch(world, prompts)
    return cockpit


def _floor(world: World, prompts: list[str]) -> object:
    floor = Floor(world)
    floor.start(prompts)
    return floor


def _tuis(world: World, prompts: list[str]) -> object:
    tuis = []
    for n, prompt in enumerate(prompts):
        world.git("worktree", "add", "-q", str(tree := world.top / f"tree{n}"))
        tuis.append(Pty([world.env["BUZHEN_OPENCODE"], "--prompt", prompt], world, tree))
    return tuis


def _job(way: Way, lanes: int) -> tuple[float, float, float]:
    def script(call: Call) -> Step:
        if not call.tools:
            return Step("A title")
        writes = [("write", {"path": f"{call.script}-{call.turn}.txt", "content": "x\n"})]
        return Step("word ", writes if call.turn < 5 else [], chunks=25, delay=0.02)

    def last_answers() -> list[float]:
        ends = [call.ended for call in world.model.calls if call.turn == 5 and call.ended]
        return ends if len(ends) == lanes else []

    with machine(parallel=lanes) as world:
        world.scripts["*"] = script
        meter, began = Meter(world), time.time()
        running = way(world, [f"SCRIPT_lane{n}" for n in range(lanes)])
        wall = max(until(last_answers, "the last answers", 180)) - began
        assert running and len(list(world.top.glob("*/lane*.txt"))) == 5 * lanes
        return wall, *meter.read()


def lanes() -> Iterator[Row]:
    ours, tuis, floor = medians([partial(_job, way, 8) for way in (_cockpit, _tuis, _floor)])
    for n, (what, unit, times) in enumerate(
        (("wall", "s", 3), ("CPU", "s", 4), ("memory", "MB", 3))
    ):
        yield Row(f"8 lanes, {what}", ours[n], "a TUI for each lane", tuis[n], unit, 1 / times)
    yield Row("8 lanes, wall", ours[0], "the floor", floor[0], "s", 1.2)
    yield Row("8 lanes, CPU", ours[1], "the floor", floor[1], "s")
    yield Row("8 lanes, memory", ours[2], "the floor", floor[2], "MB")


def many() -> Iterator[Row]:
    ours, floor = medians([partial(_job, way, 64) for way in (_cockpit, _floor)])
    yield Row("64 lanes, wall", ours[0], "the floor", floor[0], "s", 1.1)
    yield Row("64 lanes, CPU", ours[1], "the floor", floor[1], "s")


def plan() -> Iterator[Row]:
    chance = random.Random(24)
    seconds = [chance.choice((1, 1.5, 2, 3, 5)) for _ in range(24)]
    waves = [range(first, first + 6) for first in range(0, 24, 6)]
    needs = {n: chance.sample(a, chance.choice((1, 2))) for a, b in pairwise(waves) for n in b}
    in_waves = {n: list(earlier) for earlier, later in pairwise(waves) for n in later}
    finish: list[float] = []
    for n in range(24):
        finish.append(seconds[n] + max((finish[need] for need in needs.get(n, ())), default=0))

    def run(graph: dict[int, list[int]]) -> tuple[float, float]:
        with machine() as world:
            for n in range(24):
                world.scripts[f"t{n}"] = [Step("word ", done().tools, 10, seconds[n] / 10)]
            text = "".join(
                f"- [ ] T{n} SCRIPT_t{n}\n  - files: {n}.txt\n  - verify: true\n"
                + "".join(
                    f"  - needs: {', '.join(f'T{m}' for m in graph[k])}\n" for k in graph if k == n
                )
                for n in range(24)
            )
            world.cli("run", "--plan", world.put("plan.md", text), "--no-review")
            calls = world.model.calls
            return max(call.ended for call in calls) - calls[0].started, len(calls)

    (ours, requests), (waved, _) = medians([partial(run, needs), partial(run, in_waves)])
    yield Row("Plan of 24 tasks", ours, "its critical path", max(finish), "s", 1.1)
    yield Row("Plan of 24 tasks", ours, "the same in waves", waved, "s", 1)
    yield Row("Its model requests", requests, "one for each task", 24, "", 1)


def _steps(tool: str) -> list[float]:
    """Ours and the floor take turns every few steps, since the machine's pace keeps changing."""

    def play(world: World, mine: Semaphore, theirs: Semaphore, call: Call) -> Step:
        if call.turn == STEPS:
            theirs.release()
            return Step("done")
        if call.turn % STRETCH == 0:
            # Or its compiler's threads would do their work in the other's time.
            (server,) = world.find("serve")
            server.suspend()
            theirs.release()
            mine.acquire()
            server.resume()
        calls = {
            "write": world.write(f"{call.turn}.txt"),
            "shell": world.shell(f"echo {call.turn}"),
        }
        return Step("", [calls[tool]])

    with machine() as ours, machine() as floor:
        first, second = Semaphore(0), Semaphore(0)
        ours.scripts["*"] = partial(play, ours, first, second)
        floor.scripts["*"] = partial(play, floor, second, first)
        ours.start("go")
        until(lambda: ours.model.calls)
        second.acquire()  # so that the floor's first request waits for its turn
        running = _floor(floor, ["go"])
        until(lambda: running and len(floor.model.calls) > STEPS)
        return [
            median(b.started - a.started for a, b in pairwise(calls) if a.turn % STRETCH) * 1000
            for calls in (ours.model.calls, floor.model.calls)
        ]


def gate() -> Iterator[Row]:
    for tool, what, target in (
        ("write", "a file tool", 1.15),
        ("shell", "a sandboxed command", 1.6),
    ):
        # The two of a round belong together, so it is the round with the median ratio.
        rounds = sorted((_steps(tool) for _ in range(MANY_ROUNDS)), key=lambda r: r[0] / r[1])
        ours, floor = rounds[MANY_ROUNDS // 2]
        yield Row(f"A step with {what}", ours, "the floor", floor, "ms", target)


def sizes() -> Iterator[Row]:
    with machine() as world:
        stock = Floor(world)
        stock.start(["Say hello"])
        bare = until(lambda: world.model.calls)[0].size / 1000
        world.scripts["*"] = [Step("", [world.reads("README.md")])]
        starts = set()
        for agent, most in (("fixer", 10), ("explorer", 6.5), ("orchestrator", 16)):
            del world.model.calls[:]
            for text in ("Say hello", "Say more"):
                world.run(text, agent=agent)
            starts |= {json.dumps([call.system, call.body["tools"]]) for call in world.model.calls}
            size = world.model.calls[0].size / 1000
            yield Row(f"First request, {agent}", size, "stock opencode", bare, "kB", most / bare)
        yield Row("Different starts in 12 requests", len(starts), "one for each agent", 3, "", 1)
