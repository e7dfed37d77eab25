"""Commands, a lane's and the engine's own: judged, approved, sandboxed and ended."""

import asyncio
import secrets
from collections import defaultdict
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct

from buzhen_tui.core.errors import Refusal
from buzhen_tui.core.records import Lane, Mode
from buzhen_tui.core.words import plain
from buzhen_tui.engine import planted, strays
from buzhen_tui.engine.approvals import Ask
from buzhen_tui.engine.execution import execute
from buzhen_tui.engine.turns import Pending, Turn
from buzhen_tui.guard.commands import judge_command, written
from buzhen_tui.guard.paths import resolve
from buzhen_tui.guard.sandbox import Sandbox, prove, sandbox_caused
from buzhen_tui.guard.scope import Regime, Scope, Verdict
from buzhen_tui.opencode.port import Call, Launch

if TYPE_CHECKING:
    from buzhen_tui.engine.engine import Engine

Approve = Callable[[Ask], Awaitable[None]]
KEPT_OUTPUT = 12_000
LANE_COMMAND_SECONDS = 600
OFFLINE = "It failed in the sandbox, which has no network, no local services and no env files."


class Ran(Struct, frozen=True):
    ok: bool
    output: str  # its end
    refused: bool = False  # it did not run, or lacked an approval


@dataclass
class Order:
    """One command, and what it may reach."""

    run: str
    lane: str | None  # whose files it may write
    command: str
    scope: Scope
    cwd: Path
    network: bool = False
    env_files: bool = False


class Shell:
    def __init__(self, engine: "Engine") -> None:
        self.e, self.board = engine, engine.board
        self.proof: asyncio.Task[Sandbox | str] | None = None
        self._offered: set[tuple[str | None, str]] = set()  # and turned down
        self._opening: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def sandbox(self) -> Sandbox | str:
        """The sandbox, or why there is none."""
        if self.e.settings.sandbox == "off":
            return "the settings turn it off"
        if self.proof is None:
            places = self.e.places
            self.proof = self.e.spawn(asyncio.to_thread(prove, places.state / "proof", places.home))
            self.proof.add_done_callback(lambda _: self.e.health_changed())
        return await asyncio.shield(self.proof)

    @property
    def regime(self) -> Regime | None:
        """None until the sandbox has been tried."""
        if self.e.settings.sandbox != "off":
            if not (self.proof and self.proof.done()):
                return None
            if isinstance(self.proof.result(), Sandbox):
                return "sandbox"
        return "relaxed" if self.e.settings.approvals == "relaxed" else "approvals"

    def neighbours(self, run: str, lane: str | None) -> list[Lane]:
        """The other lanes that own files in the same tree."""
        runs, lanes = self.board.runs, self.board.open_lanes.values()
        return [x for x in lanes if x.owned and x.id != lane and runs[x.run].root == runs[run].root]

    def _judge(self, order: Order, regime: Regime | None = None, env: bool = False) -> Verdict:
        allowed = self.e.approvals.patterns(order.run, env_files=env)
        regime = regime or self.regime or "approvals"
        return judge_command(
            order.scope, order.command, cwd=order.cwd, regime=regime, allowed=allowed
        )

    async def _clear(self, order: Order, approve: Approve) -> None:
        await self.sandbox()
        verdict = self._judge(order)
        if verdict.action == "refuse":
            raise Refusal(verdict.why)
        if verdict.action == "ask":
            await self._widen(order, verdict.why, verdict.patterns, approve)
        elif verdict.approved:
            order.network, order.env_files = True, self._judge(order, env=True).approved

    async def _widen(
        self, order: Order, why: str, patterns: tuple[str, ...], approve: Approve
    ) -> None:
        sandboxed = self.regime == "sandbox"
        await approve(
            Ask(order.command, why, patterns, lambda: self._judge(order).approved, sandboxed)
        )
        order.network = True
        ticked = self.e.approvals.with_env(order.run, order.command)
        order.env_files = ticked or self._judge(order, env=True).approved

    async def _launch(self, order: Order, mark: str) -> Launch:
        setup = self.e.runs.setups[order.run]
        env = setup.env | {strays.MARK: mark}
        if not isinstance(sandbox := await self.sandbox(), Sandbox):
            return Launch(["bash"], env)
        others = [path for x in self.neighbours(order.run, order.lane) for path in x.owned]
        others += filter(None, [self.board.run(order.run).plan])
        argv = sandbox.argv(
            order.scope,
            setup.secrets(order.scope.root),
            cwd=order.cwd,
            env=env,
            others=others,
            network=order.network,
            env_files=order.env_files,
        )
        return Launch([*argv, "bash"], env)

    def _mark(self, owner: str) -> str:
        return f"{self.e.host.starter.mark}{owner}/"

    def _order(self, lane: Lane, call: Call) -> Order:
        scope = self.e.runs.setups[lane.run].scope_of(lane)
        return Order(lane.run, lane.id, call.command or "", scope, resolve(scope, call.cwd or "."))

    async def admit(
        self,
        turn: Turn,
        pending: Pending,
        scope: Scope,
        claim: Callable[[Lane, Scope, list[Path]], object],
    ) -> None:
        """Issues the ticket without which opencode's shell runs nothing."""
        lane = self.board.lane(turn.lane)
        order = self._order(lane, pending.call)
        await self._clear(order, partial(self.e.approvals.for_lane, turn))
        files = [
            f for f in written(scope, order.command, order.cwd) if f.is_relative_to(scope.root)
        ]
        if lane.mode != "read":
            await self._open_turn(turn)
            claim(await self.e.turns.admitted(turn), scope, files)
        turn.commands = True
        launch = await self._launch(order, self._mark(lane.id))
        server = await self.e.host.ready()
        await self.e.turns.admitted(turn)
        pending.absent = planted.absent(scope.root)
        pending.offline = self.regime == "sandbox" and not order.env_files
        assert lane.session
        server.allow_command(lane.session, pending.call.id, order.command, launch)

    def sweep(self, run: str, absent: list[Path]) -> str:
        """Returns what to tell the model."""
        moved = planted.remove(absent, self.e.places.state / "quarantine")
        for name, where in moved.items():
            self.e.audit("refusal", run, tool="shell", call=f"made {name}", moved_to=where)
            self.e.on_notice(f"{name} appeared during a command of {run}. It was moved to {where}")
        return "".join(f"\n{name} is protected, so it was taken out of the tree." for name in moved)

    async def _open_turn(self, turn: Turn) -> None:
        async with self._opening[turn.lane]:
            if not turn.commands:
                lane = self.board.lane(turn.lane)
                await self.e.runs.baseline(lane.run)
                await asyncio.to_thread(self.e.tracker.open_turn, lane.run, lane.id, lane.owned)
                turn.commands = True

    async def tidy(self, turn: Turn, *, interrupted: bool) -> None:
        """At a turn's end: no command outlives it, and what they changed is recorded."""
        lane = self.board.lane(turn.lane)
        self._opening.pop(lane.id, None)
        if (server := self.e.host.server) and lane.session:
            server.revoke(lane.session)
        if turn.commands and (interrupted or self.regime != "sandbox"):
            await asyncio.to_thread(strays.end, self._mark(lane.id))
        for pending in turn.calls.values():
            self.sweep(lane.run, pending.absent)
        if turn.commands and lane.mode != "read":
            owned = (*lane.files, *lane.claimed)
            await asyncio.to_thread(self.e.tracker.close_turn, lane.run, lane.id, owned)

    async def _again(
        self, order: Order, output: str, approve: Approve, seconds: float
    ) -> Ran | None:
        """Where the sandbox is why a command failed: asks, and runs it with what it lacked."""
        asked = order.lane, order.command
        if order.env_files or asked in self._offered or not sandbox_caused(output):
            return None
        patterns = self._judge(order, "approvals").patterns

        async def ask_anyway(ask: Ask) -> None:
            await approve(ask._replace(covered=lambda: self._judge(order, env=True).approved))

        self._offered.add(asked)
        await self._widen(order, OFFLINE, patterns, ask_anyway)
        self._offered.remove(asked)
        return await self._execute(order, seconds)

    async def offer_network(self, turn: Turn, call: Call, output: str) -> str:
        order = self._order(self.board.lane(turn.lane), call)
        approve = partial(self.e.approvals.for_lane, turn)
        try:
            ran = await self._again(order, output, approve, LANE_COMMAND_SECONDS)
        except Refusal as refusal:
            return f"{output}\n\n{refusal}"
        return f"Run again with the user's approval:\n{ran.output}" if ran else output

    async def run(self, run: str, lane: str | None, command: str, mode: Mode, trusted: bool) -> Ran:
        """A command of the engine's own, such as a task's `verify`, under the lanes' rules."""
        setup, root = await self.e.runs.setup(run), Path(self.board.run(run).root)
        order = Order(run, lane, command, setup.scope(root, mode), root, network=trusted)
        key = f"command:{command}"  # one answer holds for each time that a check is repeated
        seconds = max(setup.settings.lane.minutes * 60, LANE_COMMAND_SECONDS)
        try:
            if not trusted:
                await self._clear(order, partial(self.e.approvals.for_run, run, key))
            ran = await self._execute(order, seconds)
            if not ran.ok and self.regime == "sandbox":
                approve = partial(self.e.approvals.for_run, run, f"{key}:network")
                with_more = await self._again(order, ran.output, approve, seconds)
                ran = with_more or ran
        except Refusal as refusal:
            return Ran(False, str(refusal), refused=True)
        return ran

    async def _execute(self, order: Order, seconds: float) -> Ran:
        with self.e.reckoning.working(order.run):
            launch = await self._launch(order, self._mark(f"{order.lane}/{secrets.token_hex(4)}"))
            absent, sandboxed = planted.absent(order.scope.root), self.regime == "sandbox"
            try:
                output, failure = await execute(
                    launch, order.command, order.cwd, seconds, sandboxed=sandboxed
                )
            finally:
                swept = self.sweep(order.run, absent)
        text = self.e.runs.mask(order.run, plain(output))[-KEPT_OUTPUT:]
        return Ran(not failure, f"{text}{swept}\n{failure}".strip())
