"""Printing and asking. What comes from outside is printed as text."""

import asyncio
import sys
from argparse import Namespace
from typing import Any

import msgspec

from buzhen_tui.core.errors import Problem
from buzhen_tui.core.results import MAX_PROMPT
from buzhen_tui.core.words import plain


def interactive() -> bool:
    return sys.stdin.isatty() and sys.stderr.isatty()


def show(text: str) -> None:
    """A terminal that is not UTF-8 gets `?` for what it lacks."""
    show_exactly(f"{plain(text)}\n".encode(sys.stdout.encoding, "replace"))


def show_exactly(data: bytes) -> None:
    sys.stdout.buffer.write(data)
    sys.stdout.buffer.flush()


def note(text: str) -> None:
    print(plain(text), file=sys.stderr, flush=True)


def show_json(value: Any) -> None:
    show_exactly(msgspec.json.format(msgspec.json.encode(value)) + b"\n")


def text_of(args: Namespace) -> str:
    text: str = getattr(args, "text", None) or ""
    if text != "-":
        return text
    # A little more than the limit, so that the engine can refuse it without all being read.
    return (
        sys.stdin.buffer.read(MAX_PROMPT + 4).decode("utf-8-sig", "replace").replace("\r\n", "\n")
    )


async def ask(prompt: str) -> str | None:
    """A line from the terminal; None at its end."""
    print(plain(prompt), end="", file=sys.stderr, flush=True)
    loop, ready = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(sys.stdin, ready.set)
    try:
        await ready.wait()
    finally:
        loop.remove_reader(sys.stdin)
    line = sys.stdin.readline()
    return line.strip() if line else None


async def confirmed(args: Namespace, question: str) -> bool:
    if args.yes:
        return True
    if not interactive():
        raise Problem(f"{question} There is no terminal to ask on: add --yes.")
    return (await ask(f"{question} [y/N] ") or "").lower() in ("y", "yes")
