"""What the engine and an opencode line ask of each other, in our own types."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, Protocol

from msgspec import Struct

from buzhen_tui.core.ledger import Usage
from buzhen_tui.core.results import Entry


class Fault(Struct, frozen=True):
    """`passing` may clear by itself; `account` is a bad key or an empty quota."""

    kind: Literal["passing", "account", "rejected"]
    label: str  # rate limited, provider error, …
    message: str
    retry_after: float | None = None


class Streamed(Struct, frozen=True):
    """Something for the transcript. `size` is its share of the reply, in bytes."""

    entry: Entry
    size: int = 0


class Stepped(Struct, frozen=True):
    """A request is over. `usage` is None where it was cut short."""

    receipt: str
    usage: Usage | None
    compaction: bool = False


class Declined(Struct, frozen=True):
    """The provider turned a request down, and it will be tried again."""


class Ended(Struct, frozen=True):
    """The session is idle."""

    how: Literal["succeeded", "failed", "interrupted"]
    error: str = ""
    unheard: bool = False  # a prompt is still waiting in it


Event = Streamed | Stepped | Declined | Ended


class Recap(Struct, frozen=True):
    """A session as opencode has stored it, for when events were missed."""

    steps: list[Stepped]  # the latest, oldest first
    answer: str
    ended: Ended | None  # None while it is busy


class Call(Struct, frozen=True):
    """A tool call. `tool` is line 2's name; every way to change a file is `write` or `edit`."""

    id: str
    tool: str
    input: Any
    line: str  # for the board
    reads: tuple[str, ...] = ()
    writes: tuple[str, ...] = ()
    command: str | None = None
    cwd: str | None = None
    skill: str | None = None
    url: str | None = None
    refusal: str | None = None  # why it cannot run: its role lacks the tool, or it is unreadable


class Tool(Struct, frozen=True):
    """One of the engine's own tools."""

    name: str
    description: str
    input: dict[str, Any]


class Offer(Struct, frozen=True):
    """What a session's requests may hold."""

    system: str
    tools: tuple[str, ...]
    mcp: tuple[str, ...]  # servers, all of whose tools are offered
    skills: tuple[str, ...]
    report: dict[str, Any] | None  # the schema of its `report` tool
    temperature: float | None


class Letter(Struct, frozen=True):
    id: str  # unique, so that a letter sent twice is read once
    text: str
    files: tuple[str, ...] = ()


class Gate(Protocol):
    """The engine, as the relay reaches it. A method holds by not returning, and refuses by
    raising `Refusal`."""

    def tools(self) -> list[Tool]: ...

    async def prompted(self, session: str, directory: Path, text: str) -> None:
        """The user typed this into opencode's TUI."""

    def offer(self, session: str) -> Offer: ...

    async def request(
        self, session: str, model: str, size: int, fresh: int, compaction: bool
    ) -> None: ...

    async def fault(self, session: str, fault: Fault) -> float:
        """Seconds until the next try."""

    async def before(self, session: str, call: Call) -> None: ...

    async def permit(self, session: str, action: str, resources: list[str]) -> None:
        """One of the user's own `ask` rules matched."""

    async def run(self, session: str, tool: str, arguments: Any) -> str:
        """One of the engine's own tools."""

    def may_read(self, session: str, path: str) -> bool: ...

    async def after(self, session: str, call: str, text: str, *, failed: bool) -> str:
        """The result's text, as the model may see it."""

    def hear(self, session: str, event: Event) -> None: ...

    def stale(self, stale: bool) -> None:
        """The event stream was lost, or is back and has a gap."""


class Launch(Struct, frozen=True):
    """How one command is started: `argv`, then `-c COMMAND`."""

    argv: list[str]
    env: Mapping[str, str]
