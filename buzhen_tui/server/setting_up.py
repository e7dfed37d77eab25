"""Requests about the set-up: trust, first start, presets, install, doctor."""

import asyncio
import os

import msgspec

from buzhen_tui.api import messages as m
from buzhen_tui.catalog import presets, settings, trust, welcome
from buzhen_tui.core.errors import Problem
from buzhen_tui.engine.setup import Setup
from buzhen_tui.engine.starter import Standing
from buzhen_tui.opencode import config, program
from buzhen_tui.project import tree
from buzhen_tui.server.connection import Connection

WELCOMED = "welcomed"


async def preferences(c: Connection, ask: m.Preferences) -> m.Looks:
    chosen, places = c.e.read_catalog().settings, c.e.places
    first = not (places.state.parent / WELCOMED).exists()
    return m.Looks(chosen.keys, chosen.panes, chosen.theme, first)


async def decide_trust(c: Connection, ask: m.Trust) -> m.Trusted:
    risks, fingerprint, decision = Standing.of(c.e.places)
    if ask.decision and risks:
        if ask.fingerprint != fingerprint:
            raise Problem("Those files changed after they were shown. Look at them again.")
        trust.decide(c.e.places, fingerprint, decision := ask.decision)
        c.e.host.report(None)
        if c.attending:
            c.server.warm()
    shown = (m.Risk(os.path.relpath(path, c.e.places.project), what) for path, what in risks)
    return m.Trusted(tuple(shown), fingerprint, decision)


async def _proposals(c: Connection) -> list[welcome.Proposal]:
    setup, host = await Setup.take(c.e, c.env), c.e.host
    servers, skills = await (await host.ready()).extras()
    await c.e.shell.sandbox()
    commands = [] if c.e.shell.regime == "sandbox" else tree.project_commands(c.e.places.project)
    return welcome.proposals(
        setup.catalog,
        list(host.models.values()),
        host.default,
        mcp=servers,
        skills=skills,
        commands=commands,
        installed=config.installed_agents(c.env),
    )


async def first_start(c: Connection, ask: m.FirstStart) -> m.Welcome:
    shown = tuple(m.Proposal(p.id, p.group, p.label, p.ticked) for p in await _proposals(c))
    return m.Welcome(c.e.host.models.get(c.e.host.default or ""), shown)


async def accept(c: Connection, ask: m.Accept) -> None:
    if ask.proposals:
        patterns = welcome.accept(c.e.places, await _proposals(c), ask.proposals)
        c.e.approvals.allow_in_project(dict.fromkeys(patterns, False))
    (c.e.places.state.parent / WELCOMED).touch()


async def preset(c: Connection, ask: m.Preset) -> str:
    places = c.e.places
    trusted = Standing.of(places).in_force
    if ask.name == "status":
        return (await Setup.take(c.e, c.env)).chooser.status()
    if ask.name == "list":
        return presets.listing(
            places, settings.load(places, trusted=trusted).preset, trusted=trusted
        )
    # The choice is saved for every project, so it cannot be one project's own preset.
    providers = ", ".join(presets.find(places, ask.name, trusted=False).providers())
    said = (
        f"With {ask.name}, your code goes to {providers or 'the provider of your default model'}."
    )
    if not ask.confirmed:
        return said
    settings.update(places, {"preset": ask.name})
    return f"The preset is now {ask.name}. {said}"


async def install(c: Connection, ask: m.Install) -> str:
    from buzhen_tui.opencode import install as installer

    line, agents = program.find(c.env, c.e.places.state).line, []
    if not ask.remove:
        setup = await Setup.take(c.e, c.env)
        for agent in (a for a in setup.catalog.agents.values() if not a.disabled):
            model = setup.chooser.choose(agent)[0]
            fields = msgspec.structs.asdict(agent) | {
                "model": None if model == c.e.host.default else model
            }
            agents.append(msgspec.convert(fields, installer.Installable))
    how = {"dry_run": ask.dry_run, "replace": ask.replace, "remove": ask.remove}
    return await asyncio.to_thread(installer.install, c.env, line, agents, **how)


async def doctor(c: Connection, ask: m.Doctor) -> list[m.Check]:
    from buzhen_tui.server.doctor import examine

    return [check async for check in examine(c.e, c.env)]
