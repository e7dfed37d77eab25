"""Where one project's files are. `api.locate` works them out."""

from pathlib import Path
from typing import NamedTuple


class Places(NamedTuple):
    # No Struct: a client starts the engine before it spends any time on importing msgspec.
    project: Path
    home: Path
    config: Path  # the user's config folder
    state: Path  # this project's folder in the user's state folder
    sockets: Path  # a folder that only the user can enter, short enough for a socket's name

    @property
    def shared(self) -> Path:
        """The project's files that are meant for people."""
        return self.project / ".bu-zhen"

    @property
    def socket(self) -> Path:
        return self.sockets / "engine"

    @property
    def log(self) -> Path:
        return self.state / "engine.log"
