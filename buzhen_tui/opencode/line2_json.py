"""Turns opencode 2's JSON into our own types."""

import re
from collections import Counter
from collections.abc import Container, Iterator
from typing import Any

from buzhen_tui.core.models import Model
from buzhen_tui.core.results import Entry
from buzhen_tui.opencode.calls import describe
from buzhen_tui.opencode.link import Json
from buzhen_tui.opencode.port import Ended, Fault, Recap, Stepped
from buzhen_tui.opencode.shapes import DETAIL, fault_of, price, usage


def model_id(ref: Json) -> str:
    return f"{ref['providerID']}/{ref['id']}"


def model_ref(model: str) -> Json:
    provider, _, rest = model.partition("/")
    name, _, variant = rest.partition("#")
    return {"providerID": provider, "id": name} | ({"variant": variant} if variant else {})


def model(info: Json, warm: Container[str]) -> Model:
    can = info["capabilities"]
    thinks = any(re.search("think|reason|effort", key, re.I) for key in info.get("settings", ()))
    return Model(
        model_id(info),
        info["name"],
        price(next(iter(info["cost"]), {})),
        info["limit"]["context"],
        "image" in can["input"],
        tuple(variant["id"] for variant in info["variants"]),
        info["time"]["released"],
        can.get("temperature", model_id(info) in warm) and not thinks,
    )


def fault(error: Json) -> Fault:
    after = error["retryAfterMs"] / 1000 if "retryAfterMs" in error else None
    return fault_of(error["type"].removeprefix("provider."), error["message"], after)


def part_id(kind: str, event: Json) -> str:
    return f"{event['assistantMessageID']}/{kind}{event['ordinal']}"


def tool_entry(call: str, line: str, state: Json) -> Entry:
    if "error" in state:
        return Entry(call, "tool", line, state["error"]["message"][:DETAIL], "failed")
    if "content" not in state:
        return Entry(call, "tool", line, status="running")
    text = "\n".join(part["text"] for part in state["content"] if "text" in part)
    failed = state.get("metadata", {}).get("exit")
    return Entry(call, "tool", line, text[-DETAIL:], "failed" if failed else "ok")


def entries(message: Json) -> Iterator[Entry]:
    if message["type"] == "user":
        yield Entry(message["id"], "user", message["text"])
    ordinals: Counter[str] = Counter()
    for part in message["content"] if message["type"] == "assistant" else ():
        if (kind := part["type"]) == "tool":
            line = describe(part["name"], part["state"]["input"])
            yield tool_entry(part["id"], line, part["state"])
        else:
            yield Entry(f"{message['id']}/{kind}{ordinals[kind]}", kind, part["text"])
            ordinals[kind] += 1
    if "error" in message and message["error"]["type"] != "aborted":
        yield Entry(f"{message['id']}/error", "error", message["error"]["message"])


def recap(messages: list[Json], *, busy: bool, unheard: bool) -> Recap:
    steps = [
        Stepped(m["id"], usage(m), m["type"] == "compaction")
        for m in messages
        if m["type"] in ("assistant", "compaction") and ("tokens" in m or "error" in m)
    ]
    texts = [entry.text for m in messages for entry in entries(m) if entry.kind == "text"]
    last = messages[-1] if messages else {}
    # With no closing message, the server died in the middle of the turn.
    how: Any = last.get("outcome", "interrupted") if last.get("type") == "idle" else "interrupted"
    ended = Ended(how, last.get("error", {}).get("message", ""), unheard)
    return Recap(steps, texts[-1] if texts else "", None if busy else ended)
