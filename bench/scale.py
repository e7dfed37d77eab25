"""Each job at its usual size and at ten times that."""

import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial

from world import Step, World, until

from bench.rig import Pty, Row, machine, medians, timed

Job = Callable[[World, int], Callable[[], list[float]]]


def _cockpit_shows(world: World, text: str, keys: bytes = b"", ready: str = "") -> list[float]:
    """Seconds from the start, or from the keys, and the megabytes of cockpit and engine."""
    cockpit = Pty.cockpit(world)
    since = cockpit.shows(ready) and cockpit.send(keys) if keys else cockpit.began
    seconds = cockpit.shows(text, since) - since
    ours = world.find("buzhen_tui") + world.find("buzhen_tui.server")
    memory = sum(process.memory_full_info().pss for process in ours) / 1e6
    cockpit.child.close(force=True)
    world.cli("shutdown")
    return [seconds, memory]


def _history(world: World, lanes: int) -> Callable[[], list[float]]:
    """One real run, copied in the journal under other numbers."""
    world.run("Say hello")
    world.cli("shutdown")
    with closing(sqlite3.connect(world.places.state / "journal.db")) as db, db:
        tables = {
            t: db.execute(f"SELECT * FROM {t}").fetchall()
            for t in ("records", "events", "memos", "spending")
        }
        for n in range(2, lanes + 1):
            for table, rows in tables.items():
                for row in (list(row) for row in rows if row[0] != ""):
                    copy = [_renumbered(value, n) for value in row]
                    copy[0] = None if table == "events" else copy[0]
                    copy[2] = n if table == "records" else copy[2]
                    db.execute(f"INSERT INTO {table} VALUES ({', '.join('?' * len(copy))})", copy)
    return partial(_cockpit_shows, world, f"R{lanes}")


def _renumbered(value: object, n: int) -> object:
    if isinstance(value, bytes):
        return value.replace(b'"R1"', b'"R%d"' % n).replace(b'"L1"', b'"L%d"' % n)
    if isinstance(value, str):
        return value.replace("R1", f"R{n}").replace("L1", f"L{n}")
    return value


def _transcript(world: World, megabytes: int) -> Callable[[], list[float]]:
    page = "A line of a long answer, with `code` and **stress** in it.\n\n" * 1667
    steps = [Step(page, [world.write(f"{n}.txt")]) for n in range(10 * megabytes)]
    world.scripts["*"] = [*steps, Step("The last page.", [world.write("last.txt")])]
    world.run("Talk")
    world.cli("shutdown")
    return partial(_cockpit_shows, world, "The last page.", b"1", "✓ R1")


def _diff(world: World, lines: int) -> Callable[[], list[float]]:
    text = "".join(f"value_{n} = compute({n}, 'text')\n" for n in range(lines))
    world.scripts["*"] = [Step("", [world.write("big.py", text)])]
    world.run("Write")
    return partial(_cockpit_shows, world, "value_3", b"d", "✓ R1")


def _plan(world: World, tasks: int) -> Callable[[], list[float]]:
    needs = (f"  - needs: T{n // 2}\n" * (n > 0) for n in range(tasks))
    text = "".join(f"- [ ] T{n} Task\n  - files: src/{n}.py\n{of}" for n, of in enumerate(needs))
    file = world.put("plan.md", text)
    world.cli("status")
    return lambda: [timed(lambda: world.cli("plan", "--check", file, "--json"))]


def _repository(world: World, files: int) -> Callable[[], list[float]]:
    """From the command to a lane's first write, which waits for the baseline."""
    for n in range(files):
        world.put(f"src/{n // 100}/{n}.py", f"x = {n}\n")
    world.commit()
    world.cli("doctor")

    def first_write() -> list[float]:
        name, began = f"{time.time_ns()}.txt", time.perf_counter()
        world.scripts["*"] = [Step("", [world.write(name)])]
        run = world.start("Write")
        until(lambda: world.read(name))
        seconds = time.perf_counter() - began
        world.wait("done", run)
        time.sleep(2)  # the run's end looks at the tree once more
        return [seconds]

    return first_write


JOBS: list[tuple[str, Job, int, float]] = [
    ("Opening with {:,} lanes of history", _history, 5000, 1.2),
    ("Showing a {} MB transcript", _transcript, 10, 10),
    ("Showing a diff of {:,} lines", _diff, 20_000, 10),
    ("`plan --check` on {:,} tasks", _plan, 2000, 10),
    ("Baseline and first write, {:,} files", _repository, 100_000, 10),
]


def scale() -> Iterator[Row]:
    for what, job, size, target in JOBS:
        found = []
        for amount in (size, size // 10):
            with machine() as world:
                found += medians([job(world, amount)])
        for large, small, unit in zip(*found, ("s", "MB"), strict=False):
            yield Row(what.format(size), large, "a tenth of that", small, unit, target)
