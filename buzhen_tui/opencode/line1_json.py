"""Turns opencode 1's JSON and texts into our own types."""

import mimetypes
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from email.utils import parsedate_to_datetime
from pathlib import Path
from time import time

from buzhen_tui.core.models import Model
from buzhen_tui.core.results import Entry
from buzhen_tui.opencode.calls import describe
from buzhen_tui.opencode.link import Json
from buzhen_tui.opencode.port import Fault, Letter
from buzhen_tui.opencode.shapes import DETAIL, fault_of, price

ABORTED = "MessageAbortedError"
QUOTA = re.compile(r"insufficient.(quota|balance|credit)|credit balance|current quota", re.I)
MEDIA = ("image/png", "image/jpeg", "image/gif", "image/webp", "application/pdf")


def model_id(ref: Json) -> str:
    variant = f"#{ref['variant']}" if ref.get("variant") else ""
    return f"{ref['providerID']}/{ref['modelID']}{variant}"


def model_fields(model: str) -> Json:
    provider, _, rest = model.partition("/")
    name, _, variant = rest.partition("#")
    ref = {"model": {"providerID": provider, "modelID": name}}
    return ref | ({"variant": variant} if variant else {})


def model(info: Json) -> Model:
    released = 0.0
    with suppress(ValueError):
        released = datetime.fromisoformat(info.get("release_date", "")).timestamp() * 1000
    return Model(
        f"{info['providerID']}/{info['id']}",
        info["name"],
        price(info["cost"]),
        info["limit"]["context"],
        info["capabilities"]["input"]["image"],
        tuple(info.get("variants", ())),
        released,
        info["capabilities"]["temperature"],
    )


def parts(letter: Letter) -> list[Json]:
    """The text carries the letter's id. A message's own id must sort by time for the TUI."""

    def attached(file: Path) -> Json:
        guess = mimetypes.guess_type(file.name)[0]
        mime = guess if guess in MEDIA else "text/plain"
        return {"type": "file", "mime": mime, "url": file.as_uri(), "filename": file.name}

    text = {"type": "text", "text": letter.text, "metadata": {"letter": letter.id}}
    return [text, *(attached(Path(file)) for file in letter.files)]


def letter_of(part: Json) -> str | None:
    return part.get("metadata", {}).get("letter")  # type: ignore[no-any-return]


def words(error: Json) -> str:
    return str(error.get("data", {}).get("message") or error["name"])


def _retry_after(headers: Json) -> float | None:
    with suppress(KeyError, ValueError):
        return float(headers["retry-after-ms"]) / 1000
    with suppress(KeyError, ValueError):
        return float(headers["retry-after"])
    with suppress(KeyError, ValueError):
        return max(0, parsedate_to_datetime(headers["retry-after"]).timestamp() - time())
    return None


def fault(message: str, status: int | None, headers: Json, *, passing: bool) -> Fault:
    """`passing` is opencode's own opinion."""
    if status == 402 or QUOTA.search(message):
        kind = "quota"
    elif status in (401, 403):
        kind = "auth"
    elif status == 429:
        kind = "rate-limit"
    elif passing:
        kind = "internal" if status else "transport"
    else:
        kind = "invalid-request"
    return fault_of(kind, message, _retry_after(headers))


def tool_entry(part: Json) -> Entry:
    state = part["state"]
    call, line = part["callID"], describe(part["tool"], state["input"])
    if state["status"] == "error":
        return Entry(call, "tool", line, state["error"][:DETAIL], "failed")
    if state["status"] != "completed":
        return Entry(call, "tool", line, status="running")
    failed = state.get("metadata", {}).get("exit")
    return Entry(call, "tool", line, state["output"][-DETAIL:], "failed" if failed else "ok")


def text_entry(part: Json, message: Json) -> Entry:
    """A compaction's summary is no answer, so it is shown as thought."""
    if message["role"] == "user":
        return Entry(part["id"], "user", part["text"])
    spoken = part["type"] == "text" and not message.get("summary")
    return Entry(part["id"], "text" if spoken else "reasoning", part["text"])


def entries(message: Json) -> Iterator[Entry]:
    info = message["info"]
    for part in message["parts"]:
        if part["type"] == "tool":
            yield tool_entry(part)
        elif part["type"] in ("text", "reasoning") and part["text"] and not part.get("synthetic"):
            yield text_entry(part, info)
    if "error" in info and info["error"]["name"] != ABORTED:
        yield Entry(f"{info['id']}/error", "error", words(info["error"]))


def matches(output: str) -> list[tuple[str, int, str]]:
    """The results of `grep`, which come only as text: a path, then its numbered lines."""
    found, path = [], ""
    for line in output.split("\n"):
        if match := re.match(r"  Line (\d+): (.*)", line):
            found.append((path, int(match[1]), match[2]))
        elif line.endswith(":"):
            path = line[:-1]
    return found
