"""A throwaway home and project for the demo. The user's own opencode data is never touched."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from buzhen_tui.api import launch
from buzhen_tui.api.locate import locate
from buzhen_tui.demo import opening, play, sample
from buzhen_tui.demo.model import OFFLINE, Model

KEPT = (
    "PATH",
    "TERM",
    "TMUX",
    "COLORTERM",
    "NO_COLOR",
    "LANG",
    "LC_",
    "VISUAL",
    "EDITOR",
    "TEXTUAL",
)
MODELS: dict[str, dict[str, Any]] = {
    "scripted-fast": {"cost": {"input": 0.3, "output": 1.2}},
    "scripted-standard": {"cost": {"input": 1, "output": 4}},
    "scripted-deep": {"cost": {"input": 3, "output": 15}},
}
SETTINGS = {
    "models": {tier: f"demo/scripted-{tier}" for tier in ("fast", "standard", "deep")},
    # So that only the one scripted approval is asked for, with a sandbox or without.
    "approvals": "relaxed",
}


def _environment(home: Path) -> dict[str, str]:
    env = {name: value for name, value in os.environ.items() if name.startswith(KEPT)}
    env["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), env.get("PATH", os.defpath)])
    named = os.environ.get("BUZHEN_OPENCODE") or "opencode"
    program = shutil.which(named)
    return (
        env
        | OFFLINE
        | {"HOME": str(home), "BUZHEN_OPENCODE": os.path.abspath(program) if program else named}
    )


def _furnish(home: Path, project: Path, model: Model) -> None:
    places = locate(project)
    config = {
        "enabled_providers": ["demo"],
        "model": "demo/scripted-standard",
        "provider": {"demo": model.provider(MODELS)},
    }
    files = {project / name: text for name, text in sample.FILES.items()} | {
        home / ".config/opencode/opencode.json": json.dumps(config),
        home / ".gitconfig": "[user]\nname = demo\nemail = demo@example.invalid\n",
        places.config / "config.yaml": json.dumps(SETTINGS),
        places.state.parent / "welcomed": "",
    }
    for path, text in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
    for words in ("init -qb main", "add -A", "commit -qm Start") if shutil.which("git") else ():
        subprocess.run(["git", *words.split()], cwd=project, check=True)


def _command(project: Path, *words: str) -> "subprocess.Popen[bytes]":
    quiet = subprocess.DEVNULL
    argv = [sys.executable, "-P", "-m", "buzhen_tui", *words]
    return subprocess.Popen(argv, cwd=project, stdin=quiet, stdout=quiet, stderr=quiet)


@contextmanager
def stage() -> Iterator[Path]:
    """Yields the project, with its first task under way. Meanwhile this process has that home."""
    model, outside = Model({"*": play.reply}), dict(os.environ)
    with tempfile.TemporaryDirectory(prefix="buzhen-demo-", ignore_cleanup_errors=True) as folder:
        home = Path(folder).resolve()
        project = home / "shop-api"  # so that opencode's TUI shows it as ~/shop-api
        project.mkdir()
        env = _environment(home)
        os.environ.clear()
        os.environ.update(env)
        try:
            _furnish(home, project, model)
            launch.reach(locate(project), warm=True).close()
            starting = _command(project, "run", opening.TASK, "--detach")
            try:
                yield project
            finally:
                with suppress(subprocess.TimeoutExpired):
                    starting.wait(10)
                _command(project, "shutdown").wait()
                shutil.rmtree(locate(project).sockets, ignore_errors=True)
        finally:
            model.close()
            os.environ.clear()
            os.environ.update(outside)
