"""The adapter for opencode 1."""

import asyncio
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from buzhen_tui.core.errors import Problem, Refusal
from buzhen_tui.core.models import Model
from buzhen_tui.core.places import Places
from buzhen_tui.core.results import Entry
from buzhen_tui.opencode import line1_files, line1_prompt, offers
from buzhen_tui.opencode import line1_json as read
from buzhen_tui.opencode.adapter import Adapter
from buzhen_tui.opencode.line1_session import Session
from buzhen_tui.opencode.link import PATIENCE, Json
from buzhen_tui.opencode.port import Gate, Launch, Letter, Offer, Recap, Streamed
from buzhen_tui.opencode.program import AGENT, Started


class Line1(Adapter):
    grace = 0

    def __init__(self, started: Started, places: Places, gate: Gate) -> None:
        super().__init__(started, places, gate)
        self._sessions: dict[str, Session] = {}
        self._stored: dict[str, asyncio.Future[None]] = {}  # by letter, while it is on its way

    async def _get(self, path: str, directory: Path | None = None, **query: str) -> Any:
        where = {"directory": str(directory or self.places.project), **query}
        return await self.link.call("GET", path, None, where)

    def _session(self, session: str) -> Session:
        if session not in self._sessions:
            self._sessions[session] = Session(session, self.link, self.gate)
        return self._sessions[session]

    async def load_relay(self, directory: Path) -> None:
        if (misread := unquote(str(directory))) != str(directory):
            raise Problem(
                f"opencode 1 takes {directory} for {misread}. Rename the folder, or use opencode 2."
            )
        ignored = "OPENCODE_DISABLE_PROJECT_CONFIG" in self.started.restraints
        if ignored and (plugins := line1_files.plugins(directory)):
            raise Problem(
                f"opencode 1 runs a project's plugins even when its config is ignored, and "
                f"{plugins[0]} brings one. Remove it, run `buzhen-tui trust`, or use opencode 2."
            )
        configs = line1_files.originals(directory, self.started.env) | self.started.configs
        loading = self.link.spawn(self._get("/agent", directory))
        # Not only at the end: a changed project config would lose the user's trust meanwhile.
        while not loading.done():
            await asyncio.wait([loading], timeout=0.01)
            line1_files.put_back(configs)
        await loading

    async def models(self) -> tuple[list[Model], str | None]:
        listed, settings = await asyncio.gather(
            self._get("/config/providers"), self._get("/config")
        )
        models = [read.model(m) for p in listed["providers"] for m in p["models"].values()]
        # As opencode itself chooses: the latest used, or the best of a provider in the config.
        declared = settings.get("provider") or listed["default"]
        choices = line1_files.recent_models(self.started.env)
        choices += [f"{p}/{name}" for p, name in listed["default"].items() if p in declared]
        known = {model.id for model in models}
        return models, settings.get("model") or next((c for c in choices if c in known), None)

    async def extras(self) -> tuple[list[str], list[str]]:
        servers, skills = await asyncio.gather(self._get("/mcp"), self._get("/skill"))
        return list(servers), [s["name"] for s in skills if Path(s["location"]).is_absolute()]

    async def new_session(self, directory: Path, title: str, model: str, offer: Offer) -> str:
        where = {"directory": str(directory)}
        return str((await self.link.call("POST", "/session", {"title": title}, where))["id"])

    async def delete(self, session: str) -> None:
        await self._session(session).call("DELETE", "")

    async def prompt(self, session: str, letter: Letter, model: str) -> None:
        """Returns once opencode has stored the letter."""
        state = self._session(session)
        # Before its first step in this server, it may hold the letter from before a crash.
        earlier = [] if state.step else await state.call("GET", "/message", limit="10")
        again = letter.id in (read.letter_of(part) for m in earlier for part in m["parts"])
        state.model = model
        sent = state.send([] if again else read.parts(letter))
        if not again:
            stored = self._stored[letter.id] = asyncio.Future()
            await asyncio.wait([sent, stored], timeout=PATIENCE, return_when="FIRST_COMPLETED")
            del self._stored[letter.id]
            if not stored.done():
                raise Problem(f"opencode did not take the prompt; see {self.places.log}.")

    async def switch(self, session: str, model: str) -> None:
        self._session(session).model = model

    async def interrupt(self, session: str) -> None:
        await self._session(session).interrupt()

    async def recap(self, session: str) -> Recap:
        return self._session(session).recap()

    async def transcript(self, session: str, last: int) -> list[Entry]:
        messages = await self._session(session).call("GET", "/message", limit=str(last))
        return [entry for message in messages for entry in read.entries(message)]

    async def requests(self, sessions: int) -> list[str]:
        listed = await self._get("/session", roots="true", limit="200")
        theirs = [s["id"] for s in listed if s.get("agent") != AGENT][:sessions]
        histories = await asyncio.gather(*(self._get(f"/session/{s}/message") for s in theirs))
        firsts = (read.entries(history[0]) for history in histories if history)
        return [entry.text for first in firsts for entry in first if entry.kind == "user"]

    def pane(self, session: str) -> Launch:
        argv = [self.started.program.path, "attach", self.link.url, "-s", session, "--dir", "."]
        login = {"USERNAME": "opencode", "PASSWORD": self.started.password}
        return Launch(argv, self.tui_env() | {f"OPENCODE_SERVER_{k}": v for k, v in login.items()})

    async def on_event(self, directory: str, type: str, data: Json) -> None:
        if (state := self._sessions.get(data.get("sessionID", ""))) is None:
            return
        part = data.get("part", {})
        if type == "permission.asked":
            return await self._answer_ask(directory, data)
        if part.get("state", {}).get("status") == "error":  # which no hook hears of
            self.revoke(state.id, part["callID"])
        if (stored := self._stored.get(read.letter_of(part) or "")) and not stored.done():
            stored.set_result(None)
        return state.take(type, data)

    async def _answer_ask(self, directory: str, ask: Json) -> None:
        reply = {"reply": "once"}
        try:
            await self.on_permit(ask["sessionID"], ask["permission"], ask["patterns"])
        except Refusal as refusal:
            reply = {"reply": "reject", "message": str(refusal)}
        with suppress(Problem):  # it was answered in the pane, or its turn is over
            where = {"directory": directory}
            await self.link.call("POST", f"/permission/{ask['id']}/reply", reply, where)

    async def on_definitions(self) -> Json:
        return line1_prompt.DEFINITIONS

    async def on_prompt(
        self, session: str, directory: str, message: Json, texts: list[Json], empty: bool
    ) -> None:
        if not (empty or any(map(read.letter_of, texts))):
            text = "\n".join(part["text"] for part in texts)
            await self.gate.prompted(session, Path(directory), text)
        self._session(session).prompted(message)
        for part in texts:
            self.gate.hear(session, Streamed(read.text_entry(part, message)))

    async def on_offer(self, session: str, system: str, variant: str | None = None) -> Json:
        offer = self.offer(session)
        return {
            "system": line1_prompt.system(system, offer),
            "tools": offers.pattern(offer),
            "report": offer.report,
            "temperature": offers.temperature(offer, variant),
        }

    async def on_request(
        self, session: str, model: str, kind: str, prompt: str, size: int, fresh: int
    ) -> None:
        state = self._session(session)
        step = state.step
        if kind != "title":
            state.requested(prompt)
        await self.request(session, model, kind, size, fresh)
        if step:
            step.sent = True

    async def on_declined(self, session: str, status: int, headers: Json) -> None:
        if step := self._session(session).step:
            step.status, step.headers = status, headers

    async def on_before(self, session: str, id: str, tool: str, input: Any) -> None:
        if tool == "invalid":
            raise Refusal(f"That call did not run. {input['error']}")
        state = self._session(session)
        step = state.step
        await self.admit(session, id, tool, input)
        # opencode would still run a call that was held through an abort.
        if state.stopping or not (step and step.open and "error" not in step.info):
            self.revoke(session, id)
            raise Refusal("This step was called off, so that did not run.")

    async def on_error(self, session: str, text: str) -> str:
        return await self.gate.after(session, "", text, failed=True)

    async def on_after(
        self, session: str, id: str, tool: str, text: str, failed: bool
    ) -> str | None:
        found = read.matches(text) if tool == "grep" else []
        return await self.screen(session, id, text, failed, found)
