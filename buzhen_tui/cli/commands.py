"""What each command asks of the engine."""

import asyncio
import os
import socket
import sys
from argparse import Namespace
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

import msgspec

from buzhen_tui import __version__
from buzhen_tui.api import launch
from buzhen_tui.api import messages as m
from buzhen_tui.api.client import Client, Gone
from buzhen_tui.cli import printing
from buzhen_tui.cli.following import follow
from buzhen_tui.cli.terminal import (
    ask,
    confirmed,
    interactive,
    note,
    show,
    show_exactly,
    show_json,
    text_of,
)
from buzhen_tui.core import words
from buzhen_tui.core.errors import Problem
from buzhen_tui.core.places import Places
from buzhen_tui.core.results import Options, unified

RECENT = 10


@dataclass
class Commands:
    places: Places
    client: Client
    args: Namespace

    def _from_top(self, paths: list[str] | None) -> list[str]:
        """Paths are typed from the current folder; the engine takes them from the project's top."""
        return [os.path.relpath(os.path.abspath(path), self.places.project) for path in paths or ()]

    def _options(self) -> Options:
        given = vars(self.args)
        flags = (name for name in Options.__struct_fields__ if given.get(name) is not None)
        fields = {name: given[name] for name in flags}
        fields |= {
            "files": self._from_top(given.get("files")),
            "attachments": [os.path.abspath(path) for path in given.get("attach") or ()],
            "plan": given.get("revise") and os.path.abspath(given["revise"]),
            "review": not given.get("no_review"),
            "detach": self.args.detach or interactive(),
        }
        return msgspec.convert(fields, Options)

    async def _fit_engine(self) -> None:
        """Replaces an engine of another version, or one that has other provider keys."""
        greeting = self.client.greeting
        if greeting.version == __version__ and greeting.same_keys:
            return
        has = "other provider keys" if greeting.version == __version__ else "another version"
        question = f"The engine has {has}. Restart it, which stops the lanes that are running?"
        if greeting.busy and not await confirmed(self.args, question):
            return
        await self.shutdown()
        self.client = await Client.over(launch.reach(self.places, warm=True))

    async def start(self, workflow: str | None = None, text: str | None = None) -> int:
        request = m.Start(
            workflow or self.args.command, text or text_of(self.args), self._options()
        )
        await self._fit_engine()
        if request.workflow != "task" and not self.args.json:
            note(printing.estimate(await self.client.ask(m.Preview(request))))
        return await follow(self.client, [await self.client.ask(request)], self.args)

    async def run(self) -> int:
        if (self.args.plan is None) == (self.args.text is None):
            raise Problem("Give either a task or --plan FILE.")
        if not self.args.plan and (self.args.no_review or self.args.commit_each):
            raise Problem("--no-review and --commit-each are for a plan. Add --plan FILE.")
        if self.args.plan:
            return await self.start("execute", os.path.abspath(self.args.plan))
        return await self.start("task")

    async def plan(self) -> int:
        if not self.args.check:
            return await self.start()
        if self.args.text or self.args.revise:
            raise Problem("--check only reads a plan. To change one: plan TASK --revise FILE.")
        plan = await self.client.ask(m.CheckPlan(os.path.abspath(self.args.check)))
        names = ("id", "title", "done", "agent", "files", "needs", "verify")
        if self.args.json:
            show_json({"tasks": [{n: getattr(task, n) for n in names} for task in plan.tasks]})
        else:
            show(printing.plan(plan))
        return 0

    async def status(self) -> None:
        args, ask_engine = self.args, self.client.ask
        if args.spending:
            spent = await ask_engine(m.Spending())
            return show_json(spent) if args.json else show(printing.spending(spent))
        if args.search:
            found = (await ask_engine(m.History(args.search))).runs[::-1]
            runs = [(await ask_engine(m.Status(run.id)))[0] for run in found]
        else:
            runs = await ask_engine(m.Status(args.id, None if args.json else RECENT))
        for run in runs if args.timeline else ():
            run["timeline"] = await ask_engine(m.Timeline(run["id"]))
        if args.json:
            return show_json({"runs": runs})
        for run in runs:
            show(printing.status(run))
            if args.timeline:
                show(printing.timeline(run["timeline"]))
        none = (
            "No run mentions that."
            if args.search
            else "No runs. Start one with: buzhen-tui run TASK"
        )
        return None if runs else show(none)

    async def stop(self) -> None:
        if self.args.give_up:
            return await self._give_up()
        stopped = await self.client.ask(m.Stop(self.args.id))
        if self.args.json:
            return show_json({"stopped": stopped})
        return show(f"Stopped {', '.join(stopped)}." if stopped else "No lane was at work.")

    async def _give_up(self) -> None:
        if not (lane := (self.args.id or "").upper()):
            raise Problem("--give-up needs a lane, such as: buzhen-tui stop L4 --give-up")
        await self.client.ask(m.GiveUp(lane))
        return show_json({"stopped": [lane]}) if self.args.json else show(f"Gave {lane} up.")

    async def resume(self) -> int:
        await self._fit_engine()
        if not (runs := await self.client.ask(m.Resume(self.args.id, self._options()))):
            note("There is nothing to resume.")
        return await follow(self.client, runs, self.args)

    async def send(self) -> int:
        await self._fit_engine()
        run = await self.client.ask(m.Send(self.args.id, text_of(self.args), self._options()))
        return await follow(self.client, [run], self.args, asked=self.args.id.upper())

    async def answer(self) -> None:
        args = self.args
        if args.id[:1] in ("R", "r"):
            run = await self.client.ask(m.Take(args.id, args.text))
        else:
            patterns = tuple(args.pattern or ())
            run = await self.client.ask(m.Answer(args.id, text_of(args), patterns, args.env_files))
        if args.json:
            return show_json((await self.client.ask(m.Status(run)))[0])
        return show(f"Answered. See how it goes with: buzhen-tui status {run}")

    async def shutdown(self) -> None:
        try:
            await self.client.ask(m.Shutdown())
        except Gone:
            return
        async for _ in self.client.updates():
            pass

    async def diff(self) -> None:
        diff = await self.client.ask(m.Changes(self.args.id))
        if self.args.json:
            return show_json(diff)
        text = unified(diff.files)
        if text and sys.stdout.isatty():
            from rich.console import Console
            from rich.syntax import Syntax

            Console(soft_wrap=True).print(
                Syntax("", "diff", theme="ansi_dark").highlight(
                    words.plain(text).removesuffix("\n")
                )
            )
        elif text:
            show_exactly(text.encode())  # so that it applies
        if diff.apart:
            note(f"Changed meanwhile, by no lane: {', '.join(file.path for file in diff.apart)}")
        return None if text else note("No changes.")

    async def undo(self) -> int:
        request = m.Undo(self.args.id, tuple(self._from_top(self.args.paths)))
        undoing = await self.client.ask(request)
        if not undoing.paths:
            show("There is nothing to undo.")
            return 0
        show("\n".join(undoing.paths))
        later = f", with the later changes of {', '.join(undoing.later)}" * bool(undoing.later)
        what = f"{words.plural(len(undoing.paths), 'file')}{later}"
        if not await confirmed(self.args, f"{'Restore' if undoing.redo else 'Undo'} {what}?"):
            return 1
        await self.client.ask(msgspec.structs.replace(request, confirmed=True))
        show(f"{'Restored' if undoing.redo else 'Undid'} {what}. The same command reverses this.")
        return 0

    async def commit(self) -> None:
        show(await self.client.ask(m.Commit(self.args.id, self.args.message)))

    async def land(self) -> None:
        show(await self.client.ask(m.Land(self.args.id)))

    async def preset(self) -> int:
        said = await self.client.ask(m.Preset(self.args.name))
        if self.args.name not in ("list", "status"):
            if interactive() and not await confirmed(self.args, f"{said} Choose it?"):
                return 1
            said = await self.client.ask(m.Preset(self.args.name, confirmed=True))
        show(said)
        return 0

    async def install(self) -> int:
        args = self.args
        if args.dry_run or (interactive() and not args.yes):
            show(await self.client.ask(m.Install(True, args.replace, args.remove)))
            if args.dry_run or not await confirmed(args, "Make these changes?"):
                return 0 if args.dry_run else 1
        show(await self.client.ask(m.Install(False, args.replace, args.remove)))
        return 0

    async def doctor(self) -> int:
        checks = await self.client.ask(m.Doctor())
        if self.args.json:
            show_json({"checks": checks})
        else:
            show("\n".join(map(printing.check, checks)))
        return 2 if any(check.state == "failed" for check in checks) else 0

    async def trust(self) -> None:
        shown = await self.client.ask(m.Trust())
        if not shown.risks:
            return show("This project has no plugins, MCP commands, settings or agents of its own.")
        show("\n".join(f"{risk.path}: {risk.what}" for risk in shown.risks))
        choice = "ignore" if self.args.ignore else "trust" if self.args.yes else None
        if choice is None and interactive():
            choice = await ask("trust / ignore / Enter to leave it as it is: ")
        if choice in ("trust", "ignore"):
            shown = await self.client.ask(m.Trust(choice, shown.fingerprint))  # type: ignore[arg-type]
        if shown.decision is None:
            raise Problem("Not decided. Run `buzhen-tui trust --yes`, or `trust --ignore`.")
        return show(
            f"These are {'trusted' if shown.decision == 'trust' else 'ignored'} until they change."
        )


async def _perform(places: Places, line: socket.socket, args: Namespace) -> int:
    try:
        client = await Client.over(line)
    except Gone:  # it was ending just then
        client = await Client.over(launch.reach(places))
    commands = Commands(places, client, args)
    command: Callable[[], Awaitable[int | None]] = getattr(commands, args.command, commands.start)
    return await command() or 0


def perform(places: Places, line: socket.socket, args: Namespace) -> int:
    return asyncio.run(_perform(places, line, args))
