"""What the demo's model says. It has an answer for every role, report and typed message."""

import json
import re

from buzhen_tui.demo import opening, reports, sample
from buzhen_tui.demo.scene import SCRIPTED, THINKING, Beat, Scene, task
from buzhen_tui.demo.script import Call, Step

PACE = 0.06  # seconds for a word


def _orchestrate(s: Scene) -> list[Beat]:
    if (s.resumed and s.call.said("tool")) or s.last.startswith("The delegated tasks have"):
        return [(f"Press d for the lanes' diff, or r to review it. {SCRIPTED}", [])]
    tasks = opening.FORMATION
    asked = s.first if s.resumed else s.last
    if asked != opening.TASK:
        wish, name = asked[:60].partition("\n")[0], f"{len(s.call.messages)}-{len(asked)}"
        tasks = [
            task("T1", "explorer", f"Look into: {wish}"),
            task("T2", "fixer", f"Note down: {wish}", f"notes/{name}.md"),
        ]
    delegate = [("delegate", {"kind": "feature", "tasks": tasks})]
    return [("I will split this by file.", delegate), (f"The lanes are at work. {SCRIPTED}", [])]


def _anything(s: Scene) -> list[Beat]:
    asked = s.last.removeprefix("## TASK\n")[:80].partition("\n")[0]
    answer = s.report(f"You said: {asked}\n\n{SCRIPTED}")
    beats = [(THINKING, s.read("README.md"))]
    if "write" not in s.call.tools:
        return [*beats, answer]
    if "Now fix the cause" in s.last:
        fixed = sample.FILES["shop/app.py"].replace("path ==", 'path.rstrip("/") ==')
        fix = "The slash must not count.", s.write("shop/app.py", fixed)
        return [(reports.CAUSE, s.read("shop/app.py")), fix, s.report("`/orders/` is found now.")]
    if file := re.search(r"Work in: ([\w./-]+)", s.last):
        write = "Writing it.", s.write(file[1], f"# Scripted\n\n{THINKING}\n")
        return [*beats, write, s.report(f"Wrote {file[1]}.")]
    if finding := re.search(r"`([\w./-]+):\d+`", s.last):
        mend = s.run(f"echo '{reports.MENDED}' >> {finding[1]}")
        return [("I will mend that.", mend), s.report("Mended.")]
    return [*beats, answer]


def _beats(s: Scene) -> list[Beat]:
    if "delegate" in s.call.tools:
        return _orchestrate(s)
    title = s.first.removeprefix("## TASK\n")
    work = next((work for start, work in opening.WORK.items() if title.startswith(start)), None)
    if work and (s.last == s.first or s.resumed):
        s.beat = len(s.call.said("tool"))
        return work(s)
    due = (play for field, play in reports.BY_FIELD.items() if field in s.wants)
    return next(due, _anything)(s)


def reply(call: Call) -> Step:
    if "read" not in call.tools:
        return Step(SCRIPTED)
    scene = Scene(call)
    beats = _beats(scene)
    text, tools = beats[min(scene.beat, len(beats) - 1)]
    output = (len(text) + len(json.dumps(tools))) // 4
    usage = opening.PAGES * (call.turn + 1) - output, output
    return Step(re.findall(r"\s*\S+", text), tools, delay=PACE, usage=usage)
