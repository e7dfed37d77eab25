"""A user's machine in miniature, driven through the real command."""

import json
import os
import shutil
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from unittest import mock

import psutil
import pytest
import yaml

from buzhen_tui.api import launch
from buzhen_tui.api.locate import locate
from buzhen_tui.demo.model import OFFLINE, Model
from buzhen_tui.demo.script import Step

TOP = Path(__file__).resolve().parents[1]
COMMAND = [sys.executable, "-P", "-m", "buzhen_tui"]
both_lines = pytest.mark.parametrize("world", [2, 1], indirect=True, ids=["line2", "line1"])


def opencode(line):
    program = TOP / f".opencode-bin/{line}/node_modules/.bin/opencode"
    assert program.exists(), f"the real opencode {line} is missing: run `make test`"
    return str(program)


def until(probe, what="a state", seconds=60):
    """Returns what `probe` gives, once that is true."""
    deadline, pause = time.monotonic() + seconds, threading.Event()
    while not (found := probe()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        pause.wait(0.02)
    return found


def tool(name, **arguments):
    return Step("", [(name, arguments)])


def report(**fields):
    return tool("report", **fields)


def done(summary="finished"):
    return report(status="done", summary=summary)


def endless():
    return Step("and on ", chunks=10**6, delay=0.02)


def item(n, **fields):
    """A plan's task, played by the script `tN`."""
    return f"- [ ] T{n} SCRIPT_t{n}\n" + "".join(f"  - {k}: {v}\n" for k, v in fields.items())


def writes(world, path, content="x\n"):
    return [Step("", [world.write(path, content)]), done(f"wrote {path}")]


class World:
    def __init__(self, top, line=2):
        self.top, self.line = top, line
        self.home, self.project = top / "home", top / "project"
        self.model = Model()
        self.scripts = self.model.scripts
        self.env = OFFLINE | {
            "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
            "HOME": str(self.home),
            "LANG": "C.UTF-8",
            "TERM": "xterm-256color",
            "BUZHEN_OPENCODE": opencode(line),
            "BUZHEN_TEST_WORLD": str(top),
        }
        self.config = self.model.opencode_config()
        self.configure()
        self.put(self.home / ".gitconfig", "[user]\nname = Test\nemail = test@example.invalid\n")
        self.put(self.home / ".local/state/buzhen/welcomed", "")
        self.put("README.md", "# Sample\n")
        self.git("init", "-qb", "main")
        self.commit()

    def put(self, path, text):
        file = self.project / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(text if isinstance(text, bytes) else text.encode())
        return file

    def read(self, path):
        file = self.project / path
        return file.read_text() if file.exists() else None

    def git(self, *words):
        return subprocess.check_output(["git", *words], cwd=self.project, env=self.env, text=True)

    def commit(self):
        self.git("add", "-A")
        self.git("commit", "-qm", "Work")

    def configure(self, **more):
        """The user's opencode config."""
        self.config |= more
        schema = {"$schema": "https://opencode.ai/config.json"}
        self.put(self.home / ".config/opencode/opencode.json", json.dumps(schema | self.config))

    def settings(self, **values):
        self.put(self.home / ".config/buzhen/config.yaml", yaml.safe_dump(values))

    def wrap(self, serve='exec "$real" "$@"', version=None):
        """Puts a script named opencode first on PATH."""
        asked = f"echo {version}; exit" if version else 'exec "$real" "$@"'
        lines = ["#!/bin/sh", f"real='{opencode(self.line)}'"]
        lines += [f'if [ "$1" = --version ]; then {asked}; fi', serve]
        self.put(self.top / "bin/opencode", "\n".join(lines)).chmod(0o755)
        self.env.pop("BUZHEN_OPENCODE", None)
        self.env["PATH"] = f"{self.top / 'bin'}:{self.env['PATH']}"

    def edit_relay(self, script, version=None):
        """Runs sed on the server's copy of the relay."""
        edit = f"""sed '{script}' "$f" > "$f.new"; mv "$f.new" "$f\""""
        files = f"'{self.places.state}'/relay/*.js"
        self.wrap(f'for f in {files}; do {edit}; done; exec "$real" "$@"', version)

    # The lines differ in their tools' names and inputs.
    def write(self, path, content="x\n"):
        return "write", {"path" if self.line == 2 else "filePath": str(path), "content": content}

    def reads(self, path):
        return "read", {"path" if self.line == 2 else "filePath": str(path)}

    def shell(self, command):
        if self.line == 2:
            return "shell", {"command": command}
        return "bash", {"command": command, "description": "a command"}

    @property
    def places(self):
        with mock.patch.dict(os.environ, self.env, clear=True):
            return locate(self.project)

    def popen(self, *words, **options):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        options = pipes | {"cwd": self.project, "env": self.env, "text": True} | options
        return subprocess.Popen([*COMMAND, *map(str, words)], **options)

    def cli(self, *words, status=0, input=None, **options):
        stdin = subprocess.DEVNULL if input is None else subprocess.PIPE
        process = self.popen(*words, stdin=stdin, **options)
        try:
            out, err = process.communicate(input, timeout=120)
        finally:
            process.kill()
        assert status in (None, process.returncode), f"{process.returncode}\n{out}\n{err}"
        return subprocess.CompletedProcess(words, process.returncode, out, err)

    def json(self, *words, **options):
        return json.loads(self.cli(*words, "--json", **options).stdout)

    def run(self, text, *flags, agent="fixer", **options):
        return self.json("run", text, "--agent", agent, *flags, **options)

    def start(self, text, *flags, agent="fixer"):
        return self.run(text, "--detach", *flags, agent=agent)["id"]

    def execute(self, plan, *flags, **options):
        return self.json("run", "--plan", self.put("plan.md", plan), *flags, **options)

    def dial(self):
        """A raw line to the engine. Starting a command for each look would be slow."""
        if (line := launch.dial(self.places)) is None:
            self.cli("status")
        return line or launch.dial(self.places)

    def ask(self, kind, **fields):
        hello = {"type": "Hello", "env": self.env}
        with self.dial() as line, line.makefile("rwb") as stream:
            for number, request in enumerate([hello, {"type": kind, **fields}], 1):
                stream.write(json.dumps([number, request]).encode() + b"\n")
                stream.flush()
                _, how, value = json.loads(stream.readline())
                assert how == "reply", value
            line.shutdown(socket.SHUT_RDWR)
        return value

    @contextmanager
    def cockpit(self):
        """What an open cockpit is to the engine."""
        asks = [
            {"type": "Hello", "env": self.env},
            {"type": "Watch", "cockpit": True, "attending": True},
        ]
        with self.dial() as line, line.makefile("rb") as replies:
            line.sendall("".join(f"{json.dumps([1, ask])}\n" for ask in asks).encode())
            assert replies.readline()
            yield

    def status(self, run="R1"):
        return self.ask("Status", run=run)[0]

    def lane(self, lane="L1"):
        lanes = (x for run in self.ask("Status") for x in run["lanes"])
        return next((x for x in lanes if x["id"] == lane), {"state": None, "warning": None})

    def wait(self, state, run="R1", seconds=60):
        try:
            return until(lambda: (s := self.status(run))["state"] == state and s, state, seconds)
        except AssertionError as error:
            raise AssertionError(f"{error}: {json.dumps(self.status(run), indent=1)}") from None

    def item(self, run="R1"):
        return until(lambda: self.status(run)["inbox"], "an inbox item")[0]

    def audit(self, event):
        lines = map(json.loads, (self.read(".bu-zhen/audit.jsonl") or "").splitlines())
        return [line for line in lines if line["event"] == event]

    def told(self, script=None):
        """The results of the tool calls, as the model last saw them."""
        return (self.model.of(script) if script else self.model.calls)[-1].said("tool")

    def processes(self):
        """All that this world started and that is alive."""
        found = []
        for process in psutil.process_iter():
            try:
                if process.pid != os.getpid() and process.environ().get("HOME") == str(self.home):
                    found.append(process)
            except psutil.Error:
                continue
        return found

    def find(self, *words):
        return [p for p in self.processes() if set(words) <= set(_command_line(p))]

    def engine(self):
        return psutil.Process(self.ask("Hello", env=self.env)["pid"])

    def close(self):
        places = self.places
        if line := launch.dial(places):
            line.close()
            with suppress(AssertionError, OSError, ValueError):
                self.ask("Shutdown")
        try:
            until(lambda: not self.processes(), "every process to end", 20)
        finally:
            for process in self.processes():
                process.kill()
            self.model.close()
            shutil.rmtree(places.sockets, ignore_errors=True)
        log = places.log.read_text(errors="replace") if places.log.exists() else ""
        assert "Traceback" not in log, log


def _command_line(process):
    try:
        return process.cmdline()
    except psutil.Error:
        return []
