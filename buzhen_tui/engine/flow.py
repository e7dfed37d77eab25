"""The primitive that workflows are written on: start a lane, await its typed report.

Every step has a key. Its result goes into the journal under that key, so a workflow that is
played again after a stop or a crash gets the same results at once and goes on from there.
"""

import asyncio
import copy
from collections.abc import Callable, Coroutine, Iterable, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import msgspec

from buzhen_tui.core.models import base_of
from buzhen_tui.core.records import FINISHED, Item, Lane, Limits, Mode, Run, Tier
from buzhen_tui.core.results import Options
from buzhen_tui.core.words import gist
from buzhen_tui.engine.lanes import letter
from buzhen_tui.engine.reports import Report
from buzhen_tui.engine.setup import Setup
from buzhen_tui.engine.shell import Ran

if TYPE_CHECKING:
    from buzhen_tui.engine.engine import Engine

T = TypeVar("T")
R = TypeVar("R", bound=Report)
MODES: tuple[Mode, ...] = ("read", "plan", "write")


class LaneFailed(Exception):
    def __init__(self, lane: Lane, step: str, reason: str) -> None:
        super().__init__(f"{lane.id} ({lane.agent}, {lane.model}) failed: {reason}")
        self.step, self.reason = step, reason


async def together(steps: Iterable[Coroutine[Any, Any, T]]) -> list[T]:
    """Their results, in order. The first to fail ends the rest, and its error is raised."""
    try:
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(step) for step in steps]
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None
    return [task.result() for task in tasks]


class Flow:
    def __init__(self, engine: "Engine", run: str, prefix: str, text: str, setup: Setup) -> None:
        self.e, self.id, self.text, self.name = engine, run, text, prefix
        self._setup = setup

    @property
    def run(self) -> Run:
        return self.e.board.run(self.id)

    @property
    def root(self) -> Path:
        return Path(self.run.root)

    @property
    def setup(self) -> Setup:
        return self.e.runs.setups.get(self.id, self._setup)

    @property
    def options(self) -> Options:
        return self.e.runs.options(self.id)

    def under(self, name: str) -> "Flow":
        """The same run, with keys of its own: for a task, a phase or a round."""
        inner = copy.copy(self)
        inner.name = self._key(name)
        return inner

    def _key(self, name: str) -> str:
        return f"{self.name}/{name}"

    def recall(self, key: str, kind: type[T]) -> T | None:
        return self.e.journal.recall(self.id, self._key(key), kind)

    def remember(self, key: str, value: T) -> T:
        self.e.journal.remember(self.id, self._key(key), value)
        return value

    async def thread(self, work: Callable[..., T], *arguments: Any, **named: Any) -> T:
        with self.e.reckoning.working(self.id):
            return await asyncio.to_thread(work, *arguments, **named)

    async def once(self, key: str, kind: type[T], work: Callable[..., T], *arguments: Any) -> T:
        """Runs `work` in a thread, unless its result is in the journal."""
        if (known := self.recall(key, kind)) is not None:
            return known

        async def keep() -> T:
            return self.remember(key, await self.thread(work, *arguments))

        # A stop cannot end a thread, so what it did must be written down all the same.
        return await asyncio.shield(keep())

    def lane(
        self,
        key: str,
        agent: str,
        title: str,
        *,
        model: str | None = None,
        tier: Tier | None = None,
        up: int = 0,
        mode: Mode = "write",
        limits: Limits = Limits(),  # noqa: B008
        reason: str = "for other lanes",
        avoid: Sequence[str] = (),
        **fields: Any,
    ) -> Lane:
        """A lane on the board, queued until it is told something. `mode` can only narrow."""
        if known := self.recall(f"{key}:lane", str):
            return self.e.board.lane(known)
        role, options = self.setup.catalog.agent(agent), self.options
        effort = options.effort or self.e.effort
        first, *fallbacks = self.setup.chooser.choose(
            role, named=model, tier=tier, effort=effort, up=up
        )
        limits = self.setup.lane_limits(role, limits, options)
        parent = fields.get("parent") and self.e.board.lane(fields["parent"])
        lane = Lane(
            id=self.e.board.new_id(Lane),
            run=self.id,
            agent=role.name,
            model=first,
            title=gist(title),
            mode=min(mode, role.mode, key=MODES.index),
            state="stopped" if parent and parent.state == "stopped" else "queued",
            reason=parent.reason if parent and parent.state == "stopped" else reason,
            blocked=True,
            limits=limits,
            allowance=limits,
            # A seat that moved to another model might sit twice, or judge its own work.
            fallbacks=tuple(
                m for m in fallbacks if not fields.get("optional") and base_of(m) not in avoid
            ),
            **fields,
        )
        with self.e.journal.atomic():
            self.remember(f"{key}:lane", lane.id)
            return self.e.board.add(lane)

    def tell(
        self, key: str, lane: Lane, text: str, files: Sequence[str] = (), **fields: Any
    ) -> None:
        """Sends a message, once."""
        if not self.recall(f"{key}:told", bool):
            with self.e.journal.atomic():
                self.remember(f"{key}:told", True)
                self.e.lanes.post(lane, letter(text, files), **fields)
            if lane.mode == "write":
                self.e.runs.start_baseline(self.id)

    async def turn(
        self,
        key: str,
        lane: Lane,
        text: str,
        report: type[R],
        *,
        check: Callable[[R], object] = lambda report: None,
        files: Sequence[str] = (),
    ) -> R:
        """Prompts a lane in its own session and awaits its report. `check` raises `Problem` for a
        report that the model must correct. Raises `LaneFailed`; a stopped lane is waited for."""
        board, step = self.e.board, self._key(key)
        if self.recall(key, dict) is None:
            if board.lane(lane.id).step != step:
                self.remember(f"{key}:told", None)
                text = f"{text}\n\nWhen you have finished, hand in the result with `report`."
                self.tell(key, lane, text, files, step=step, report=report.__name__, reminded=False)
            self.e.reports.checks[lane.id] = check
            board.wake(lane.id)
            await board.until(lane.id, lambda: board.lane(lane.id).step != step)
            self.e.reports.checks.pop(lane.id, None)
        result = self.recall(key, dict) or {"failure": board.lane(lane.id).reason}
        if "failure" in result:
            raise LaneFailed(board.lane(lane.id), step, result["failure"])
        return msgspec.convert(result["report"], report)

    async def ask(
        self, key: str, agent: str, title: str, brief: str, report: type[R], **fields: Any
    ) -> R:
        """A new lane for one report."""
        check = fields.pop("check", lambda report: None)
        return await self.turn(
            key, self.lane(key, agent, title, **fields), brief, report, check=check
        )

    def _rests(self, lane: Lane) -> bool:
        now = self.e.board.lane(lane.id)
        return now.state in FINISHED and not now.outbox

    async def at_rest(self, lane: Lane) -> Lane:
        """Waits while the user has the lane stopped, or at work on a message."""
        await self.e.board.until(lane.id, lambda: self._rests(lane))
        return self.e.board.lane(lane.id)

    async def command(self, key: str, command: str, *, trusted: bool = False) -> Ran:
        """Runs under the guard; one that is `trusted` as if the user had approved it."""
        ran = self.recall(key, Ran)
        return ran or self.remember(
            key, await self.e.shell.run(self.id, None, command, "write", trusted)
        )

    async def check(self, key: str, command: str, lane: Lane, *, alone: bool = False) -> Ran:
        """A command on a lane's finished work; if `alone`, with no other writer at work.
        Stopping the lane or sending it a message ends it, and it starts again afterwards."""

        async def run() -> Ran:
            async with self.e.lanes.quiet_tree(lane) if alone else nullcontext():
                return await self.e.shell.run(self.id, lane.id, command, lane.mode, False)

        while (ran := self.recall(key, Ran)) is None:
            await self.at_rest(lane)
            running = asyncio.create_task(run())
            moved = asyncio.create_task(self.e.board.until(lane.id, lambda: not self._rests(lane)))
            try:
                await asyncio.wait([running, moved], return_when=asyncio.FIRST_COMPLETED)
            finally:
                running.cancel()
                moved.cancel()
            if running.done():
                self.remember(key, running.result())
        return ran

    async def decide(self, key: str, text: str, choices: tuple[str, ...], why: str = "") -> str:
        """Asks the user. The answer is one of the choices, or their own words."""
        board = self.e.board
        item = self.e.runs.item(self.id, self._key(key)) or self.e.inbox.open(
            self.id, None, "decision", text, why, choices, key=self._key(key)
        )
        await board.until(item.id, lambda: item.id not in board.open_items)
        return board.get(Item, item.id).answer or ""
