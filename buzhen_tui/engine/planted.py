"""Takes out of the tree what a command has made there that opencode or git would run.

The sandbox keeps such files read-only, but it cannot stop a new one from being made.
"""

import os
import shutil
import tempfile
from pathlib import Path

from buzhen_tui.opencode.risks import RUNS_CODE


def absent(root: Path) -> list[Path]:
    return [root / name for name in (*RUNS_CODE, ".git") if not os.path.lexists(root / name)]


def remove(were_absent: list[Path], quarantine: Path) -> dict[str, str]:
    """Nothing is deleted, since the user may have made it. Returns where each one went."""
    moved = {}
    for path in filter(os.path.lexists, were_absent):
        quarantine.mkdir(exist_ok=True)
        moved[path.name] = shutil.move(path, tempfile.mkdtemp(dir=quarantine))
    return {name: str(where) for name, where in moved.items()}
