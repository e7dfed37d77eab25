"""Judges each tool call: loops, paths, file ownership, commands; and screens its result."""

import asyncio
import ipaddress
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import partial
from glob import escape
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

import msgspec

from buzhen_tui.core.errors import Refusal
from buzhen_tui.core.patterns import matches
from buzhen_tui.core.records import Lane
from buzhen_tui.engine.approvals import Ask
from buzhen_tui.engine.inbox import ALLOWS, UNATTENDED
from buzhen_tui.engine.turns import Pending, Turn
from buzhen_tui.guard.paths import judge_read, judge_write, resolve
from buzhen_tui.guard.scope import Scope, Verdict
from buzhen_tui.opencode.port import Call

if TYPE_CHECKING:
    from buzhen_tui.engine.engine import Engine

CORRECTION = (
    "You are repeating yourself with no new result. Try another way, or say what blocks you."
)


def _is_local(host: str) -> bool:
    with suppress(ValueError):
        return not ipaddress.ip_address(host).is_global
    last = host.rstrip(".").rpartition(".")[2]
    return "." not in host or not last.isalpha() or last in ("localhost", "local", "internal")


class Calls:
    def __init__(self, engine: "Engine") -> None:
        self.e, self.board = engine, engine.board

    async def before(self, turn: Turn, call: Call) -> None:
        # Before any wait, so that the calls of one step are seen in their order.
        self.e.reports.mind_order(turn, call)
        turn.calls[call.id] = pending = Pending(call)
        try:
            if call.tool != "report":
                await self._mind_loops(turn, pending)
            await self._judge(turn, pending)
            await self.e.turns.admitted(turn)
        except Refusal as refusal:
            self.finish(turn, call.id, str(refusal), failed=True)
            if not turn.halted:
                lane = self.board.lane(turn.lane)
                what = self.e.approvals.outline(lane.run, call.command or call.line)
                why = self.e.runs.mask(lane.run, str(refusal))[:200]
                self.e.audit("refusal", lane.run, lane, tool=call.tool, call=what, why=why)
            raise

    async def _mind_loops(self, turn: Turn, pending: Pending) -> None:
        call = pending.call
        digest = hash((call.tool, msgspec.json.encode(call.input, order="sorted")))
        period = turn.loops.period(digest)
        pending.seen = turn.loops.add(digest)
        if period is None:
            return
        lane = await self.e.turns.admitted(turn)
        if (lane.id, text := f"loop: {call.line}") in self.e.approvals.once:
            return self.e.approvals.once.remove((lane.id, text))
        self.e.audit("loop", lane.run, lane, tool=call.tool, period=period)
        answer = UNATTENDED
        if not self.board.run(lane.run).unattended:
            what = "The same call" if period == 1 else f"A cycle of {period} calls"
            why = f"{what}, for the third time. Allow it once, type a correction, or stop."
            item = self.e.inbox.open(lane.run, lane, "loop", text, why, ("allow", "stop"))
            answer = await self.e.inbox.hold(turn, item)
        if answer in ALLOWS:
            return None
        turn.loops.forget()
        if answer == UNATTENDED:
            turn.failure = f"it kept repeating `{call.line}`" if turn.corrected else None
            turn.corrected = True
        raise Refusal(CORRECTION if answer in (UNATTENDED, "deny") else f"The user says: {answer}")

    async def _judge(self, turn: Turn, pending: Pending) -> None:
        call, lane = pending.call, await self.e.turns.admitted(turn)
        if call.refusal:
            raise Refusal(call.refusal)
        setup = self.e.runs.setups[lane.run]
        scope = setup.scope_of(lane)
        for raw in call.reads:
            await self._heed(turn, judge_read(scope, raw), "read", scope, raw)
        for raw in call.writes:
            await self._heed(turn, judge_write(scope, raw), "write", scope, raw)
        skills = setup.offer(lane).skills
        if call.skill is not None and not {call.skill, "*"} & set(skills):
            raise Refusal(f"This role has these skills only: {', '.join(skills) or 'none'}.")
        if call.url is not None:
            await self._judge_url(turn, call.url)
        if call.command is not None:
            await self.e.shell.admit(turn, pending, scope, self.claim)
        if call.writes:
            await self.e.runs.baseline(lane.run)
            lane = await self.e.turns.admitted(turn)
            pending.written = self.claim(lane, scope, [resolve(scope, p) for p in call.writes])
            for path in pending.written:
                self.e.tracker.before_write(lane.run, lane.id, path)

    async def _heed(self, turn: Turn, verdict: Verdict, verb: str, scope: Scope, raw: str) -> None:
        if verdict.action == "refuse":
            raise Refusal(verdict.why)
        if verdict.action == "ask":
            path = resolve(scope, raw)
            folder = path if path.is_dir() else path.parent
            await self._ask(turn, f"{verb} {path}", verdict.why, f"{verb} {escape(str(folder))}/*")

    async def _ask(self, turn: Turn, text: str, why: str, pattern: str) -> None:
        run, verb = self.board.lane(turn.lane).run, text.partition(" ")[0]

        def covered() -> bool:
            given = (p for p in self.e.approvals.patterns(run) if p.startswith(f"{verb} "))
            return any(fnmatchcase(text, p) or fnmatchcase(f"{text}/", p) for p in given)

        await self.e.approvals.for_lane(turn, Ask(text, why, (pattern,), covered))

    async def _judge_url(self, turn: Turn, url: str) -> None:
        try:
            parts = urlsplit(url.strip().replace("\\", "/"))
        except ValueError as error:
            raise Refusal(f"That is not an address: {error}.") from None
        if parts.scheme not in ("http", "https") or not parts.hostname:
            raise Refusal("Only http and https addresses can be fetched.")
        if _is_local(parts.hostname):
            site = escape(f"{parts.scheme}://{parts.netloc}")
            why = "It is an address on this machine or its network."
            await self._ask(turn, f"fetch {url}", why, f"fetch {site}/*")

    async def permit(self, turn: Turn, action: str, resources: list[str]) -> None:
        text = f"opencode:{action} {', '.join(resources)}"
        await self._ask(turn, text, "A rule in your opencode config asks first.", escape(text))

    def claim(self, lane: Lane, scope: Scope, files: list[Path]) -> list[str]:
        """Makes the files the lane's own, or refuses. Returns their names from the root."""
        run = self.board.run(lane.run)
        paths = [str(file).removeprefix(f"{scope.root}/") for file in files]
        for path in paths:
            if run.plan and matches(path, [run.plan]):
                raise Refusal(f"{path} is the plan. It is ticked for you when your check passes.")
            if run.fence and not matches(path, run.fence):
                raise Refusal(
                    f"{path} is outside the files that the user gave this task: "
                    f"{', '.join(run.fence)}. Say what else needs to change."
                )
            for other in self.e.shell.neighbours(lane.run, lane.id):
                if matches(path, other.owned):
                    raise Refusal(
                        f"{path} belongs to {other.id} ({other.title}) until that lane ends. "
                        "Leave it, and say what it needs."
                    )
        claimed = tuple(dict.fromkeys([*lane.claimed, *paths]))
        owned = (*lane.owned, *(path for path in paths if not matches(path, lane.owned)))
        # No event, which would repeat the whole list for each file: the tracker logs the writes.
        self.board.show(lane, claimed=claimed, owned=owned)
        return paths

    async def after(self, turn: Turn, call: str, text: str, *, failed: bool) -> str:
        if pending := turn.calls.get(call):
            text += self.e.shell.sweep(self.board.lane(turn.lane).run, pending.absent)
            pending.absent = []
        if failed and pending and pending.offline:
            text = await self.e.shell.offer_network(turn, pending.call, text)
        self.finish(turn, call, text, failed=failed)
        return self.e.runs.mask(self.board.lane(turn.lane).run, text)

    def finish(self, turn: Turn, call: str, result: str, *, failed: bool) -> None:
        if (pending := turn.calls.pop(call, None)) is None:
            return
        turn.stumbled |= failed and pending.call.tool != "report"
        if pending.seen:
            pending.seen.result = hash(result)
        # After the relay has its answer, and still before anything else is heard.
        record = partial(self.e.tracker.after_write, self.board.lane(turn.lane).run, turn.lane)
        for path in pending.written:
            asyncio.get_running_loop().call_soon(record, path)
        self.board.wake(turn.lane)

    def end_step(self, turn: Turn) -> None:
        for call in list(turn.calls):
            self.finish(turn, call, "", failed=False)
