"""Reads a tool call of either line: which files, command, skill or address it names."""

import re
from typing import Any

from buzhen_tui.core.errors import Refusal
from buzhen_tui.core.words import gist
from buzhen_tui.opencode.port import Call

NAMES = {"bash": "shell", "patch": "edit", "apply_patch": "edit", "multiedit": "edit"}
# Wider than opencode's own reading, so that no spelling of a header is missed.
PATCHED = re.compile(r"\*\*\*\s*(?:(?:add|update|delete)\s+file|move\s+to)\s*:([^\r\n]*)", re.I)
SUBJECTS = ("command", "pattern", "path", "filePath", "url", "query", "id", "name", "lane")


def our_name(tool: str) -> str:
    return NAMES.get(tool, tool)


def _texts(arguments: dict[str, Any], *names: str) -> tuple[str, ...]:
    values = [arguments[name] for name in names if arguments.get(name) not in (None, "")]
    if not all(isinstance(value, str) and "\0" not in value for value in values):
        raise Refusal(f"`{names[0]}` must be a string with no NUL in it.")
    return tuple(values)


def _patched(arguments: dict[str, Any]) -> list[str]:
    return [path.strip() for path in PATCHED.findall(str(arguments.get("patchText", "")))]


def describe(tool: str, arguments: Any) -> str:
    """One line for the board and the transcript."""
    fields = arguments if isinstance(arguments, dict) else {}
    subject = next((str(fields[n]) for n in SUBJECTS if n in fields), ", ".join(_patched(fields)))
    return gist(f"{'$' if our_name(tool) == 'shell' else our_name(tool)} {subject}", 200)


def read_call(call_id: str, tool: str, arguments: Any) -> Call:
    if not isinstance(arguments, dict):
        raise Refusal("A tool's input must be a JSON object.")
    name = our_name(tool)
    found: dict[str, Any] = {}
    if name in ("write", "edit"):
        found["writes"] = (*_texts(arguments, "path", "filePath"), *_patched(arguments))
        if not found["writes"]:
            raise Refusal("This call names no file. Give the path.")
    elif name in ("read", "glob", "grep"):
        found["reads"] = _texts(arguments, "path", "filePath")
    elif name == "shell":
        found["command"] = next(iter(_texts(arguments, "command")), "")
        found["cwd"] = next(iter(_texts(arguments, "workdir")), None)
    elif name == "skill":
        found["skill"] = next(iter(_texts(arguments, "id", "name")), "")
    elif name == "webfetch":
        found["url"] = next(iter(_texts(arguments, "url")), "")
    return Call(call_id, name, arguments, describe(tool, arguments), **found)
