"""Turns a screen into a PNG. Needs rsvg-convert, Fira Code, DejaVu Sans Mono and Noto Sans CJK."""

import subprocess
from collections.abc import Iterable
from html import escape
from pathlib import Path

from rich.cells import split_graphemes
from rich.segment import Segment
from rich.style import Style

WIDTH, HEIGHT, MARGIN = 10, 21, 12  # of a cell, and around the screen
FONTS = "Fira Code, DejaVu Sans Mono, Noto Sans Mono CJK SC, monospace"
# Drawn as boxes (left, top, width, height, in cells), since fonts leave gaps between them.
BOXES = {
    "─": (0, 0.48, 1, 0.05),
    "━": (0, 0.43, 1, 0.15),
    "╸": (0, 0.43, 0.5, 0.15),
    "│": (0.45, 0, 0.1, 1),
    "▌": (0, 0, 0.5, 1),
    "▆": (0, 0.25, 1, 0.6),
}


def colours(style: Style, paper: str, ink: str) -> tuple[str, str]:
    fore, back = (
        plain if colour is None or colour.is_default else colour.get_truecolor().hex
        for colour, plain in ((style.color, ink), (style.bgcolor, paper))
    )
    return (back, fore) if style.reverse else (fore, back)


def box(x: float, y: float, width: float, height: float, paint: str) -> str:
    place = f'x="{x * WIDTH}" y="{y * HEIGHT}" width="{width * WIDTH}" height="{height * HEIGHT}"'
    return f'<rect {place} {paint} shape-rendering="crispEdges"/>'


def glyph(sign: str, x: int, y: int, cells: int, paint: str) -> str:
    if sign in BOXES:
        left, top, width, height = BOXES[sign]
        return box(x + left, y + top, width, height, paint)
    place = f'x="{(x + cells / 2) * WIDTH}" y="{(y + 0.76) * HEIGHT}"'
    return f"<text {place} {paint}>{escape(sign)}</text>" if sign.strip() else ""


def save(rows: Iterable[Iterable[Segment]], target: Path) -> None:
    paper, ink, backs, fronts, across, down = "#0d0f14", "#d0d0d0", [], [], 0, 0
    for y, row in enumerate(rows):
        x = 0
        for text, given, _ in row:
            style = given or Style()
            fore, back = colours(style, paper, ink)
            paint = f'fill="{fore}"' + ' font-weight="bold"' * bool(style.bold)
            paint += ' opacity="0.5"' * bool(style.dim)
            signs, length = split_graphemes(text)
            backs.append(box(x, y, length, 1, f'fill="{back}"'))
            fronts += [box(x, y + 0.9, length, 0.05, paint)] * bool(style.underline)
            for start, end, cells in signs:
                fronts.append(glyph(text[start:end], x, y, cells, paint))
                x += cells
        across, down = max(across, x), y + 1
    size = f'width="{across * WIDTH + 2 * MARGIN}" height="{down * HEIGHT + 2 * MARGIN}"'
    svg = (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size}><rect {size} rx="8" fill="{paper}"/>'
        f'<g transform="translate({MARGIN} {MARGIN})" font-family="{FONTS}" font-size="16.4" '
        f'text-anchor="middle">{"".join(backs + fronts)}</g></svg>'
    )
    subprocess.run(["rsvg-convert", "-o", target], input=svg.encode(), check=True)
