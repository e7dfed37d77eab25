"""The three wire formats of the scripted model: chat completions, Anthropic, OpenAI Responses."""

import json
import secrets
from collections.abc import Callable, Iterable, Iterator
from itertools import count
from typing import Any, NamedTuple

from buzhen_tui.demo.script import Call, Step, Tokens

Json = dict[str, Any]


class Protocol(NamedTuple):
    package: str  # what opencode's config calls it
    read: Callable[[Json, int], Call]
    write: Callable[[Iterable[str], Step], Iterator[Json]]


def _text(content: str | list[Json] | None) -> str:
    if isinstance(content, list):
        return " ".join(part["text"] for part in content if "text" in part)
    return content or ""


def _calls(step: Step) -> Iterator[tuple[int, str, str, str]]:
    for index, (name, arguments) in enumerate(step.tools):
        yield index, f"call_{secrets.token_hex(8)}", name, json.dumps(arguments)


def _call(body: Json, size: int, system: str, said: list[tuple[str, str]], tools: Json) -> Call:
    standing = ("system", "developer")
    system += "\n".join(text for role, text in said if role in standing)
    return Call(body, size, system, [m for m in said if m[0] not in standing], tools)


def _read_chat(body: Json, size: int) -> Call:
    said = [(m["role"], _text(m.get("content"))) for m in body["messages"]]
    tools = {t["function"]["name"]: t["function"]["parameters"] for t in body.get("tools", [])}
    return _call(body, size, "", said, tools)


def _write_chat(pieces: Iterable[str], step: Step) -> Iterator[Json]:
    def chunk(delta: Json, finish: str | None = None) -> Json:
        return {"id": "c", "choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}

    for piece in pieces:
        yield chunk({"content": piece})
    for index, call, name, arguments in _calls(step):
        tool = {"index": index, "id": call, "type": "function"}
        yield chunk({"tool_calls": [tool | {"function": {"name": name, "arguments": arguments}}]})
    last = chunk({}, "tool_calls" if step.tools else "stop")
    if step.usage:
        tokens = Tokens(*step.usage)
        last["usage"] = {
            "prompt_tokens": tokens.prompt,
            "completion_tokens": tokens.completion,
            "prompt_tokens_details": {"cached_tokens": tokens.cached},
            "completion_tokens_details": {"reasoning_tokens": tokens.reasoning},
        }
    yield last


def _read_anthropic(body: Json, size: int) -> Call:
    said = []
    for message in body["messages"]:
        content = message["content"]
        results = [p for p in content if isinstance(p, dict) and p["type"] == "tool_result"]
        said += [("tool", _text(result.get("content"))) for result in results]
        if len(results) < len(content):
            said.append((message["role"], _text(content)))
    tools = {tool["name"]: tool["input_schema"] for tool in body.get("tools", [])}
    return _call(body, size, _text(body.get("system")), said, tools)


def _write_anthropic(pieces: Iterable[str], step: Step) -> Iterator[Json]:
    def block(index: int, start: Json, deltas: Iterable[Json]) -> Iterator[Json]:
        yield {"type": "content_block_start", "index": index, "content_block": start}
        for delta in deltas:
            yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}

    tokens = Tokens(*step.usage or (0, 0))
    usage = {
        "input_tokens": tokens.prompt - tokens.cached - tokens.cache_write,
        "cache_read_input_tokens": tokens.cached,
        "cache_creation_input_tokens": tokens.cache_write,
        "output_tokens": 1,  # a running total, which `message_delta` replaces
    }
    message = {"id": f"msg_{secrets.token_hex(8)}", "type": "message", "role": "assistant"}
    unknown: Json = {"model": "scripted", "content": [], "stop_reason": None, "stop_sequence": None}
    yield {"type": "message_start", "message": message | unknown | {"usage": usage}}
    yield {"type": "ping"}
    texts = ({"type": "text_delta", "text": piece} for piece in pieces)
    yield from block(0, {"type": "text", "text": ""}, texts)
    for index, call, name, arguments in _calls(step):
        start = {"type": "tool_use", "id": call, "name": name, "input": {}}
        yield from block(
            index + 1, start, [{"type": "input_json_delta", "partial_json": arguments}]
        )
    yield {
        "type": "message_delta",
        "delta": {"stop_reason": "tool_use" if step.tools else "end_turn", "stop_sequence": None},
        "usage": {"output_tokens": tokens.completion},
    }
    yield {"type": "message_stop"}


def _read_responses(body: Json, size: int) -> Call:
    said: list[tuple[str, str]] = []
    for item in body["input"]:
        if item.get("type") == "function_call_output":
            said.append(("tool", _text(item["output"])))
        elif (role := item.get("role", "assistant")) != "assistant" or said[-1][0] != role:
            said.append((role, _text(item.get("content"))))
    tools = {tool["name"]: tool["parameters"] for tool in body.get("tools", [])}
    return _call(body, size, body.get("instructions") or "", said, tools)


def _output_items(pieces: Iterable[str], step: Step) -> Iterator[Json]:
    def event(kind: str, index: int, **fields: Any) -> Json:
        return {"type": f"response.{kind}", "output_index": index, **fields}

    begun, done = {"status": "in_progress"}, {"status": "completed"}
    message = {"type": "message", "id": f"msg_{secrets.token_hex(8)}", "role": "assistant"}
    place = {"item_id": message["id"], "content_index": 0}
    part: Json = {"type": "output_text", "text": "", "annotations": []}
    yield event("output_item.added", 0, item=message | begun | {"content": []})
    yield event("content_part.added", 0, **place, part=dict(part))
    for piece in pieces:
        part["text"] += piece
        yield event("output_text.delta", 0, **place, delta=piece)
    yield event("output_text.done", 0, **place, text=part["text"])
    yield event("content_part.done", 0, **place, part=part)
    yield event("output_item.done", 0, item=message | done | {"content": [part]})
    for index, call, name, arguments in _calls(step):
        item = {"type": "function_call", "id": f"fc_{call}", "call_id": call, "name": name}
        at, whole = index + 1, {"arguments": arguments}
        yield event("output_item.added", at, item=item | begun | {"arguments": ""})
        yield event("function_call_arguments.delta", at, item_id=item["id"], delta=arguments)
        yield event("function_call_arguments.done", at, item_id=item["id"], **whole)
        yield event("output_item.done", at, item=item | done | whole)


def _write_responses(pieces: Iterable[str], step: Step) -> Iterator[Json]:
    numbers = count()
    output: list[Json] = []
    names = {"id": f"resp_{secrets.token_hex(8)}", "object": "response", "model": "scripted"}

    def overall(kind: str, status: str, **fields: Any) -> Json:
        response = {**names, "created_at": 0, "status": status, "output": output, **fields}
        return {"type": f"response.{kind}", "response": response, "sequence_number": next(numbers)}

    yield overall("created", "in_progress")
    yield overall("in_progress", "in_progress")
    for event in _output_items(pieces, step):
        output += [event["item"]] if event["type"] == "response.output_item.done" else []
        yield event | {"sequence_number": next(numbers)}
    tokens = Tokens(*step.usage or (0, 0))
    usage = {
        "input_tokens": tokens.prompt,
        "input_tokens_details": {"cached_tokens": tokens.cached},
        "output_tokens": tokens.completion,
        "output_tokens_details": {"reasoning_tokens": tokens.reasoning},
        "total_tokens": tokens.prompt + tokens.completion,
    }
    yield overall("completed", "completed", usage=usage)


PROTOCOLS = {
    "completions": Protocol("@ai-sdk/openai-compatible", _read_chat, _write_chat),
    "messages": Protocol("@ai-sdk/anthropic", _read_anthropic, _write_anthropic),
    "responses": Protocol("@ai-sdk/openai", _read_responses, _write_responses),
}
