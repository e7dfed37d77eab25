"""Serves the engine's socket, and ends when nobody needs it."""

import asyncio
import gc
import logging
import os
import signal
import socket
import subprocess
from contextlib import suppress

from buzhen_tui.api.messages import MAX_LINE, Health
from buzhen_tui.core.errors import Problem
from buzhen_tui.core.places import Places
from buzhen_tui.core.records import Row, Run
from buzhen_tui.core.results import Entry
from buzhen_tui.core.words import gist
from buzhen_tui.engine.engine import Engine
from buzhen_tui.engine.starter import Starter
from buzhen_tui.project import tree
from buzhen_tui.server.connection import Connection, turn_away
from buzhen_tui.server.handlers import HANDLERS
from buzhen_tui.workflows import starting

MAX_LOG = 5 * 2**20


class Server:
    def __init__(self, engine: Engine) -> None:
        self.e = engine
        self.clients: set[Connection] = set()
        self.over = asyncio.Event()
        self._pieces: dict[str, list[Entry]] = {}
        self._idle: asyncio.TimerHandle | None = None
        engine.board.listeners.append(self._changed)
        engine.gate.on_entry = self._streamed
        engine.on_notice = self._notice
        engine.health_changed = self._health_changed

    def health(self) -> Health:
        e = self.e
        cause, trouble = (
            ("other", e.journal.broken) if e.journal.broken else e.host.trouble or (None, None)
        )
        project, regime = e.places.project, e.shell.regime or "unknown"
        return Health(project.name, tree.branch(project), regime, e.effort, trouble, cause)  # type: ignore[arg-type]

    def warm(self) -> None:
        self.e.spawn(self.e.host.renew())
        self.e.spawn(self.e.shell.sandbox())

    def _changed(self, row: Row) -> None:
        for client in self.clients:
            client.row_changed(row)
        if not self.clients and isinstance(row, Run):
            self._mind_idleness()

    def unfinished(self, lane: str) -> Entry | None:
        """The text that a lane is in the middle of, which opencode has not stored yet."""
        pieces = self._pieces.get(lane) if lane in self.e.turns.live else None
        if not pieces:
            return None
        return Entry(pieces[0].id, pieces[0].kind, "".join(piece.text for piece in pieces))

    def _streamed(self, lane: str, entry: Entry) -> None:
        pieces = self._pieces.pop(lane, [])
        if entry.append:
            self._pieces[lane] = pieces if pieces and pieces[0].id == entry.id else []
            self._pieces[lane].append(entry)
        for client in self.clients:
            client.streamed(lane, entry)

    def _health_changed(self) -> None:
        for client in self.clients:
            client.tell(health=self.health())

    def _notice(self, text: str) -> None:
        for client in self.clients:
            client.tell(notice=text)
        if command := self.e.settings.notify:
            self.e.spawn(self._notify(command, gist(text, 300)))

    async def _notify(self, command: str, text: str) -> None:
        """The text goes as `$1` and in the environment, never into the command."""
        env = self.e.host.env | {
            "BUZHEN_MESSAGE": text,
            "BUZHEN_PROJECT": str(self.e.places.project),
        }
        process = await asyncio.create_subprocess_exec(
            "/bin/sh", "-c", command, "notify", text, env=env, stdin=subprocess.DEVNULL
        )
        try:
            await asyncio.wait_for(process.wait(), 30)
        except TimeoutError:
            process.kill()

    async def attend(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.clients.add(client := Connection(self, writer))
        self._mind_idleness()
        try:
            await client.serve(reader, HANDLERS)
        finally:
            self.clients.discard(client)
            self._mind_idleness()

    def _mind_idleness(self) -> None:
        if self._idle:
            self._idle.cancel()
        if not (self.clients or self.busy()):
            loop = asyncio.get_running_loop()
            self._idle = loop.call_later(self.e.settings.idle_seconds, self.over.set)

    def busy(self) -> bool:
        return any(run.state == "running" for run in self.e.board.runs.values())


async def _run(places: Places, starter: Starter, listener: socket.socket, warm: bool) -> None:
    try:
        engine = Engine(places, starter)
    except Problem as problem:
        await turn_away(listener, places, str(problem))
        return
    server = Server(engine)
    with suppress(Problem):  # each request that needs the settings tells what is wrong
        engine.read_catalog()
    starting.install(engine)
    engine.control.recover()
    if warm:
        server.warm()
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, server.over.set)
    listening = await asyncio.start_unix_server(server.attend, sock=listener, limit=MAX_LINE)
    gc.freeze()
    await server.over.wait()
    places.socket.unlink(missing_ok=True)
    listening.close()
    await engine.close()
    starter.close()
    for client in server.clients:
        client.close()


def serve(places: Places, starter: Starter, listener: socket.socket, *, warm: bool) -> None:
    if os.fstat(2).st_size > MAX_LOG:
        os.ftruncate(2, 0)
    logging.basicConfig(format="%(asctime)s %(levelname)s %(name)s: %(message)s")
    loop = asyncio.new_event_loop()
    loop.run_until_complete(_run(places, starter, listener, warm))
