import json
import os
import subprocess
from pathlib import Path

import pytest

from buzhen_tui.core.places import Places
from buzhen_tui.demo.model import OFFLINE, Model

PROGRAMS = Path(__file__).parents[2] / ".opencode-bin"


@pytest.fixture
def places(tmp_path, monkeypatch):
    home = tmp_path / "home"
    monkeypatch.setenv("HOME", str(home))
    (home / "project").mkdir(parents=True)
    return Places(home / "project", home, home / "config", home / "state", home / "sockets")


@pytest.fixture
def put():
    def write(path, content):
        path.parent.mkdir(parents=True, exist_ok=True)
        text = content if isinstance(content, str) else json.dumps(content)
        path.write_bytes(text.encode())
        return path

    return write


class Bare:
    """opencode as people run it without the cockpit, on the scripted model."""

    def __init__(self, line, places, model):
        self.line, self.project, self.model = line, places.project, model
        self.env = OFFLINE | {"PATH": os.environ["PATH"], "HOME": str(places.home)}
        self.config = places.home / ".config/opencode"
        self.config.mkdir(parents=True)
        (self.config / "opencode.json").write_text(json.dumps(model.opencode_config()))
        subprocess.run(["git", "init", "-q"], cwd=self.project, env=self.env, check=True)

    def call(self, *arguments, **env):
        program = PROGRAMS / str(self.line) / "node_modules/.bin/opencode"
        return subprocess.run(
            [program, *arguments],
            cwd=self.project,
            env=self.env | {"PWD": str(self.project)} | env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=120,
        )

    def run(self, *arguments, **env):
        private = ["--standalone"] if self.line == 2 else []
        return self.call("run", *private, "--title", "test", *arguments, **env)

    def write(self, name):
        return "write", {"filePath" if self.line == 1 else "path": name, "content": "x"}


@pytest.fixture(params=[1, 2])
def bare(request, places):
    model = Model()
    yield Bare(request.param, places, model)
    model.close()
