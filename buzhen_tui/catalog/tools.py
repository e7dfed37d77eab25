"""The tools that an agent file can name, and those that each work mode allows."""

from typing import Literal, get_args

from buzhen_tui.core.records import Mode

Tool = Literal[
    "read", "glob", "grep", "write", "edit", "shell", "webfetch", "websearch",
    "question", "skill", "delegate", "follow_up", "note",
]  # fmt: skip
TOOLS: tuple[Tool, ...] = get_args(Tool)
READING = {"read", "glob", "grep"}
WRITING = {"write", "edit"}
NETWORK = {"webfetch", "websearch"}
DELEGATING = {"delegate", "follow_up"}
_BY_MODE = {
    "read": READING,
    "plan": READING | WRITING,
    "write": READING | WRITING | {"shell", "note"},
}


def usual(mode: Mode, network: bool) -> set[str]:
    """The tools of an agent whose file lists none."""
    return _BY_MODE[mode] | (NETWORK if network else set())


def ceiling(mode: Mode, network: bool, *, delegates: bool) -> set[str]:
    anywhere = {"shell", "question", "skill", "note"}
    return usual(mode, network) | anywhere | (DELEGATING if delegates else set())
