"""Markdown from a model, with nothing dropped and nothing to click."""

from markdown_it import MarkdownIt
from rich.console import Console, ConsoleOptions, RenderableType, RenderResult
from rich.markdown import CodeBlock, Heading, Markdown
from rich.syntax import Syntax

from buzhen_tui.cockpit.views.code import code_theme
from buzhen_tui.core import words

_MOST = 60_000  # characters; what is longer is in the saved file
# Without HTML, `Vec<T>` is text. Without entities, none can spell a control character.
_PARSER = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])
_PARSER.disable(["entity", "image"])


class _Heading(Heading):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        yield self.text


class _Code(CodeBlock):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        code = str(self.text).rstrip()
        yield Syntax(
            code, self.lexer_name, theme=code_theme(console), word_wrap=True, padding=(0, 2)
        )


class _Page(Markdown):
    elements = Markdown.elements | {"heading_open": _Heading, "fence": _Code, "code_block": _Code}


def markdown(text: str) -> RenderableType:
    page = _Page("", hyperlinks=False)
    rest = "\n\n… The rest is too long to show here; copy the result to read it." * (
        len(text) > _MOST
    )
    page.parsed = _PARSER.parse(words.plain(text[:_MOST]) + rest)
    return page
