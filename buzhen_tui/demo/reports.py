"""What the demo's model does for each workflow, by the report that is due."""

import re
from collections.abc import Callable

from buzhen_tui.demo import sample
from buzhen_tui.demo.opening import DESIGN
from buzhen_tui.demo.scene import SCRIPTED, THINKING, Beat, Scene, task

BUCKET = "Use a token bucket: it allows bursts, and needs no timer."
WINDOW = "Use a fixed window: it is simplest."
CAUSE = "shop/app.py:7 compares the path as it came, so `/orders/` is not found."
MENDED = "# Reviewed (scripted)."


def _plan(s: Scene) -> list[Beat]:
    def note(id: str, name: str, *needs: str) -> object:
        file, title = f"notes/{name}.md", f"Write the {name} note"
        return task(id, "fixer", title, file, needs=needs, verify=f"test -s {file}")

    tasks = [note("T1", "design"), note("T2", "risks"), note("T3", "rollout", "T1", "T2")]
    wish = s.first.removeprefix("Plan this:").strip().partition("\n")[0]
    title = wish.rpartition("no other: ")[2][:50]
    return [(THINKING, s.read("README.md")), s.report("Three tasks.", title=title, tasks=tasks)]


def _review(s: Scene) -> list[Beat]:
    changed = re.search(r"^\+\+\+ b/(.+)", s.first, re.MULTILINE)
    if not changed or "Look first at" not in s.first[:40] or MENDED in s.first:
        return [s.report(f"Nothing to object to. {SCRIPTED}")]
    wish = "Say that it was reviewed."
    finding = {"severity": "minor", "path": changed[1], "line": 1, "text": wish}
    return [s.report(f"One thing to mend. {SCRIPTED}", verdict="NEEDS_FIXES", findings=[finding])]


def _opinion(s: Scene) -> list[Beat]:
    answer = f"{WINDOW if s.call.model.endswith('fast') else BUCKET}\n\n{THINKING}{SCRIPTED}"
    return [(THINKING, s.read("README.md")), s.report(answer, answer=answer)]


def _case(s: Scene) -> list[Beat]:
    if "case for: token bucket" in s.last:
        case, attack = BUCKET, {"option": "fixed window", "text": "It doubles at each edge."}
    else:
        case, attack = WINDOW, {"option": "token bucket", "text": "It is harder to explain."}
    return [s.report(case, case=case, attacks=[attack])]


def _research(s: Scene) -> list[Beat]:
    document = re.findall(r"Write (docs/\S+\.md),", s.first)[-1]
    found = {"findings": [BUCKET, SCRIPTED], "sources": ["README.md"], "counter_evidence": [WINDOW]}
    return [
        (THINKING, s.read("README.md")),
        (DESIGN, s.write(document, f"# Scripted\n\n{DESIGN}\n")),
        s.report(f"Wrote {document}.", **found, confidence="low"),
    ]


def _says(text: str, **fields: object) -> Callable[[Scene], list[Beat]]:
    return lambda s: [s.report(f"{text} {SCRIPTED}", **fields)]


# By a field of the report. The first that fits is played.
BY_FIELD: dict[str, Callable[[Scene], list[Beat]]] = {
    "tasks": _plan,
    "sources": _research,
    "findings": _review,
    "disagreements": _says(
        BUCKET,
        answer=BUCKET,
        agreement=["Limit each client."],
        disagreements=["One seat prefers a fixed window, for its simplicity."],
        confidence="medium",
    ),
    "answer": _opinion,
    "facts": _says("Two options.", options=["token bucket", "fixed window"], facts=THINKING),
    "attacks": _case,
    "decision": _says(
        BUCKET,
        decision="winner",
        option="token bucket",
        reasons=[DESIGN, SCRIPTED],
        risks=["Each worker would keep a bucket of its own."],
    ),
    "purpose": _says("Described.", purpose=f"Part of a tiny order service. {SCRIPTED}"),
    "design": _says(DESIGN, design=f"{BUCKET}\n\n{DESIGN}{SCRIPTED}", agree=True),
    "cause": _says(CAUSE, cause=f"{CAUSE} {SCRIPTED}", evidence="It answers 404.", same=True),
    "command": lambda s: [
        ("First a test that shows it.", s.write("tests/test_slash.py", sample.SLASH_TEST)),
        s.report("It fails.", command="python3 -m unittest -q tests.test_slash"),
    ],
    "phases": _says(
        "One phase.", title="Notes", phases=[{"title": "Write it down", "goal": "Notes exist."}]
    ),
    "probes": _says(
        "The tests can refute it.",
        claim="The shop lists its orders.",
        probes=[{"command": "python3 -m unittest -q tests.test_app", "shows": "The routes"}],
    ),
    "reasons": _says("It holds.", verdict="established", reasons=f"The test passes. {SCRIPTED}"),
    "proposals": _says(
        "The tests are run after each change.",
        proposals=[
            {
                "kind": "rule",
                "name": "tests",
                "content": "Run `python3 -m unittest` before you report.",
                "evidence": ["session 1", "session 2"],
            }
        ],
    ),
}
