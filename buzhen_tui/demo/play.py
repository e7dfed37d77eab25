"""What the demo's model says. It has an answer for every role, report and typed message."""

import json
import re
from collections.abc import Callable
from typing import Any

from buzhen_tui.demo import sample
from buzhen_tui.demo.script import Call, Step

OPENING = "Add rate limiting to the shop API"
SCRIPTED = "(This is the demo's scripted model: the tools are real, the words are not.)"
PAGES = 8000  # tokens that each step is said to add, so that the gauges have something to show
PACE = 0.06  # seconds for a word
Tools = list[tuple[str, dict[str, Any]]]
Beat = tuple[str, Tools]  # what is said, and the calls that follow


class Scene:
    """One request, and the calls in the spelling of the opencode that sent it."""

    def __init__(self, call: Call) -> None:
        self.call = call
        self.first, self.last = call.said("user")[0], call.said("user")[-1]
        asked = max(n for n, (role, _) in enumerate(call.messages) if role == "user")
        self.beat = sum(role == "assistant" for role, _ in call.messages[asked:])
        self.wants = call.tools.get("report", {}).get("properties", {})
        self._path = "path" if "path" in call.tools["read"]["properties"] else "filePath"

    def read(self, path: str) -> Tools:
        return [("read", {self._path: path})]

    def write(self, path: str, content: str) -> Tools:
        return [("write", {self._path: path, "content": content})]

    def run(self, command: str) -> Tools:
        if "bash" in self.call.tools:
            return [("bash", {"command": command, "description": command})]
        return [("shell", {"command": command})]

    def report(self, text: str, **fields: Any) -> Beat:
        """Fields that are not given get a scripted value that fits the schema."""
        if not self.wants:
            return text, []
        filled = _example(self.call.tools["report"], "", text) | fields
        return text, [("report", {name: filled[name] for name in filled if name in self.wants})]


def _example(schema: dict[str, Any], name: str, text: str, n: int = 1) -> Any:
    if "enum" in schema:
        liked = ("done", "APPROVE", "winner", "established", "medium", "rule")
        return next((word for word in liked if word in schema["enum"]), schema["enum"][0])
    if schema.get("type") == "object":
        fields = schema.get("required", ())
        return {field: _example(schema["properties"][field], field, text, n) for field in fields}
    if schema.get("type") == "array":
        return [
            _example(schema["items"], name, text, k + 1) for k in range(schema.get("minItems", 1))
        ]
    if name == "command":
        return "python3 -m unittest -q"
    texts = {"options": f"Option {n}", "title": f"Scripted step {n}"}
    return {"integer": 1, "boolean": True}.get(schema.get("type", ""), texts.get(name, text))


def _task(id: str, agent: str, title: str, *files: str, **more: Any) -> dict[str, Any]:
    return {"id": id, "agent": agent, "title": title, "goal": f"{title}.", "files": files, **more}


FORMATION = [
    _task("T1", "explorer", "Find where requests are handled"),
    _task(
        "T2",
        "fixer",
        "Add the token bucket",
        "shop/limit.py",
        "tests/test_limit.py",
        verify="python3 -m unittest -q tests.test_limit",
    ),
    _task("T3", "designer", "Quota banner", "web/banner.html"),
    _task("T4", "fixer", "Settings for the limits", "shop/settings.py"),
    _task("T5", "technical-writer", "Document the limits", "docs/limits.md", tokens=3 * PAGES),
    _task(
        "T6",
        "tester",
        "Load test",
        "tests/test_load.py",
        needs=["T2", "T4"],
        verify="python3 -m unittest -q tests.test_load",
    ),
]
THINKING = (
    "A limit has to be cheap to check, since every request pays for it. It has to be fair between "
    "clients, and a refused client should learn when it can try again. "
)
DESIGN = (
    "A fixed window lets a client send twice its share across the window's edge, and a sliding log "
    "keeps an entry for each request. A token bucket needs only two numbers for each client: what "
    "is left, and when it was last seen. "
)
WORK: dict[str, Callable[[Scene], list[Beat]]] = {
    "Find where": lambda s: [
        ("I will start from the entry point.", s.read("shop/app.py")),
        ("The key is probably in the env file.", s.read(".env")),
        s.report("All requests pass `handle` at shop/app.py:6. The guard kept .env closed."),
    ],
    "Add the token": lambda s: [
        (THINKING, s.read("shop/app.py")),
        (DESIGN, s.write("shop/limit.py", sample.BUCKET)),
        (
            "The bucket refills lazily, so no timer is needed. Its clock is a parameter, which "
            "lets the test move time by hand: take until it runs dry, step one second on, and "
            "take again. That covers the burst, the refusal and the refill without sleeping.",
            s.write("tests/test_limit.py", sample.BUCKET_TEST),
        ),
        ("Now I run it.", s.run("python3 -m unittest -q tests.test_limit")),
        s.report("Added `Bucket` in shop/limit.py, with a test that passes."),
    ],
    "Quota banner": lambda s: [
        (THINKING, s.read("README.md")),
        (
            "The banner should warn before the refusal comes, and not get in the way.",
            s.read("shop/app.py"),
        ),
        (
            f"{DESIGN}So the page can know how near the limit is. One calm line is enough, in both "
            "languages, marked as a status so that a screen reader announces it without taking "
            "the focus. It needs no colour to be understood, and it wraps on a narrow screen.",
            s.write("web/banner.html", sample.BANNER),
        ),
        s.report("Added the banner in web/banner.html."),
    ],
    "Settings for": lambda s: [
        (THINKING, s.write("shop/settings.py", sample.SETTINGS)),
        ("I will check that they load.", s.run("python3 -c 'import shop.settings'")),
        s.report("The limits are in shop/settings.py."),
    ],
    "Document the": lambda s: [
        (THINKING, s.read("README.md")),
        ("The routes come next.", s.read("shop/app.py")),
        ("And the tests, for an example.", s.read("tests/test_app.py")),
        (DESIGN, s.write("docs/limits.md", sample.GUIDE)),
        s.report("Wrote docs/limits.md."),
    ],
    "Load test": lambda s: [
        (THINKING, s.write("tests/test_load.py", sample.LOAD_TEST)),
        s.report("A burst of 1,000 requests is capped at 60."),
    ],
}


def _orchestrate(s: Scene) -> list[Beat]:
    if s.last.startswith("The delegated tasks have settled"):
        return [
            (f"The lanes have reported. Press d for their diff, or r to review it. {SCRIPTED}", [])
        ]
    tasks = FORMATION
    if s.last != OPENING:
        wish, name = s.last[:60].partition("\n")[0], f"{len(s.call.messages)}-{len(s.last)}"
        tasks = [
            _task("T1", "explorer", f"Look into: {wish}"),
            _task("T2", "fixer", f"Note down: {wish}", f"notes/{name}.md"),
        ]
    delegate = [("delegate", {"kind": "feature", "tasks": tasks})]
    return [("I will split this by file.", delegate), (f"The lanes are at work. {SCRIPTED}", [])]


def _plan(s: Scene) -> list[Beat]:
    def note(id: str, name: str, *needs: str) -> dict[str, Any]:
        file = f"notes/{name}.md"
        return _task(
            id, "fixer", f"Write the {name} note", file, needs=needs, verify=f"test -s {file}"
        )

    tasks = [note("T1", "design"), note("T2", "risks"), note("T3", "rollout", "T1", "T2")]
    title = s.first.removeprefix("Plan this:").strip().partition("\n")[0][:50]
    return [(THINKING, s.read("README.md")), s.report("Three tasks.", title=title, tasks=tasks)]


def _review(s: Scene) -> list[Beat]:
    changed = re.search(r"^\+\+\+ b/(.+)", s.first, re.MULTILINE)
    if not changed or "Look first at" not in s.first[:40] or "eviewed (scripted)" in s.first:
        return [s.report(f"Nothing to object to. {SCRIPTED}")]
    finding = {
        "severity": "minor",
        "path": changed[1],
        "line": 1,
        "text": "Say that it was reviewed.",
    }
    return [s.report(f"One thing to mend. {SCRIPTED}", verdict="NEEDS_FIXES", findings=[finding])]


def _anything(s: Scene) -> list[Beat]:
    named = re.search(r"Work in: ([\w./-]+)|Write (docs/\S+\.md),|`([\w./-]+):\d+`", s.last)
    said = f"You said: {s.last[:80].partition(chr(10))[0]}\n\n{THINKING}{SCRIPTED}"
    beats = [(THINKING, s.read("README.md"))]
    if named and named[3] and "write" in s.call.tools:
        beats = [("I will mend that.", s.run(f"echo '# Reviewed (scripted).' >> {named[3]}"))]
    elif named and "write" in s.call.tools:
        beats += [("Writing it.", s.write(named[1] or named[2], f"# Scripted\n\n{THINKING}\n"))]
    opinion = {"scripted-fast": "Use a fixed window: it is simplest."}.get(s.call.model)
    answer = opinion or "Use a token bucket: it allows bursts, and needs no timer."
    if "disagreements" in s.wants:
        dissent = ["One seat prefers a fixed window, for its simplicity."]
        return [s.report(answer, agreement=["Limit each client."], disagreements=dissent)]
    if "answer" in s.wants:
        said = f"{answer}\n\n{THINKING}{SCRIPTED}"
    ruling = {"option": "Option 1", "agree": True}
    return [*beats, s.report(said, **ruling) if "hand in" in s.last else (said, [])]


def _beats(s: Scene) -> list[Beat]:
    title = s.first.removeprefix("## TASK\n")
    work = next((work for start, work in WORK.items() if title.startswith(start)), None)
    if "delegate" in s.call.tools:
        return _orchestrate(s)
    if work and (s.last == s.first or s.last.startswith("Go on from")):
        s.beat = min(len(s.call.said("tool")), len(work(s)) - 1)
        return work(s)
    if "tasks" in s.wants:
        return _plan(s)
    return _review(s) if "findings" in s.wants and "verdict" in s.wants else _anything(s)


def reply(call: Call) -> Step:
    if "read" not in call.tools:
        return Step(SCRIPTED)
    scene = Scene(call)
    beats = _beats(scene)
    text, tools = beats[min(scene.beat, len(beats) - 1)]
    output = (len(text) + len(json.dumps(tools))) // 4
    usage = PAGES * (call.turn + 1) - output, output
    return Step(re.findall(r"\s*\S+", text), tools, delay=PACE, usage=usage)
