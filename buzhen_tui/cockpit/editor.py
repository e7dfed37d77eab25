"""The user's own editor."""

import os
import shlex
import subprocess
import tempfile
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

from buzhen_tui.core.errors import Problem

if TYPE_CHECKING:
    from buzhen_tui.cockpit.app import Cockpit


def command(path: Path, line: int | None) -> list[str]:
    editor = shlex.split(os.environ.get("VISUAL") or os.environ.get("EDITOR") or "") or ["vi"]
    name = Path(editor[0]).name
    if line is None:
        return [*editor, str(path)]
    if name in ("code", "code-insiders", "codium", "cursor"):
        return [*editor, "--goto", f"{path}:{line}"]
    if name in ("hx", "subl", "zed"):
        return [*editor, f"{path}:{line}"]
    return [*editor, f"+{line}", str(path)]


def edit_file(app: "Cockpit", path: Path, line: int | None = None) -> None:
    failure = None
    with nullcontext() if app.is_headless else app.suspend():
        try:
            subprocess.run(command(path, line), check=False)
        except (OSError, ValueError) as error:
            failure = error  # raised from in here, it would leave the cockpit suspended
    if failure:
        raise Problem(f"Your editor did not start: {failure}. Set $VISUAL or $EDITOR.")


def edit_text(app: "Cockpit", text: str) -> str:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "task.md")
        path.write_text(text, encoding="utf-8")
        edit_file(app, path)
        if not path.is_file():
            raise Problem("Your editor removed the file, so the text stays as it was.")
        return path.read_text(encoding="utf-8-sig", errors="replace").rstrip("\n")
