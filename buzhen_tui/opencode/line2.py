"""The adapter for opencode 2."""

import asyncio
import logging
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from typing import Any

import aiohttp

from buzhen_tui.core.models import Model
from buzhen_tui.core.places import Places
from buzhen_tui.core.results import Entry
from buzhen_tui.opencode import config
from buzhen_tui.opencode import line2_json as read
from buzhen_tui.opencode.adapter import Adapter
from buzhen_tui.opencode.calls import describe
from buzhen_tui.opencode.link import PATIENCE, Json, decode
from buzhen_tui.opencode.offers import SHELL, SHELL_FIELDS, has_skill, offered, prefix, temperature
from buzhen_tui.opencode.port import (
    Declined,
    Ended,
    Gate,
    Launch,
    Letter,
    Offer,
    Recap,
    Stepped,
    Streamed,
)
from buzhen_tui.opencode.program import AGENT, Started
from buzhen_tui.opencode.shapes import usage

log = logging.getLogger(__name__)
OURS = "msg_bz"
QUIET_SECONDS = 35  # more than two of the event stream's heartbeats
HEARD = """text.delta text.ended reasoning.delta compaction.delta tool.input.started tool.called
    tool.success tool.failed step.streamed step.ended step.failed retry.scheduled inbox.enqueued
    inbox.delivered inbox.cancelled execution.succeeded execution.failed execution.interrupted"""


class Line2(Adapter):
    grace = 3

    def __init__(self, started: Started, places: Places, gate: Gate) -> None:
        super().__init__(started, places, gate)
        self._unheard: defaultdict[str, set[str]] = defaultdict(set)
        self._tools: dict[str, str] = {}  # the name, then the line, of each call under way
        self._streamed: defaultdict[str, asyncio.Event] = defaultdict(asyncio.Event)
        self._hearing = asyncio.Event()
        self._listing: dict[tuple[str, Path], asyncio.Task[Any]] = {}

    async def _list(self, what: str, directory: Path | None = None) -> Any:
        where = {"location[directory]": str(directory or self.places.project)}
        answer = await self.link.call("GET", f"/api/{what}", None, where)
        return answer if isinstance(answer, list) else answer.get("data")

    async def _names(self, what: str, field: str, directory: Path) -> list[str]:
        """Lanes that start together share one answer."""
        if (key := (what, directory)) not in self._listing:
            self._listing[key] = asking = self.link.spawn(self._list(what, directory))
            asking.add_done_callback(lambda _: self._listing.pop(key))
        return [entry[field] for entry in await asyncio.shield(self._listing[key])]

    async def load_relay(self, directory: Path) -> None:
        if directory == self.places.project:
            self.link.spawn(self._follow())
        # Listing agents waits for the plugins; listing plugins does not.
        await self._list("agent", directory)
        if not self.reported[str(directory)].is_set():
            for plugin in await self._list("plugin", directory):
                if "relay" in str(plugin["source"]) and plugin["state"]["status"] == "failed":
                    raise self.no_relay(str(plugin["state"].get("error", "it failed"))[:200])
        try:
            await asyncio.wait_for(self._hearing.wait(), PATIENCE)
        except TimeoutError:
            raise self.no_relay("its events never came") from None

    async def models(self) -> tuple[list[Model], str | None]:
        listed, default = await asyncio.gather(self._list("model"), self._list("model/default"))
        # opencode drops `temperature` from a model that is declared in line 1's form.
        warm = config.models_with_temperature(self.places.project, self.started.env)
        chats = [m for m in listed if m["enabled"] and m.get("type", "chat") == "chat"]
        return [read.model(m, warm) for m in chats], default and read.model_id(default)

    async def extras(self) -> tuple[list[str], list[str]]:
        servers, skills = await asyncio.gather(self._list("mcp"), self._list("skill"))
        theirs = [skill["id"] for skill in skills if not skill["path"].startswith("/builtin/")]
        return [server["name"] for server in servers], theirs

    async def new_session(self, directory: Path, title: str, model: str, offer: Offer) -> str:
        # Denies only: a session's `allow` would beat the user's own `deny`.
        skills = await self._names("skill", "id", directory) if offer.skills else ["*"]
        denied = [("execute", "*"), ("subagent", "*")]
        denied += [("skill", skill) for skill in skills if not has_skill(offer, skill)]
        # Or a server's instructions reach roles that do not have its tools.
        kept = [*offer.tools, *map(prefix, offer.mcp)]
        for start in map(prefix, await self._names("mcp", "name", directory)):
            denied += [] if any(name.startswith(start) for name in kept) else [(f"{start}*", "*")]
        new = {
            "title": title,
            "agent": AGENT,
            "model": read.model_ref(model),
            "location": {"directory": str(directory)},
            "permissions": [{"action": a, "resource": r, "effect": "deny"} for a, r in denied],
        }
        return str((await self.link.call("POST", "/api/session", new))["data"]["id"])

    async def delete(self, session: str) -> None:
        await self.link.call("DELETE", f"/api/session/{session}")

    async def prompt(self, session: str, letter: Letter, model: str) -> None:
        files = [{"uri": Path(file).as_uri(), "name": Path(file).name} for file in letter.files]
        body = {"id": OURS + letter.id, "text": letter.text, "files": files}
        self._unheard[session].add(OURS + letter.id)
        await self.link.call("POST", f"/api/session/{session}/prompt", body)

    async def switch(self, session: str, model: str) -> None:
        await self.link.call(
            "POST", f"/api/session/{session}/model", {"model": read.model_ref(model)}
        )

    async def interrupt(self, session: str) -> None:
        await self.link.call("POST", f"/api/session/{session}/interrupt", {})

    async def _messages(self, session: str, last: int, **query: str) -> list[Json]:
        found: list[Json] = []
        while len(found) < last:
            limit = min(last - len(found), 200)
            page = await self.link.call(
                "GET", f"/api/session/{session}/message", None, {"limit": str(limit), **query}
            )
            found += page["data"]
            if len(page["data"]) < limit or not page["cursor"].get("next"):
                break
            query = {"cursor": page["cursor"]["next"]}
        return found[::-1]

    async def recap(self, session: str) -> Recap:
        busy = session in (await self.link.call("GET", "/api/session/active"))["data"]
        messages = await self._messages(session, 20)
        unheard = False
        if not busy:
            unheard = bool((await self.link.call("GET", f"/api/session/{session}/inbox"))["data"])
            self._unheard.pop(session, None)
        return read.recap(messages, busy=busy, unheard=unheard)

    async def transcript(self, session: str, last: int) -> list[Entry]:
        return [entry for m in await self._messages(session, last) for entry in read.entries(m)]

    async def requests(self, sessions: int) -> list[str]:
        where = {"directory": str(self.places.project), "limit": "200"}
        listed = (await self.link.call("GET", "/api/session", None, where))["data"]
        theirs = [s["id"] for s in listed if s.get("agent") != AGENT and "parentID" not in s]
        firsts = await asyncio.gather(
            *(self._messages(s, 1, type="user", order="asc") for s in theirs[:sessions])
        )
        return [message["text"] for first in firsts for message in first]

    def pane(self, session: str) -> Launch:
        argv = [self.started.program.path, "--server", self.link.url, "-s", session]
        return Launch(argv, self.tui_env() | {"OPENCODE_PASSWORD": self.started.password})

    async def _follow(self) -> None:
        url, timeout = f"{self.link.url}/api/event", aiohttp.ClientTimeout(sock_read=QUIET_SECONDS)
        # The rest would only cost time. Another version may refuse one of these names.
        wanted = HEARD.split() if self.started.program.tested else []
        types = [("types", f"session.{kind}") for kind in wanted]
        while not self.exited.is_set():
            with suppress(aiohttp.ClientError, TimeoutError):
                async with self.link.http.get(url, params=types, timeout=timeout) as stream:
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
                            self._take(decode(bytes(line[5:])))
                        except Exception:
                            log.exception("an event could not be read")

    def _take(self, event: Json) -> None:
        data, kind = event.get("data", {}), event["type"].removeprefix("session.")
        if not (session := data.get("sessionID")):
            return
        match kind.split("."):
            case ["text" | "reasoning" as part, "delta"]:
                entry = Entry(read.part_id(part, data), part, data["delta"], append=True)
                self.gate.hear(session, Streamed(entry, len(entry.text.encode())))
            case ["text", "ended"]:
                entry = Entry(read.part_id("text", data), "text", data["text"])
                self.gate.hear(session, Streamed(entry))
            case ["compaction", "delta"]:
                entry = Entry("compaction", "reasoning", data["text"], append=True)
                self.gate.hear(session, Streamed(entry, len(entry.text.encode())))
            case ["tool", *_]:
                self._take_tool(session, kind, data)
            case ["step", "ended" | "failed"]:
                self.gate.hear(session, Stepped(data["assistantMessageID"], usage(data)))
            case ["step", "streamed"]:
                self._streamed[session].set()
            case ["retry", "scheduled"]:
                self.gate.hear(session, Declined())
            case ["inbox", "enqueued"] if data["item"]["type"] == "user":
                entry = Entry(data["inboxID"], "user", data["item"]["payload"]["text"])
                self.gate.hear(session, Streamed(entry))
            case ["inbox", "delivered" | "cancelled"]:
                self._unheard[session].discard(data["inboxID"])
            case ["execution", "succeeded" | "failed" | "interrupted" as how]:
                error = data.get("error", {}).get("message", "")
                self.gate.hear(session, Ended(how, error, bool(self._unheard.get(session))))

    def _take_tool(self, session: str, kind: str, data: Json) -> None:
        call, size = data["id"], 0
        if kind == "tool.input.started":
            self._tools[call] = data["name"]
            entry = Entry(call, "tool", describe(data["name"], {}), status="running")
        elif kind == "tool.called":
            self._tools[call] = line = describe(self._tools.get(call, "tool"), data["input"])
            entry, size = Entry(call, "tool", line, status="running"), len(str(data["input"]))
        elif kind in ("tool.success", "tool.failed"):
            entry = read.tool_entry(call, self._tools.pop(call, "tool"), data)
        else:
            return
        self.gate.hear(session, Streamed(entry, size))

    async def on_prompt(self, session: str, id: str, directory: str, text: str) -> list[str]:
        """Answers with the prefixes of the MCP tools that its first step should have."""
        if not id.startswith(OURS):
            await self.gate.prompted(session, Path(directory), text)
            self._unheard[session].add(id)
        wanted = self.offer(session).mcp
        return await self._connected(Path(directory), wanted) if wanted else []

    async def _connected(self, directory: Path, wanted: tuple[str, ...]) -> list[str]:
        """opencode does not wait for its MCP servers to start."""
        for _ in range(300):
            listed = await self._list("mcp", directory)
            states = {s["name"]: s["status"]["status"] for s in listed if s["name"] in wanted}
            if "pending" not in states.values():
                break
            await asyncio.sleep(0.1)
        return [prefix(name) for name, state in states.items() if state == "connected"]

    async def on_offer(self, session: str, model: Json, tools: list[str]) -> Json:
        offer = self.offer(session)
        warmth = temperature(offer, model.get("variant"))
        return {
            "system": offer.system,
            "drop": "When you create a worktree",  # about `execute`, which no lane has
            "tools": [tool for tool in tools if offered(offer, tool)],
            "rewrite": {"shell": SHELL}
            | ({"report": {"input": offer.report}} if offer.report else {}),
            "options": {} if warmth is None else {"temperature": warmth},
        }

    async def on_request(
        self, session: str, model: Json, kind: str, size: int = 0, fresh: int = 0
    ) -> None:
        self._streamed[session].clear()
        await self.request(session, read.model_id(model), kind, size, fresh)

    async def on_retry(self, session: str, error: Json) -> Json:
        if not error["type"].startswith("provider."):
            return {"retry": False}
        # This hook overtakes the failed reply's events, and the next request must not.
        if error["type"] in ("provider.invalid-output", "provider.transport"):
            with suppress(TimeoutError):
                await asyncio.wait_for(self._streamed[session].wait(), 0.3)
        seconds = await self.gate.fault(session, read.fault(error))
        return {"retry": True, "delay": max(seconds, 0.1) * 1000}

    async def on_before(self, session: str, id: str, tool: str, input: Any) -> Json | None:
        if (await self.admit(session, id, tool, input)).command is None:
            return None
        # A background command would outlive its turn, and its output would pass no gate.
        return {name: input[name] for name in SHELL_FIELDS if name in input}

    async def on_after(
        self, session: str, id: str, text: str, failed: bool, found: list[Json] | None = None
    ) -> str | None:
        matches = [(m["entry"]["path"], m["line"], m["text"]) for m in found or ()]
        return await self.screen(session, id, text, failed, matches)
