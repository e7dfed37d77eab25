"""Makes opencode 1's requests lean: a role's own system prompt, and short texts for the tools."""

import re

from buzhen_tui.opencode.offers import SHELL, has_skill
from buzhen_tui.opencode.port import Offer
from buzhen_tui.opencode.program import AGENT

_DESCRIPTIONS = {
    "read": "Read a file, with numbered lines, or list a folder. Shows images and PDFs too. "
    "Gives up to 2000 lines; use `offset` for more.",
    "write": "Create a file, or replace the whole of one.",
    "edit": "Replace `oldString` in a file. It must match exactly, without `read`'s line "
    "numbers, and only once unless `replaceAll` is set.",
    "glob": "Find files by a pattern such as `src/**/*.py`.",
    "grep": "Search files for a regular expression. Gives paths and numbered lines.",
    "webfetch": "Fetch a web page.",
}
DEFINITIONS = {"bash": SHELL} | {t: {"description": text} for t, text in _DESCRIPTIONS.items()}
_SKILLS = re.compile(r"\nSkills provide specialized.*?(</available_skills>|available\.)\Z", re.S)
_SKILL = re.compile(r"\n *<skill>\s*<name>(.*?)</name>.*?</skill>", re.S)
_SERVERS = re.compile(r"\n<mcp_instructions>.*?</mcp_instructions>", re.S)
_SERVER = re.compile(r'\n *<server name="(.*?)">.*?</server>', re.S)


def system(theirs: str, offer: Offer) -> str:
    """opencode lists every skill and MCP server, whatever a session may use."""
    text = _SKILL.sub(lambda skill: skill[0] if has_skill(offer, skill[1]) else "", theirs)
    text = _SERVER.sub(lambda server: server[0] if server[1] in offer.mcp else "", text)
    text = text if offer.skills else _SKILLS.sub("", text)
    text = text if offer.mcp else _SERVERS.sub("", text)
    return text.replace(AGENT, offer.system, 1)
