"""A saved plan's graph, and what to do with it."""

from collections.abc import Sequence
from pathlib import PurePath
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from buzhen_tui.api.messages import CheckPlan
from buzhen_tui.cockpit import editor
from buzhen_tui.cockpit.dialogs.base import Dialog, Keys, Words
from buzhen_tui.cockpit.paint import joined, line
from buzhen_tui.cockpit.views.graph import describe_task, graph, summary
from buzhen_tui.cockpit.views.sheet import Line, Sheet
from buzhen_tui.core.graph import Task


class Tasks(Sheet):
    tasks: Sequence[Task] = ()

    def lay_out(self) -> Sequence[Line]:
        return graph(self.tasks, describe_task, self.room)


class PlanDialog(Dialog[str]):
    """Answers "start", "revise" or "fill"."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "choose('start')"),
        Binding("c", "choose('revise')"),
        Binding("f", "choose('fill')"),
        Binding("e", "edit"),
        Binding("down,j", "scroll(1)"),
        Binding("up,k", "scroll(-1)"),
    ]

    def __init__(self, path: str) -> None:
        super().__init__(PurePath(path).name, "wide widest")
        self._path = path
        self._summary, self._graph, self._advice = (
            Words(classes="spaced"),
            Tasks(),
            Words(classes="above"),
        )

    @property
    def _bare(self) -> bool:
        """A plain checklist, which can only be run one task at a time."""
        tasks = self._graph.tasks
        return bool(tasks) and not any(task.files or task.needs or task.verify for task in tasks)

    def content(self) -> ComposeResult:
        yield from (self._summary, self._graph)

    def below(self) -> ComposeResult:
        yield self._advice

    def keys(self) -> Keys:
        start, fill = (
            [("Enter", "start")] * bool(self._graph.tasks),
            [("f", "fill in")] * self._bare,
        )
        return [*start, *fill, ("e", "edit"), ("c", "ask for changes"), ("Esc", "back")]

    def opened(self) -> None:
        self.attempt(self._check())

    def action_choose(self, what: str) -> None:
        if {"start": self._graph.tasks, "fill": self._bare}.get(what, True):
            self.close(what)

    def action_edit(self) -> None:
        self.attempt(self._edit())

    def action_scroll(self, lines: int) -> None:
        self._graph.scroll_by(lines)

    def action_page(self, direction: int) -> None:
        self._graph.scroll_by(direction * self._graph.size.height)

    async def _edit(self) -> None:
        editor.edit_file(self.cockpit, self.cockpit.places.project / self._path)
        await self._check()

    async def _check(self) -> None:
        self._show("", ())
        plan = await self.cockpit.link.ask(CheckPlan(self._path))
        self._show(plan.title, plan.tasks)

    def _show(self, title: str, tasks: Sequence[Task]) -> None:
        self._graph.tasks = tasks
        self._graph.styles.height = min(len(tasks), max(3, self.app.size.height - 12))
        self._graph.redraw()
        progress = summary(sum(task.done for task in tasks), len(tasks))
        self._summary.say(joined([(title, "bold"), progress]) if tasks else line())
        advice = "Tasks of one step can run together, unless they share files." * bool(tasks)
        if self._bare:
            advice = (
                "A plain checklist runs in order. f has the planner add files, needs and verify."
            )
        self._advice.say(advice, "warn" if self._bare else "muted")
        self.refusal.say("")
        self.key_line.sync()
