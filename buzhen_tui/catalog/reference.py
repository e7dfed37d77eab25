"""Makes docs/settings.md from the schema: `python -m buzhen_tui.catalog.reference`."""

from collections.abc import Iterator
from typing import Any, Literal, get_args, get_origin

import msgspec

from buzhen_tui.catalog.schema import bare, is_schema
from buzhen_tui.catalog.settings import USER_ONLY, Settings

_PAGE = """\
# Settings

<!-- Made by `python -m buzhen_tui.catalog.reference > docs/settings.md`. -->

Settings are read anew for each run, from two files. The second overrides the first key by key,
except that their `allow` lists add up.

| File | Applies |
|---|---|
| `config.yaml` in `~/.config/buzhen` (macOS: `~/Library/Application Support/buzhen`) | Always |
| `.bu-zhen/config.yaml` in the project | Once you trust it: `buzhen-tui trust` |

```yaml
models:
  fast: deepseek/deepseek-flash    # a list of one needs no brackets
  deep: [deepseek/deepseek-v4-pro]
lane:
  tokens: 80000
agents:
  librarian:
    mcp: [context7]
allow:
  - pnpm test *
check: make check
```

An unknown key, a repeated key or a wrong value is an error that names the file and the line.
A file may be 1 MB at most, with its aliases expanded.

| Key | Value | Default | Meaning |
|---|---|---|---|
"""
_WORDS = {
    int: "whole number",
    float: "number",
    str: "text",
    bool: "`true`, `false`",
    tuple: "list",
    dict: "mapping",
}


def _rows(schema: Any, prefix: str = "") -> Iterator[str]:
    for field in msgspec.structs.fields(schema):
        key, shape = prefix + field.name, bare(field.type)
        if is_schema(shape):
            yield from _rows(shape, f"{key}.")
        elif get_origin(shape) is dict and is_schema(get_args(shape)[1]):
            yield from _rows(get_args(shape)[1], f"{key}.NAME.")
        else:
            yield _row(key, field)


def _row(key: str, field: msgspec.structs.FieldInfo) -> str:
    shape, meaning = bare(field.type), get_args(field.type)[-1].description
    if get_origin(shape) is Literal:
        value = ", ".join(f"`{word}`" for word in get_args(shape))
    else:
        value = _WORDS[get_origin(shape) or shape]
    default = "" if field.default in (None, (), msgspec.NODEFAULT) else f"`{field.default}`".lower()
    only = " Read from your own file only." if key in USER_ONLY else ""
    return f"| `{key}` | {value} | {default} | {meaning}{only} |\n"


def reference() -> str:
    return _PAGE + "".join(_rows(Settings))


if __name__ == "__main__":
    print(reference(), end="")
