"""A connection to the engine."""

import asyncio
import itertools
import os
import socket
from collections.abc import AsyncIterator
from typing import TypeVar, cast

import msgspec

from buzhen_tui.api.messages import MAX_LINE, Greeting, Hello, Request, Update
from buzhen_tui.core.errors import Problem

T = TypeVar("T")
_FRAME = msgspec.json.Decoder(tuple[int, str, msgspec.Raw])


class Gone(Problem):
    def __init__(self) -> None:
        super().__init__(
            "The engine has ended. Nothing runs without it; `buzhen-tui resume` goes on, "
            "and `buzhen-tui doctor` shows where its log is."
        )


def _sendable(text: str) -> str:
    return os.fsencode(text).decode(errors="replace")


class Client:
    """Requests may overlap. `ask` raises `Problem` with the engine's words, or `Gone`."""

    greeting: Greeting

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._writer = writer
        self._numbers = itertools.count(1)
        self._replies: dict[int, asyncio.Future[msgspec.Raw]] = {}
        self._updates: asyncio.Queue[Update | None] = asyncio.Queue()
        self._reading = asyncio.create_task(self._read(reader))

    @classmethod
    async def over(cls, line: socket.socket) -> "Client":
        """`line` comes from `launch.reach` or `launch.dial`."""
        client = cls(*await asyncio.open_unix_connection(sock=line, limit=MAX_LINE))
        env = {_sendable(name): _sendable(value) for name, value in os.environ.items()}
        client.greeting = await client.ask(Hello(env))
        return client

    async def ask(self, request: Request[T]) -> T:
        if self._reading.done():
            raise Gone
        number = next(self._numbers)
        reply = self._replies[number] = asyncio.get_running_loop().create_future()
        self._writer.write(msgspec.json.encode((number, request)) + b"\n")
        return cast(T, msgspec.json.decode(await reply, type=request.reply_type()))

    async def updates(self) -> AsyncIterator[Update]:
        """What follows a `Watch`. It ends when the engine does."""
        while update := await self._updates.get():
            yield update

    def close(self) -> None:
        self._writer.close()

    async def _read(self, reader: asyncio.StreamReader) -> None:
        try:
            while True:
                self._take(*_FRAME.decode(await reader.readuntil()))
        except (asyncio.IncompleteReadError, ConnectionError):
            pass
        finally:
            self._updates.put_nowait(None)
            for reply in self._replies.values():
                if not reply.done():
                    reply.set_exception(Gone())

    def _take(self, number: int, kind: str, value: msgspec.Raw) -> None:
        if kind == "update":
            self._updates.put_nowait(msgspec.json.decode(value, type=Update))
        elif (reply := self._replies.pop(number)).cancelled():
            pass
        elif kind == "problem":
            reply.set_exception(Problem(msgspec.json.decode(value, type=str)))
        else:
            reply.set_result(value)
