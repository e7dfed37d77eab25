"""What every dialog has: a frame, a line for the engine's refusal, its keys, and Esc."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import TYPE_CHECKING, ClassVar, TypeVar, cast

from rich.console import RenderableType
from rich.text import Text
from textual.actions import SkipAction
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical, VerticalScroll
from textual.screen import ModalScreen
from textual.widget import Widget
from textual.widgets import Input, Static, TextArea

from buzhen_tui.cockpit.bars import Bar, hints
from buzhen_tui.cockpit.paint import block, line
from buzhen_tui.core.errors import Problem

if TYPE_CHECKING:
    from buzhen_tui.cockpit.app import Cockpit

T = TypeVar("T")
Keys = Sequence[tuple[str, str]]


class Body(VerticalScroll, can_focus=False, inherit_bindings=False):
    pass


class Foot(Vertical):
    """Stays in sight; the body above it gets the rest of the screen's height."""

    def on_resize(self) -> None:
        self.fit()

    def fit(self) -> None:
        frame = self.query_ancestor("#frame")
        room = self.app.size.height - frame.styles.gutter.height - self.outer_size.height
        frame.query_one(Body).styles.max_height = max(1, room)


class Words(Static):
    """Text that is never markup, and takes no room while there is none."""

    def __init__(self, text: RenderableType = "", classes: str = "") -> None:
        super().__init__(markup=False, classes=classes)
        self.say(text)

    def say(self, text: RenderableType, style: str = "") -> None:
        self.update(block(text, style) if isinstance(text, str) else text)
        self.display = bool(text)


class Dialog(ModalScreen[T]):
    AUTO_FOCUS = ""
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape,ctrl+q", "cancel", priority=True),
        Binding("pagedown", "page(1)", priority=True),
        Binding("pageup", "page(-1)", priority=True),
    ]
    answer: "asyncio.Future[T | None]"

    def __init__(self, heading: str, classes: str = "") -> None:
        super().__init__(classes=classes)
        self.up = asyncio.Event()  # it has the focus
        self.frame = Vertical(id="frame")
        self.frame.border_title = line((heading, "bold"))
        self.body, self._foot = Body(), Foot()
        self.refusal = Words(classes="refusal")
        self.key_line = Bar(self._draw_keys)
        self._busy = False

    @property
    def cockpit(self) -> "Cockpit":
        return cast("Cockpit", self.app)

    @property
    def typing(self) -> bool:
        """Letters are text here, and not keys of the board."""
        return isinstance(self.focused, Input | TextArea)

    def content(self) -> ComposeResult:
        raise NotImplementedError

    def keys(self) -> Keys:
        return [("Esc", "close")]

    def below(self) -> ComposeResult:
        """What stays in sight while the body scrolls."""
        yield from ()

    def sync(self) -> None:
        """The engine's rows may have changed."""

    def compose(self) -> ComposeResult:
        with self.frame:
            with self.body:
                yield from self.content()
            with self._foot:
                yield from self.below()
                yield from (self.refusal, self.key_line)

    def on_mount(self) -> None:
        # The focus chain is sorted by position, and nothing has one yet.
        first = (w for w in self.frame.walk_children(Widget) if w.can_focus and w.display)
        self.set_focus(next(first, None), scroll_visible=False)
        self.key_line.sync()
        self.up.set()
        self.opened()

    def opened(self) -> None:
        """It is up, and may load what it shows."""

    def on_resize(self) -> None:
        if self._foot.is_attached:
            self._foot.fit()

    def on_descendant_focus(self) -> None:
        self.key_line.sync()

    def close(self, answer: T | None) -> None:
        if not self.answer.done():
            self.answer.set_result(answer)
        self.up.set()
        # One that another covers goes when that one does.
        dialogs = self.cockpit.dialogs
        while dialogs and dialogs[-1].answer.done():
            dialogs.pop()
            self.app.pop_screen()

    def refuse(self, why: str) -> None:
        self.refusal.say(f"⚠ {why}", "bad")

    def attempt(self, work: Awaitable[object], group: str = "load") -> None:
        """Shows its `Problem` here, so that nothing typed is lost. Later work of a group wins."""

        async def guarded() -> None:
            try:
                await work
            except Problem as problem:
                self.refuse(str(problem))

        task = asyncio.ensure_future(guarded())
        self.run_worker(task, group=group, exclusive=True, description=group)

    def send(self, work: Callable[[], Awaitable[object]]) -> None:
        """As `attempt`, but a second Enter does not send it twice."""

        async def once() -> None:
            try:
                await work()
            finally:
                self._busy = False
                self.key_line.sync()

        if not self._busy:
            self._busy = True
            self.refusal.say("")
            self.key_line.sync()
            self.attempt(once(), "send")

    def action_cancel(self) -> None:
        self.close(None)

    def action_copy_text(self) -> None:
        """Ctrl+C copies a selection, and without one it is Esc."""
        try:
            super().action_copy_text()
        except SkipAction:
            self.action_cancel()

    def _draw_keys(self, width: int) -> list[Text]:
        keys = [("Sent.", "Waiting for the engine…")] if self._busy else self.keys()
        return [hints([(*key, "") for key in keys], width)]

    def action_page(self, direction: int) -> None:
        self.action_scroll(direction * max(1, self.body.size.height - 1))

    def action_scroll(self, lines: int) -> None:
        # At once, or of several keys within one frame only the last would count.
        self.body.scroll_relative(y=lines, animate=False, immediate=True)
