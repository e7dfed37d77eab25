"""The cockpit's connection to the engine, made again whenever it ends."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Protocol, TypeVar

import msgspec

from buzhen_tui import __version__
from buzhen_tui.api.client import Client, Gone
from buzhen_tui.api.messages import Greeting, Request, Shutdown, Update, Watch
from buzhen_tui.core.errors import Problem

T = TypeVar("T")
Connect = Callable[[], Awaitable[Client]]
_FIRST_WAIT, _LONGEST_WAIT = 0.1, 30


class Listener(Protocol):
    async def wants_restart(self, greeting: Greeting) -> bool: ...
    def connected(self, snapshot: Update) -> None: ...
    def heard(self, update: Update) -> None: ...
    def lost(self, why: str) -> None: ...


class Link:
    def __init__(self, connect: Connect) -> None:
        self._connect = connect
        self._client: Client | None = None
        self._up = asyncio.Event()

    async def ask(self, request: Request[T]) -> T:
        """Waits while the engine is being started. Where that keeps failing, it fails at once."""
        await self._up.wait()
        if self._client is None:
            raise Gone
        return await self._client.ask(request)

    async def keep(self, listener: Listener) -> None:
        loop, wait = asyncio.get_running_loop(), 0.0
        while True:
            began = loop.time()
            try:
                await self._follow(listener)
                listener.lost("The engine has ended.")
            except Gone:
                listener.lost("The engine ended as it started.")
            except (Problem, OSError, msgspec.DecodeError) as error:
                listener.lost(f"The engine cannot be reached: {error}")
            # An engine that keeps dying is started less and less often.
            lasted = loop.time() - began > _LONGEST_WAIT
            wait = _FIRST_WAIT if lasted else min(wait * 3 + _FIRST_WAIT, _LONGEST_WAIT)
            if wait > _FIRST_WAIT:
                self._up.set()
            await asyncio.sleep(wait)
            self._up.clear()

    async def _follow(self, listener: Listener) -> None:
        client = await self._connect()
        try:
            greeting = client.greeting
            stale = greeting.version != __version__ or not greeting.same_keys
            if stale and await listener.wants_restart(greeting):
                await _shut_down(client)
                client = await self._connect()
            snapshot = await client.ask(Watch(attending=True, cockpit=True))
            self._client = client
            self._up.set()
            listener.connected(snapshot)
            async for update in client.updates():
                listener.heard(update)
        finally:
            self._client = None
            self._up.clear()
            client.close()


async def _shut_down(client: Client) -> None:
    await client.ask(Shutdown())
    async for _ in client.updates():
        pass
    client.close()
