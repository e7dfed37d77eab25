"""A stand-in for the engine's client, and one morning's fixed records."""

import asyncio
from pathlib import Path

from msgspec.structs import replace

from buzhen_tui import __version__
from buzhen_tui.api import messages as m
from buzhen_tui.cockpit.app import Cockpit
from buzhen_tui.core.graph import Plan, Task
from buzhen_tui.core.models import Model, Price
from buzhen_tui.core.places import Places
from buzhen_tui.core.records import Clock, Item, Job, Lane, Limits, Run, Used
from buzhen_tui.core.results import Column, Diff, Entry, Estimate, FileDiff, Finding, Offer, Outcome

NOW = 1_800_000_000.0
FLASH, PRO = "deepseek/deepseek-flash", "deepseek/deepseek-v4-pro"
HEALTH = m.Health("shop-api", "main", "sandbox")


def used(tokens, **more):
    return Used(tokens, tokens * 6, tokens / 300_000, tokens // 3000 + 1, **more)


def run(id, title, tokens=0, seconds=0, workflow="task", **more):
    fixed = {"root": "/shop-api", "started": NOW - 2000, "updated": NOW - 5}
    spent = {"limits": Limits(500_000, 7200, 10), "used": used(tokens), "clock": Clock(seconds)}
    return Run(id=id, title=title, workflow=workflow, **fixed | spent | more)


def lane(id, run, agent, title, state, tokens=0, seconds=0, **more):
    spent = {"used": used(tokens) if tokens else Used(), "clock": Clock(seconds)}
    fixed = {"model": FLASH, "mode": "write", "limits": Limits(50_000, 600), "session": "s"}
    return Lane(
        id=id, run=run, agent=f"bz-{agent}", title=title, state=state, **fixed | spent | more
    )


TASKS = (
    Task("T1", "Find the middleware", True, "bz-explorer"),
    Task("T2", "Add the token bucket", files=("src/limit.py",), needs=("T1",), verify="pytest"),
    Task(
        "T3", "配额横幅：显示剩余的请求次数", agent="bz-designer", files=("web/**",), needs=("T1",)
    ),
    Task("T4", "Redis backend", files=("src/store.py",), needs=("T1",)),
    Task("T5", "Document the limits", files=("docs/**",), needs=("T1",)),
    Task("T6", "Load test", agent="bz-tester", needs=("T2", "T4")),
)
BUSY = m.Update(
    runs=(
        run("R1", "Which store for the counters?", 41_000, 95, "council", state="done", results=1),
        run("R2", "Review the login fix", 14_000, 50, "review", state="done", results=1),
        run("R3", "Rate limiting", 291_000, 1100, "execute", kind="feature"),
    ),
    lanes=(
        lane("L1", "R1", "council", "Distil the answers", "done", 9000, 30),
        lane("L2", "R2", "reviewer", "Review", "done", 14_000, 50),
        lane("L3", "R3", "explorer", TASKS[0].title, "done", 11_000, 41, activity="3 files found"),
        lane(
            "L4",
            "R3",
            "fixer",
            TASKS[1].title,
            "running",
            31_000,
            192,
            activity="edit src/limit.py",
            claimed=("src/limit.py",),
        ),
        lane("L5", "R3", "designer", TASKS[2].title, "running", 42_000, 160, activity="$ npm test"),
        lane(
            "L6",
            "R3",
            "fixer",
            TASKS[3].title,
            "waiting",
            12_000,
            65,
            reason="allow `pip install redis`?",
        ),
        lane(
            "L7", "R3", "fixer", TASKS[4].title, "frozen", 50_000, 301, reason="at its token limit"
        ),
        lane("L8", "R3", "tester", TASKS[5].title, "queued", reason="after L4, L6"),
    ),
    jobs=tuple(
        Job(
            id=f"R3/{t.id}",
            run="R3",
            task=t.id,
            title=t.title,
            needs=t.needs,
            state=state,
            lanes=(f"L{at}",),
        )
        for at, (t, state) in enumerate(
            zip(TASKS, ["done", *["working"] * 4, "pending"], strict=True), 3
        )
    ),
    items=(
        Item(
            id="A1",
            run="R3",
            lane="L6",
            kind="approval",
            text="pip install redis",
            why="It installs a package, which needs the network.",
            choices=("allow", "allow-run", "allow-project", "deny"),
            patterns=("pip install redis",),
            offers_env=True,
        ),
        Item(
            id="A2",
            run="R3",
            lane="L7",
            kind="frozen",
            text="at its token limit",
            choices=("go", "stop"),
        ),
    ),
    health=HEALTH,
)
FAILING = m.Update(
    runs=(
        run("R1", "Migrate the orders table", 90_000, 700, state="stopped", updated=NOW - 30_000),
        run(
            "R2",
            "Fix [/ the list[int] bug [b",
            30_000,
            400,
            lead="L2",
            used=Used(30_000, 99_000, 0, 9, True, 9),
        ),
    ),
    lanes=(
        lane(
            "L1",
            "R1",
            "fixer",
            "Write the migration",
            "stopped",
            20_000,
            200,
            reason="stopped by you",
        ),
        lane(
            "L2",
            "R2",
            "orchestrator",
            "Fix [/ the list[int] bug [b",
            "running",
            0,
            400,
            limits=Limits(),
            used=Used(21_000, 70_000, 0, 7, True, 7),
            warning="rate limited, try 2 in 8 s",
        ),
        lane(
            "L3",
            "R2",
            "fixer",
            "Patch \x1b[31m[/some/path]",
            "failed",
            9000,
            500,
            reason="it ended without a report",
        ),
    ),
    health=replace(
        HEALTH,
        regime="approvals",
        effort="deep",
        cause="other",
        trouble="The disk is full, so no lane can start. Free some space, then press G.",
    ),
)
PATCH = """\
@@ -8,3 +8,6 @@ class Bucket:
     def take(self, now: float) -> bool:
-        return True
+        self.tokens = min(self.size, self.tokens + (now - self.seen) * self.rate)
+        self.seen = now  # 惰性补充，不需要定时器
+        self.tokens -= 1
+        return self.tokens >= 0
     def reset(self) -> None:
"""
OUTCOMES = {
    "R1": Outcome(
        markdown="## Answer\n\nUse **Redis** once there is more than one worker.",
        columns=(
            Column(FLASH, "Keep them in memory: a `dict[str, Bucket]` is enough for one process."),
            Column(PRO, "Redis, with one `INCR` a request.\n\n- survives restarts\n- is shared"),
        ),
    ),
    "R2": Outcome(
        ok=False,
        markdown="## NEEDS_FIXES\n\nThe bucket is sound, but `Vec<T>` and [/x] stay as typed.",
        findings=(
            Finding("major", "src/limit.py", 11, "A refused request still takes a token."),
            Finding("minor", "src/limit.py", 9, "The clock may go backwards."),
        ),
        offers=(Offer("fix", "Send the findings to the author, and review the fix"),),
    ),
}
REPLIES = {
    m.Preferences: m.Looks({}, False, None, False),
    m.Transcript: [
        Entry("1", "user", "Add a token bucket to src/limit.py."),
        Entry("2", "tool", "read src/limit.py"),
        Entry("3", "text", "The bucket refills lazily, so `take` needs no timer."),
        Entry("4", "tool", "edit src/limit.py"),
        Entry("5", "tool", "$ pytest tests/test_limit.py", "6 passed in 0.12s"),
    ],
    m.Brief: "TASK\nAdd the token bucket.",
    m.Result: lambda request: OUTCOMES.get(request.run),
    m.Changes: Diff(
        (
            FileDiff("src/limit.py", "modified", PATCH, 4, 1),
            FileDiff(".env", "modified", secret=True),
        ),
        (FileDiff("notes.txt", "added", "@@ -0,0 +1 @@\n+mine\n", 1),),
    ),
    m.Timeline: [
        m.Span(lane, state, NOW - start, None if end is None else NOW - end)
        for lane, state, start, end in [
            ("L3", "running", 400, 350),
            ("L4", "running", 350, None),
            ("L5", "running", 350, None),
            ("L6", "running", 350, 280),
            ("L6", "waiting", 280, None),
            ("L7", "running", 350, 50),
            ("L7", "frozen", 50, None),
            ("L8", "queued", 400, None),
        ]
    ],
    m.Catalog: m.Choices(
        (m.AgentInfo("bz-fixer", "Bounded implementation", "write", FLASH),),
        (m.WorkflowInfo("debate", "Advocates argue, a judge decides", "The options"),),
        (Model(FLASH, "Flash", Price(0.14, 0.28)), Model(PRO, "Pro", Price(1.74, 3.48))),
        (Model("deepseek/deepseek-lab", "Lab"),),
        ("An earlier task",),
    ),
    m.Preview: Estimate(
        (("bz-general", FLASH), ("bz-general", PRO), ("bz-council", PRO)), 0.52, 150_000, 30
    ),
    m.Plans: [m.SavedPlan(".bu-zhen/plans/rate-limit.md", "Rate limiting", 1, 6, "paused", "R3")],
    m.CheckPlan: Plan(".bu-zhen/plans/rate-limit.md", "Rate limiting", TASKS),
    m.Files: ["src/limit.py", "src/store.py"],
    m.History: BUSY,
    m.Spending: m.Spent(
        {"bz-fixer": used(93_000), "bz-designer": used(42_000)},
        {FLASH: used(120_000), "local/llama": Used(15_000, 40_000, 0, 4, True, 4)},
        {"2027-01-14": used(35_000), "2027-01-15": used(100_000)},
    ),
    m.Undo: m.Undoing(("src/limit.py",), ("L5",)),
    m.Stop: ["L4"],
    m.Start: "R3",
    m.FirstStart: m.Welcome(
        Model(FLASH, "Flash", Price(0.14, 0.28)),
        (
            m.Proposal("deep", "Models", f"{PRO} for deep work ($1.74 in, $3.48 out)", True),
            m.Proposal("test", "Commands", "Run `pytest` without asking", False),
        ),
    ),
    m.Trust: m.Trusted((m.Risk("opencode.json", "runs `node tools/mcp.js`"),), "f1", None),
}
REPLIES[m.Judged] = REPLIES[m.Changes]


class StandIn:
    def __init__(self, snapshot=BUSY, replies=None, version=__version__):
        self.greeting = m.Greeting(version, 1, same_keys=True, busy=False)
        self.replies = {**REPLIES, m.Watch: snapshot, **(replies or {})}
        self.asked = []
        self.news = asyncio.Queue()

    async def connect(self):
        return self

    async def ask(self, request):
        self.asked.append(request)
        reply = self.replies.get(type(request))
        if isinstance(reply, Exception):
            raise reply
        reply = reply(request) if callable(reply) else reply
        return await reply if isinstance(reply, asyncio.Future) else reply

    async def updates(self):
        while update := await self.news.get():
            yield update

    def close(self):
        pass

    def sent(self, kind):
        return [request for request in self.asked if isinstance(request, kind)]

    def cockpit(self, project=Path("/shop-api"), **more):
        return Cockpit(Places(*[project] * 5), self.connect, **more)
