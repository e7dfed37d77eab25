"""Numbers and outside text, as every screen and report shows them."""

import re
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # a client starts the engine before it spends any time on importing msgspec
    from buzhen_tui.core.models import Model
    from buzhen_tui.core.records import State, Used

GLYPHS: "dict[State, str]" = {
    "queued": "○",
    "running": "●",
    "waiting": "◆",
    "frozen": "❄",
    "done": "✓",
    "failed": "✗",
    "stopped": "■",
}
_CONTROL = re.compile(
    r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)"
    r"|[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]"
)


def plain(text: str) -> str:
    """Without escape sequences, control characters or direction overrides."""
    return _CONTROL.sub("", text)


def visible(text: str) -> str:
    """With those characters spelled out, for a command that the user must judge."""
    return _CONTROL.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def gist(text: str, width: int = 80) -> str:
    """The first line that says something."""
    line = " ".join(plain(text[: width * 50]).strip().partition("\n")[0].split())
    return line if len(line) <= width else f"{line[: width - 1]}…"


def count(tokens: float) -> str:
    if tokens >= 999_500:
        return f"{tokens / 1e6:.3g}M"
    if tokens >= 9_950:
        return f"{tokens / 1e3:.0f}k"
    return f"{tokens / 1e3:.2g}k" if tokens >= 1000 else f"{tokens:.0f}"


def elapsed(seconds: float) -> str:
    hours, minutes = divmod(int(seconds) // 60, 60)
    return f"{f'{hours}:{minutes:02}' if hours else minutes}:{int(seconds) % 60:02}"


def span(seconds: float) -> str:
    """A time limit: `45s`, `10m`, `2h`."""
    if seconds >= 3600:
        return f"{seconds / 3600:.3g}h"
    return f"{seconds / 60:.3g}m" if seconds >= 60 else f"{seconds:.3g}s"


def dollars(amount: float) -> str:
    return "<$0.01" if 0 < amount < 0.005 else f"${amount:.2f}"


def cost(used: "Used") -> str:
    if not used.unpriced:
        return dollars(used.cost)
    return f"{dollars(used.cost)} + cost unknown" if used.cost else "cost unknown"


def price(model: "Model") -> str:
    """For a million tokens."""
    if model.price is None:
        return "cost unknown"
    rates = model.price.input, model.price.output
    return "${} in, ${} out".format(*(f"{r:.2f}" if round(r, 2) == r else f"{r:g}" for r in rates))


def price_in_full(model: "Model") -> str:
    return price(model) + " for a million tokens" * bool(model.price)


def plural(amount: int, noun: str) -> str:
    return f"{amount} {noun}{'' if amount == 1 else 's'}"
