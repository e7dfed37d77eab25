"""The engine's own tools for every role: `report`, `note` and `question`."""

from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING, Any, TypeVar

import msgspec
from msgspec import Struct

from buzhen_tui.core.errors import Problem, Refusal
from buzhen_tui.engine.inbox import UNATTENDED
from buzhen_tui.engine.turns import Turn
from buzhen_tui.opencode.port import Call, Tool

if TYPE_CHECKING:
    from buzhen_tui.engine.engine import Engine

T = TypeVar("T")
BAD_REPORTS = 3
VOID = "Finish the work first. Then call `report` once, as the only call of its step."


class Report(Struct, frozen=True):
    """The base of each typed result. A subclass's fields become the `report` tool's schema."""


class Note(Struct):
    text: str


class Option(Struct):
    label: str


class Question(Struct):
    question: str
    options: list[Option] = []


class Questions(Struct):
    questions: list[Question]


@cache
def schema_of(kind: type) -> dict[str, Any]:
    """With no references, which not every provider follows, and nothing that only costs tokens."""
    whole = msgspec.json.schema(kind)

    def inline(node: Any, *, fields: bool = False) -> Any:
        if isinstance(node, list):
            return [inline(part) for part in node]
        if not isinstance(node, dict):
            return node
        if fields:
            return {name: inline(value) for name, value in node.items()}
        if "$ref" in node:
            named = whole["$defs"][node["$ref"].rpartition("/")[2]]
            return inline({key: value for key, value in named.items() if key != "description"})
        if "anyOf" in node:  # an optional field
            kept = {"description": node["description"]} if "description" in node else {}
            return inline(node["anyOf"][0]) | kept
        typed = {"type": "string"} if "enum" in node else {}
        return typed | {
            key: inline(value, fields=key == "properties")
            for key, value in node.items()
            if key not in ("title", "default", "pattern")
        }

    return dict(inline(whole))


def parse(arguments: Any, kind: type[T]) -> T:
    try:
        return msgspec.convert(arguments, kind, strict=False)
    except msgspec.ValidationError as error:
        raise Refusal(f"The input is not valid: {error}. Correct it and call again.") from None


class Reports:
    def __init__(self, engine: "Engine") -> None:
        self.e, self.board = engine, engine.board
        self.checks: dict[str, Callable[[Any], object]] = {}  # by lane; each raises `Problem`
        report = "Hand in your result, once, when the work is finished. This ends your turn."
        note = "Leave a short note for later tasks: a convention, a decision or a trap."
        question = "Ask the user when a wrong guess would be costly. Waits for the answer."
        engine.gate.own |= {
            "report": (Tool("report", report, {"type": "object", "properties": {}}), self._report),
            "note": (Tool("note", note, schema_of(Note)), self._note),
            "question": (Tool("question", question, schema_of(Questions)), self._question),
        }

    @staticmethod
    def kind(name: str) -> type[Report]:
        return next(kind for kind in Report.__subclasses__() if kind.__name__ == name)

    def schema(self, name: str) -> dict[str, Any]:
        return schema_of(self.kind(name))

    @staticmethod
    def gist(report: Report) -> str:
        """Its first two texts, which say the most: `APPROVE: the change is sound`."""
        values = msgspec.structs.astuple(report)
        return ": ".join([v for v in values if isinstance(v, str) and v not in ("", "done")][:2])

    def mind_order(self, turn: Turn, call: Call) -> None:
        """No call runs after a report, and one that shows unfinished work voids it."""
        if turn.handed_in is None:
            if call.tool == "report" and self.board.lane(turn.lane).step:
                turn.handed_in = call.input
            return
        writer = self.board.lane(turn.lane).mode != "read"
        differs = call.tool == "report" and call.input != turn.handed_in
        if differs or (writer and (call.writes or call.command)):
            turn.void = True
            self._count_bad(turn)
            raise Refusal(f"This did not run, and your report does not count. {VOID}")
        raise Refusal("This came after your report, so it did not run.")

    def _count_bad(self, turn: Turn) -> None:
        turn.bad_reports += 1
        if turn.bad_reports >= BAD_REPORTS:
            turn.failure = f"it gave {BAD_REPORTS} reports that could not be accepted"

    async def _report(self, turn: Turn, arguments: Any) -> str:
        lane = self.board.lane(turn.lane)
        if not (lane.step and lane.report):
            return "No report is due. Answer in plain text."

        def ready() -> bool:
            alone = all(pending.call.tool == "report" for pending in turn.calls.values())
            return turn.halted or (alone and lane.id in self.checks)

        await self.board.until(lane.id, ready)
        await self.e.turns.admitted(turn)
        try:
            if turn.stumbled:
                raise Refusal(f"A call in this step failed, so the report does not count. {VOID}")
            report = parse(arguments, self.kind(lane.report))
            self.checks[lane.id](report)
        except (Refusal, Problem) as error:
            self._count_bad(turn)
            raise Refusal(str(error)) from None
        turn.report = report
        return "Received."

    async def _note(self, turn: Turn, arguments: Any) -> str:
        lane = self.board.lane(turn.lane)
        text = self.e.runs.mask(lane.run, parse(arguments, Note).text[:4000])
        self.e.shared.note(lane.notepad or lane.run, lane.title.partition(" ")[0], text)
        return "Noted."

    async def _question(self, turn: Turn, arguments: Any) -> str:
        answers = []
        for asked in parse(arguments, Questions).questions:
            lane = await self.e.turns.admitted(turn)
            answer = UNATTENDED
            if not self.board.run(lane.run).unattended:
                choices = tuple(option.label for option in asked.options)
                item = self.e.inbox.open(lane.run, lane, "question", asked.question, "", choices)
                answer = await self.e.inbox.hold(turn, item)
            if answer == UNATTENDED:
                run = self.board.run(lane.run)
                self.board.change(run, questions=(*run.questions[-99:], asked.question[:2000]))
                answer = "Nobody is there. Take the safest course, and say what you assumed."
            answers.append(f"{asked.question}\nAnswer: {answer}")
        return "\n\n".join(answers) or "There was no question in that."
