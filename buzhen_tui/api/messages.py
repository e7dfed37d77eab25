"""The messages on the engine's socket: one JSON value a line.

A client sends `[n, request]`. The engine answers `[n, "reply", value]` or `[n, "problem", text]`,
and after `Watch` it also sends `[0, "update", Update]`. A request's type argument is its reply.
"""

from typing import Any, Generic, Literal, TypeVar, get_args

from msgspec import Struct

from buzhen_tui.core.graph import Plan
from buzhen_tui.core.models import Model
from buzhen_tui.core.records import Effort, Item, Job, Lane, Mode, Run, State, Used
from buzhen_tui.core.results import Diff, Entry, Estimate, Options, Outcome

T = TypeVar("T")
MAX_LINE = 256 * 2**20


class Request(Struct, Generic[T], frozen=True, tag=True):
    @classmethod
    def reply_type(cls) -> Any:
        return get_args(cls.__orig_bases__[0])[0]  # type: ignore[attr-defined]


class Health(Struct, frozen=True):
    """What the header says about the engine."""

    project: str
    branch: str = ""
    regime: Literal["unknown", "sandbox", "approvals", "relaxed"] = "unknown"
    effort: Effort = "normal"
    trouble: str | None = None  # why no lane can start, with the next step
    cause: Literal["model", "trust", "other"] | None = None


class Update(Struct, frozen=True, omit_defaults=True):
    """The rows that changed. An item that has an answer has left the inbox."""

    runs: tuple[Run, ...] = ()
    lanes: tuple[Lane, ...] = ()
    jobs: tuple[Job, ...] = ()
    items: tuple[Item, ...] = ()
    entries: tuple[tuple[str, Entry], ...] = ()  # of the lanes named in `Follow`
    notices: tuple[str, ...] = ()  # a lane needs the user, or a run ended: ring once for each
    health: Health | None = None


class Greeting(Struct, frozen=True):
    version: str
    pid: int
    same_keys: bool  # the client's provider keys are the engine's
    busy: bool  # a restart would interrupt lanes


class Hello(Request[Greeting], frozen=True):
    """The first request. Runs that this client starts give their commands this environment."""

    env: dict[str, str]


class Watch(Request[Update], frozen=True):
    """Replies with the unfinished and the latest runs, whole; then changes follow."""

    run: str | None = None  # this run only
    attending: bool = False  # someone is here to answer approvals
    cockpit: bool = False  # starts opencode ahead of the first lane


class Follow(Request[None], frozen=True):
    """Stream the transcripts of exactly these lanes."""

    lanes: tuple[str, ...]


class Transcript(Request[list[Entry]], frozen=True):
    lane: str
    last: int = 200  # messages


class Brief(Request[str], frozen=True):
    lane: str


class Result(Request[Outcome | None], frozen=True):
    run: str


class Status(Request[list[dict[str, Any]]], frozen=True):
    """Runs in the form of `--json`, oldest first."""

    run: str | None = None  # a run's id, or the id of one of its lanes
    last: int | None = None


class History(Request[Update], frozen=True):
    """Past runs, whole, newest first. The words are sought in prompts, titles and results."""

    words: str = ""
    before: str | None = None
    limit: int = 50


class Span(Struct, frozen=True):
    lane: str
    state: State
    start: float
    end: float | None  # None while it lasts


class Timeline(Request[list[Span]], frozen=True):
    run: str


class Spent(Struct, frozen=True):
    agent: dict[str, Used]
    model: dict[str, Used]
    day: dict[str, Used]  # 2027-01-04, in local time


class Spending(Request[Spent], frozen=True):
    pass


class Start(Request[str], frozen=True):
    """Starts a run and replies with its id.

    `text` is the task or question; for `execute` the plan's path; for `review` a range, a lane,
    a run, or nothing for the uncommitted changes.
    """

    workflow: str
    text: str = ""
    options: Options = Options()


class Preview(Request[Estimate], frozen=True):
    """What `Start` would seat and could cost. It fails as `Start` would."""

    start: Start


class Take(Request[str], frozen=True):
    """Takes one of a result's offers, and replies with the run that carries it out."""

    run: str
    offer: str


class Stop(Request[list[str]], frozen=True):
    """Replies with the lanes that it stopped."""

    id: str | None = None  # a lane or a run; None for everything


class GiveUp(Request[None], frozen=True):
    """Stops a lane for good, so that its council, plan or batch goes on without it."""

    lane: str


class Resume(Request[list[str]], frozen=True):
    """Replies with the runs that go on."""

    id: str | None = None
    options: Options = Options()


class Send(Request[str], frozen=True):
    """Replies with the lane's run."""

    lane: str
    text: str
    options: Options = Options()


class Answer(Request[str], frozen=True):
    """Replies with the item's run."""

    item: str
    answer: str  # one of its choices, or free text
    patterns: tuple[str, ...] = ()  # in place of those proposed
    env_files: bool = False


class Unattend(Request[None], frozen=True):
    """Lets every unfinished run go on unattended."""


class Shutdown(Request[None], frozen=True):
    """Stops every lane and ends the engine."""


class Command(Struct, frozen=True):
    argv: list[str]
    env: dict[str, str]  # the whole environment
    cwd: str


class Pane(Request[Command], frozen=True):
    """How to start opencode's TUI on a lane."""

    lane: str


class AgentInfo(Struct, frozen=True):
    name: str
    description: str
    mode: Mode
    model: str | None


class WorkflowInfo(Struct, frozen=True):
    name: str
    summary: str
    asks: str | None  # what its text is; None where it takes none


class Choices(Struct, frozen=True):
    agents: tuple[AgentInfo, ...]
    workflows: tuple[WorkflowInfo, ...]  # those under `w`
    chosen: tuple[Model, ...]  # the models that the user chose
    others: tuple[Model, ...]  # the rest of those providers' models
    prompts: tuple[str, ...]  # earlier tasks, newest first


class Catalog(Request[Choices], frozen=True):
    """Starts opencode, for its list of models."""


class Looks(Struct, frozen=True):
    keys: dict[str, str]  # action to keys, from the settings
    panes: bool  # the grid shows panes
    theme: str | None
    first_start: bool


class Preferences(Request[Looks], frozen=True):
    pass


class SetEffort(Request[None], frozen=True):
    effort: Effort


class Files(Request[list[str]], frozen=True):
    """The project's files that fit what was typed after `@`, the best first."""

    typed: str


class CheckPlan(Request[Plan], frozen=True):
    path: str


class SavedPlan(Struct, frozen=True):
    path: str
    title: str
    done: int
    total: int
    status: str  # new, active, paused, finished, or what is wrong with it
    run: str | None = None


class Plans(Request[list[SavedPlan]], frozen=True):
    pass


class Changes(Request[Diff], frozen=True):
    id: str | None = None  # a lane or a run; None for the latest run


class Judged(Request[Diff], frozen=True):
    """The frozen diff that a review was given, which its findings point into."""

    run: str


class Undoing(Struct, frozen=True):
    paths: tuple[str, ...]  # what is, or would be, restored
    later: tuple[str, ...] = ()  # lanes that changed the same files afterwards; they go too
    redo: bool = False  # this takes an earlier undo back


class Undo(Request[Undoing], frozen=True):
    """Without `confirmed` it only says what it would do. A second undo takes the first back."""

    id: str
    paths: tuple[str, ...] = ()  # only these; the way to undo a change listed apart
    confirmed: bool = False


class Commit(Request[str], frozen=True):
    """Replies with a sentence that names the commit."""

    id: str
    message: str | None = None


class Land(Request[str], frozen=True):
    run: str


class Risk(Struct, frozen=True):
    path: str
    what: str  # the command that it runs, or what it can loosen


class Trusted(Struct, frozen=True):
    risks: tuple[Risk, ...]
    fingerprint: str
    decision: Literal["trust", "ignore"] | None


class Trust(Request[Trusted], frozen=True):
    """Without a decision it only shows what there is to decide on."""

    decision: Literal["trust", "ignore"] | None = None
    fingerprint: str = ""  # of what the user was shown


class Proposal(Struct, frozen=True):
    id: str
    group: str
    label: str
    ticked: bool


class Welcome(Struct, frozen=True):
    model: Model | None  # the one that will see the code
    proposals: tuple[Proposal, ...]


class FirstStart(Request[Welcome], frozen=True):
    pass


class Accept(Request[None], frozen=True):
    """Ends the first start, saving these proposals; none, where it was skipped."""

    proposals: tuple[str, ...] = ()


class Check(Struct, frozen=True):
    name: str
    state: Literal["ok", "warning", "failed"]
    detail: str
    fix: str = ""


class Doctor(Request[list[Check]], frozen=True):
    pass


class Preset(Request[str], frozen=True):
    """Replies with text to print. Without `confirmed`, a name only shows who would see the code."""

    name: str  # list, status, or a preset's name
    confirmed: bool = False


class Install(Request[str], frozen=True):
    """Replies with what changes, as text to print."""

    dry_run: bool = True
    replace: bool = False
    remove: bool = False
