"""What a lane's command may see and change: the sandbox's policy."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path

from buzhen_tui.core.errors import Problem
from buzhen_tui.core.patterns import WILD
from buzhen_tui.guard.layout import layout, within
from buzhen_tui.guard.mounts import Mounts, listening_sockets
from buzhen_tui.guard.names import is_env, is_secret
from buzhen_tui.guard.scope import Scope
from buzhen_tui.guard.secrets import Secrets

MOST_MOUNTS = 1000  # of secret files, and of other lanes' files: bubblewrap takes 9,000 arguments
# Each cache: the variable that moves it, its place in the home, and the folders in it that
# keep an approved command's downloads, without which the next offline build would fail.
CACHES = (
    ("XDG_CACHE_HOME", ".cache", ()),
    ("npm_config_cache", ".npm", ()),
    ("CARGO_HOME", ".cargo", ("registry", "git")),
    ("GOPATH", "go", ("pkg/mod",)),
    ("GRADLE_USER_HOME", ".gradle", ("caches", "wrapper")),
    ("NUGET_PACKAGES", ".nuget/packages", (".",)),
    ("BUN_INSTALL_CACHE_DIR", ".bun/install/cache", ()),
    ("", ".local/share/pnpm/store", ()),
    ("", ".yarn/berry", ("cache",)),
    ("", ".m2", ("repository",)),
)
MOVABLE = ("XDG_CACHE_HOME", "npm_config_cache", "BUN_INSTALL_CACHE_DIR")  # hold no toolchain
SERVICES = ("/run/postgresql", "/run/mysqld", "/run/redis", "/tmp/.s.PGSQL.5432", "/tmp/mysql.sock")
SYSTEM = ("/run/current-system", "/run/opengl-driver")  # where NixOS keeps its programs


class View:
    def __init__(self, scope: Scope, mounts: Mounts, env: Mapping[str, str]) -> None:
        self._scope, self._places, self._mounts, self._env = scope, layout(scope), mounts, env
        self.variables = {"TMPDIR": "/tmp"}

    def system(self) -> None:
        mounts, home = self._mounts, self._places.home
        mounts.fresh("--dev", "/dev")
        mounts.fresh("--proc", "/proc")
        for folder in filter(os.path.isdir, ("/run", "/tmp", "/var/tmp")):
            mounts.fresh("--tmpfs", os.path.realpath(folder))
        if home != "/" and os.path.isdir(home) and not mounts.overlay(home, sealed=True):
            mounts.read_only(home)
        for folder in filter(os.path.exists, SYSTEM):
            mounts.reveal(folder)

    def caches(self, network: bool) -> None:
        for variable, place, downloads in CACHES:
            folder = self._env.get(variable) or f"{self._places.home}/{place}"
            if os.path.isdir(folder) and self._mounts.overlay(os.path.realpath(folder)):
                self._keep(folder, downloads if network else ())
            elif variable in MOVABLE:
                self.variables[variable] = self._private(variable.lower())
            elif network:
                self._keep(folder, downloads)

    def _keep(self, cache: str, downloads: Sequence[str]) -> None:
        for folder in filter(os.path.isdir, (f"{cache}/{name}" for name in downloads)):
            self._mounts.writable(os.path.realpath(folder))

    def _private(self, name: str) -> str:
        """A folder for a cache that starts cold. It lasts if the scope has a place for it."""
        return f"{os.path.realpath(self._scope.cache or '/tmp')}/{name}"

    def folders(self) -> None:
        """The scope's folders, outer first, since open and closed ones lie inside each other."""
        places, mounts = self._places, self._mounts
        steps: dict[str, Callable[[str], None]] = dict.fromkeys(places.closed, mounts.hide)
        steps |= dict.fromkeys((*places.readable, *_git_folder(places.project)), mounts.reveal)
        if places.root != places.project:
            steps[places.project] = self._checkout
        if self._scope.mode == "write":
            steps |= dict.fromkeys(places.writable, mounts.writable)
        else:
            steps[places.root] = self._readers_tree
        if self._scope.cache:
            self._scope.cache.mkdir(mode=0o700, parents=True, exist_ok=True)
            steps[os.path.realpath(self._scope.cache)] = mounts.writable
        for path in sorted(steps):
            steps[path](path)
        for path in places.config:
            mounts.freeze(path)

    def _checkout(self, project: str) -> None:
        self._mounts.reveal(project)
        self._mounts.freeze(project)

    def _readers_tree(self, root: str) -> None:
        """All that is there is read-only. Output at the top can be made, and is thrown away."""
        names = os.listdir(root)
        if len(names) <= 100 and self._mounts.overlay(root):
            for path in (f"{root}/{name}" for name in names):
                if not os.path.islink(path):
                    self._mounts.read_only(path)
        else:
            self._mounts.read_only(root)
        if "target" not in names:
            self.variables["CARGO_TARGET_DIR"] = self._private("target")

    def files(self, secrets: Secrets, others: Sequence[str], env_files: bool) -> None:
        guarded, root = secrets.guarded(), self._places.root
        if len(guarded) > MOST_MOUNTS:
            raise Problem(
                f"{root} has {len(guarded)} secret or protected files, and the sandbox can guard"
                f" {MOST_MOUNTS}. List those that hold no secret under `unprotected` in the"
                " settings."
            )
        if self._scope.mode != "write":
            for path in secrets.ignored_output():
                if os.path.realpath(path) == path:
                    self._mounts.writable(path)
        for path in sorted(islice(_existing(root, others), MOST_MOUNTS)):
            self._mounts.freeze(path)
        for path, name in guarded.items():
            real = os.path.realpath(path)
            hidden = is_secret(name, self._scope.unprotected) and not (env_files and is_env(name))
            if hidden and not os.path.isdir(real):
                self._mounts.hide(real)
            else:
                self._mounts.freeze(real)

    def sockets(self, network: bool) -> None:
        for path in map(os.path.realpath, filter(self._is_live, listening_sockets())):
            self._mounts.hide(path)
        if network:
            for path in filter(os.path.exists, (*SERVICES, os.path.realpath("/etc/resolv.conf"))):
                self._mounts.reveal(path)

    def _is_live(self, path: str) -> bool:
        return self._mounts.kind(path) != "--overlay-src"


def _git_folder(project: str) -> list[str]:
    """The repository of a project that is itself a worktree or a submodule."""
    pointer = Path(project, ".git")
    if not pointer.is_file():
        return []
    named = os.fsdecode(pointer.read_bytes()).removeprefix("gitdir:").strip()
    folder = Path(project, named).resolve()
    repository = folder.parents[1] if folder.parent.name == "worktrees" else folder
    return [str(repository)] if os.path.isdir(repository / "objects") else []


def _existing(root: str, patterns: Sequence[str]) -> Iterator[str]:
    """The files and folders that root-relative patterns name now."""
    for pattern in patterns:
        pattern = pattern.removesuffix("/*" if pattern.endswith("/**/*") else "")
        pattern = "." if pattern == "**" else pattern.removesuffix("/**")
        names = [pattern] if os.path.exists(f"{root}/{pattern}") else _glob(root, pattern)
        paths = (os.path.realpath(f"{root}/{name}") for name in names)
        yield from (path for path in paths if within(path, root))


def _glob(root: str, pattern: str) -> Iterator[str]:
    if WILD.search(pattern):
        from wcmatch import glob

        flags = glob.GLOBSTAR | glob.DOTGLOB | glob.BRACE | glob.IGNORECASE
        yield from glob.iglob(pattern, root_dir=root, flags=flags)
