"""Follows a run until it is no longer running: progress, questions, and the result."""

import asyncio
import signal
from argparse import Namespace

from buzhen_tui.api import messages as m
from buzhen_tui.api.client import Client, Gone
from buzhen_tui.cli import printing
from buzhen_tui.cli.terminal import ask, interactive, note, show, show_json
from buzhen_tui.core.errors import Problem
from buzhen_tui.core.records import Item, Run
from buzhen_tui.core.words import GLYPHS, visible

EXITS = {"done": 0, "failed": 1}
ASKED_INLINE = ("approval", "question", "loop", "decision")


class Follower:
    def __init__(self, client: Client, runs: list[str]) -> None:
        self.client = client
        self.runs: dict[str, Run | None] = dict.fromkeys(runs)
        self.items: dict[str, Item] = {}
        self.changed = asyncio.Event()
        self._said: dict[str, str] = {}
        self._asks = interactive()

    def take(self, update: m.Update) -> None:
        self.runs |= {run.id: run for run in update.runs if run.id in self.runs}
        for item in update.items:
            self.items[item.id] = item
            if (
                item.answer is not None
                or item.run not in self.runs
                or item.kind not in ASKED_INLINE
            ):
                del self.items[item.id]
        for lane in (lane for lane in update.lanes if lane.run in self.runs):
            doing = lane.warning or lane.reason or lane.activity
            if doing in ("", "starting", "thinking", "writing"):
                doing = lane.title
            line = f"{GLYPHS[lane.state]} {lane.id} {lane.agent} {lane.state}: {doing}"
            routine = doing == lane.title and self._said.get(lane.id, "").startswith(line[0])
            if self._said.get(lane.id) != line and lane.reason != "starting" and not routine:
                self._said[lane.id] = line
                note(line)
        self.changed.set()

    def over(self) -> bool:
        running = any(run is None or run.state == "running" for run in self.runs.values())
        return not running and not (self._asks and self.items)

    async def follow(self) -> None:
        only = next(iter(self.runs)) if len(self.runs) == 1 else None
        self.take(await self.client.ask(m.Watch(only)))
        asking = asyncio.create_task(self._ask_all())
        updates = self.client.updates()
        try:
            while not self.over():
                if (update := await anext(updates, None)) is None:
                    raise Gone
                self.take(update)
        finally:
            asking.cancel()

    async def _ask_all(self) -> None:
        while self._asks:
            self.changed.clear()
            if not self.items:
                await self.changed.wait()
                continue
            item = next(iter(self.items.values()))
            note(f"\n◆ {item.lane or item.run} {item.kind}: {visible(item.text)}\n  {item.why}")
            if item.patterns:
                note(f"  allow-run and allow-project stand for: {', '.join(item.patterns)}")
            answer = await ask(f"  {' / '.join((*item.choices, 'or your own words'))}: ")
            try:
                if answer is None:
                    await self.client.ask(m.Stop(item.run))
                elif answer:
                    await self.client.ask(m.Answer(item.id, answer))
                    self.items.pop(item.id, None)
            except Problem as problem:
                note(str(problem))


async def _tell(client: Client, view: printing.View, lane: printing.View | None) -> None:
    if lane and lane["state"] == "done":
        show(lane["answer"] or "")
    outcome = await client.ask(m.Result(view["id"]))
    if outcome and view["state"] in EXITS and not lane:
        show(outcome.markdown)
    note(printing.ending(view, outcome))


async def follow(client: Client, runs: list[str], args: Namespace, asked: str = "") -> int:
    """Where a lane was `asked` something, its answer is what is printed."""
    if not args.detach:
        following = asyncio.create_task(Follower(client, runs).follow())
        asyncio.get_running_loop().add_signal_handler(signal.SIGINT, following.cancel)
        await asyncio.wait([following])
        if following.cancelled():
            await asyncio.gather(*(client.ask(m.Stop(run)) for run in runs))
        else:
            following.result()
    views = [(await client.ask(m.Status(run)))[0] for run in runs]
    if args.json:
        show_json(views[0] if len(views) == 1 else {"runs": views})
    elif args.detach:
        for run in runs:
            show(run)
    else:
        for view in views:
            await _tell(client, view, next((x for x in view["lanes"] if x["id"] == asked), None))
    return 0 if args.detach else max((EXITS.get(view["state"], 3) for view in views), default=0)
