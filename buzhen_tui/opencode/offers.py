"""Which of opencode's tools an offer includes, and how the shell is described to the model."""

import re

from buzhen_tui.opencode.calls import NAMES
from buzhen_tui.opencode.port import Offer

SHELL_FIELDS = {
    "command": {"type": "string"},
    "workdir": {"type": "string"},
    "timeout": {"type": "integer"},
}
SHELL = {
    "description": "Run one bash command and return its output. It ends within `timeout` ms "
    "(default 120000), and so does all that it started: start a server and use it in the same "
    "command.",
    "input": {"type": "object", "properties": SHELL_FIELDS, "required": ["command"]},
}


def prefix(server: str) -> str:
    """How the names of an MCP server's tools begin."""
    return re.sub(r"[^A-Za-z0-9_-]", "_", server) + "_"


def pattern(offer: Offer) -> str:
    """Matches the offered tools' names on either line, in Python and in JavaScript."""
    names = [*offer.tools, *(theirs for theirs, ours in NAMES.items() if ours in offer.tools)]
    servers = [f"{prefix(server)}.+" for server in offer.mcp]
    return f"^(?!opencode_)({'|'.join(names + servers)})$"


def offered(offer: Offer, tool: str) -> bool:
    return bool(re.fullmatch(pattern(offer), tool))


def temperature(offer: Offer, variant: str | None) -> float | None:
    """A variant turns thinking on, with which Anthropic and OpenAI refuse a temperature."""
    return offer.temperature if variant in (None, "default") else None


def has_skill(offer: Offer, skill: str) -> bool:
    return skill in offer.skills or "*" in offer.skills
