"""The orchestrator's two tools. Each call becomes a batch, whose reports arrive as one message."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from buzhen_tui.core.errors import Problem, Refusal, unknown
from buzhen_tui.core.graph import Task
from buzhen_tui.core.patterns import overlap
from buzhen_tui.core.records import Job, Lane
from buzhen_tui.engine.engine import Engine
from buzhen_tui.engine.flow import Flow
from buzhen_tui.engine.lanes import letter
from buzhen_tui.engine.reports import parse, schema_of
from buzhen_tui.engine.turns import Turn
from buzhen_tui.opencode.port import Tool
from buzhen_tui.workflows.attempts import Attempts, Settled
from buzhen_tui.workflows.base import Text, about
from buzhen_tui.workflows.briefs import MAX_REPORTS, Spec, tasks_of
from buzhen_tui.workflows.tasks import Graph

Kind = Literal[
    "feature", "bug", "hotfix", "change of business rule", "refactor",
    "debt", "infrastructure", "docs", "rollback", "research",
]  # fmt: skip
LATER = "The reports will come as one message. Until then, end your turn or do unrelated work."


class Delegation(Struct):
    kind: Annotated[Kind | None, about("The kind of work")] = None
    tasks: tuple[Spec, ...] = ()


class FollowUp(Struct):
    lane: Annotated[str, about("Its id, such as L3")]
    text: Text


class Batch(Struct, frozen=True):
    parent: str
    tasks: tuple[Task, ...]
    lane: str | None = None  # that a follow-up continues, on its one task


def install(e: Engine) -> None:
    delegate = "Start tasks as parallel lanes. Returns their ids at once; the reports come later."
    follow_up = "Continue one of your lanes in its own session, with its context."
    e.gate.own |= {
        "delegate": (Tool("delegate", delegate, schema_of(Delegation)), partial(_delegate, e)),
        "follow_up": (Tool("follow_up", follow_up, schema_of(FollowUp)), partial(_follow_up, e)),
    }
    e.runs.programs["delegate"] = _play


def _graph(flow: Flow, batch: Batch) -> Graph:
    prefix = "" if flow.name == "1" else f"{flow.name}."  # the first batch keeps plain ids
    return Graph(flow, batch.tasks, flow.id, parent=batch.parent, prefix=prefix)


def _sameness(task: Task) -> tuple[object, ...]:
    return task.agent, sorted(task.files), " ".join(task.brief.casefold().split())


def _refuse_repeats(e: Engine, lane: Lane, tasks: list[Task]) -> None:
    unsettled = [
        job for job in e.board.of(lane.run, Job) if job.state in ("pending", "working", "checking")
    ]
    taken = [
        (_sameness(task), f"{job.lanes[-1]}, which is {e.board.lane(job.lanes[-1]).state}")
        for job in unsettled
        if job.lanes and (task := e.journal.recall(lane.run, f"task:{job.lanes[0]}", Task))
    ]
    for place, task in enumerate(tasks, 1):
        if where := next((where for same, where in taken if same == _sameness(task)), None):
            raise Refusal(
                f"Nothing was started: task {place} is already {where}. Leave it out, and wait "
                "for its report. A stopped or frozen lane is the user's to resume."
            )
        taken.append((_sameness(task), f"task {place} of this call"))


def _begin(e: Engine, parent: Lane, batch: Batch) -> Flow:
    index = e.runs.branch(parent.run, "delegate", text := msgspec.json.encode(batch).decode())
    e.board.change(parent, batches=e.board.lane(parent.id).batches + 1, owned=())
    e.lanes.schedule()
    return Flow(e, parent.run, str(index), text, e.runs.setups[parent.run])


async def _delegate(e: Engine, turn: Turn, arguments: Any) -> str:
    asked = parse(arguments, Delegation)
    skills = (
        (await (await e.host.ready()).extras())[1] if any(t.skills for t in asked.tasks) else []
    )
    lane = await e.turns.admitted(turn)
    run, setup = e.board.run(lane.run), e.runs.setups[lane.run]
    if asked.kind:
        e.board.change(run, kind=asked.kind)
    if not asked.tasks:
        if not asked.kind:
            raise Refusal("There is no task in that. Give `tasks`, each with `agent` and `goal`.")
        return f"Noted as {asked.kind}."
    try:
        tasks = tasks_of(asked.tasks, setup.catalog, Path(run.root), skills)
        for task in tasks:
            if run.fence and task.files and not overlap(task.files, run.fence):
                raise Problem(f"The user allows changes only in: {', '.join(run.fence)}.")
            setup.chooser.choose(setup.catalog.agent(task.agent), tier=task.tier)
        e.lanes.need_room(len(tasks))
    except Problem as problem:
        raise Refusal(f"Nothing was started. {problem}") from None
    _refuse_repeats(e, lane, tasks)
    started = []
    with e.journal.atomic():
        batch = Batch(lane.id, tuple(tasks))
        graph = _graph(_begin(e, lane, batch), batch)
        graph.lay_out()
        for task in tasks:
            child = graph.lane_of(task.id)
            assert child
            e.journal.remember(
                run.id, f"task:{child.id}", replace(task, verify=graph.verify_of(task))
            )
            e.audit("delegation", run.id, child, by=lane.id, model=child.model, files=task.files)
            started.append(f"{child.id} ({task.id}, {child.agent}): {child.title}")
    return "\n".join(["Started:", *started, LATER])


async def _follow_up(e: Engine, turn: Turn, arguments: Any) -> str:
    asked, parent = parse(arguments, FollowUp), e.board.lane(turn.lane)
    own = {x.id: x for x in e.board.of(parent.run, Lane) if x.parent == parent.id}
    if (lane := own.get(asked.lane.strip().upper())) is None:
        raise Refusal(unknown("lane", asked.lane, own))
    if lane.state in ("stopped", "frozen"):
        raise Refusal(f"{lane.id} is {lane.state}, and only the user resumes it.")
    if lane.step:
        e.lanes.post(lane, letter(asked.text))
        return f"{lane.id} is still at work, and will get your message. {LATER}"
    if lane.keeps or not lane.session:
        raise Refusal(f"{lane.id} has not started, or is being checked. Wait for its report.")
    job = next(job for job in e.board.of(lane.run, Job) if lane.id in job.lanes)
    task = e.journal.recall(lane.run, f"task:{job.lanes[0]}", Task)
    assert task
    with e.journal.atomic():
        flow = _begin(e, parent, Batch(parent.id, (replace(task, brief=asked.text),), lane.id))
        flow.remember("lane:lane", lane.id)
        e.board.change(lane, keeps=True)
        e.audit("delegation", lane.run, lane, by=parent.id, follow_up=True)
    return f"{lane.id} goes on. {LATER}"


async def _play(flow: Flow) -> None:
    batch = msgspec.json.decode(flow.text, type=Batch)
    if batch.lane:
        (task,), lane = batch.tasks, flow.e.board.lane(batch.lane)
        attempts = Attempts(flow, task, task.verify, batch.parent, flow.id)
        results = [await attempts.run(task.brief, continued=True)]
        flow.e.lanes.release(lane)
    else:
        results = await _graph(flow, batch).run()
    share = max(2000, MAX_REPORTS // len(results))
    reports = [
        _report(task, result, share) for task, result in zip(batch.tasks, results, strict=True)
    ]
    parent = flow.e.board.lane(batch.parent)
    text = "\n\n".join(["The delegated tasks have settled.", *reports])
    flow.tell(
        "reports", parent, text, batches=max(0, parent.batches - 1), wake=parent.state != "failed"
    )


def _report(task: Task, result: Settled, share: int) -> str:
    checked = f"`{task.verify}` passed" if result.verified and task.verify else result.note
    state = ", ".join(filter(None, [result.state, checked or "verified" * result.verified]))
    return (
        f"## {', '.join(result.lanes) or task.id} {task.title} ({state})\n{result.summary[:share]}"
    )
