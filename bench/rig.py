"""What the jobs share: a warmed world, programs in ptys, a bare server, and a meter."""

import asyncio
import json
import os
import re
import select
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import aiohttp
import pexpect
import psutil
from world import COMMAND, World, until

ROUNDS = 3
MANY_ROUNDS = 9  # for a job of milliseconds, in which one process differs much from the next
ANSWERS = {
    b"\x1b]10;?": b"\x1b]10;rgb:ffff/ffff/ffff\x07",
    b"\x1b]11;?": b"\x1b]11;rgb:0000/0000/0000\x07",
    b"\x1b[c": b"\x1b[?62;22c",
    b"\x1b[6n": b"\x1b[1;1R",
}
ESCAPES = re.compile(rb"\x1b\[[0-?]*[ -/]*[@-~]")
NO_LIMITS = {"lane": {"tokens": 10**9, "steps": 10**6}, "run": {"tokens": 10**9, "cost": None}}


class Row(NamedTuple):
    """`target` bounds ours / baseline from above."""

    what: str
    ours: float
    against: str
    baseline: float
    unit: str
    target: float | None = None


def medians(
    jobs: Sequence[Callable[[], Sequence[float]]], times: int = ROUNDS
) -> list[list[float]]:
    """The jobs take turns, so that a slow minute of the machine hits them alike."""
    rounds = [[job() for job in jobs] for _ in range(times)]
    return [list(map(median, zip(*runs, strict=True))) for runs in zip(*rounds, strict=True)]


@contextmanager
def machine(**settings: Any) -> Iterator[World]:
    """Nothing is running in it, and opencode has been started there once before."""
    with tempfile.TemporaryDirectory() as folder:
        world = World(Path(folder).resolve())
        world.settings(**NO_LIMITS, **settings)
        try:
            world.cli("doctor")
            world.cli("shutdown")
            until(lambda: not world.processes())
            yield world
        finally:
            for process in world.processes():
                with suppress(psutil.NoSuchProcess):
                    process.kill()
            world.close()


class Pty:
    """A program in a terminal that costs next to nothing: it answers queries and draws nothing."""

    def __init__(self, argv: Sequence[str], world: World, cwd: Path | None = None) -> None:
        self.began = time.time()
        self.child = pexpect.spawn(
            argv[0], list(argv[1:]), cwd=cwd or world.project, env=world.env, dimensions=(50, 200)
        )
        self.chunks: list[tuple[float, bytes]] = []
        threading.Thread(target=self._drain, daemon=True).start()

    @classmethod
    def cockpit(cls, world: World) -> "Pty":
        return cls(COMMAND, world)

    def _drain(self) -> None:
        with suppress(OSError, ValueError):
            while select.select([self.child.child_fd], [], [])[0]:
                data = os.read(self.child.child_fd, 2**16)
                self.chunks.append((time.time(), data))
                self.send(b"".join(answer for query, answer in ANSWERS.items() if query in data))

    def send(self, keys: bytes) -> float:
        now = time.time()
        os.write(self.child.child_fd, keys)
        return now

    def shows(self, text: str, since: float = 0) -> float:
        """When the text was first written after that time."""

        def seen() -> float | None:
            tail = b""
            for at, data in [chunk for chunk in self.chunks if chunk[0] >= since]:
                if text.encode() in (tail := ESCAPES.sub(b"", tail[-200:] + data)):
                    return at
            return None

        return float(until(seen, repr(text)))


class Meter:
    """CPU seconds and peak PSS of all that a world runs. The scripted model is not among it."""

    def __init__(self, world: World) -> None:
        self.world, self.peak = world, 0.0
        self._over = threading.Event()
        threading.Thread(target=self._sample, daemon=True).start()

    def _sample(self) -> None:
        while not self._over.wait(0.5):
            self._weigh()

    def _weigh(self) -> None:
        total = 0
        for process in self.world.processes():
            with suppress(psutil.Error):
                total += process.memory_full_info().pss
        self.peak = max(self.peak, total / 1e6)

    def read(self) -> tuple[float, float]:
        self._over.set()
        used = cpu(self.world.processes())
        self._weigh()
        return used, self.peak


def cpu(processes: Sequence[psutil.Process]) -> float:
    """With their children that have ended."""
    total = 0.0
    for process in processes:
        with suppress(psutil.Error):
            total += sum(process.cpu_times()[:4])
    return total


class Floor:
    """One bare opencode server, driven by its API, with snapshots off."""

    def __init__(self, world: World) -> None:
        self.world = world
        config = {"snapshot": False}
        env = {"OPENCODE_SERVER_PASSWORD": "bench", "OPENCODE_CONFIG_CONTENT": json.dumps(config)}
        self.process = subprocess.Popen(
            [world.env["BUZHEN_OPENCODE"], "serve", "--stdio", "--port", "0"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            cwd=world.project,
            env=world.env | env,
        )
        assert self.process.stdout
        self.url = json.loads(self.process.stdout.readline())["url"]

    def post(self, calls: Sequence[tuple[str, Any]]) -> list[Any]:
        async def one(http: aiohttp.ClientSession, path: str, body: Any) -> Any:
            async with http.post(f"{self.url}/api/session{path}", json=body) as reply:
                return await reply.json()

        async def together() -> list[Any]:
            headers = {"Authorization": aiohttp.encode_basic_auth("opencode", "bench")}
            async with aiohttp.ClientSession(headers=headers) as http:
                return await asyncio.gather(*(one(http, *call) for call in calls))

        return asyncio.run(together())

    def start(self, prompts: Sequence[str]) -> list[str]:
        new = {"title": "Lane", "location": {"directory": str(self.world.project)}}
        sessions = [made["data"]["id"] for made in self.post([("", new)] * len(prompts))]
        self.post([(f"/{s}/prompt", {"text": p}) for s, p in zip(sessions, prompts, strict=True)])
        return sessions


def dispatch(world: World, prompts: Sequence[str]) -> None:
    """What the cockpit's `n` sends, once for each prompt, to the engine that the cockpit starts."""
    until(world.places.socket.exists)
    options = {"agent": "fixer", "detach": True}
    asks = [{"type": "Hello", "env": world.env}]
    asks += [{"type": "Start", "workflow": "task", "text": p, "options": options} for p in prompts]
    with world.dial() as line, line.makefile("rb") as replies:
        line.sendall("".join(f"{json.dumps([n, ask])}\n" for n, ask in enumerate(asks, 1)).encode())
        for _ in asks:
            assert (reply := json.loads(replies.readline()))[1] == "reply", reply


def timed(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began
