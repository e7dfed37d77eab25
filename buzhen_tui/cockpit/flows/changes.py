"""Undoing, committing, landing and opening changes."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from buzhen_tui.api.messages import Commit, Land, Undo, Undoing
from buzhen_tui.cockpit import editor
from buzhen_tui.cockpit.dialogs.form import Blank, Form
from buzhen_tui.cockpit.dialogs.menus import confirmation
from buzhen_tui.core import words
from buzhen_tui.core.errors import Problem
from buzhen_tui.core.results import Options

if TYPE_CHECKING:
    from buzhen_tui.cockpit.app import Cockpit

_LISTED = 200


async def undo(app: "Cockpit") -> None:
    row, place = app.deck.author, app.deck.detail.place
    assert row
    paths = (place.path,) if place and place.apart else ()
    would = await app.link.ask(Undo(row.id, paths))
    if not would.paths:
        raise Problem(f"{row.id} changed no file, so there is nothing to undo.")
    heading = f"Take back the undo of {row.id}?" if would.redo else f"Undo {row.id}?"
    yes = f"Yes, restore {words.plural(len(would.paths), 'file')}"
    if await app.show(confirmation(heading, _described(would), yes)) == "yes":
        done = await app.link.ask(Undo(row.id, paths, confirmed=True))
        app.deck.detail.forget()
        again = f"{app.keymap.first('undo')} again takes it back"
        app.say(f"Restored {words.plural(len(done.paths), 'file')}. {again}.")


def _described(would: Undoing) -> str:
    lines = [f"  {words.visible(path)}" for path in would.paths[:_LISTED]]
    lines += [f"  and {len(would.paths) - _LISTED} more"] * (len(would.paths) > _LISTED)
    later = f"{', '.join(would.later)} changed the same files afterwards, and will be undone too.\n"
    when = "before the undo" if would.redo else "before"
    return f"{later * bool(would.later)}These go back to how they were {when}:\n" + "\n".join(lines)


async def commit(app: "Cockpit") -> None:
    row = app.deck.author
    assert row

    async def submit(text: str, _: Options) -> str:
        return await app.link.ask(Commit(row.id, text.strip() or None))

    blank = Blank(
        f"Commit {row.id}",
        submit,
        draft=f"commit {row.id}",
        about=f"Commits exactly the changes of {row.id}. Your other changes stay as they are.",
        asks="The commit message",
        text=row.title,
        optional=True,
        verb="commit",
    )
    if said := await app.show(Form(blank, app.drafts)):
        app.deck.detail.forget()
        app.say(said)


async def land(app: "Cockpit") -> None:
    run = app.deck.run
    assert run
    text = f"Brings the work on {run.branch} into your tree. A conflict leaves your tree as it is."
    if await app.show(confirmation(f"Land {run.id}?", text, "Yes, land it")) == "yes":
        app.say(await app.link.ask(Land(run.id)))


async def edit(app: "Cockpit") -> None:
    run, place = app.deck.run, app.deck.detail.place
    assert run and place
    root = Path(run.root).resolve()
    path = (root / place.path.replace("\0", "")).resolve()
    # A finding's path is a model's word.
    if not (path.is_relative_to(root) and os.path.isfile(path)):
        raise Problem(f"{place.path} is not a file of this project now.")
    editor.edit_file(app, path, max(place.line, 1))
    app.deck.detail.forget()
