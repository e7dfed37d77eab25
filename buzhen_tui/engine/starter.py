"""Starts opencode's server, if the project may be trusted. Light to import, so it can go first."""

import os
import secrets
from collections.abc import Mapping
from pathlib import Path
from typing import Literal, NamedTuple

from buzhen_tui.catalog import trust
from buzhen_tui.core.errors import Problem
from buzhen_tui.core.places import Places
from buzhen_tui.engine import strays
from buzhen_tui.opencode import config, program
from buzhen_tui.opencode.risks import project_risks


class Untrusted(Problem):
    pass


class Standing(NamedTuple):
    """What a project brings that could run code or loosen a limit, and the user's word on it."""

    risks: list[tuple[Path, str]]
    fingerprint: str
    decision: Literal["trust", "ignore"] | None

    @classmethod
    def of(cls, places: Places) -> "Standing":
        risks = project_risks(places.project) + trust.own_risks(places)
        if not risks:
            return cls([], "", "trust")
        fingerprint = trust.fingerprint([path for path, _ in risks])
        return cls(risks, fingerprint, trust.decision(places, fingerprint))

    @property
    def in_force(self) -> bool:
        """Whether the project's own files apply. Undecided, they do not."""
        return self.decision == "trust"

    def trusted(self) -> bool:
        if self.decision is None:
            names = ", ".join(dict.fromkeys(os.path.relpath(path) for path, _ in self.risks[:5]))
            raise Untrusted(
                f"This project has files that run code or change limits ({names}), so no lane "
                "starts yet. Run `buzhen-tui trust` to see them, and to trust or ignore them."
            )
        return self.in_force


class Starter:
    def __init__(self, places: Places) -> None:
        self.places = places
        self.mark = f"{secrets.token_hex(8)}/"
        self.trusting = True  # whether the latest server reads the project's own config
        self._read: object = None  # what it was started on
        self._early: program.Started | None = None
        self._undertaker = strays.undertaker(self.mark)

    def start(self, env: Mapping[str, str]) -> program.Started:
        if early := self._early:
            self._early = None
            return early
        standing = Standing.of(self.places)
        self.trusting = standing.trusted()
        self._read = standing.fingerprint, config.stamp(self.places.project, env)
        marked = {**env, strays.MARK: f"{self.mark}server/"}
        return program.start(self.places, marked, project_config=self.trusting)

    def outdated(self, standing: Standing, env: Mapping[str, str]) -> bool:
        """Whether a config has changed since the latest server read it."""
        return self._read != (standing.fingerprint, config.stamp(self.places.project, env))

    def start_early(self) -> None:
        self._early = self.start(os.environ)

    def close(self) -> None:
        if self._undertaker.returncode is None:
            strays.end(self.mark)
            self._undertaker.communicate(b"\n")
