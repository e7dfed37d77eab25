"""The shell that opencode is given. It runs a command only with a ticket from the gate.

A session's ticket is a sh script that knows each command which the gate has let through,
with that command's environment and sandbox.
"""

import os
import re
import shlex
from collections.abc import Mapping
from pathlib import Path

from buzhen_tui.core.places import Places

REFUSAL = "echo 'buzhen-tui: only commands that passed the gate run here.' >&2; exit 126\n"
SHELL = f"""#!/bin/sh
ticket="$BUZHEN_TICKETS/$OPENCODE_SESSION_ID.ticket"
[ -f "$ticket" ] && exec env -i /bin/sh "$ticket" "$@"
{REFUSAL}"""
NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")


def install(places: Places) -> Path:
    """opencode falls back on plain bash where this file is missing, and reads the name as the
    kind of shell."""
    shell = places.state / "shell" / "bash"
    if not shell.exists() or shell.read_text() != SHELL:
        shell.parent.mkdir(exist_ok=True)
        shell.write_text(SHELL)
        shell.chmod(0o700)
    return shell


def clause(command: str, argv: list[str], env: Mapping[str, str]) -> str:
    exports = " ".join(f"{k}={shlex.quote(v)}" for k, v in env.items() if NAME.fullmatch(k))
    run = f'export {exports}; exec {shlex.join(argv)} -c "$command"'
    return f'[ "$command" = {shlex.quote(command)} ] && {{ {run}; }}\n'


def issue(places: Places, session: str, clauses: list[str]) -> None:
    ticket = places.sockets / f"{session}.ticket"
    if not clauses:
        ticket.unlink(missing_ok=True)
        return
    install(places)
    draft = ticket.with_suffix(".draft")
    draft.write_bytes(os.fsencode("".join(["for command; do :; done\n", *clauses, REFUSAL])))
    draft.replace(ticket)
