"""Source code in the theme's own colours."""

from functools import lru_cache
from pathlib import PurePath
from typing import Any

from rich.console import Console
from rich.syntax import ANSISyntaxTheme, Syntax, SyntaxTheme
from rich.text import Text

_INKS: dict[tuple[str, ...], str] = {
    ("Comment",): "muted",
    ("Keyword",): "brand",
    ("Operator", "Word"): "brand",
    ("Literal", "String"): "warn",
    ("Literal", "Number"): "cold",
    ("Name", "Builtin"): "cold",
    ("Name", "Class"): "lively",
    ("Name", "Function"): "lively",
    ("Name", "Tag"): "lively",
    ("Generic", "Inserted"): "good",
    ("Generic", "Deleted"): "bad",
}
_LONGEST = 400  # characters; some lexers crawl on minified code


def code_theme(console: Console) -> SyntaxTheme:
    return ANSISyntaxTheme({token: console.get_style(ink) for token, ink in _INKS.items()})


class Colourer:
    """Colours a line on its own, so that only those in sight cost anything."""

    def __init__(self, console: Console) -> None:
        self._theme = code_theme(console)
        # Where a change has no ground of its own, the colour of its text is what marks it.
        self._plain = not console.get_style("added").bgcolor

    def __call__(self, path: str, code: str, start: int, end: int) -> Text:
        lexer = None if self._plain else _lexer(PurePath(path).suffix[1:])
        if lexer is None or len(code) > _LONGEST:
            return Text(code[start:end])
        return Syntax("", lexer, theme=self._theme).highlight(code)[start:end]


@lru_cache(64)
def _lexer(suffix: str) -> Any:
    return Syntax("", suffix).lexer
