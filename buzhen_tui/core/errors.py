"""The two kinds of error that are meant to be read."""

from collections.abc import Iterable


class Problem(Exception):
    """For the user: what was wrong, where, and the next step."""


class Refusal(Exception):
    """For a model: why a call did not run, and what it may do instead."""


def unknown(what: str, name: str, choices: Iterable[str]) -> str:
    """Words for a name that is not among `choices`, with the likely one."""
    from difflib import get_close_matches

    valid = list(choices)
    likely = "".join(f" Did you mean {near!r}?" for near in get_close_matches(name, valid, 1))
    listed = ", ".join(valid[:30]) + (", …" if len(valid) > 30 else "")
    return f"unknown {what} {name!r}.{likely} Choices: {listed or 'none'}."
