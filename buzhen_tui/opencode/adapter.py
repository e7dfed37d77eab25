"""What the adapters of both lines share: the server's HTTP, its events and the relay's socket."""

import asyncio
import logging
import os
import re
import signal
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import aiohttp
import msgspec

from buzhen_tui.core.errors import Problem, Refusal
from buzhen_tui.core.models import Model
from buzhen_tui.core.places import Places
from buzhen_tui.core.results import Entry
from buzhen_tui.opencode import tickets
from buzhen_tui.opencode.calls import our_name
from buzhen_tui.opencode.port import Gate, Launch, Letter, Offer, Recap
from buzhen_tui.opencode.program import Started

log = logging.getLogger(__name__)
Json = dict[str, Any]
START_SECONDS = 60
QUIET_SECONDS = 35  # more than two of the event stream's heartbeats
SILENCE_MS = 180_000
MAX_LINE = 2**30
LONE_SURROGATE = re.compile(
    rb"(\\\\|\\ud[89ab]..\\ud[c-f]..)|\\ud[89a-f]..", re.IGNORECASE | re.DOTALL
)
SHELL_TOOL = (
    "Run one bash command and return its output. It ends within `timeout` ms (default 120000), "
    "and so does all that it started: start a server and use it in the same command."
)


class Lost(Problem):
    """The server did not answer."""


def decode(data: bytes) -> Any:
    try:
        return msgspec.json.decode(data)
    except msgspec.DecodeError:
        # JavaScript can cut a character in half, which is not valid JSON text.
        return msgspec.json.decode(LONE_SURROGATE.sub(lambda m: m[1] or rb"\ufffd", data))


def offered(offer: Offer, tool: str) -> bool:
    prefixes = tuple(f"{re.sub(r'[^A-Za-z0-9_-]', '_', server)}_" for server in offer.mcp)
    own = tool.startswith("opencode_")
    return our_name(tool) in offer.tools or (tool.startswith(prefixes) and not own)


class Adapter(ABC):
    """One running server. Methods named `on_*` answer the relay's hooks."""

    events_path: str
    url: str

    def __init__(self, started: Started, places: Places, gate: Gate) -> None:
        self.started, self.places, self.gate = started, places, gate
        self.exited = asyncio.Event()
        self._reported: defaultdict[str, asyncio.Event] = defaultdict(asyncio.Event)
        self._entered: dict[Path, asyncio.Task[None]] = {}
        self._tickets: defaultdict[str, dict[str, str]] = defaultdict(dict)
        self._tasks: set[asyncio.Task[Any]] = set()
        self._relays: list[asyncio.StreamWriter] = []
        self._hearing = asyncio.Event()
        self._http = aiohttp.ClientSession(
            headers={"Authorization": aiohttp.encode_basic_auth("opencode", started.password)},
            connector=aiohttp.TCPConnector(limit=0),
            timeout=aiohttp.ClientTimeout(total=START_SECONDS),
        )

    @abstractmethod
    async def load_relay(self, directory: Path) -> None:
        """Makes opencode load its plugins there. Raises `Problem` where ours failed."""

    @abstractmethod
    def take(self, event: Json) -> None:
        """Tells the gate what one event means."""

    @abstractmethod
    async def models(self) -> tuple[list[Model], str | None]:
        """The live list, and the user's default."""

    @abstractmethod
    async def extras(self) -> tuple[list[str], list[str]]:
        """The names of the user's MCP servers, and of their skills."""

    @abstractmethod
    async def create(self, directory: Path, title: str, model: str, offer: Offer) -> str: ...

    @abstractmethod
    async def prompt(self, session: str, letter: Letter, model: str) -> None: ...

    @abstractmethod
    async def switch(self, session: str, model: str) -> None:
        """From its next request on."""

    @abstractmethod
    async def interrupt(self, session: str) -> None: ...

    @abstractmethod
    async def recap(self, session: str) -> Recap: ...

    @abstractmethod
    async def transcript(self, session: str, last: int) -> list[Entry]: ...

    @abstractmethod
    async def requests(self, sessions: int) -> list[str]:
        """What the user first asked in their own latest sessions in the project."""

    @abstractmethod
    def pane(self, session: str) -> Launch:
        """The whole command line and environment of the TUI on a session."""

    async def open(self) -> None:
        path = self.places.sockets / "gate"
        self._gate = await asyncio.start_unix_server(self._serve, path, limit=MAX_LINE)
        output = asyncio.StreamReader()
        await asyncio.get_running_loop().connect_read_pipe(
            lambda: asyncio.StreamReaderProtocol(output), self.started.process.stdout
        )
        address: asyncio.Future[str | None] = asyncio.Future()
        self.spawn(self._read_output(output, address))
        await asyncio.wait([address], timeout=START_SECONDS)
        if not (url := address.done() and address.result()):
            raise Problem(
                f"{self.started.program} did not start its server. Its own words are at the end "
                f"of {self.places.log}. Check that `opencode` itself starts in this folder."
            )
        self.url = url
        self.spawn(self._follow())
        await self.enter(self.places.project)

    async def enter(self, directory: Path) -> None:
        """Returns once the relay has reported in for that directory."""
        if directory not in self._entered:
            self._entered[directory] = self.spawn(self._enter(directory))
        await asyncio.shield(self._entered[directory])

    async def _enter(self, directory: Path) -> None:
        await self.load_relay(directory)
        try:
            async with asyncio.timeout(5):
                await self._reported[str(directory)].wait()
            async with asyncio.timeout(START_SECONDS):
                await self._hearing.wait()
        except TimeoutError:
            raise self.no_relay("it never reported in") from None

    def no_relay(self, why: str) -> Problem:
        return Problem(
            f"The relay did not load in {self.started.program} ({why}), so no limit would hold "
            "and no prompt was sent. Check that your opencode config and environment allow "
            "plugins, then run `buzhen-tui doctor`."
        )

    async def close(self) -> None:
        for relay in self._relays:
            relay.close()
        self._gate.close()
        process = self.started.process
        assert process.stdin
        process.stdin.close()
        with suppress(TimeoutError):
            await asyncio.wait_for(self.exited.wait(), 3)
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
        await asyncio.to_thread(process.wait)
        for task in self._tasks:
            task.cancel()
        for ticket in self.places.sockets.glob("*.ticket"):
            ticket.unlink()
        await self._http.close()

    def spawn(self, work: Any) -> asyncio.Task[Any]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    async def call(self, method: str, path: str, body: Any = None, **query: str) -> Any:
        try:
            async with self._http.request(method, self.url + path, json=body, params=query) as got:
                data = await got.read()
        except (aiohttp.ClientError, TimeoutError, RuntimeError) as error:
            raise Lost(f"opencode did not answer ({type(error).__name__}).") from None
        if not got.ok:
            said = data.decode(errors="replace")[:400]
            raise Problem(f"opencode answered {method} {path} with {got.status}: {said}")
        return decode(data) if data else None

    def allow_command(self, session: str, call: str, command: str, launch: Launch) -> None:
        self._tickets[session][call] = tickets.clause(command, launch.argv, launch.env)
        tickets.issue(self.places, session, list(self._tickets[session].values()))

    def revoke(self, session: str, call: str | None = None) -> None:
        """Withdraws one command's ticket, or all of the session's."""
        held = self._tickets.pop(session, {})
        if left := {key: clause for key, clause in held.items() if call not in (key, None)}:
            self._tickets[session] = left
        if len(left) < len(held):
            tickets.issue(self.places, session, list(left.values()))

    def tui_env(self) -> dict[str, str]:
        """A proxy must not see the password on its way to loopback."""
        env = self.started.env
        direct = ",".join(filter(None, [env.get("NO_PROXY") or env.get("no_proxy"), "127.0.0.1"]))
        return env | {"NO_PROXY": direct, "no_proxy": direct, "OPENCODE_DISABLE_AUTOUPDATE": "1"}

    async def on_hello(self, directory: str) -> Json:
        self._reported[directory].set()
        return {"tools": self.gate.tools(), "silence": SILENCE_MS}

    async def on_run(self, session: str, tool: str, input: Any) -> str:
        return await self.gate.run(session, tool, input)

    async def _read_output(
        self, output: asyncio.StreamReader, address: asyncio.Future[str | None]
    ) -> None:
        while data := await output.read(2**16):
            if not address.done() and (found := re.search(rb"http://[\d.]+:\d+", data)):
                address.set_result(found[0].decode())
        if not address.done():
            address.set_result(None)
        self.exited.set()

    async def _follow(self) -> None:
        timeout = aiohttp.ClientTimeout(sock_read=QUIET_SECONDS)
        while not self.exited.is_set():
            with suppress(aiohttp.ClientError, TimeoutError):
                async with self._http.get(self.url + self.events_path, timeout=timeout) as stream:
                    stream.raise_for_status()
                    if self._hearing.is_set():
                        self.gate.stale(False)
                    self._hearing.set()
                    await self._read_events(stream.content)
            self.gate.stale(True)
            await asyncio.sleep(0.2)

    async def _read_events(self, content: aiohttp.StreamReader) -> None:
        pending = bytearray()
        async for data in content.iter_any():
            pending += data
            if b"\n" in data:
                *lines, pending = pending.split(b"\n")
                for line in lines:
                    if line.startswith(b"data:"):
                        try:
                            self.take(decode(bytes(line[5:])))
                        except Exception:
                            log.exception("an event could not be read")

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._relays.append(writer)
        with suppress(ConnectionError, asyncio.IncompleteReadError, asyncio.CancelledError):
            while True:
                number, hook, body = decode(await reader.readuntil())
                self.spawn(self._answer(writer, number, getattr(self, f"on_{hook}"), body))
        writer.close()

    async def _answer(
        self,
        writer: asyncio.StreamWriter,
        number: int,
        hook: Callable[..., Awaitable[Any]],
        body: Json,
    ) -> None:
        answer = refusal = None
        try:
            answer = await hook(**body)
        except (Refusal, Problem) as error:
            refusal = str(error)
        except Exception:
            log.exception("the gate failed")
            refusal = "The gate could not judge this, so it did not run."
        if not writer.is_closing():
            writer.write(msgspec.json.encode((number, answer, refusal)) + b"\n")
