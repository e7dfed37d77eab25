"""What the adapters of both lines share: the server's life, the relay's proof, the gate."""

import asyncio
import os
import re
import secrets
import signal
from abc import ABC, abstractmethod
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from typing import Any

from buzhen_tui.core.errors import Problem, Refusal
from buzhen_tui.core.models import Model
from buzhen_tui.core.places import Places
from buzhen_tui.core.results import Entry
from buzhen_tui.opencode import tickets
from buzhen_tui.opencode.calls import describe, read_call
from buzhen_tui.opencode.link import PATIENCE, Json, Link
from buzhen_tui.opencode.offers import offered
from buzhen_tui.opencode.port import Call, Gate, Launch, Letter, Offer, Recap
from buzhen_tui.opencode.program import AGENT, Started

Match = tuple[str, int, str]  # of a search: path, line and text
SILENCE_MS = 180_000
NOTHING = Offer(AGENT, (), (), (), None, None)
# opencode asks about these unbidden, and the gate has judged them by then.
JUDGED = ("external_directory", "doom_loop")


class Adapter(ABC):
    """One running server. Methods named `on_*` answer the relay's hooks."""

    grace: float  # seconds for the server to end by itself

    def __init__(self, started: Started, places: Places, gate: Gate) -> None:
        self.started, self.places, self.gate = started, places, gate
        self.link = Link(started.password, lambda hook: getattr(self, f"on_{hook}"))
        self.exited = asyncio.Event()
        self.reported: defaultdict[str, asyncio.Event] = defaultdict(asyncio.Event)
        self._entered: dict[Path, asyncio.Task[None]] = {}
        self._tickets: defaultdict[str, dict[str, str]] = defaultdict(dict)
        self._probes: dict[str, bool] = {}  # by session: whether the relay has asked

    @abstractmethod
    async def load_relay(self, directory: Path) -> None:
        """Makes opencode load its plugins there. Raises `Problem` where ours failed."""

    @abstractmethod
    async def models(self) -> tuple[list[Model], str | None]:
        """The live list, and the user's default."""

    @abstractmethod
    async def extras(self) -> tuple[list[str], list[str]]:
        """The names of the user's MCP servers, and of their skills."""

    @abstractmethod
    async def new_session(self, directory: Path, title: str, model: str, offer: Offer) -> str: ...

    @abstractmethod
    async def delete(self, session: str) -> None: ...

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
        await self.link.listen(self.places.sockets / "gate")
        output = asyncio.StreamReader()
        await asyncio.get_running_loop().connect_read_pipe(
            lambda: asyncio.StreamReaderProtocol(output), self.started.process.stdout
        )
        address: asyncio.Future[str | None] = asyncio.Future()
        self.link.spawn(self._read_output(output, address))
        await asyncio.wait([address], timeout=PATIENCE)
        if not (url := address.done() and address.result()):
            raise Problem(
                f"{self.started.program} did not start its server. Its own words are at the end "
                f"of {self.places.log}. Check that `opencode` itself starts in this folder."
            )
        self.link.url = url
        await self.enter(self.places.project)
        if not self.started.program.tested:
            await self._prove()

    async def _read_output(
        self, output: asyncio.StreamReader, address: asyncio.Future[str | None]
    ) -> None:
        while data := await output.read(2**16):
            if not address.done() and (found := re.search(rb"http://[\d.]+:\d+", data)):
                address.set_result(found[0].decode())
        if not address.done():
            address.set_result(None)
        self.exited.set()

    async def enter(self, directory: Path) -> None:
        """Returns once the relay has reported in for that directory."""
        if directory not in self._entered:
            self._entered[directory] = self.link.spawn(self._enter(directory))
        await asyncio.shield(self._entered[directory])

    async def _enter(self, directory: Path) -> None:
        await self.load_relay(directory)
        try:
            await asyncio.wait_for(self.reported[str(directory)].wait(), 1)
        except TimeoutError:
            raise self.no_relay("it never reported in") from None

    async def _prove(self) -> None:
        """An untested version must show that it asks before a request. The relay refuses it."""
        models, default = await self.models()
        if not models:
            return
        model = default or models[0].id
        session = await self.new_session(self.places.project, "Relay check", model, NOTHING)
        self._probes[session] = False
        try:
            await self.prompt(session, Letter(secrets.token_hex(12), "Say one word."), model)
            for _ in range(400):
                if self._probes[session] or (await self.recap(session)).answer:
                    break
                await asyncio.sleep(0.05)
        finally:
            await self.interrupt(session)
            await self.delete(session)
        if not self._probes[session]:
            raise self.no_relay("it was not asked before a test request")

    def no_relay(self, why: str) -> Problem:
        return Problem(
            f"The relay did not load in {self.started.program} ({why}), so no limit would hold "
            "and no lane was started. Check that your opencode config and environment allow "
            "plugins, then run `buzhen-tui doctor`."
        )

    async def create(self, directory: Path, title: str, model: str, offer: Offer) -> str:
        await self.enter(directory)
        return await self.new_session(directory, title, model, offer)

    async def close(self) -> None:
        self.link.hang_up()
        process = self.started.process
        assert process.stdin
        process.stdin.close()
        with suppress(TimeoutError):
            await asyncio.wait_for(self.exited.wait(), self.grace)
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
        await asyncio.to_thread(process.wait)
        for ticket in self.places.sockets.glob("*.ticket"):
            ticket.unlink()
        await self.link.close()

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
        return env | self.started.restraints | {"NO_PROXY": direct, "no_proxy": direct}

    def offer(self, session: str) -> Offer:
        return NOTHING if session in self._probes else self.gate.offer(session)

    async def request(self, session: str, model: str, kind: str, size: int, fresh: int) -> None:
        if session in self._probes:
            self._probes[session] = True
        if session in self._probes or kind not in ("primary", "compaction"):
            raise Refusal("Only a lane's own steps are sent from here.")
        await self.gate.request(session, model, size, fresh, kind == "compaction")

    async def admit(self, session: str, call_id: str, tool: str, arguments: Any) -> Call:
        try:
            if not offered(self.offer(session), tool):
                raise Refusal(f"This role has no `{tool}` tool. Use those that you were offered.")
            call = read_call(call_id, tool, arguments)
        except Refusal as refusal:
            call = Call(call_id, tool, arguments, describe(tool, arguments), refusal=str(refusal))
        await self.gate.before(session, call)
        return call

    async def screen(
        self, session: str, call: str, text: str, failed: bool, found: list[Match]
    ) -> str | None:
        """A tool's result as the model may see it, or None where that is as it stands."""
        self.revoke(session, call)
        shown = text
        paths = {path for path, _, _ in found}
        if hidden := {path for path in paths if not self.gate.may_read(session, path)}:
            kept = (f"{path}:{n}: {line.rstrip()}" for path, n, line in found if path not in hidden)
            shown = "\n".join(kept) or "No matches found"
        shown = await self.gate.after(session, call, shown, failed=failed)
        return None if shown == text else shown

    async def on_hello(self, directory: str) -> Json:
        self.reported[directory].set()
        return {"tools": self.gate.tools(), "silence": SILENCE_MS}

    async def on_permit(self, session: str, action: str, resources: list[str]) -> None:
        if action not in JUDGED:
            await self.gate.permit(session, action, resources)

    async def on_run(self, session: str, tool: str, input: Any) -> str:
        return await self.gate.run(session, tool, input)
