"""What a script is made of: the request that came, and the reply to play."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple


class Tokens(NamedTuple):
    prompt: int  # cache reads and writes included
    completion: int  # reasoning included
    cached: int = 0
    reasoning: int = 0
    cache_write: int = 0


@dataclass
class Step:
    """One reply: text, tool calls, or an HTTP error."""

    text: str | list[str] = ""  # a list is streamed piece by piece
    tools: list[tuple[str, dict[str, Any]]] = field(default_factory=list)
    chunks: int = 1  # how many times the text is streamed
    delay: float = 0.0  # seconds before each piece
    usage: tuple[int, ...] | None = (1000, 50)  # the fields of `Tokens`
    status: int = 200
    headers: dict[str, str] = field(default_factory=dict)
    hold: threading.Event | None = None  # after the text, the stream stays open until this is set
    cut: bool = False  # the connection closes after the text, with no finish


@dataclass
class Call:
    """One request, in the same shape for every protocol."""

    body: dict[str, Any]
    size: int
    system: str
    messages: list[tuple[str, str]]  # role (user, assistant or tool) and text
    tools: dict[str, dict[str, Any]]  # each offered tool's schema
    script: str = ""
    started: float = 0.0
    ended: float = 0.0
    sent: int = 0  # pieces of text
    dropped: bool = False  # opencode hung up
    served: Tokens | None = None  # the usage that was reported

    @property
    def model(self) -> str:
        return str(self.body["model"])

    @property
    def turn(self) -> int:
        return len(self.said("assistant"))

    def said(self, role: str) -> list[str]:
        return [text for who, text in self.messages if who == role]


Script = list[Step] | Callable[[Call], Step]
