"""The values of a task's fields, read as people type them and written so that they read back."""

import json
import math
import posixpath
import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import Any, get_args

from buzhen_tui.core.errors import Problem, unknown
from buzhen_tui.core.records import Tier

_QUOTED = r'`[^`]++`|"(?:[^"\\]|\\.)*+"'
_PIECE = re.compile(rf"\s++|({_QUOTED}|(?:\{{[^{{}}]*+\}}|[^,，、;；`])++)")
_NOTHING = {"", "-", "—", "none", "n/a", "[]", "无", "没有"}
_AND = ("and", "和", "&")
_YES = {"yes", "y", "true", "on", "1", "是", "需要"}
_NO = {"no", "n", "false", "off", "0", "否", "不需要"}
_FILE_LIKE = re.compile(r".*(\.\w+|[*/])")
_REMARK = re.compile(r"(^|\s)\(.*\)$|（.*）$")
_NUMBER = re.compile(r"(\d{1,3}(?:[,_ ]\d{3})+|\d+(?:\.\d+)?(?:e[-+]?\d{1,3})?) ?(\D*)")
_TOKEN_UNITS = {"": 1, "tokens": 1, "k": 1e3, "m": 1e6, "万": 1e4}
_MINUTE_UNITS = {"": 1, "m": 1, "min": 1, "mins": 1, "minutes": 1, "分钟": 1, "h": 60, "小时": 60}


def quoted(text: str, *, code: bool = False) -> str:
    """As one value, whatever it holds."""
    if not text.isprintable() or "`" in text or text != text.strip() or not text:
        return json.dumps(text, ensure_ascii=not text.replace("\n", "").isprintable())
    return f"`{text}`" if code or not _reads_back(text) else text


def prose(text: str) -> str:
    simple = text.isprintable() and text == text.strip() and not text.startswith(("`", '"', "*"))
    return text if simple else quoted(text)


def _reads_back(text: str) -> bool:
    return bool(re.fullmatch(r"[\w./*-]*\w|\w[\w./-]*/\*\*", text)) and text.casefold() not in {
        *_NOTHING,
        *_AND,
    }


def _unquoted(text: str) -> str:
    if re.fullmatch("`[^`]+`", text):
        return text[1:-1]
    if text.startswith('"'):
        with suppress(ValueError):
            return str(json.loads(text))
    return text


def _word(values: list[str]) -> str:
    return _unquoted(" ".join(values).strip().rstrip("。.").strip("*"))


def _pieces(values: list[str], divide: Callable[[str], Iterable[str]]) -> list[str]:
    """The members of a list. `divide` takes those that are not in quotes."""
    found: list[str] = []
    for value in values:
        if re.fullmatch(r"\[[^\[\]]*\]", value):
            value = value[1:-1]
        for piece in map(str.strip, _PIECE.findall(value)):
            if (inner := _unquoted(piece)) != piece:
                found.append(inner)
            elif (bare := _REMARK.sub("", piece[:1000]).strip(" 。")).casefold() not in _NOTHING:
                found += (part for part in divide(bare) if part not in _AND)
    return found


def names(values: list[str]) -> tuple[str, ...]:
    pieces = _pieces(values, lambda text: re.sub(r"(?i)\btask (?=\d)", "T", text).split())
    return tuple(dict.fromkeys(pieces))


def files(values: list[str]) -> tuple[str, ...]:
    def divide(text: str) -> list[str]:
        text = text.replace("\\", "/")
        return text.split() if all(map(_FILE_LIKE.fullmatch, text.split())) else [text]

    found = _pieces(values, divide)
    for path in found:
        if re.match(r"/|~(/|$)|[A-Za-z]:[/\\]|\.\.(/|$)", posixpath.normpath(path)):
            raise Problem(f"{path!r} is outside the project. Give a path from the project's root.")
    return tuple(dict.fromkeys(found))


def command(values: list[str]) -> str | None:
    commands = []
    for value in values:
        if value.startswith("`") and (
            spans := re.findall(r"(?<!`)(`{1,3})(?!`)(.+?)\1(?!`)", value)
        ):
            commands += [text.strip() for _, text in spans]
        elif value.casefold() not in _NOTHING:
            commands.append(_unquoted(value))
    return " && ".join(commands) or None


def texts(values: list[str]) -> tuple[str, ...]:
    return tuple(_unquoted(value) for value in values if value)


def yes(values: list[str]) -> bool:
    if (word := _word(values).casefold()) not in _YES | _NO:
        raise Problem(f"{word!r} is neither yes nor no.")
    return word in _YES


def tier(values: list[str]) -> str:
    if (word := _word(values).casefold()) not in get_args(Tier):
        raise Problem(unknown("tier", word, get_args(Tier)))
    return word


def _amount(values: list[str], units: Mapping[str, float], example: str) -> float:
    word = _word(values)
    if (found := _NUMBER.fullmatch(word.casefold())) and found[2] in units:
        amount = float(re.sub("[,_ ]", "", found[1])) * units[found[2]]
        if amount > 0 and math.isfinite(amount):
            return amount
    raise Problem(f"{word!r} is not a number above zero, such as {example}.")


def tokens(values: list[str]) -> int:
    amount = round(_amount(values, _TOKEN_UNITS, "80000 or 80k"), 6)
    # 80.000 is eighty thousand in much of the world.
    if not amount or amount % 1 or re.fullmatch(r"\d+\.\d+", _word(values)):
        raise Problem(f"{_word(values)!r} is not a whole number, such as 80000 or 80k.")
    return int(amount)


def agent(values: list[str], agents: Mapping[str, str]) -> str:
    word = _word(values).removeprefix("@")
    if word.casefold() not in agents:
        raise Problem(unknown("agent", word, sorted(set(agents.values()))))
    return agents[word.casefold()]


SINGLE = ("id", "agent", "review", "tier", "tokens", "minutes")  # the others add up
READERS: dict[str, Callable[[list[str]], Any]] = {
    "id": lambda values: _unquoted(" ".join(values).strip()),
    "files": files,
    "needs": names,
    "verify": command,
    "review": yes,
    "tier": tier,
    "tokens": tokens,
    "minutes": lambda values: _amount(values, _MINUTE_UNITS, "20 or 1.5"),
    "skills": names,
    "outcome": lambda values: "\n".join(texts(values)),
    "context": lambda values: "\n".join(texts(values)),
    "must_do": texts,
    "must_not_do": texts,
}
