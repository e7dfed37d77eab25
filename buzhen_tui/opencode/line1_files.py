"""What opencode 1 does with the user's files, and no setting stops.

It stamps `$schema` into each config that lacks it, so they are put back as soon as it has.
"""

import json
import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from buzhen_tui.opencode import config

Originals = dict[Path, tuple[bytes, os.stat_result]]
STAMP = b'\n  "$schema": "https://opencode.ai/config.json",'


def originals(directory: Path, env: Mapping[str, str]) -> Originals:
    found = {}
    for file in config.files(directory, env):
        with suppress(OSError):
            if file.is_file():
                found[file] = file.read_bytes(), file.stat()
    return found


def put_back(files: Originals) -> None:
    """Only where the stamp is the whole change: the user may have saved the file meanwhile."""
    for file, (data, stat) in files.items():
        with suppress(OSError):
            if file.read_bytes().partition(b"{")[2] == STAMP + data.partition(b"{")[2]:
                file.write_bytes(data)
                os.utime(file, ns=(stat.st_atime_ns, stat.st_mtime_ns))


def plugins(directory: Path) -> list[Path]:
    """The files there that are a plugin or name one. It loads them even from an ignored project."""
    own = (file for file in config.files(directory, {}) if file.is_relative_to(directory))
    read = {file: config.parse(config.text_of(file), str(file)) for file in own}
    naming = [file for file, keys in read.items() if "plugin" in keys or "plugins" in keys]
    return naming + sorted(directory.glob(".opencode/plugin*/*.[jt]s"))


def recent_models(env: Mapping[str, str]) -> list[str]:
    """What the user last chose in its TUI, the latest first."""
    with suppress(OSError, ValueError, LookupError, TypeError):
        kept = json.loads((config.folders(env)[2] / "model.json").read_bytes())
        return [f"{ref['providerID']}/{ref['modelID']}" for ref in kept["recent"]]
    return []
