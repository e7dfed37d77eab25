"""One session on opencode 1. It tells when a turn is really over, and tries a failed step again.

Line 1 has no retry hook. So its own retries are aborted, and once the gate has named the pause
and the model, an empty prompt starts the step anew.
"""

import asyncio
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any

from buzhen_tui.core.errors import Problem, Refusal
from buzhen_tui.core.results import Entry
from buzhen_tui.opencode import line1_json as read
from buzhen_tui.opencode.link import PATIENCE, Json, Link, Lost
from buzhen_tui.opencode.port import Declined, Ended, Fault, Gate, Recap, Stepped, Streamed
from buzhen_tui.opencode.program import AGENT
from buzhen_tui.opencode.shapes import fault_of, usage

PROVIDER_ERRORS = ("APIError", "ProviderAuthError", "UnknownError")


class Step:
    """One assistant message."""

    def __init__(self, info: Json) -> None:
        self.info = info
        self.sent = False  # its request passed the gate
        self.erred = False
        self.status: int | None = None  # of the provider's response, where that was an error
        self.headers: Json = {}
        self.texts: dict[str, Entry] = {}
        self.calls: set[str] = set()

    @property
    def open(self) -> bool:
        return "completed" not in self.info["time"]


class Session:
    def __init__(self, id: str, link: Link, gate: Gate) -> None:
        self.id, self.link, self.gate = id, link, gate
        self.model = ""
        self.step: Step | None = None
        self.fault: Fault | None = None
        self.stopping = False
        self._ended: Ended | None = Ended("interrupted")  # None during a turn
        self._busy = False
        self._work: set[asyncio.Task[None]] = set()  # our own calls, which a turn outlasts
        self._pause: asyncio.Task[None] | None = None
        self._unheard = ""  # the latest prompt, until a request has carried it
        self._error: Json | None = None
        self._answer = ""

    async def call(self, method: str, path: str, body: Any = None, **query: str) -> Any:
        # A prompt's call returns when the loop ends, which the events alone do not tell.
        seconds = None if (method, path) == ("POST", "/message") else PATIENCE
        return await self.link.call(method, f"/session/{self.id}{path}", body, query, seconds)

    def _do(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        self._work.add(task := self.link.spawn(work))
        task.add_done_callback(self._work.discard)
        task.add_done_callback(lambda _: self._settle())
        return task

    def send(self, parts: list[Json]) -> asyncio.Task[None]:
        self._begin()
        return self._do(self._post(parts))

    async def _post(self, parts: list[Json]) -> None:
        body = {"agent": AGENT, "parts": parts, **read.model_fields(self.model)}
        try:
            await self.call("POST", "/message", body)
        except Lost:
            pass  # the events still tell how it goes, or else the server is gone
        except Problem as problem:
            self._busy, self._error = False, self._error or {"name": str(problem)}

    def _begin(self) -> None:
        if self._pause:
            self._pause.cancel()
        if self._ended:
            self._ended, self._error, self.step, self.stopping = None, None, None, False

    def prompted(self, message: Json) -> None:
        self._begin()
        self._busy, self._unheard = True, message["id"]
        self.model = read.model_id(message["model"])

    def requested(self, prompt: str) -> None:
        """An abort that comes before the loop has begun is lost, so its first request fails."""
        if prompt >= self._unheard:
            self._unheard = ""
        if self.stopping or self.fault:
            raise Refusal("This step was called off.")
        self._error = None

    async def interrupt(self) -> None:
        self.stopping = True
        if self._pause:
            self._pause.cancel()
        await self.call("POST", "/abort")

    def recap(self) -> Recap:
        return Recap([], self._answer, self._ended)

    def take(self, kind: str, data: Json) -> None:
        step = self.step
        match kind:
            case "session.status":
                self._take_status(data["status"])
            case "session.error":
                self._take_error(data["error"])
            case "message.updated" if data["info"]["role"] == "assistant":
                self._take_message(data["info"])
            case "message.part.updated" if step and data["part"]["messageID"] == step.info["id"]:
                self._take_part(step, data["part"])
            case "message.part.delta" if step and (begun := step.texts.get(data["partID"])):
                entry = Entry(begun.id, begun.kind, data["delta"], append=True)
                self.gate.hear(self.id, Streamed(entry, len(entry.text.encode())))

    def _take_status(self, status: Json) -> None:
        self._busy = status["type"] != "idle"
        if status["type"] == "retry":
            if (step := self.step) and step.sent:
                self.fault = read.fault(status["message"], step.status, step.headers, passing=True)
            self._do(self._abort())
        self._settle()

    async def _abort(self) -> None:
        with suppress(Problem):
            await self.call("POST", "/abort")

    def _take_error(self, error: Json) -> None:
        self._error = self._error or error
        if self.step:
            self.step.erred = True
        if error["name"] == "ContextOverflowError":  # it compacts and goes on
            self.gate.hear(self.id, Declined())

    def _take_message(self, info: Json) -> None:
        if self.step is None or info["id"] > self.step.info["id"]:
            self.step = Step(info)
        if (step := self.step).info["id"] != info["id"]:
            return
        new = info.keys() - step.info.keys()
        step.info, self._error = info, self._error or info.get("error")
        if step.sent and "error" in new and (name := info["error"]["name"]) in PROVIDER_ERRORS:
            status = 401 if name == "ProviderAuthError" else step.status
            self.fault = read.fault(read.words(info["error"]), status, step.headers, passing=False)
        elif step.sent and "finish" in new and "error" not in info:
            self._finish(step)

    def _finish(self, step: Step) -> None:
        info = step.info
        # opencode would ask again at once, and without end.
        if info["finish"] == "unknown" and not step.calls:
            self.fault = fault_of("invalid-output", "The stream ended before the reply did.")
        spent = usage(info)
        if not self.fault or (spent and spent.prompt):
            self.gate.hear(self.id, Stepped(info["id"], spent, bool(info.get("summary"))))

    def _take_part(self, step: Step, part: Json) -> None:
        if part["type"] == "tool":
            fresh = part["state"]["status"] != "pending" and part["callID"] not in step.calls
            if fresh:
                step.calls.add(part["callID"])
            size = len(str(part["state"]["input"])) if fresh else 0
            self.gate.hear(self.id, Streamed(read.tool_entry(part), size))
        elif part["type"] in ("text", "reasoning"):
            step.texts[part["id"]] = entry = read.text_entry(part, step.info)
            if entry.text:
                self._answer = entry.text if entry.kind == "text" else self._answer
                self.gate.hear(self.id, Streamed(entry))

    def _settle(self) -> None:
        """An error or an abort gives `idle` twice, the first time with its step still open."""
        early = self.step and self.step.erred and self.step.open
        if self._ended or self._busy or self._work or early:
            return
        fault, self.fault = self.fault, None
        if fault and not self.stopping:
            self._pause = self._do(self._retry(fault))
            return
        finish = self.step and self.step.info.get("finish")
        if self._error and self._error["name"] != read.ABORTED and not self.stopping:
            self._ended = Ended("failed", read.words(self._error))
        elif self._error or finish in (None, "tool-calls"):
            self._ended = Ended("interrupted")
        else:
            self._ended = Ended("succeeded", unheard=bool(self._unheard))
        self.gate.hear(self.id, self._ended)

    async def _retry(self, fault: Fault) -> None:
        with suppress(Refusal, Problem):
            seconds = await self.gate.fault(self.id, fault)
            self.gate.hear(self.id, Declined())
            if self.step and not self.step.calls:
                # The model would take half a reply for its own last word.
                await self.call("DELETE", f"/message/{self.step.info['id']}")
            await asyncio.sleep(seconds)
            self._pause = None
            self.send([])
