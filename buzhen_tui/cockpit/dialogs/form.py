"""The dialog that starts things: some text, a few options, and what it would cost."""

import asyncio
import mimetypes
import os
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container
from textual.widgets import Input

from buzhen_tui.api.messages import Catalog, Preview, Start
from buzhen_tui.cockpit.dialogs import fields
from buzhen_tui.cockpit.dialogs.base import Dialog, Keys, Words
from buzhen_tui.cockpit.dialogs.fields import Dial
from buzhen_tui.cockpit.dialogs.lists import Ticks
from buzhen_tui.cockpit.dialogs.prompt import Prompt
from buzhen_tui.cockpit.paint import block, joined, line, role
from buzhen_tui.core import words
from buzhen_tui.core.errors import Problem
from buzhen_tui.core.results import Estimate, Options

_PAUSE_IN_TYPING = 0.25


@dataclass(frozen=True)
class Blank:
    """What a form asks for."""

    heading: str
    submit: Callable[[str, Options], Awaitable[str]]
    draft: str = ""  # the name that unsent text is kept under
    asks: str | None = None  # the prompt's placeholder; None for a form with no text
    text: str = ""
    optional: bool = False  # the text is not a task, and may be empty
    about: str = ""
    fields: Mapping[str, str] = field(default_factory=dict)  # option to its first value
    seats: int = 0  # how many models can be ticked
    preview: Callable[[str, Options], Start] | None = None
    verb: str = "start"


class Form(Dialog[str]):
    """Answers with what `submit` replied. It stays open, as it was, when that fails."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("tab", "next", priority=True)]

    def __init__(self, blank: Blank, drafts: dict[str, str]) -> None:
        super().__init__(blank.heading, "wide")
        self.blank, self._drafts = blank, drafts
        self.prompt = Prompt(self, drafts.get(blank.draft) or blank.text, blank.asks or "")
        self.fields = {name: fields.field(name, value) for name, value in blank.fields.items()}
        self.models = Ticks(blank.seats)
        self.estimate = Words(classes="estimate")

    @property
    def typing(self) -> bool:
        return True  # also on a dial, where one may well start to type a name

    def content(self) -> ComposeResult:
        yield Words(block(self.blank.about, "muted"), "spaced")
        if self.blank.asks is not None:
            yield from (self.prompt, self.prompt.files)
        if self.blank.seats:
            yield self.models
        if self.fields:
            with Container(id="fields"):
                for name, widget in self.fields.items():
                    yield from (Words(line((fields.LABELS[name][0], "muted"))), widget)

    def below(self) -> ComposeResult:
        yield self.estimate

    def keys(self) -> Keys:
        own: Keys = []
        if self.focused is self.prompt:
            if self.prompt.files.display:
                return [("↑↓", "move"), ("Tab", "take"), ("Esc", "close")]
            of_tasks = [("@", "file"), ("↑", "history")] * (not self.blank.optional)
            own = [("^J", "new line"), *of_tasks, ("^O", "editor")]
        elif isinstance(self.focused, Dial):
            own = [("←→", "change"), ("Space", "list")]
        elif self.focused is self.models:
            own = [("Space", "tick")]
        more = [("Tab", "models" if self.blank.seats and self.focused is self.prompt else "more")]
        return [
            ("Enter", self.blank.verb),
            *more * (len(self.focus_chain) > 1),
            *own,
            ("Esc", "back"),
        ]

    def opened(self) -> None:
        self.attempt(self._load_choices())
        self._look_ahead(0)

    def on_text_area_changed(self) -> None:
        self._drafts[self.blank.draft] = self.prompt.draft
        self.key_line.sync()
        if self.blank.optional:  # then the text says what to work on, and so what it costs
            self._look_ahead(_PAUSE_IN_TYPING)

    def on_input_changed(self) -> None:
        self._look_ahead(_PAUSE_IN_TYPING)

    def on_ticks_changed(self) -> None:
        self._look_ahead(0)

    def on_dial_changed(self) -> None:
        self._look_ahead(0)

    def on_prompt_sent(self) -> None:
        self.action_submit()

    def on_input_submitted(self) -> None:
        self.action_submit()

    def on_option_list_option_selected(self) -> None:
        self.prompt.complete()

    def attach(self, pasted: str) -> bool:
        """Takes an image or a PDF that was dropped on the terminal."""
        path, box = pasted.strip().strip("'\"").replace("\\ ", " "), self.fields.get("attachments")
        if not (isinstance(box, Input) and os.path.isabs(path) and os.path.isfile(path)):
            return False
        if not (mimetypes.guess_type(path)[0] or "").startswith(("image/", "application/pdf")):
            return False
        box.value = ", ".join(filter(None, [box.value, path]))
        return True

    def action_next(self) -> None:
        if self.prompt.files.display:
            self.prompt.complete()
        else:
            self.focus_next()

    def action_cancel(self) -> None:
        if self.prompt.files.display:
            self.prompt.files.display = False
            self.key_line.sync()
        else:
            super().action_cancel()

    def action_submit(self) -> None:
        self.send(self._submit)

    async def _submit(self) -> None:
        text = self.prompt.whole
        if self.blank.asks is not None and not self.blank.optional and not text.strip():
            raise Problem("Type something first.")
        reply = await self.blank.submit(text, self._options())
        self._drafts.pop(self.blank.draft, None)
        self.close(reply)

    def _options(self) -> Options:
        project = self.cockpit.places.project
        given = {name: fields.option(widget, project) for name, widget in self.fields.items()}
        given |= {"models": tuple(self.models.ticked)} if self.blank.seats else {}
        return Options(**{name: value for name, value in given.items() if value is not None})

    async def _load_choices(self) -> None:
        choices = await self.cockpit.link.ask(Catalog())
        self.prompt.earlier = () if self.blank.optional else choices.prompts
        self.models.offer(fields.model_rows(choices))
        for name, rows in ("agent", fields.agent_rows), ("models", fields.model_rows):
            if isinstance(dial := self.fields.get(name), Dial):
                dial.extend(rows(choices))

    def _look_ahead(self, after: float) -> None:
        if self.blank.preview:
            self.attempt(self._preview(self.blank.preview, after), "preview")

    async def _preview(self, start: Callable[[str, Options], Start], after: float) -> None:
        await asyncio.sleep(after)
        # A question that is still to be typed changes neither the seats nor the cost.
        text = self.prompt.whole.strip() or ("" if self.blank.optional else "…")
        try:
            estimate = await self.cockpit.link.ask(Preview(start(text, self._options())))
        except Problem:
            self.estimate.say("")
            raise
        self.refusal.say("")
        self.estimate.say(described(estimate))


def described(estimate: Estimate) -> Text:
    by_agent: dict[str, dict[str, None]] = {}
    for agent, model in estimate.seats:
        by_agent.setdefault(role(agent), {})[model] = None
    by_models: dict[str, list[str]] = {}
    for agent, models in by_agent.items():
        by_models.setdefault(", ".join(models), []).append(agent)
    seats = [line((f"{', '.join(agents)}: ", "muted"), on) for on, agents in by_models.items()]
    most = estimate.max_cost
    limits = f"{words.count(estimate.run_tokens)} tokens, {words.span(estimate.run_minutes * 60)}"
    cost = joined(
        [
            ("Cost unknown" if most is None else f"At most {words.dollars(most)}", "bold"),
            (f"stops at {limits}", "muted"),
            ("" if estimate.independent else "not independent: one model", "warn"),
        ]
    )
    parts = [*seats, cost, block(estimate.note, "muted")]
    return Text("\n").join(part for part in parts if part)
