"""The colours, and the named styles that all text in the cockpit is written in."""

from rich.style import Style
from rich.theme import Theme as Inks
from textual.color import Color
from textual.theme import Theme

# The grounds are pure greys: a terminal with 256 colours turns a tinted one navy or yellow.
DARK = Theme(
    name="dark",
    primary="#7fb0f5",
    secondary="#74d3e3",
    accent="#e8705f",
    success="#86c98f",
    warning="#ecbb62",
    error="#f2808a",
    foreground="#dadada",
    background="#151515",
    surface="#1f1f1f",
    panel="#303030",
)
LIGHT = Theme(
    name="light",
    primary="#1d5cbf",
    secondary="#0a7187",
    accent="#bd3a27",
    success="#1a762c",
    warning="#925c00",
    error="#bf232c",
    foreground="#262626",
    background="#fafafa",
    surface="#eeeeee",
    panel="#dadada",
    dark=False,
)
_ROLES = {
    "lively": "primary",
    "cold": "secondary",
    "brand": "accent",
    "good": "success",
    "warn": "warning",
    "bad": "error",
}


def inks(theme: Theme, variables: dict[str, str], *, true_colour: bool) -> Inks:
    """Each role comes plain, as `role.bold`, and as `role.badge`."""
    colours = {role: Color.parse(variables[name]) for role, name in _ROLES.items()}
    styles = _shades(variables, colours) if not theme.ansi else _without_shades(colours)
    if not (true_colour or theme.ansi):  # 256 colours have no faint green or red to stand on
        styles["added"] = Style(color=colours["good"].rich_color)
        styles["removed"] = Style(color=colours["bad"].rich_color)
    for role, colour in colours.items():
        styles[role] = Style(color=colour.rich_color)
        styles[f"{role}.bold"] = styles[role] + Style(bold=True)
        styles[f"{role}.badge"] = styles[role] + Style(bold=True, reverse=True)
    markdown = {
        "h1": "lively.bold",
        "h2": "lively.bold",
        "h3": "cold.bold",
        "h4": "cold",
        "code": "cold",
        "block_quote": "muted",
        "item.number": "muted",
        "list": "muted",
        "hr": "faint",
        "link": "lively",
        "link_url": "muted",
        "table.border": "faint",
        "table.header": "lively.bold",
    }
    return Inks(styles | {f"markdown.{part}": styles[role] for part, role in markdown.items()})


def _shades(variables: dict[str, str], colours: dict[str, Color]) -> dict[str, Style]:
    paper = Color.parse(variables["background"])
    text = Color.parse(variables["foreground"])
    return {
        "muted": Style(color=paper.blend(text, 0.66).rich_color),
        "faint": Style(color=paper.blend(text, 0.38).rich_color),
        "chosen": Style(bgcolor=paper.blend(text, 0.17).rich_color),
        "resting": Style(bgcolor=paper.blend(text, 0.07).rich_color),
        "added": Style(bgcolor=paper.blend(colours["good"], 0.15).rich_color),
        "removed": Style(bgcolor=paper.blend(colours["bad"], 0.15).rich_color),
    }


def _without_shades(colours: dict[str, Color]) -> dict[str, Style]:
    """The terminal's own colours cannot be blended."""
    return {
        "muted": Style(),
        "faint": Style(dim=True),
        "chosen": Style(reverse=True),
        "resting": Style(bold=True),
        "added": Style(color=colours["good"].rich_color, bold=True),
        "removed": Style(color=colours["bad"].rich_color, dim=True),
    }
