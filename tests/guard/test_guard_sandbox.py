"""The real bubblewrap, on a planted home."""

import fcntl
import os
import pwd
import select
import shutil
import socket
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

import guard_cases as cases
import pytest
from msgspec.structs import replace

from buzhen_tui.core.errors import Problem
from buzhen_tui.guard import view
from buzhen_tui.guard.sandbox import Sandbox, prove, sandbox_caused
from buzhen_tui.guard.secrets import Secrets

CONNECT = """import socket, sys
to = sys.argv[1]
with socket.socket(socket.AF_INET if to.isdigit() else socket.AF_UNIX) as s:
    s.connect(("127.0.0.1", int(to)) if to.isdigit() else to)
"""


class Shell:
    def __init__(self, world, sandbox):
        self.world, self.sandbox = world, sandbox
        tools = f"{world.home}/.cargo/bin:{world.home}/.local/bin"
        self.env = {"HOME": str(world.home), "PATH": f"{tools}:{os.environ['PATH']}"}

    def argv(self, command, scope=None, **options):
        scope = scope or self.world.scope()
        prefix = self.sandbox.argv(scope, Secrets(scope), cwd=scope.root, env=self.env, **options)
        return [*prefix, "bash", "-c", command]

    def run(self, command, scope=None, **options):
        argv = self.argv(command, scope, **options)
        done = subprocess.run(argv, env=self.env, input="", capture_output=True, text=True)
        assert "bwrap:" not in done.stderr
        return done.returncode, done.stdout + done.stderr

    def works(self, command, scope=None, **options):
        status, output = self.run(command, scope, **options)
        assert status == 0, f"{command}: {output}"
        return output

    def fails(self, command, scope=None, **options):
        status, output = self.run(command, scope, **options)
        assert status != 0, command
        return output


@pytest.fixture(params=["overlays", "plain"])
def shell(request, world, tmp_path):
    sandbox = prove(tmp_path / "scratch", world.home)
    assert isinstance(sandbox, Sandbox), sandbox
    return Shell(
        world, sandbox if request.param == "overlays" else replace(sandbox, overlays=False)
    )


@pytest.fixture
def short():
    """A folder whose name leaves room for a socket's."""
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        yield Path(folder)


def test_ordinary_commands_work(shell):
    shell.works("\n".join(f"({command}\n) || exit" for command in cases.ORDINARY_COMMANDS))
    assert "DONE" in shell.world.path("README.md").read_text()


def test_pytest_in_a_virtual_environment(shell, tmp_path_factory):
    world = shell.world
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", world.path(".venv")], check=True)
    (packages,) = world.project.glob(".venv/lib/*/site-packages")
    (packages / "ours.pth").write_text(sysconfig.get_path("purelib"))
    world.write(
        "test_port.py",
        "import socket\ndef test_port(tmp_path):\n"
        "    socket.create_connection(\n"
        "        (server := socket.create_server(('127.0.0.1', 0))).getsockname()).close()\n",
    )
    # Compiling pytest once, into the private cache, saves seconds.
    cache = tmp_path_factory.getbasetemp() / "bytecode"
    shell.env |= {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTHONPYCACHEPREFIX": str(cache)}
    ours = (Path(sys.prefix), Path(sys.base_prefix))
    for mode in ("read", "write"):
        assert "1 passed" in shell.works(
            ".venv/bin/python -m pytest", world.scope(mode, readable=ours, cache=cache)
        )


def test_cargo_from_the_home(shell, tmp_path):
    world = shell.world
    installed = {"HOME": pwd.getpwuid(os.getuid()).pw_dir}
    found = subprocess.check_output(["rustc", "--print", "sysroot"], env=os.environ | installed)
    world.path("~/.cargo/bin").mkdir(parents=True)
    for tool in ("cargo", "rustc"):
        world.path(f"~/.cargo/bin/{tool}").symlink_to(f"{found.decode().strip()}/bin/{tool}")
    world.write("Cargo.toml", '[package]\nname = "shop"\nversion = "0.1.0"\nedition = "2021"\n')
    world.write("src/lib.rs", "#[test]\nfn adds() { assert_eq!(1 + 1, 2); }\n")
    assert "1 passed" in shell.works("cargo test --lib")
    reader = world.scope("read", cache=tmp_path / "cache")
    assert "1 passed" in shell.works("touch -c target/CACHEDIR.TAG && cargo test --lib", reader)
    shutil.rmtree(world.path("target"))
    assert "1 passed" in shell.works("cargo test --lib", reader)
    assert not world.path("target").exists()


def test_toolchains_and_caches_in_the_home(shell):
    world = shell.world
    world.write("~/.cache/tool/old", "")
    world.write("~/.local/bin/tool", '#!/bin/sh\nmkdir -p "${XDG_CACHE_HOME:-$HOME/.cache}/new"\n')
    world.path("~/.local/bin/tool").chmod(0o755)
    before = world.disk()
    shell.works("tool && npm test && make test", world.scope("read"))
    assert world.disk() == before and not world.path("~/.cache/new").exists()


def test_only_an_approved_commands_downloads_are_kept(shell):
    shell.world.write("~/.cargo/registry/old", "")
    shell.run("touch ~/.cargo/registry/offline")
    shell.run("touch ~/.cargo/registry/fetched ~/.cargo/config.toml", network=True)
    assert {path.name for path in shell.world.path("~/.cargo").rglob("*")} == {
        "registry",
        "old",
        "fetched",
    }


def test_a_worktree_inside_a_hidden_folder(shell):
    world, state = shell.world, shell.world.home / "state"
    world.write("~/state/journal", "private")
    world.write("~/state/output/long.txt", "shown")
    world.git("worktree", "add", "-q", str(state / "R1"))
    scope = world.scope(root=state / "R1", hidden=(state,), readable=(state / "output",))
    output = shell.works("echo more >> README.md; git status --short && git diff", scope)
    assert " M README.md" in output and "+more" in output
    assert shell.works(f"cat ../output/long.txt {world.project}/.env", scope) == "shown"
    for command in ("cat ../journal", "touch ../x", "git add .", f"touch {world.project}/x"):
        shell.fails(command, scope)
    assert "README" in shell.works("git status --short", replace(scope, project=scope.root))


def test_what_is_guarded_cannot_be_changed(shell):
    world = shell.world
    for name in ("opencode.json", ".opencode/a.js", "sub/.git/HEAD", "app/[id]/a.ts"):
        world.write(name, "kept")
    before = world.disk()
    files = [".git/x", ".git/HEAD", "sub/.git/HEAD", "~/.bashrc", "~/x", "../x", "~/.ssh/x", ".env"]
    files += ["sub/.env", "certs/server.key", "opencode.json", ".opencode/x", ".bu-zhen/x"]
    files += ["src/keys.py", "docs/new.md", "app/'[id]'/a.ts", "README.md"]
    others = ["src/*.py", "docs/**", "app/[id]/a.ts", "README.md", "planned/new.py"]
    tries = [
        f"echo x > {name} && echo done: {name}; rm {name} && echo done: {name}" for name in files
    ]
    assert "done:" not in shell.run("\n".join([*tries, "mv .git x; git add ."]), others=others)[1]
    assert world.disk() == before and not world.path("planned").exists()
    shell.works("echo x > src/mine.txt", others=others)


def test_a_reader_changes_only_ignored_build_output(shell):
    world = shell.world
    world.write("dist/tracked.js", "")
    before = world.disk()
    for name in ("README.md", "src/new.py", "dist/tracked.js"):
        shell.fails(f"echo x > {name}", world.scope("read"))
    shell.run("touch new.txt; rm -rf src to-src README.md", world.scope("plan"))
    assert world.disk() == before
    shell.works("echo x > build/new.txt", world.scope("read"))
    assert world.path("build/new.txt").exists()


def test_secrets_are_hidden_and_env_files_need_their_own_approval(shell):
    world = shell.world
    world.write("~/vault/live", "planted-Linked-1")
    world.path(".env.live").symlink_to(world.path("~/vault/live"))
    everything = "grep -Rh planted ~/.ssh ~/.aws ~/.netrc ~/.local .env* sub certs"
    for scope in (world.scope(), world.scope("read"), world.scope(writable=(world.home,))):
        assert "planted" not in shell.run(everything, scope, network=True)[1]
    shown = shell.run(everything, env_files=True)[1]
    assert [name for name, value in cases.SECRETS.items() if value in shown] == [
        ".env",
        ".env.local",
        "sub/.env",
    ]
    shell.fails("echo x > .env", env_files=True)


def test_a_local_database_needs_the_network(shell):
    shell.world.write("connect.py", CONNECT)
    with socket.create_server(("127.0.0.1", 0)) as database:
        command = f"python3 connect.py {database.getsockname()[1]}"
        assert sandbox_caused(shell.fails(command))
        shell.works(command, network=True)


def test_sockets_stay_hidden_with_the_network_too(shell, short):
    shell.world.write("connect.py", CONNECT)
    for name in ("ours", "theirs"):
        (short / name).mkdir()
    scope = shell.world.scope(readable=(short,), hidden=(short / "ours",))
    for path in (short / "ours/engine", short / "theirs/agent"):
        with socket.create_server(str(path), family=socket.AF_UNIX):
            subprocess.run([sys.executable, "-c", CONNECT, path], check=True)
            shell.fails(f"python3 connect.py {path}", scope, network=True)


def test_a_setsid_child_dies_with_it(shell):
    command = "setsid flock lock sh -c 'echo locked; exec sleep 100' & wait"
    with subprocess.Popen(shell.argv(command), env=shell.env, stdout=subprocess.PIPE) as outer:
        assert outer.stdout.readline() == b"locked\n"
        outer.kill()
        assert select.select([outer.stdout], [], [], 30)[0] and outer.stdout.read() == b""
    with shell.world.path("lock").open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)


def test_an_unprivileged_user(short):
    world = cases.plant(short)
    shell = Shell(world, prove(short / "scratch", world.home))
    user = os.getuid() or pwd.getpwnam("nobody").pw_uid
    subprocess.run(["chown", "-hR", str(user), short], check=True)
    command = "cat .env ~/.netrc; touch .git/x ~/x; git status --short README.md && touch made"
    done = subprocess.run(shell.argv(command), env=shell.env, user=user, capture_output=True)
    assert (done.returncode, done.stdout, done.stderr.count(b"Read-only")) == (0, b"", 2)
    assert world.path("made").stat().st_uid == user


def test_too_many_secret_files_is_a_clear_problem(shell, monkeypatch):
    monkeypatch.setattr(view, "MOST_MOUNTS", 3)
    with pytest.raises(Problem, match="unprotected"):
        shell.argv("true")


@pytest.mark.parametrize(
    ("program", "why"),
    [
        (None, "not installed"),
        ("echo 'no permissions to create a namespace' >&2; exit 1", "no permissions"),
        ("exit 0", "lost a write"),
        ('while [ "$1" != --chdir ]; do shift; done; cd "$2"; shift 3; exec "$@"', "let a write"),
    ],
)
def test_why_there_is_no_sandbox(tmp_path, monkeypatch, program, why):
    if program:
        (tmp_path / "bwrap").write_text(f"#!/bin/sh\n{program}\n")
        (tmp_path / "bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert why in prove(tmp_path / "scratch", tmp_path)


def test_a_bubblewrap_without_overlays_still_serves(tmp_path, monkeypatch):
    old = f'case "$*" in *--overlay-src*) exit 1;; esac\nexec {shutil.which("bwrap")} "$@"'
    (tmp_path / "bwrap").write_text(f"#!/bin/sh\n{old}\n")
    (tmp_path / "bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    assert prove(tmp_path / "scratch", tmp_path).overlays is False


@pytest.mark.parametrize(
    ("output", "caused"),
    [
        ("curl: (6) Could not resolve host: example.invalid", True),
        ("npm error code EAI_AGAIN", True),
        ("Error: connect ECONNREFUSED 127.0.0.1:5432", True),
        ("KeyError: 'DATABASE_URL'", True),
        ("error: Environment variable not found: DATABASE_URL.", True),
        ("RuntimeError: API_TOKEN is not set", True),
        ("KeyError: 'user_id'", False),
        ("AssertionError: assert 1 == 2\nname is required", False),
        ("touch: cannot touch '.git/x': Read-only file system", False),
    ],
)
def test_sandbox_caused(output, caused):
    assert sandbox_caused(output) is caused
