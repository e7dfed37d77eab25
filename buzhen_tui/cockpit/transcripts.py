"""The ends of the transcripts that are on screen."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from msgspec.structs import replace

from buzhen_tui.api.messages import Follow, Transcript
from buzhen_tui.core.errors import Problem
from buzhen_tui.core.results import Entry

if TYPE_CHECKING:
    from buzhen_tui.cockpit.app import Cockpit

MAX_ENTRIES = 1000
MAX_TEXT = 200_000  # characters of one entry


class Tail:
    def __init__(self) -> None:
        self.entries: dict[str, Entry] = {}
        self.loaded = False
        self.problem = ""
        self.changes = 0

    def take(self, entry: Entry) -> None:
        if entry.append and (earlier := self.entries.get(entry.id)):
            entry = replace(entry, text=earlier.text + entry.text)
        if len(entry.text) > MAX_TEXT:
            # Cut by half, so that a long stream is not cut, and wrapped again, at every word.
            entry = replace(entry, text=f"…{entry.text[-MAX_TEXT // 2 :]}")
        self.entries[entry.id] = entry
        if len(self.entries) > MAX_ENTRIES:
            del self.entries[next(iter(self.entries))]
        self.changes += 1

    def load(self, stored: Iterable[Entry]) -> None:
        """Puts what opencode stored before what has been streamed since it was asked."""
        streamed, self.entries = self.entries, {}
        for entry in stored:
            self.take(entry)
        for entry in streamed.values():
            known = self.entries.get(entry.id)
            if not (known and entry.append and entry.text in known.text):
                self.take(entry)
        self.loaded = True
        self.changes += 1


class Tails:
    def __init__(self, cockpit: "Cockpit") -> None:
        self.cockpit = cockpit
        self.by_lane: dict[str, Tail] = {}

    def follow(self, lanes: list[str]) -> None:
        """Has exactly these streamed, and loads those that are new."""
        cockpit, before = self.cockpit, self.by_lane
        if set(lanes) == before.keys() or cockpit.outage:
            return
        self.by_lane = {lane: before.get(lane) or Tail() for lane in lanes}
        cockpit.attempt(cockpit.link.ask(Follow(tuple(self.by_lane))))
        for lane, tail in self.by_lane.items():
            if lane not in before:
                cockpit.attempt(self._load(lane, tail))

    def take(self, entries: Iterable[tuple[str, Entry]]) -> None:
        for lane, entry in entries:
            if tail := self.by_lane.get(lane):
                tail.take(entry)

    async def _load(self, lane: str, tail: Tail) -> None:
        try:
            tail.load(await self.cockpit.link.ask(Transcript(lane)))
        except Problem as problem:
            tail.problem = str(problem)
            tail.load(())
