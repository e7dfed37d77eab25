"""The bubblewrap sandbox: the proof that it works here, and its command line."""

import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from msgspec import Struct

from buzhen_tui.guard.mounts import Mounts, has_mount_below
from buzhen_tui.guard.scope import Scope
from buzhen_tui.guard.secrets import Secrets
from buzhen_tui.guard.view import View

_ISOLATION = ("--unshare-all", "--cap-drop", "ALL", "--new-session", "--die-with-parent")
_NO_NETWORK = (
    r"network is unreachable|ENETUNREACH|EAI_AGAIN|ENOTFOUND|getaddrinfo|name resolution"
    r"|(could not|couldn't|unable to|failed to) resolve (host|proxy|address)|no such host"
    r"|name or service not known|could not translate host name|UnknownHostException|dns error"
    r"|failed to lookup address|failed to establish a new connection"
)
_NO_SERVICE = (
    r"connection ?refused|ECONNREFUSED|is the server running|connect call failed"
    r"|(could not|couldn't|can't|cannot|failed to|unable to) connect to"
)
_SETTING = r"(?-i:[A-Z][A-Z\d]*_[A-Z\d_]+)"
_NO_ENV_FILE = (
    rf"KeyError: '{_SETTING}'|\b{_SETTING}\W{{0,3}}(is not set|not set|must be set|is required"
    r"|is missing|unbound variable|parameter (null or )?not set)"
    r"|(missing|required|undefined|set the \w+) env(ironment)? var"
    r"|env(ironment)? var(iable)?s?\b[^\n]{0,60}(not (set|found|defined)|missing|required)"
    r"|validation errors? for \w*Settings"
)
_CAUSED = re.compile(f"{_NO_NETWORK}|{_NO_SERVICE}|{_NO_ENV_FILE}", re.I)


class Sandbox(Struct, frozen=True):
    program: str
    empty: Path  # the file that stands in for a secret
    overlays: bool
    mount_points: tuple[str, ...]

    def argv(
        self,
        scope: Scope,
        secrets: Secrets,
        *,
        cwd: Path,
        env: Mapping[str, str],
        others: Sequence[str] = (),
        network: bool = False,
        env_files: bool = False,
    ) -> list[str]:
        """What goes before a command. Run it with `env`, and at once: it names today's files."""
        if not self.empty.exists():
            self.empty.parent.mkdir(parents=True, exist_ok=True)
            self.empty.touch()
        mounts = Mounts(str(self.empty), self._can_overlay)
        view = View(scope, mounts, env)
        view.system()
        view.caches(network)
        view.folders()
        view.files(secrets, others, env_files)
        view.sockets(network)
        variables = [word for pair in view.variables.items() for word in ("--setenv", *pair)]
        isolation = [*_ISOLATION, "--share-net"] if network else _ISOLATION
        start = ["--chdir", os.path.realpath(scope.root / cwd), "--"]
        return [self.program, *mounts.arguments(), *variables, *isolation, *start]

    def _can_overlay(self, folder: str) -> bool:
        return self.overlays and not has_mount_below(folder, self.mount_points)


def prove(scratch: Path, home: Path) -> Sandbox | str:
    """A sandbox that was seen to work, or why there is none. It keeps one file in `scratch`."""
    program = shutil.which("bwrap")
    if not program:
        return "bubblewrap is not installed"
    fault = ""
    for overlays in (True, False):
        try:
            sandbox = Sandbox(program, scratch.resolve() / "empty", overlays, _mount_points())
            fault = _try(sandbox, scratch, home)
        except (OSError, subprocess.TimeoutExpired) as error:
            return f"bubblewrap could not be tried: {error}"
        if not fault:
            return sandbox
    return fault


def _mount_points() -> tuple[str, ...]:
    table = os.fsdecode(Path("/proc/self/mounts").read_bytes())
    points = (line.split(" ")[1] for line in table.splitlines())
    return tuple(re.sub(r"\\(\d{3})", lambda m: chr(int(m[1], 8)), point) for point in points)


def _try(sandbox: Sandbox, scratch: Path, home: Path) -> str:
    scratch.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        outside = Path(folder).resolve()
        root = outside / "root"
        root.mkdir()
        # The reader's turn shows whether overlays work where the home cannot have one.
        for scope in (Scope(root, outside, home, "read"), Scope(root, outside, home, "write")):
            argv = sandbox.argv(scope, Secrets(scope), cwd=root, env=os.environ)
            script = ["/bin/sh", "-c", "echo > ../outside; echo > inside; exit 0"]
            done = subprocess.run(
                argv + script, stdin=subprocess.DEVNULL, capture_output=True, timeout=10, env={}
            )
            if done.returncode:
                return f"bubblewrap does not work here: {os.fsdecode(done.stderr).strip()}"
            if (outside / "outside").exists():
                return "bubblewrap let a write through that it must stop"
        return "" if (root / "inside").exists() else "bubblewrap lost a write that it must allow"


def sandbox_caused(output: str) -> bool:
    """Whether a failed command seems to have missed the network, a service or an env file."""
    return bool(_CAUSED.search(output))
