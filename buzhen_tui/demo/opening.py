"""The task that the demo opens on: six lanes, one approval and one freeze."""

from collections.abc import Callable

from buzhen_tui.demo import sample
from buzhen_tui.demo.scene import THINKING, Beat, Scene, task

TASK = "Add rate limiting to the shop API"
PAGES = 8000  # tokens that each step is said to add, so that the gauges have something to show
FORMATION = [
    task("T1", "explorer", "Find where requests are handled"),
    task(
        "T2",
        "fixer",
        "Add the token bucket",
        "shop/limit.py",
        "tests/test_limit.py",
        verify="python3 -m unittest -q tests.test_limit",
    ),
    task("T3", "designer", "Quota banner", "web/banner.html"),
    task("T4", "fixer", "Settings for the limits", "shop/settings.py"),
    task("T5", "technical-writer", "Document the limits", "docs/limits.md", tokens=3 * PAGES),
    task(
        "T6",
        "tester",
        "Load test",
        "tests/test_load.py",
        needs=["T2", "T4"],
        verify="python3 -m unittest -q tests.test_load",
    ),
]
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
