"""Everything that waits for the user, one item at a time and whole."""

from typing import ClassVar

from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.widgets import Input, TextArea

from buzhen_tui.api.messages import Answer
from buzhen_tui.cockpit.dialogs.base import Dialog, Keys, Words
from buzhen_tui.cockpit.dialogs.lists import Rows, Ticks
from buzhen_tui.cockpit.paint import fit, joined, line, role
from buzhen_tui.core import words
from buzhen_tui.core.errors import Problem
from buzhen_tui.core.records import Item, number

# By kind. Any other choice is shown in the words that it came in.
_CHOICES = {
    "approval": {
        "allow": "Allow once",
        "allow-run": "Allow the patterns for this run",
        "allow-project": "Allow the patterns for this project",
        "deny": "Deny",
    },
    "loop": {"allow": "Allow it once", "deny": "Refuse it", "stop": "Stop the lane"},
    "frozen": {"go": "Go on, with more budget", "stop": "Stop"},
    "provider": {"go": "Try again", "stop": "Stop"},
}
_FREE_TEXT = {
    "approval": "Or deny, and say what to do instead",
    "question": "Or type your answer",
    "loop": "Or send a correction",
    "decision": "Or type your answer",
}


class Patterns(TextArea):
    async def _on_key(self, event: events.Key) -> None:
        """Enter returns to the choices, where the patterns are put to use."""
        if event.key in ("enter", "ctrl+j"):
            event.stop()
            event.prevent_default()
            self.insert("\n") if event.key == "ctrl+j" else self.screen.query(Rows).first().focus()


class Inbox(Dialog[None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("right,l", "turn(1)"),
        Binding("left,h", "turn(-1)"),
    ]

    def __init__(self, first: Item) -> None:
        super().__init__("Inbox", "wide")
        self.item = first
        self._others, self._from = Words(classes="spaced"), Words()
        self._text, self._why = Words(classes="asked"), Words(classes="spaced")
        self._choices, self._env = Rows[str](), Ticks()
        self._patterns = Patterns(compact=True, highlight_cursor_line=False)
        self._label = Words(classes="above")
        self._typed = Input(compact=True, classes="above")
        self._typed.cursor_blink = self._patterns.cursor_blink = False
        self._listed: list[Item] = []

    def content(self) -> ComposeResult:
        yield from (self._others, self._from, self._text, self._why)

    def below(self) -> ComposeResult:
        yield from (self._choices, self._label, self._patterns, self._env, self._typed)

    def keys(self) -> Keys:
        others = [("←→", "other items")] * (len(self._listed) > 1)
        if self.focused is self._choices:
            digits = f"1-{min(9, len(self.item.choices))}"
            more = [("Tab", "edit or type")] * (len(self.focus_chain) > 1)
            return [(digits, "answer"), *more, *others, ("Esc", "later")]
        own = ("Space", "tick") if self.focused is self._env else ("Enter", "send")
        own = ("Enter", "done") if self.focused is self._patterns else own
        return [own, ("Tab", "next"), ("Esc", "later")]

    def opened(self) -> None:
        self._open(self.item)

    def sync(self) -> None:
        items = sorted(self.cockpit.known.items.values(), key=lambda item: number(item.id))
        if not items:
            self.close(None)
        elif self._text.is_mounted and items != self._listed:
            self._listed = items
            if self.item not in items:
                self._open(self.cockpit.known.items.get(self.item.id, items[0]))
            self._list()

    def on_key(self, event: events.Key) -> None:
        if self.focused is self._choices and event.key in tuple("123456789"):
            for choice in self.item.choices[int(event.key) - 1 :][:1]:
                self._answer(choice)

    def on_option_list_option_selected(self) -> None:
        self._answer(self._choices.value or "")

    def on_input_changed(self) -> None:
        self.cockpit.drafts[self.item.id] = self._typed.value

    def on_input_submitted(self) -> None:
        self._answer(self._typed.value.strip())

    def action_submit(self) -> None:
        self._choices.focus()

    def action_turn(self, by: int) -> None:
        self._open(self._listed[(self._listed.index(self.item) + by) % len(self._listed)])
        self._list()

    def _list(self) -> None:
        at, total = self._listed.index(self.item), len(self._listed)
        self.frame.border_title = line((f"Inbox{f', {at + 1} of {total}' * (total > 1)}", "bold"))
        most = 6 if total > 1 and self.app.size.height >= 32 else 0  # the command comes first
        near = self._listed[max(0, min(at - 1, total - most)) :][:most]
        self._others.say(Text("\n").join(self._summary(item) for item in near))
        self.key_line.sync()

    def _summary(self, item: Item) -> Text:
        mark, ink = ("▸ ", "") if item is self.item else ("  ", "muted")
        gist = words.gist(item.text, 50)
        return line(mark, fit(item.lane or item.run, 7), fit(item.kind, 10), gist, style=ink)

    def _open(self, item: Item) -> None:
        self.item, known = item, self.cockpit.known
        row = known.find(item.lane or item.run)
        lane = known.lanes.get(item.lane or "")
        agent = f" {role(lane.agent)}" if lane else ""
        who = line(("◆ ", "warn"), (item.lane or item.run, "bold"), agent)
        self._from.say(joined([who, (item.kind, "warn"), (row.title if row else "", "muted")]))
        self._text.say(words.visible(item.text))
        self._why.say(item.why)
        self._offer(item)
        self.refusal.say("")
        self.body.scroll_home(animate=False)
        self.set_focus(self._choices if item.choices else self._typed)
        if row:
            self.cockpit.deck.board.select(row.id)
        self.call_later(self.cockpit.repaint)
        # Keys wait until it is on screen, so that nothing is allowed unseen.
        self.up.clear()
        self.call_after_refresh(self.up.set)

    def _offer(self, item: Item) -> None:
        ours = _CHOICES.get(item.kind, {})
        self._choices.fill(
            [
                (line((f"{at}  " if at < 10 else "   ", "lively.bold"), ours.get(name, name)), name)
                for at, name in enumerate(item.choices, 1)
            ]
        )
        self._choices.highlighted = None  # so that a stray Enter answers nothing
        self._choices.display = bool(item.choices)
        self._label.say("Patterns, one a line" * bool(item.patterns), "muted")
        self._patterns.text = "\n".join(map(words.visible, item.patterns))
        self._patterns.move_cursor(self._patterns.document.end)
        self._patterns.display, self._env.display = bool(item.patterns), item.offers_env
        self._env.offer([(line("Let it read the env files"), "env")])
        self._typed.display = item.kind in _FREE_TEXT or not item.choices
        hint = _FREE_TEXT.get(item.kind, "")
        self._typed.placeholder = hint if item.choices else "Type your answer"
        self._typed.value = self.cockpit.drafts.get(item.id, "")

    def _answer(self, answer: str) -> None:
        if answer.startswith("allow") and not self._seen_whole():
            self.action_page(1)
            self.refusal.say("There is more of it. Answer again once you have seen it all.", "warn")
        elif answer:
            self.send(lambda: self._deliver(self.item, answer))

    def _seen_whole(self) -> bool:
        body = self.body
        in_sight = min(body.size.height, self.size.height - body.region.y)
        return self._text.virtual_region.bottom <= body.scroll_y + in_sight

    async def _deliver(self, item: Item, answer: str) -> None:
        typed = tuple(filter(None, map(str.strip, self._patterns.text.splitlines())))
        patterned = answer in ("allow-run", "allow-project")
        if patterned and item.patterns and not typed:
            raise Problem("Type a pattern, or allow it once.")
        edited = typed if patterned and typed != item.patterns else ()
        await self.cockpit.link.ask(Answer(item.id, answer, edited, bool(self._env.ticked)))
