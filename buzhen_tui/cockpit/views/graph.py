"""A plan's tasks in steps: those of one step need nothing of each other."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING

from rich.text import Text

from buzhen_tui.cockpit.paint import Part, bar, fit, glyph, joined, line, role
from buzhen_tui.cockpit.views.sheet import Line
from buzhen_tui.cockpit.views.view import View
from buzhen_tui.core import words
from buzhen_tui.core.graph import Task, depths
from buzhen_tui.core.records import Job, Lane, Run

if TYPE_CHECKING:
    from buzhen_tui.cockpit.app import Cockpit

_JOBS = {
    "pending": ("○", "muted"),
    "working": ("●", "lively"),
    "checking": ("◐", "lively"),
    "done": ("✓", "good"),
    "failed": ("✗", "bad"),
    "blocked": ("⊘", "warn"),
}
Describe = Callable[[Task], tuple[Part, Text]]  # a task's glyph, and what to say of it


def graph(tasks: Sequence[Task], describe: Describe, width: int) -> list[Line]:
    depth = depths(tasks)
    steps: defaultdict[int, list[Task]] = defaultdict(list)
    for task in tasks:
        steps[depth[task.id]].append(task)
    ids = max((len(task.id) for task in tasks), default=0) + 1
    titles = min(
        max((2 + line(task.title).cell_len for task in tasks[:200]), default=0), width * 2 // 5
    )

    def draw(step: int, at: int) -> Text:
        task, last = steps[step][at], len(steps[step]) - 1
        bracket = "─" if not last else "┬" if not at else "└" if at == last else "├"
        mark, said = describe(task)
        needs = (f"after {', '.join(task.needs[:9])}" if task.needs else "", "muted")
        start = line((f"{step + 1 if not at else '':>4} ", "muted"), (f"{bracket} ", "faint"), mark)
        name = line(fit((task.id, "bold"), ids), fit(task.title, titles - 1))
        return fit(line(start, " ", name, " ", joined([needs, said])), width)

    return [partial(draw, step, at) for step in sorted(steps) for at in range(len(steps[step]))]


def summary(done: int, total: int) -> Text:
    count = f" {done} of {words.plural(total, 'task')} done"
    return line(bar(done / max(total, 1), 12, "good"), count)


def describe_task(task: Task) -> tuple[Part, Text]:
    verify = (f"$ {task.verify}" if task.verify else "", "muted")
    said = joined([(role(task.agent), "muted"), (", ".join(task.files[:9]), "cold"), verify])
    return _JOBS["done" if task.done else "pending"], said


class GraphView(View):
    def __init__(self, cockpit: "Cockpit") -> None:
        super().__init__(cockpit)
        self._shape: object = None
        self._seen: object = None
        self._jobs: dict[str, Job] = {}

    def sync(self, row: Lane | Run | None) -> None:
        self.row = row
        seen = row and (row.id, self.known.job_changes, self.known.shape)
        if row and seen != self._seen:
            self._jobs = {job.task: job for job in self.known.jobs[row.id].values()}
            shape = row.id, [(job.task, job.title, job.needs) for job in self._jobs.values()]
            if shape != self._shape:
                self._shape = shape
                self.redraw()
            else:
                self.put(self.lines)
        self._seen = seen

    def lay_out(self) -> Sequence[Line]:
        jobs = self._jobs
        tasks = [
            Task(job.task, job.title, needs=tuple(need for need in job.needs if need in jobs))
            for job in jobs.values()
        ]
        return [self._summary, *graph(tasks, self._describe, self.room)]

    def _summary(self) -> Text:
        done = sum(job.state == "done" for job in self._jobs.values())
        together = ("tasks of one step can run together", "muted")
        return fit(joined([summary(done, len(self._jobs)), together]), self.room)

    def _describe(self, task: Task) -> tuple[Part, Text]:
        job = self._jobs[task.id]
        mark = _JOBS[job.state]
        lane = self.known.lanes.get(job.lanes[-1]) if job.lanes else None
        state: str = job.state
        if lane and job.state == "working" and lane.state not in ("running", "done"):
            mark, state = glyph(lane.state), lane.state
        said = (state if state not in ("pending", "done") else "", mark[1])
        return mark, joined([said, " ".join(job.lanes), (job.note, "muted")])
