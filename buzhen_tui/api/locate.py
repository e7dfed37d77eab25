"""Finds the project that a folder belongs to, and that project's places."""

import hashlib
import os
from pathlib import Path

import platformdirs

from buzhen_tui.core.errors import Problem
from buzhen_tui.core.places import Places


def find_project(folder: Path) -> Path:
    folder = folder.resolve()
    if not folder.is_dir():
        raise Problem(f"{folder} is not a folder. Name the project's folder.")
    home = Path.home().resolve()
    candidates = [f for f in (folder, *folder.parents) if f not in (home, *home.parents)]
    if folder not in candidates:
        raise Problem(f"{folder} is too wide to be a project. Change to a project's folder first.")
    marked = (f for mark in (".git", ".bu-zhen") for f in candidates if (f / mark).exists())
    return next(marked, folder)


def _digest(path: Path) -> str:
    return hashlib.sha256(os.fsencode(path)).hexdigest()[:16]


def locate(folder: Path) -> Places:
    project = find_project(folder)
    state = platformdirs.user_state_path("buzhen") / _digest(project)
    # Not the runtime folder, which a logout removes, nor TMPDIR, which differs between shells.
    private = Path(f"/tmp/buzhen-{os.getuid()}").resolve()
    private.mkdir(mode=0o700, exist_ok=True)
    found = private.lstat()
    if found.st_uid != os.getuid() or found.st_mode & 0o077:
        raise Problem(f"{private} can be entered by other users. Remove it and try again.")
    config = platformdirs.user_config_path("buzhen")
    return Places(project, Path.home().resolve(), config, state, private / _digest(state))
