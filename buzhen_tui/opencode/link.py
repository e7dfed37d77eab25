"""The two ways to a running server: its HTTP API, and the socket on which its relay asks."""

import asyncio
import logging
import re
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from pathlib import Path
from typing import Any

import aiohttp
import msgspec

from buzhen_tui.core.errors import Problem, Refusal

log = logging.getLogger(__name__)
Json = dict[str, Any]
Hook = Callable[..., Awaitable[Any]]
PATIENCE = 60  # seconds
MAX_LINE = 2**30
LONE_SURROGATE = re.compile(
    rb"(\\\\|\\ud[89ab]..\\ud[c-f]..)|\\ud[89a-f]..", re.IGNORECASE | re.DOTALL
)


class Lost(Problem):
    """The server did not answer."""


def decode(data: bytes) -> Any:
    try:
        return msgspec.json.decode(data)
    except msgspec.DecodeError:
        # JavaScript can cut a character in half, which is not valid JSON text.
        return msgspec.json.decode(LONE_SURROGATE.sub(lambda m: m[1] or rb"\ufffd", data))


class Link:
    url: str

    def __init__(self, password: str, hooks: Callable[[str], Hook]) -> None:
        self._hooks = hooks
        self._tasks: set[asyncio.Task[Any]] = set()
        self._relays: list[asyncio.StreamWriter] = []
        self.http = aiohttp.ClientSession(
            headers={"Authorization": aiohttp.encode_basic_auth("opencode", password)},
            connector=aiohttp.TCPConnector(limit=0),
        )

    async def listen(self, path: Path) -> None:
        self._socket = await asyncio.start_unix_server(self._serve, path, limit=MAX_LINE)

    def hang_up(self) -> None:
        """From here on, the relay lets nothing through."""
        for relay in self._relays:
            relay.close()
        self._socket.close()

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await self.http.close()

    def spawn(self, work: Coroutine[Any, Any, Any]) -> asyncio.Task[Any]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    async def call(
        self,
        method: str,
        path: str,
        body: Any = None,
        query: dict[str, str] | None = None,
        seconds: float | None = PATIENCE,
    ) -> Any:
        timeout = aiohttp.ClientTimeout(total=seconds)
        try:
            async with self.http.request(
                method, self.url + path, json=body, params=query, timeout=timeout
            ) as got:
                data = await got.read()
        except (aiohttp.ClientError, TimeoutError, RuntimeError) as error:
            raise Lost(f"opencode did not answer ({type(error).__name__}).") from None
        if not got.ok:
            said = data.decode(errors="replace")[:400]
            raise Problem(f"opencode answered {method} {path} with {got.status}: {said}")
        return decode(data) if data else None

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._relays.append(writer)
        with suppress(ConnectionError, asyncio.IncompleteReadError, asyncio.CancelledError):
            while True:
                number, hook, body = decode(await reader.readuntil())
                self.spawn(self._answer(writer, number, self._hooks(hook), body))
        writer.close()

    async def _answer(
        self, writer: asyncio.StreamWriter, number: int | None, hook: Hook, body: Json
    ) -> None:
        """What the relay only tells has no number, and gets no answer."""
        answer = refusal = None
        try:
            answer = await hook(**body)
        except (Refusal, Problem) as error:
            refusal = str(error)
        except Exception:
            log.exception("the gate failed")
            refusal = "The gate could not judge this, so it did not run."
        if number and not writer.is_closing():
            writer.write(msgspec.json.encode((number, answer, refusal)) + b"\n")
