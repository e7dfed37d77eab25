"""An engine that was shut down on purpose is not started again until somebody wants it."""

import asyncio
from contextlib import suppress

from buzhen_tui.api.client import Client
from buzhen_tui.cockpit.link import Connect
from buzhen_tui.core.places import Places


class Standby:
    def __init__(self, places: Places, connect: Connect) -> None:
        self._socket, self._connect = places.socket, connect
        self._wanted = asyncio.Event()
        self._wanted.set()

    def begin(self) -> bool:
        """False after a crash, which leaves the engine's socket behind."""
        if self._socket.exists():
            return False
        self._wanted.clear()
        return True

    def end(self) -> None:
        self._wanted.set()

    async def connect(self) -> Client:
        """A command may start an engine meanwhile, and the board must then show its work."""
        while not (self._wanted.is_set() or self._socket.exists()):
            with suppress(TimeoutError):
                await asyncio.wait_for(self._wanted.wait(), 0.5)
        self.end()
        return await self._connect()
