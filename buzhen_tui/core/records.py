"""What the journal keeps and the board shows: runs, lanes, plan tasks and inbox items.

Records are small, since each change sends a whole one to every client. Long text (prompts,
answers, results) is kept apart and fetched when it is wanted.
"""

from typing import Literal

from msgspec import Struct

State = Literal["queued", "running", "waiting", "frozen", "done", "failed", "stopped"]
Mode = Literal["read", "plan", "write"]
Tier = Literal["fast", "standard", "deep", "vision"]
Effort = Literal["thrifty", "normal", "deep"]
Limit = Literal["tokens", "seconds", "cost", "steps"]
ItemKind = Literal["approval", "question", "loop", "frozen", "provider", "decision"]

FINISHED: tuple[State, ...] = ("done", "failed")
ENDED: tuple[State, ...] = (*FINISHED, "stopped")
PAUSED_AFTER = 6 * 3600  # seconds without activity


class Limits(Struct, frozen=True, omit_defaults=True):
    """None means that there is no such limit."""

    tokens: float | None = None
    seconds: float | None = None
    cost: float | None = None
    steps: float | None = None


class Used(Struct, frozen=True, omit_defaults=True):
    """What a gauge shows, the request in flight included."""

    tokens: int = 0  # each token once
    billed: int = 0  # every request in full, as the provider reported it
    cost: float = 0.0  # of the requests that have a price
    steps: int = 0  # model requests
    estimated: bool = False  # part of it is an estimate that no provider will correct
    unpriced: int = 0  # requests to a model with no price


class Clock(Struct, frozen=True, omit_defaults=True):
    seconds: float = 0.0
    since: float | None = None  # epoch time; None while it stands still

    def read(self, now: float) -> float:
        return self.seconds + (0 if self.since is None else max(0, now - self.since))

    def set(self, ticking: bool, now: float) -> "Clock":
        return Clock(self.read(now), now if ticking else None)


class Ledger(Struct, frozen=True, omit_defaults=True):
    """A lane's account. `core.ledger` has the rules."""

    settled: Used = Used()
    flight: Used | None = None  # the estimate for the request under way
    prompt: int = 0  # of the last settled step
    output: int = 0
    cached: int = 0
    flight_prompt: int = 0
    flight_bytes: int = 0  # streamed so far


class Record(Struct, frozen=True, kw_only=True, omit_defaults=True, tag=True):
    id: str


class Run(Record, frozen=True, kw_only=True):
    workflow: str
    title: str
    root: str
    started: float
    updated: float  # its last activity
    state: State = "running"
    reason: str | None = None
    kind: str | None = None  # the kind of work, as the orchestrator named it
    limits: Limits = Limits()
    allowance: Limits = Limits()  # what going on adds
    used: Used = Used()
    clock: Clock = Clock()
    parallel: int = 8
    lead: str | None = None  # the lane whose answer is the result, where no workflow gives one
    verdict: Literal["done", "failed"] | None = None  # what its workflow said
    results: int = 0  # grows whenever the result changes
    halted: bool = False  # stopped as a whole
    cut_off: bool = False  # by a crash, not by the user
    unattended: bool = False
    detached: bool = False
    allow: tuple[str, ...] = ()
    fence: tuple[str, ...] = ()  # where there is one, all that its lanes may write
    plan: str | None = None  # the file that it ticks, from the root, which no lane may write
    refused: tuple[str, ...] = ()
    questions: tuple[str, ...] = ()  # asked while it was unattended
    branch: str | None = None  # of its worktree, until that is landed

    def paused(self, now: float) -> bool:
        """Left unfinished so long ago that it is not swept up with today's work."""
        return self.state not in FINISHED and now - self.updated >= PAUSED_AFTER


class Lane(Record, frozen=True, kw_only=True):
    run: str
    agent: str
    model: str  # provider/id
    title: str
    mode: Mode
    state: State = "queued"
    reason: str | None = None
    activity: str = ""  # what it is doing, or the gist of its answer
    warning: str | None = None  # a provider's fault, silence, a stale event stream
    note: str | None = None  # what stays worth knowing, such as a move to another model
    used: Used = Used()
    limits: Limits = Limits()  # where one is None, the gauge shows its share of the run's
    allowance: Limits = Limits()
    clock: Clock = Clock()
    files: tuple[str, ...] = ()  # patterns that its task reserves
    claimed: tuple[str, ...] = ()  # files that it wrote
    parent: str | None = None
    session: str | None = None
    # The rest is the engine's own.
    ledger: Ledger = Ledger()
    fallbacks: tuple[str, ...] = ()
    nudges: int = 0  # messages and undos by the user, after which a check must be repeated
    owned: tuple[str, ...] = ()  # the patterns and files that are its alone just now
    keeps: bool = False  # they stay its own when it is done, until its checks end
    document: str | None = None  # the one file that a `plan` role may write
    optional: bool = False  # its workflow can go on without it, so it never waits for a provider
    cut_off: bool = False  # stopped by a crash, not by the user
    resting: bool = False  # stopped while it was done and being checked
    blocked: bool = False  # queued for other lanes; its workflow lets it go
    priority: int = 0
    outbox: tuple[str, ...] = ()  # keys of the messages that it has yet to get
    report: str | None = None  # the name of its report's type
    step: str | None = None  # the key of the workflow step that waits for it
    reminded: bool = False
    batches: int = 0  # of delegated tasks, not yet settled
    skills: tuple[str, ...] = ()
    notepad: str | None = None


class Job(Record, frozen=True, kw_only=True):
    """One task of a plan that is being run. Its id is the run's and the task's: `R3/T1`."""

    run: str
    task: str
    title: str
    needs: tuple[str, ...] = ()
    state: Literal["pending", "working", "checking", "done", "failed", "blocked"] = "pending"
    note: str = ""
    lanes: tuple[str, ...] = ()


class Item(Record, frozen=True, kw_only=True):
    """Something that waits for the user."""

    run: str
    lane: str | None
    kind: ItemKind
    text: str  # for an approval, the whole command or path
    why: str = ""
    choices: tuple[str, ...] = ()  # a question, a loop and a refusal also take free text
    patterns: tuple[str, ...] = ()  # proposed for allow-run and allow-project
    offers_env: bool = False  # whether the env files can be ticked
    key: str | None = None  # what the answer is filed under
    answer: str | None = None  # None while it is open


Row = Run | Lane | Job | Item


def number(record_id: str) -> int:
    """The order of runs, lanes and items: 12 for `L12`."""
    return int(record_id[1:])
