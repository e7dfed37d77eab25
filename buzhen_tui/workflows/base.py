"""What every workflow is made of: a casting, which spends nothing, and a play."""

from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import replace

from buzhen_tui.core.errors import Problem
from buzhen_tui.core.models import base_of
from buzhen_tui.core.records import Limits
from buzhen_tui.core.results import Options, Outcome
from buzhen_tui.engine.engine import Engine
from buzhen_tui.engine.flow import Flow
from buzhen_tui.engine.setup import Setup
from buzhen_tui.project import contents
from buzhen_tui.project.shared import slug

Text = Annotated[str, Meta(pattern=r"\S")]
Seat = tuple[str, str]  # agent and model
ALONE = "Only one model is chosen, so these are separate sessions of it: not independent."


def about(description: str) -> Meta:
    """What the model is told of a report's field."""
    return Meta(description=description)


class Cast(Struct, frozen=True):
    """Who plays, and on what. It is kept, so a resumed workflow has the same."""

    text: str
    seats: tuple[Seat, ...] = ()
    title: str = ""
    independent: bool = True
    limits: Limits = Limits()  # of its agent's file
    note: str = ""
    data: Any = None
    proposed: Limits = Limits()  # from its size; they hold only where the user accepts them
    resumes: str | None = None  # a stopped run that is this very work
    home: str | None = None  # the run in which its offers are carried out, if not its own
    previous: Outcome | None = None  # for an offer: the outcome that made it
    root: str | None = None  # another run's worktree, where its subject is

    def models(self, agent: str) -> list[str]:
        return [model for seated, model in self.seats if seated == agent]


@dataclass(frozen=True)
class Draft:
    """A run that has been asked for."""

    e: Engine
    setup: Setup
    text: str
    options: Options

    def seat(self, agent: str, named: str | None = None) -> Seat:
        role = self.setup.catalog.agent(agent)
        effort = self.options.effort or self.e.effort
        return role.name, self.setup.chooser.choose(role, named=named, effort=effort)[0]

    def one_model(self) -> str | None:
        if len(self.options.models) > 1:
            raise Problem("This takes one --model. A council, debate, design or debug takes more.")
        return self.options.model

    def lead(self, agent: str) -> Seat:
        """The seat that `--model` is for."""
        return self.seat(agent, self.one_model())

    def several(self, agent: str, count: int) -> tuple[list[Seat], bool]:
        """Seats on different models as far as they go, and whether there are two or more."""
        role = self.setup.catalog.agent(agent)
        models = self.setup.chooser.seats(role, count, named=self.options.models)
        seats = [(role.name, models[n % len(models)]) for n in range(count)]
        return seats, len(set(map(base_of, models))) > 1

    def limits_of(self, agent: str) -> Limits:
        role = self.setup.catalog.agent(agent)
        return Limits(role.run_tokens, role.run_minutes and role.run_minutes * 60)


@dataclass(frozen=True)
class Workflow:
    name: str
    summary: str
    asks: str | None  # what its text is; None where it takes none
    cast: Callable[[Draft], Awaitable[Cast]]  # raises `Problem` for bad input
    play: Callable[[Flow, Cast], Awaitable[Outcome | None]]


def cast_of(flow: Flow) -> Cast:
    return msgspec.json.decode(flow.text, type=Cast)


def first_cast(e: Engine, run: str) -> Cast:
    """Of the workflow that the run began with."""
    return msgspec.json.decode(e.runs.branches(run)[0].text, type=Cast)


def section(title: str, body: str | Iterable[str]) -> str:
    """A Markdown section, with a list for several texts. Nothing where there is no body."""
    text = body if isinstance(body, str) else "\n".join(f"- {item}" for item in body)
    return f"## {title}\n\n{text.strip()}\n\n" if text.strip() else ""


def fenced(text: str, language: str = "") -> str:
    fence = "```"
    while fence in text:
        fence += "`"
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"


def table(head: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    def line(cells: Sequence[object]) -> str:
        texts = (" ".join(str(cell).split()).replace("|", "\\|") for cell in cells)
        return f"| {' | '.join(texts)} |"

    return "\n".join([line(head), line(["---"] * len(head)), *map(line, rows)])


@contextmanager
def trial(flow: Flow, name: str, text: str) -> Iterator[Path]:
    """A model's text as a file, to check that it loads before it is kept."""
    file = flow.e.places.state / "drafts" / name
    contents.write(file, text.encode())
    try:
        yield file
    finally:
        file.unlink()


async def saved(flow: Flow, folder: str, cast: Cast, outcome: Outcome) -> Outcome:
    """The outcome with a heading, saved under `.bu-zhen/`."""
    title = cast.title or flow.run.title
    note = "" if cast.independent else f"> {cast.note or ALONE}\n\n"
    markdown = f"# {title}\n\n{note}{outcome.markdown.strip()}\n"

    def save() -> str:
        file: Path = flow.e.shared.save(f"{folder}/{slug(title)}.md", markdown, fresh=True)
        return str(file.relative_to(flow.e.places.project))

    file = await flow.once("saved", str, save)
    return replace(outcome, markdown=markdown, prose=note + outcome.own_text, saved=file)
