"""Finds the opencode program and starts its server. Light to import: the engine does this first."""

import json
import os
import re
import secrets
import shutil
import socket
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from buzhen_tui.core.errors import Problem
from buzhen_tui.core.places import Places
from buzhen_tui.opencode import config, line1_files, tickets
from buzhen_tui.opencode.ignoring import kept_when_ignored

AGENT = "buzhen-lane"
# The oldest version of each line that is accepted, which is also the one that the tests run.
TESTED = {2: (2, 2, 5), 1: (1, 19, 5)}
# How hot code must be for the costliest compiler. As it comes, that takes a sixth of a new
# server's CPU, for no gain.
LATE_COMPILER = "BUN_JSC_thresholdForFTLOptimizeAfterWarmUp"
INSTALL = "Install it with `npm install -g @opencode/cli`, or name it in BUZHEN_OPENCODE."


class Program(NamedTuple):
    path: str
    version: tuple[int, ...]

    @property
    def line(self) -> int:
        return self.version[0]

    @property
    def tested(self) -> bool:
        return self.version[:2] == TESTED[self.line][:2]

    def __str__(self) -> str:
        return f"opencode {'.'.join(map(str, self.version))}"


class Started(NamedTuple):
    program: Program
    process: "subprocess.Popen[bytes]"
    password: str
    env: dict[str, str]  # the user's, without what we added
    restraints: dict[str, str]  # what we add for its TUI too
    configs: line1_files.Originals  # as they were before it started


def find(env: Mapping[str, str], state: Path) -> Program:
    name = env.get("BUZHEN_OPENCODE") or "opencode"
    path = shutil.which(name, path=env.get("PATH"))
    if path is None:
        where = "on PATH" if name == "opencode" else f"at {name} (BUZHEN_OPENCODE)"
        raise Problem(f"opencode was not found {where}. {INSTALL}")
    printed = _version(path, env, state / "opencode-version")
    found = re.search(r"(\d+)\.(\d+)\.(\d+)", printed)
    version = tuple(map(int, found.groups())) if found else (0,)
    if version[0] not in TESTED or version < TESTED[version[0]]:
        lines = " and ".join(f"{v[0]}.x from {'.'.join(map(str, v))}" for v in TESTED.values())
        raise Problem(
            f"{path} has the version {printed[:60]!r}, which is not supported: "
            f"the limits work on opencode {lines}. {INSTALL}"
        )
    return Program(os.path.abspath(path), version)


def _version(path: str, env: Mapping[str, str], memory: Path) -> str:
    """Asking takes up to a third of a second, so the answer is kept until the file changes."""
    file = os.stat(path)
    identity = f"{file.st_ino} {file.st_size} {file.st_ctime_ns} "
    if memory.exists() and (kept := memory.read_text()).startswith(identity):
        return kept.removeprefix(identity)
    try:
        asked = subprocess.run([path, "--version"], env=env, capture_output=True, timeout=20)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise Problem(f"`{path} --version` failed: {error}. {INSTALL}") from None
    printed = (asked.stdout or asked.stderr).decode(errors="replace").strip()
    # A small file is a shim, which may lead to another version tomorrow.
    if asked.returncode == 0 and file.st_size > 2**20:
        memory.write_text(identity + printed)
    return printed


def _merged(theirs: Any, ours: Any) -> Any:
    if isinstance(theirs, dict) and isinstance(ours, dict):
        return theirs | {key: _merged(theirs.get(key), value) for key, value in ours.items()}
    return theirs + ours if isinstance(theirs, list) and isinstance(ours, list) else ours


def _additions(line: int, relay: Path, shell: Path, theirs: Mapping[str, Any]) -> dict[str, Any]:
    agent = {AGENT: {"mode": "primary", "description": "A lane of buzhen-tui"}}
    # Formatters and language servers would run the project's code outside the sandbox.
    ours = {"shell": str(shell), "default_agent": AGENT, "formatter": False, "lsp": False}
    # In one document line 2 reads a key's new spelling or its old one, never both.
    if line == 1 or "agent" in theirs:
        ours["agent"] = {AGENT: agent[AGENT] | {"prompt": AGENT}}
    else:
        ours["agents"] = {AGENT: agent[AGENT] | {"system": AGENT}}
    if line == 1:
        return ours | {
            "plugin": [(relay / "line1.js").as_uri()],
            "snapshot": False,
            "experimental": {"continue_loop_on_deny": True},
        }
    return ours | {
        "plugin" if "plugin" in theirs else "plugins": [str(relay)],
        "snapshots": False,
        "warming": False,
        "experimental": {"location_idle_timeout": False, "background_compaction": False},
    }


def _listening(line: int) -> list[str]:
    if line == 2:
        return ["--stdio", "--port", "0"]
    # For port 0 line 1 takes 4096, where the user's own server expects to listen.
    with socket.create_server(("127.0.0.1", 0)) as free:
        return ["--hostname", "127.0.0.1", "--port", str(free.getsockname()[1])]


def start(places: Places, env: Mapping[str, str], *, project_config: bool) -> Started:
    """The server ends with the engine: line 2 as its input closes, line 1 by its relay."""
    program = find(env, places.state)
    # A copy, so that neither an upgrade nor a lane can change the relay under a running server.
    relay = places.state / "relay"
    shutil.copytree(Path(__file__).with_name("relay"), relay, dirs_exist_ok=True)
    inline = env.get("OPENCODE_CONFIG_CONTENT")
    theirs = config.parse(inline, "OPENCODE_CONFIG_CONTENT") if inline else {}
    if not project_config:
        theirs = _merged(kept_when_ignored(places.project), theirs)
    ours = _additions(program.line, relay, tickets.install(places), theirs)
    password = secrets.token_hex(24)
    added = {
        "BUZHEN_GATE": str(places.sockets / "gate"),
        "BUZHEN_TICKETS": str(places.sockets),
        "BUN_CONFIG_MAX_HTTP_REQUESTS": "4096",
        "OPENCODE_SERVER_USERNAME": "opencode",
        "OPENCODE_SERVER_PASSWORD": password,
        "OPENCODE_CONFIG_CONTENT": json.dumps(_merged(theirs, ours)),
    }
    restraints = {
        "OPENCODE_DISABLE_AUTOUPDATE": "1",
        # A config that appears meanwhile would run its commands at once, unseen and unsandboxed.
        "OPENCODE_DISABLE_FILEWATCHER": "1",
        "OPENCODE_EXPERIMENTAL_DISABLE_FILEWATCHER": "1",
    }
    if program.tested:  # its runtime exits on an option that it does not know
        added[LATE_COMPILER] = env.get(LATE_COMPILER, "1000000")
    if not project_config:
        restraints["OPENCODE_DISABLE_PROJECT_CONFIG"] = "1"
    configs = line1_files.originals(places.project, env) if program.line == 1 else {}
    process = subprocess.Popen(
        [program.path, "serve", *_listening(program.line)],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        cwd=places.project,
        env={**env, **added, **restraints},
        start_new_session=True,
    )
    return Started(program, process, password, dict(env), restraints, configs)
