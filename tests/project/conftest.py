import os
import subprocess
import time
from contextlib import contextmanager

import pytest

from buzhen_tui.project.changes import Tracker
from buzhen_tui.project.scan import older


class Tree:
    """A folder, with what a user does in it."""

    def __init__(self, root):
        self.root = root
        root.mkdir(exist_ok=True)

    @staticmethod
    def is_secret(path):
        return os.path.basename(path) == ".env"

    @staticmethod
    def numbered(**changed):
        """Thirty lines; `at3="x"` replaces the third."""
        return "".join(f"{changed.get(f'at{n}', f'line {n}')}\n" for n in range(1, 31))

    def git(self, *args):
        done = subprocess.run(["git", *args], cwd=self.root, capture_output=True, check=True)
        return done.stdout.decode()

    def put(self, path, data):
        """None deletes."""
        file = self.root / path
        if data is None:
            file.unlink()
        else:
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(data.encode() if isinstance(data, str) else data)

    def get(self, path):
        return (self.root / path).read_bytes().decode()

    def commit(self, files=None):
        for path, data in (files or {}).items():
            self.put(path, data)
        self.git("add", "-A")
        self.git("commit", "-qm", "by the user")

    def state(self, inside_git=False):
        return {
            str(file.relative_to(self.root)): (
                file.lstat().st_mode,
                os.readlink(file) if file.is_symlink() else file.read_bytes(),
            )
            for file in self.root.rglob("*")
            if (file.is_symlink() or file.is_file()) and (".git" in file.parts) == inside_git
        }

    def age(self, path):
        """Waits until the file's times are clearly in the past."""
        while not older((self.root / path).lstat(), time.time_ns()):
            os.sched_yield()


class Tracked(Tree):
    """With what lanes do in it."""

    def __init__(self, root, state):
        super().__init__(root)
        self.folder = state
        self.open()

    def open(self):
        self.tracker = Tracker(self.folder, self.is_secret)

    def restart(self):
        self.tracker.close()
        self.open()

    def begin(self, run="R1"):
        self.tracker.begin(run, self.root)

    def write(self, lane, path, data, run="R1"):
        self.tracker.before_write(run, lane, path)
        self.put(path, data)
        self.tracker.after_write(run, lane, path)

    @contextmanager
    def turn(self, lane, *patterns, run="R1"):
        self.tracker.open_turn(run, lane, patterns)
        yield
        self.tracker.close_turn(run, lane, patterns)

    def files(self, *lanes):
        return {file.path: file for file in self.tracker.diff("R1", lanes or None).files}

    def apart(self):
        return [file.path for file in self.tracker.diff("R1").apart]

    def undo(self, *lanes, paths=(), confirmed=True):
        return self.tracker.undo("R1", lanes or None, paths=paths, confirmed=confirmed)


@pytest.fixture(autouse=True)
def own_git_settings(tmp_path, monkeypatch):
    settings = tmp_path / "gitconfig"
    settings.write_text("[user]\nname = U\nemail = u@example.com\n[init]\ndefaultBranch = main\n")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(settings))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)


@pytest.fixture
def tree_at():
    return Tree


@pytest.fixture
def folder(tmp_path):
    made = Tracked(tmp_path / "项目 x", tmp_path / "state")
    yield made
    made.tracker.close()


@pytest.fixture
def repo(folder):
    folder.git("init", "-q")
    return folder


@pytest.fixture(params=["git", "no commit", "no repository", "no git program"])
def project(request, folder, monkeypatch):
    """The same files in each kind of project; enough of them for a baseline to lean on git."""
    for n in range(40):
        folder.put(f"lib/m{n}.py", f"value = {n}\n")
    folder.put("a.txt", folder.numbered())
    folder.put(".gitignore", "*.log\nbuild/\n")
    if request.param != "no repository":
        folder.git("init", "-q")
    if request.param in ("git", "no git program"):
        folder.commit()
    if request.param == "no git program":
        monkeypatch.setenv("PATH", str(folder.folder))
    return folder
