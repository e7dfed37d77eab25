"""Picks the adapter for the line of opencode that was started."""

from typing import TYPE_CHECKING

from buzhen_tui.core.places import Places
from buzhen_tui.opencode.port import Gate
from buzhen_tui.opencode.program import Started

if TYPE_CHECKING:
    from buzhen_tui.opencode.adapter import Adapter


def adapter_for(started: Started, places: Places, gate: Gate) -> "Adapter":
    # Imported here: aiohttp then loads while opencode starts, and `status` never waits for it.
    from buzhen_tui.opencode.line1 import Line1
    from buzhen_tui.opencode.line2 import Line2

    return (Line1 if started.program.line == 1 else Line2)(started, places, gate)
