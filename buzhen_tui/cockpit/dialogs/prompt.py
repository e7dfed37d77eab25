"""The box that a task is typed into: Enter sends, ↑ recalls, @ completes a file."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from textual import events
from textual.message import Message
from textual.widgets import TextArea

from buzhen_tui.api.messages import Files
from buzhen_tui.cockpit import editor
from buzhen_tui.cockpit.dialogs.lists import Rows
from buzhen_tui.cockpit.paint import line, pasted
from buzhen_tui.core import words
from buzhen_tui.core.results import MAX_PROMPT

if TYPE_CHECKING:
    from buzhen_tui.cockpit.dialogs.form import Form

_MENTION = re.compile(r"(?<![A-Za-z0-9_.])@([^\s@]*)$")
_NEWLINE = ("ctrl+j", "shift+enter", "alt+enter")
_LONG = 20_000  # characters, beyond which the box would lag at each key
_FOLD = re.compile(r"\[long text \d+: [\d,]+ characters\]")


class Prompt(TextArea):
    class Sent(Message):
        pass

    def __init__(self, form: "Form", text: str, placeholder: str) -> None:
        self._folds: dict[str, str] = {}
        shown = self._folded(text)
        super().__init__(shown, placeholder=placeholder, compact=True, highlight_cursor_line=False)
        self.cursor_blink = False
        self.form = form
        self.earlier: Sequence[str] = ()
        self.files = Rows[str]()
        self.files.can_focus = self.files.display = False
        self._recalled, self._unsent = -1, ""

    @property
    def whole(self) -> str:
        """With each long text in the place of its name."""
        return _FOLD.sub(lambda name: self._folds.get(name[0], name[0]), self.text)

    @property
    def draft(self) -> str:
        """What the user wrote, which an earlier task that is only being looked at is not."""
        looking = self._recalled >= 0 and self.whole == pasted(self.earlier[self._recalled])
        return self._unsent if looking else self.whole

    def on_mount(self) -> None:
        self.move_cursor(self.document.end)

    def complete(self) -> None:
        row, column = self.cursor_location
        if (mention := self._mention()) and self.files.value:
            self.replace(f"{self.files.value} ", (row, mention.start(1)), (row, column))
        self.files.display = False

    async def _on_key(self, event: events.Key) -> None:
        if self._handle(event.key):
            event.stop()
            event.prevent_default()

    async def _on_paste(self, event: events.Paste) -> None:
        event.stop()
        event.prevent_default()
        if len(self.whole.encode()) + len(event.text.encode()) > MAX_PROMPT:
            why = "That paste would take the text past 1 MB. Save it as a file, and name it with @."
            self.form.refuse(why)
        elif not self.form.attach(event.text):
            self.replace(self._folded(event.text), *self.selection, maintain_selection_offset=False)

    def on_text_area_changed(self) -> None:
        if mention := self._mention():
            self.form.attempt(self._suggest(mention[1]), "files")
        else:
            self.files.display = False

    def _handle(self, key: str) -> bool:
        if self.files.display and key in ("up", "down"):
            self.files.action_cursor_up() if key == "up" else self.files.action_cursor_down()
        elif key == "enter":
            self.complete() if self.files.display else self.post_message(self.Sent())
        elif key in _NEWLINE:
            self.replace("\n", *self.selection, maintain_selection_offset=False)
        elif key == "ctrl+o":
            self.form.attempt(self._edit(), "editor")
        elif key == "up" and self.navigator.is_first_wrapped_line(self.cursor_location):
            self._recall(self._recalled + 1)
        elif key == "down" and self.navigator.is_last_wrapped_line(self.cursor_location):
            self._recall(self._recalled - 1)
        else:
            return False
        return True

    def _recall(self, at: int) -> None:
        if -1 <= at < len(self.earlier):
            self._unsent = self.draft
            self._recalled = at
            self._put(self.earlier[at] if at >= 0 else self._unsent)

    def _put(self, text: str) -> None:
        self.replace(self._folded(text), (0, 0), self.document.end, maintain_selection_offset=False)

    def _folded(self, text: str) -> str:
        if len(text := pasted(text)) <= _LONG:
            return text
        name = f"[long text {len(self._folds) + 1}: {len(text):,} characters]"
        self._folds[name] = text
        return name

    def _mention(self) -> re.Match[str] | None:
        row, column = self.cursor_location
        return _MENTION.search(self.document[row], max(0, column - 300), column)

    async def _suggest(self, typed: str) -> None:
        paths = await self.form.cockpit.link.ask(Files(typed))
        self.files.fill([(line(path), words.plain(path)) for path in paths[:6]])
        self.files.display = bool(paths and self._mention())
        self.form.key_line.sync()

    async def _edit(self) -> None:
        self._put(editor.edit_text(self.form.cockpit, self.whole))
