"""The life of the one opencode server: started when needed, replaced when it dies."""

import asyncio
import os
import re
import time
from collections import deque
from typing import TYPE_CHECKING, Literal

from buzhen_tui.core.errors import Problem
from buzhen_tui.core.models import Model, base_of
from buzhen_tui.engine import strays
from buzhen_tui.engine.starter import Standing, Starter, Untrusted
from buzhen_tui.guard.environment import provider_keys
from buzhen_tui.guard.secrets import MASK
from buzhen_tui.opencode import config
from buzhen_tui.opencode.lines import adapter_for

if TYPE_CHECKING:
    from buzhen_tui.engine.engine import Engine
    from buzhen_tui.opencode.adapter import Adapter

Cause = Literal["model", "trust", "other"]
KEY_LIKE = re.compile(r"\bsk-[\w*-]{6,}|(?<=Bearer )\S+|\b(?=[\w-]*\d)[\w-]{32,}")
LIST_SECONDS = 2  # runs that start together share one list of models
DEATHS = 4  # within a minute, after which the server is not started again unasked


class Host:
    def __init__(self, engine: "Engine", starter: Starter) -> None:
        self.e, self.starter = engine, starter
        self.env = dict(os.environ)  # for the next server
        self.server: Adapter | None = None
        self.models: dict[str, Model] = {}
        self.default: str | None = None
        self.trouble: tuple[Cause, str] | None = None
        self._listed = 0.0
        self._failure: Problem | None = None
        self._lock = asyncio.Lock()
        self._deaths: deque[float] = deque(maxlen=DEATHS)

    def model(self, model_id: str) -> Model:
        return self.models.get(base_of(model_id)) or Model(model_id, model_id)

    def same_keys(self, env: dict[str, str]) -> bool:
        def keys(of: dict[str, str]) -> object:
            return provider_keys(of), of.get("BUZHEN_OPENCODE")

        return self.server is None or keys(env) == keys(self.server.started.env)

    def without_keys(self, said: str) -> str:
        """A provider may repeat the key in its error."""
        named = config.key_variables(self.e.places.project, self.env)
        for name in (*named, *provider_keys(self.env)):
            if len(value := self.env.get(name, "")) >= 8 and "://" not in value:
                said = said.replace(value, MASK)
        return KEY_LIKE.sub(MASK, said)

    def report(self, problem: Problem | None, cause: Cause = "other") -> None:
        cause = "trust" if isinstance(problem, Untrusted) else cause
        self.trouble = (cause, str(problem)) if problem else None
        self.e.health_changed()

    async def ready(self) -> "Adapter":
        """A server whose relay has reported in."""
        earlier = self._failure
        async with self._lock:
            if self.server is None:
                if self._failure and self._failure is not earlier:
                    raise self._failure  # the start that we waited for; a second would fail alike
                await self._start()
            assert self.server
            return self.server

    async def _start(self) -> None:
        server = None
        try:
            server = adapter_for(self.starter.start(self.env), self.e.places, self.e.gate)
            await server.open()
            await self._read_models(server)
        except Problem as problem:
            if server:
                await server.close()
            self._failure = problem
            self.report(problem)
            raise
        self.server = server
        self.e.spawn(self._outlive(server))

    async def _read_models(self, server: "Adapter") -> None:
        self._listed = time.monotonic()
        models, self.default = await server.models()
        self.models = {model.id: model for model in models}
        none = Problem(
            "opencode has no model. Run `opencode auth login`, or try `buzhen-tui demo`."
        )
        self.report(None if models else none, "model")

    async def renew(self, standing: Standing | None = None) -> None:
        """Brings trust and the list of models up to date."""
        standing = standing or Standing.of(self.e.places)
        try:
            trusted = standing.trusted()
        except Problem as problem:
            self.report(problem)
            raise
        if self.server:
            # A new server costs each running lane its step, so only a change of trust forces one.
            idle = not any(lane.state == "running" for lane in self.e.board.open_lanes.values())
            stale = not self.models or self.starter.outdated(standing, self.server.started.env)
            if trusted != self.starter.trusting or (stale and idle):
                await self.close()
        if (server := self.server) and time.monotonic() - self._listed > LIST_SECONDS:
            await self._read_models(server)
        await self.ready()

    async def _outlive(self, server: "Adapter") -> None:
        await server.exited.wait()
        if self.server is not server:
            return
        self._deaths.append(now := time.monotonic())
        if len(self._deaths) == DEATHS and now - self._deaths[0] < 60:
            self._deaths.clear()
            self.e.control.cut_off(f"opencode keeps dying; see {self.e.places.log}")
        await self.close()

    async def close(self) -> None:
        """Lanes that are running go on in a new server."""
        async with self._lock:
            server, self.server = self.server, None
            if server:
                self.e.turns.lose()
                await server.close()
                await asyncio.to_thread(strays.end, f"{self.starter.mark}server/")
