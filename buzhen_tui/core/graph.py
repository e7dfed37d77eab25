"""Task graphs, for plans and for delegated batches."""

import heapq
from collections.abc import Sequence
from graphlib import CycleError, TopologicalSorter

from msgspec import Struct

from buzhen_tui.core.errors import Problem, unknown
from buzhen_tui.core.records import Tier


class Task(Struct, frozen=True, omit_defaults=True):
    id: str
    title: str
    done: bool = False
    agent: str = "bz-fixer"
    files: tuple[str, ...] = ()
    needs: tuple[str, ...] = ()
    verify: str | None = None
    review: bool = False
    brief: str = ""
    outcome: str = ""
    must_do: tuple[str, ...] = ()
    must_not_do: tuple[str, ...] = ()
    context: str = ""
    tier: Tier | None = None
    skills: tuple[str, ...] = ()
    tokens: int | None = None
    minutes: float | None = None
    line: int = 0  # in its plan file


class Plan(Struct, frozen=True):
    path: str
    title: str
    tasks: tuple[Task, ...]


class BadTask(Problem):
    def __init__(self, task: Task, message: str) -> None:
        super().__init__(message)
        self.task = task


def ordered(tasks: Sequence[Task]) -> list[Task]:
    """Each task after those it needs, and otherwise as given. Raises `BadTask` if there is none."""
    by_id: dict[str, Task] = {}
    for task in tasks:
        if task.id in by_id:
            raise BadTask(task, f"the id {task.id} is used twice; give each task its own.")
        by_id[task.id] = task
    for task in tasks:
        for need in task.needs:
            if need not in by_id:
                others = (name for name in by_id if name != task.id)
                raise BadTask(task, f"{task.id} needs an {unknown('task', need, others)}")
    sorter = TopologicalSorter({task.id: task.needs for task in tasks})
    try:
        sorter.prepare()
    except CycleError as error:
        cycle = error.args[1][::-1]
        raise BadTask(
            by_id[cycle[0]], f"cycle: {' needs '.join(cycle)}. Remove one of these needs."
        ) from None
    places = {task.id: place for place, task in enumerate(tasks)}
    order: list[Task] = []
    ready: list[int] = []
    while sorter.is_active():
        for task_id in sorter.get_ready():
            heapq.heappush(ready, places[task_id])
        order.append(tasks[heapq.heappop(ready)])
        sorter.done(order[-1].id)
    return order


def chain_lengths(tasks: Sequence[Task]) -> dict[str, int]:
    """For each task, the longest chain of tasks that starts with it."""
    length = {task.id: 1 for task in tasks}
    for task in reversed(ordered(tasks)):
        for need in task.needs:
            length[need] = max(length[need], length[task.id] + 1)
    return length


def depths(tasks: Sequence[Task]) -> dict[str, int]:
    """For each task, how many must run one after another before it."""
    depth: dict[str, int] = {}
    for task in ordered(tasks):
        depth[task.id] = max((depth[need] + 1 for need in task.needs), default=0)
    return depth
