"""One client: its requests, and the rows that changed since it was last told."""

import asyncio
import logging
import operator
import socket
from collections.abc import Awaitable, Callable, Iterable, Mapping
from contextlib import suppress
from functools import reduce
from typing import TYPE_CHECKING, Any

import msgspec

from buzhen_tui.api.messages import MAX_LINE, Health, Request, Update, Watch
from buzhen_tui.core.errors import Problem
from buzhen_tui.core.places import Places
from buzhen_tui.core.records import Item, Job, Lane, Row, Run
from buzhen_tui.core.results import Entry
from buzhen_tui.engine.journal import run_of

if TYPE_CHECKING:
    from buzhen_tui.server.app import Server

log = logging.getLogger(__name__)
Handler = Callable[["Connection", Any], Awaitable[Any]]
# The least time between two updates: for a change of state, and for gauges and streamed text.
URGENT, CALM = 0.005, 0.08
CALM_LANES = 20  # with more at work, gauges move less often, so that they cost no more
BACKLOG = 2**20  # unread bytes, beyond which a client gets only the latest of each row
MAX_ENTRIES = 5000
_FRAME = msgspec.json.Decoder(tuple[int, msgspec.Raw])
_REQUEST = msgspec.json.Decoder(reduce(operator.or_, Request.__subclasses__()))


def update_of(rows: Iterable[Row], **rest: Any) -> Update:
    kinds: dict[type, list[Any]] = {Run: [], Lane: [], Job: [], Item: []}
    for row in rows:
        kinds[type(row)].append(row)
    runs, lanes, jobs, items = map(tuple, kinds.values())
    return Update(runs, lanes, jobs, items, **rest)


def _frame(number: int, kind: str, value: object) -> bytes:
    return msgspec.json.encode((number, kind, value)) + b"\n"


class Connection:
    def __init__(self, server: "Server", writer: asyncio.StreamWriter) -> None:
        self.server, self.e, self._writer = server, server.e, writer
        self.env: dict[str, str] = {}
        self.watch: Watch | None = None
        self.following: set[str] = set()
        self._rows: dict[str, Row] = {}
        self._states: dict[str, object] = {}
        self._entries: list[tuple[str, Entry]] = []
        self._notices: list[str] = []
        self._health: Health | None = None
        self._flush: asyncio.TimerHandle | None = None
        self._flushed = 0.0

    @property
    def attending(self) -> bool:
        return bool(self.watch and self.watch.attending)

    @property
    def gone(self) -> bool:
        return self._writer.is_closing()

    async def serve(self, reader: asyncio.StreamReader, handlers: Mapping[type, Handler]) -> None:
        ends = ConnectionError, asyncio.IncompleteReadError, asyncio.LimitOverrunError
        with suppress(*ends, msgspec.DecodeError):
            while True:
                number, raw = _FRAME.decode(await reader.readuntil())
                self.e.spawn(self._answer(number, raw, handlers))
        self.e.attending -= self.attending
        self.close()

    def close(self) -> None:
        self.watch = None
        self._writer.close()

    async def _answer(
        self, number: int, raw: msgspec.Raw, handlers: Mapping[type, Handler]
    ) -> None:
        try:
            request = self._decode(raw)
            frame = _frame(number, "reply", await handlers[type(request)](self, request))
        except Problem as problem:
            frame = _frame(number, "problem", str(problem))
        except Exception as error:
            log.exception("a request failed")
            where = self.e.places.log
            frame = _frame(number, "problem", f"A fault in buzhen-tui: {error!r}. See {where}.")
        # A reply must not overtake the changes that its request made.
        self._send()
        if not self.gone:
            self._writer.write(frame)

    @staticmethod
    def _decode(raw: msgspec.Raw) -> Any:
        try:
            return _REQUEST.decode(raw)
        except msgspec.ValidationError as error:
            raise Problem(
                f"The engine cannot read that request ({error}). If it is of another version, "
                "run `buzhen-tui shutdown`."
            ) from None

    def row_changed(self, row: Row) -> None:
        if self.watch and self.watch.run in (None, run_of(row)):
            self._rows[row.id] = row
            moved = self._states.get(row.id) != (state := getattr(row, "state", None))
            self._states[row.id] = state
            self._send_soon(urgent=moved)

    def streamed(self, lane: str, entry: Entry) -> None:
        if lane in self.following and len(self._entries) < MAX_ENTRIES:
            self._entries.append((lane, entry))
            self._send_soon()

    def tell(self, *, notice: str | None = None, health: Health | None = None) -> None:
        if self.watch:
            self._notices = [*self._notices[-20:], *([notice] if notice else [])]
            self._health = health or self._health
            self._send_soon()

    def _send_soon(self, *, urgent: bool = False) -> None:
        crowd = max(1, len(self.e.turns.live) / CALM_LANES)
        due = self._flushed + (URGENT if urgent else CALM * crowd)
        if self._flush is None or due < self._flush.when():
            if self._flush:
                self._flush.cancel()
            self._flush = asyncio.get_running_loop().call_at(due, self._send)

    def _send(self) -> None:
        self.e.board.flush()
        if self._flush is None:
            return
        self._flush.cancel()
        self._flush, self._flushed = None, asyncio.get_running_loop().time()
        if self.gone:
            return
        if self._writer.transport.get_write_buffer_size() > BACKLOG:
            self._flushed += 0.5
            self._send_soon()
            return
        rest = {"entries": self._entries, "notices": self._notices, "health": self._health}
        self._writer.write(_frame(0, "update", update_of(self._rows.values(), **rest)))
        self._rows, self._entries, self._notices, self._health = {}, [], [], None


async def turn_away(listener: socket.socket, places: Places, why: str) -> None:
    """For an engine that cannot start: tells each client that is waiting why."""

    async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        writer.write(_frame(_FRAME.decode(await reader.readuntil())[0], "problem", why))
        await writer.drain()
        told.set()

    told = asyncio.Event()
    await asyncio.start_unix_server(answer, sock=listener, limit=MAX_LINE)
    with suppress(TimeoutError):
        await asyncio.wait_for(told.wait(), 10)
    places.socket.unlink(missing_ok=True)
