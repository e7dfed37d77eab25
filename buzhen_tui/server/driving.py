"""Requests that start, steer and stop work."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from msgspec.structs import replace

from buzhen_tui import __version__
from buzhen_tui.api import messages as m
from buzhen_tui.core.errors import Problem
from buzhen_tui.core.records import FINISHED, Item
from buzhen_tui.core.results import Estimate, Options
from buzhen_tui.engine.setup import Setup
from buzhen_tui.engine.starter import Standing
from buzhen_tui.server.connection import Connection, update_of
from buzhen_tui.workflows import starting
from buzhen_tui.workflows.base import Draft
from buzhen_tui.workflows.table import WORKFLOWS
from buzhen_tui.workflows.task import check_attachments


async def hello(c: Connection, ask: m.Hello) -> m.Greeting:
    c.env = ask.env
    if c.e.host.server is None:
        c.e.host.env = ask.env
    busy = c.server.busy() or any(client.attending for client in c.server.clients)
    return m.Greeting(__version__, os.getpid(), c.e.host.same_keys(ask.env), busy)


async def watch(c: Connection, ask: m.Watch) -> m.Update:
    board = c.e.board
    runs = [board.run(ask.run).id] if ask.run else list(board.runs)
    c.e.attending += ask.attending - c.attending
    c.watch = replace(ask, run=ask.run and runs[0])
    if ask.cockpit:
        c.server.warm()
        for run in c.e.control.crashed():
            c.e.spawn(_resume_cut_off(c, run))
    return update_of((row for run in runs for row in board.rows(run)), health=c.server.health())


async def _resume_cut_off(c: Connection, run: str) -> None:
    await _renew(c, [run], Options(unattended=c.e.board.run(run).unattended))
    c.e.control.pick_up(run)


async def follow(c: Connection, ask: m.Follow) -> None:
    new, c.following = set(ask.lanes) - c.following, set(ask.lanes)
    for lane in new:
        if entry := c.server.unfinished(lane):
            c.streamed(lane, entry)


def _patient(c: Connection, options: Options) -> Options:
    """Approvals wait in the inbox for a user who has one in sight."""
    return replace(options, detach=options.detach or c.attending)


@contextmanager
def _unless_stopped(c: Connection) -> Iterator[None]:
    """Around the wait for opencode, in which there is no run yet for a stop to find."""
    stops = c.e.control.stops
    yield
    if c.e.control.stops != stops or c.gone:
        raise Problem("It was stopped before it started.")


async def start(c: Connection, ask: m.Start) -> str:
    options = _patient(c, ask.options)
    with _unless_stopped(c):
        setup, cast = await starting.cast(c.e, c.env, ask.workflow, ask.text, options)
    if cast.resumes:
        again = {"review": options.review, "commit_each": options.commit_each}
        c.e.runs.amend(cast.resumes, effort=options.effort, **again)
        return (await resume(c, m.Resume(cast.resumes, options)))[0]
    return await starting.start(setup, ask.workflow, cast, options)


async def preview(c: Connection, ask: m.Preview) -> Estimate:
    wanted = ask.start
    setup, cast = await starting.cast(c.e, c.env, wanted.workflow, wanted.text, wanted.options)
    return starting.estimate(setup, cast, wanted.options, propose=c.attending)


async def take(c: Connection, ask: m.Take) -> str:
    outcome = starting.offered(c.e, ask.run, ask.offer)
    if ask.offer in WORKFLOWS:
        return await start(c, m.Start(ask.offer, *starting.next_run(ask.offer, outcome)))
    home = starting.home_of(c.e, c.e.board.run(ask.run).id)
    await _renew(c, [home], Options(detach=True))
    starting.sequel(c.e, c.e.board.run(ask.run), ask.offer)
    return home


async def stop(c: Connection, ask: m.Stop) -> list[str]:
    """Replies when the streams are dropped and the commands are dead."""
    stopped = c.e.control.stop(ask.id)
    await c.e.turns.quiet(stopped)
    c.e.reckoning.now(*c.e.board.runs)
    return stopped


async def give_up(c: Connection, ask: m.GiveUp) -> None:
    lane = c.e.control.need_step(ask.lane)
    await stop(c, m.Stop(lane.id))
    if not (run := c.e.board.run(lane.run)).halted:
        await _renew(c, [run.id], Options(unattended=run.unattended, detach=run.detached))
    c.e.control.give_up(lane.id)


async def _renew(c: Connection, runs: list[str], options: Options) -> None:
    starting.check_options(options)
    c.e.journal.mend()
    with _unless_stopped(c):
        setup = await Setup.take(c.e, c.env)
    for run in map(c.e.board.run, runs):
        earlier = c.e.runs.setups.get(run.id)
        c.e.runs.setups[run.id] = setup.after(earlier)
        going = run.state == "running"  # then it stays as it was left
        detached = _patient(c, options).detach or (going and run.detached)
        unattended = options.unattended or (going and run.unattended)
        c.e.board.change(run, detached=detached, unattended=unattended)
        if options.unattended:
            c.e.inbox.unattend(run.id)


async def resume(c: Connection, ask: m.Resume) -> list[str]:
    if runs := c.e.control.resumable(ask.id):
        await _renew(c, runs, ask.options)
    for row in [ask.id] if ask.id else runs:
        c.e.control.resume(row, ask.options)
    return runs


async def send(c: Connection, ask: m.Send) -> str:
    lane = c.e.board.lane(ask.lane)
    starting.check_text(ask.text, "the message")
    await _renew(c, [lane.run], ask.options)
    check_attachments(Draft(c.e, c.e.runs.setups[lane.run], ask.text, ask.options))
    c.e.control.send(lane.id, ask.text, ask.options)
    return lane.run


async def answer(c: Connection, ask: m.Answer) -> str:
    starting.check_text(ask.answer, None)
    c.e.journal.mend()
    # What would keep the run from going on is told now, while the item is still open.
    if (run := c.e.board.get(Item, ask.item).run) not in c.e.runs.setups:
        c.e.runs.setups.setdefault(run, await Setup.take(c.e, c.env))
    return c.e.inbox.answer(ask.item, ask.answer, ask.patterns, ask.env_files).run


async def unattend(c: Connection, ask: m.Unattend) -> None:
    for run in [run for run in c.e.board.runs.values() if run.state not in FINISHED]:
        c.e.board.change(run, unattended=True)
        c.e.inbox.unattend(run.id)


async def shutdown(c: Connection, ask: m.Shutdown) -> None:
    runs = [run.id for run in c.e.board.runs.values() if run.state == "running"]
    stopped = [lane for run in runs for lane in c.e.control.stop(run, "the engine was shut down")]
    await c.e.turns.quiet(stopped)
    c.server.over.set()


async def pane(c: Connection, ask: m.Pane) -> m.Command:
    lane = c.e.board.lane(ask.lane)
    if lane.session is None:
        raise Problem(f"{lane.id} has not started, so it has no pane yet.")
    Standing.of(c.e.places).trusted()  # the TUI loads the project's plugins too
    launch = (await c.e.host.ready()).pane(lane.session)
    root = c.e.board.run(lane.run).root
    return m.Command(launch.argv, dict(launch.env), root if os.path.isdir(root) else os.getcwd())


async def set_effort(c: Connection, ask: m.SetEffort) -> None:
    c.e.journal.remember("", "effort", None if ask.effort == c.e.settings.effort else ask.effort)
    c.e.health_changed()
