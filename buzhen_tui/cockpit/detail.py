"""The area under the board: the selected lane or run, a tab at a time."""

from importlib import import_module
from typing import TYPE_CHECKING

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical
from textual.events import Click

from buzhen_tui.cockpit import mirror, rows
from buzhen_tui.cockpit.bars import Bar
from buzhen_tui.cockpit.paint import Part, fit, glyph, joined, line, role
from buzhen_tui.core import words
from buzhen_tui.core.records import FINISHED, Lane, Run
from buzhen_tui.core.results import Offer

if TYPE_CHECKING:
    from buzhen_tui.cockpit.app import Cockpit
    from buzhen_tui.cockpit.views.view import Place, View

_VIEWS = {
    "Transcript": "views.transcript.TranscriptView",
    "Diff": "views.diff.DiffView",
    "Brief": "views.brief.BriefView",
    "Pane": "pane.view.PaneView",
    "Result": "views.result.ResultView",
    "Plan": "views.graph.GraphView",
    "Timeline": "views.timeline.TimelineView",
}
# Where there is room, a second view stands beside the first, or below it.
_WIDE, _TALL = 160, 24


class Detail(Vertical):
    def __init__(self, cockpit: "Cockpit") -> None:
        super().__init__()
        self.cockpit, self.known = cockpit, cockpit.known
        self.row: Lane | Run | None = None
        self.views: dict[str, View] = {}
        self.came_from: str | None = None  # the tab that Esc returns to
        self._wanted: dict[type, str] = {}  # the tab last chosen, for lanes and for runs
        self._heights: dict[str, int | None] = {}
        self._title = Bar(self._draw_title, "title")
        self._body = Horizontal(id="views")

    @property
    def tabs(self) -> list[str]:
        if isinstance(self.row, Run):
            planned = bool(self.known.jobs[self.row.id])
            return ["Result", *["Plan"] * planned, "Diff", "Timeline"]
        return ["Transcript", "Diff", "Brief", "Pane"]

    @property
    def tab(self) -> str:
        """A run that has no result yet opens on its progress."""
        tabs, row = self.tabs, self.row
        if (wanted := self._wanted.get(type(row))) in tabs:
            return wanted
        if isinstance(row, Run) and not row.results and row.state not in FINISHED:
            return "Plan" if "Plan" in tabs else "Timeline"
        return tabs[0]

    @property
    def view(self) -> "View | None":
        return self.views.get(self.tab) if self.row else None

    @property
    def offers(self) -> tuple[Offer, ...]:
        return self.view.offers if self.view else ()

    @property
    def place(self) -> "Place | None":
        return self.view.place if self.view and self.cockpit.deck.inside else None

    def compose(self) -> ComposeResult:
        yield from (self._title, self._body)

    def on_click(self, event: Click) -> None:
        if tab := event.style.meta.get("tab"):
            self.cockpit.deck.entered = None
            self.choose(tab)
            self.cockpit.repaint()

    def on_resize(self) -> None:
        self.cockpit.repaint_soon()

    def choose(self, tab: str) -> None:
        self._wanted[type(self.cockpit.deck.row)] = tab
        self.came_from = None

    def reset(self) -> None:
        self._wanted.clear()

    def forget(self) -> None:
        """The tree has changed behind the rows' back."""
        for view in self.views.values():
            view.forget()

    def sync(self, row: Lane | Run | None) -> list[str]:
        """Returns the lanes whose transcript it shows."""
        was, self.row = self.row, row
        if (
            isinstance(was, Run)
            and isinstance(row, Run)
            and was.id == row.id
            and was.results < row.results
        ):
            self._wanted.pop(Run, None)  # what the user was waiting for has come
        shown = [self.tab, *self._companion()] if row else []
        self.set_class(self.app.size.width >= _WIDE, "wide")
        for tab in shown:
            self._make(tab)
        for tab, view in self.views.items():
            view.display = tab in shown
            view.set_class(tab in shown[1:], "second")
            height = self._left_by_plan() if tab in shown[1:] else None
            if height != self._heights.get(tab):  # setting it lays the whole screen out
                view.styles.height = self._heights[tab] = height
            view.active = self.cockpit.deck.inside and tab == self.tab
            about = self.cockpit.deck.author if tab == "Diff" else row
            view.sync(about if tab in shown else None)
        self._title.sync()
        return [row.id] if row and "Transcript" in shown else []

    def _companion(self) -> list[str]:
        row = self.row
        if row is None or self.cockpit.deck.mode != "split":
            return []
        roomy = self.app.size.width >= _WIDE or self.size.height >= _TALL
        if self.tab == "Result" and isinstance(row, Run) and row.workflow == "review":
            return ["Diff"] * roomy
        if self.app.size.width < _WIDE:
            return ["Timeline"] if self._left_by_plan() else []
        if isinstance(row, Lane):
            wrote = self.known.wrote(self.cockpit.deck.author)
            return ["Diff"] if wrote and self.tab in ("Transcript", "Brief") else []
        narrow = self.tab == "Plan" or (self.tab == "Result" and not self._make("Result").wide)
        return ["Timeline"] if narrow else []

    def _left_by_plan(self) -> int | None:
        """The rows under a short plan, where they are worth a second view."""
        if not self.row or self.tab != "Plan" or self.app.size.width >= _WIDE:
            return None
        left = self.size.height - len(self._title.lines) - len(self.known.jobs[self.row.id]) - 2
        return left if left >= self.size.height // 2 else None

    def _make(self, tab: str) -> "View":
        if tab not in self.views:
            module, _, name = _VIEWS[tab].rpartition(".")
            view = getattr(import_module(f"buzhen_tui.cockpit.{module}"), name)(self.cockpit)
            self.views[tab] = view
            self._body.mount(view)
        return self.views[tab]

    def _draw_title(self, width: int) -> list[Text]:
        row, deck = self.row, self.cockpit.deck
        if row is None:
            return []
        rule = "lively" if deck.inside or deck.entered else "faint"
        dash = "━" if deck.inside or deck.entered else "─"
        right = line(" ", self._keys() if deck.entered else self._tab_names(), (f" {dash}", rule))
        what = [role(row.agent), row.model] if isinstance(row, Lane) else [row.workflow]
        name = joined([(said, "muted") for said in what])
        left = line((f"{dash} ", rule), glyph(row.state), " ", (row.id, "bold"), " ", name, " ")
        room = width - right.cell_len
        left = line(left, (dash * room, rule))[:room] if left.cell_len <= room else fit(left, room)
        facts = [] if self.tab == "Pane" else self._facts(row, width - 2)
        return [line(fit(left, room), right), *(line(" ", text) for text in facts)]

    def _tab_names(self) -> Text:
        names: list[Part] = []
        for tab in self.tabs:
            view = self.views.get(tab)
            label = f"{tab} {view.badge}".strip() if view and view.display else tab
            name = line((f" {label} ", "lively.badge" if tab == self.tab else "muted"))
            name.apply_meta({"tab": tab})
            names.append(name)
        return line(*names)

    def _keys(self) -> Text:
        keymap = self.cockpit.keymap
        leave, panic = " or ".join(keymap.every("leave_pane")), keymap.first("panic")
        return line((leave, "lively.bold"), " leave  ", (panic, "lively.bold"), " stop all")

    def _run_facts(self, row: Run, width: int) -> list[Text]:
        refused = f"refused: {', '.join(row.refused[:5])}" if row.refused else ""
        asked = f"asked meanwhile: {' '.join(row.questions[:5])}" if row.questions else ""
        said = joined([rows.run_status(row, mirror.now()), (refused, "warn"), (asked, "warn")])
        return self._wrap(said, width) if said.plain != row.state else []

    def _facts(self, row: Lane | Run, width: int) -> list[Text]:
        """What a row of the board has no room for."""
        if isinstance(row, Run):
            return self._run_facts(row, width)
        used = row.used
        spent = f"{words.plural(used.steps, 'request')}, {words.count(used.billed)} billed"
        figures: list[Part] = [(spent, "muted"), (words.cost(used), "muted")] if used.steps else []
        files = f"✎ {', '.join(row.claimed[:20])}" if row.claimed else ""
        reserved = f"files {', '.join(row.files[:20])}" if row.files else ""
        first: list[Part] = [(row.note or "", "warn"), (row.title, "bold")]
        facts = fit(joined([*first, *figures, (files or reserved, "muted")]), width)
        return [facts, *(self._wrap(rows.status(row), width) if row.reason or row.warning else [])]

    def _wrap(self, text: Text, width: int) -> list[Text]:
        return list(text.wrap(self.app.console, max(width, 8), no_wrap=False, overflow="fold"))[:3]
