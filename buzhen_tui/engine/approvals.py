"""What the user has allowed, for one call, a run or the project; and asking for more."""

import json
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from buzhen_tui.core.errors import Problem, Refusal
from buzhen_tui.core.records import Item, Lane
from buzhen_tui.core.words import gist
from buzhen_tui.engine.inbox import ALLOWS, UNATTENDED
from buzhen_tui.engine.turns import Turn
from buzhen_tui.project import contents

if TYPE_CHECKING:
    from buzhen_tui.engine.engine import Engine

CHOICES = (*ALLOWS, "deny")
FORMAT = 1


class Ask(NamedTuple):
    text: str
    why: str
    patterns: tuple[str, ...]
    covered: Callable[[], bool]  # whether the user's patterns allow it by now
    offers_env: bool = False


class Approvals:
    def __init__(self, engine: "Engine") -> None:
        self.e, self.board = engine, engine.board
        self.file = engine.places.state / "approvals.json"
        self.once: set[tuple[str, str]] = set()  # lane and text, allowed while it was not running
        self._asks: dict[str, Ask] = {}

    def _of_project(self) -> dict[str, bool]:
        try:
            return dict(json.loads(self.file.read_bytes())["patterns"])
        except FileNotFoundError:
            return {}
        except (ValueError, LookupError, TypeError) as error:
            raise Problem(f"{self.file} cannot be read ({error}). Mend or delete it.") from None

    def allow_in_project(self, patterns: dict[str, bool]) -> None:
        """Each pattern with whether it may read the env files."""
        saved = {"format": FORMAT, "patterns": self._of_project() | patterns}
        contents.write(self.file, json.dumps(saved, indent=2).encode())

    def patterns(self, run: str, *, env_files: bool = False) -> list[str]:
        """Those in force. With `env_files`, only those that may also read the env files."""
        of_run = self.e.journal.recall(run, "patterns", dict[str, bool]) or {}
        given = [p for p, env in (self._of_project() | of_run).items() if env or not env_files]
        return given if env_files else [*given, *self.board.run(run).allow, *self.e.settings.allow]

    def note(self, item: Item, answer: str, patterns: tuple[str, ...], env_files: bool) -> None:
        if item.kind != "approval":
            return
        added = dict.fromkeys(filter(None, map(str.strip, patterns or item.patterns)), env_files)
        if answer == "allow-run":
            earlier = self.e.journal.recall(item.run, "patterns", dict[str, bool]) or {}
            self.e.journal.remember(item.run, "patterns", earlier | added)
        elif answer == "allow-project":
            self.allow_in_project(added)
        self.e.journal.remember(item.run, f"env:{item.text}", env_files or None)
        lane = self.board.lane(item.lane) if item.lane else None
        said = answer if answer in CHOICES else "deny"
        self.e.audit(
            "approval", item.run, lane, call=self.outline(item.run, item.text), answer=said
        )

    def outline(self, run: str, text: str) -> str:
        """For the audit log: its first words only, as the rest may be a file's contents."""
        words = gist(self.e.runs.mask(run, text), 400).split()
        kept = []
        for word in words[: 1 if words[:1] in (["echo"], ["printf"]) else 4]:
            if any(mark in word for mark in "'\"=<"):
                break
            kept.append(word)
        return " ".join(kept) + (" …" if len(kept) < len(words) else "")

    def with_env(self, run: str, text: str) -> bool:
        """Whether the user ticked the env files when they last allowed this."""
        return bool(self.e.journal.recall(run, f"env:{text}", bool))

    def release_matching(self) -> None:
        for item_id, ask in list(self._asks.items()):
            if (item := self.board.open_items.get(item_id)) and ask.covered():
                self.e.inbox.close(item, "allow")

    def _open(self, run: str, lane: Lane | None, ask: Ask, key: str | None = None) -> Item:
        choices = CHOICES if ask.patterns else ("allow", "deny")
        fields = {"patterns": ask.patterns, "offers_env": ask.offers_env, "key": key}
        return self.e.inbox.open(run, lane, "approval", ask.text, ask.why, choices, **fields)

    def _verdict(self, run: str, ask: Ask, answer: str) -> None:
        if answer in ALLOWS:
            return
        if answer == UNATTENDED:
            refused = self.board.run(run).refused
            self.board.change(self.board.run(run), refused=(*refused[-99:], ask.text[:2000]))
            raise Refusal(
                f"That needs the user's approval, and nobody is there to give it. {ask.why} "
                "Go on without it if you can, and say what is left to do."
            )
        said = "" if answer == "deny" else f" They said: {answer}"
        raise Refusal(f"The user did not allow that.{said} Do not look for a way round it.")

    async def for_lane(self, turn: Turn, ask: Ask) -> None:
        """Returns when the user allows it."""
        lane = await self.e.turns.admitted(turn)
        run = self.board.run(lane.run)
        if (lane.id, ask.text) in self.once:
            return self.once.remove((lane.id, ask.text))
        if ask.covered():
            return None
        if run.unattended or not (run.detached or self.e.attending):
            return self._verdict(run.id, ask, UNATTENDED)
        item = self._open(run.id, lane, ask)
        self._asks[item.id] = ask
        try:
            return self._verdict(run.id, ask, await self.e.inbox.hold(turn, item))
        finally:
            del self._asks[item.id]

    async def for_run(self, run: str, key: str, ask: Ask) -> None:
        """For a command of the engine's own, which waits whether or not anyone is there."""
        item = self.e.runs.item(run, key)
        if item is None and self.board.run(run).unattended:
            return self._verdict(run, ask, UNATTENDED)
        item = item or self._open(run, None, ask, key)
        self._asks[item.id] = ask
        try:
            await self.board.until(item.id, lambda: item.id not in self.board.open_items)
        finally:
            self._asks.pop(item.id, None)
        return self._verdict(run, ask, self.board.get(Item, item.id).answer or "")
