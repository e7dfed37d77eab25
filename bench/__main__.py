"""Runs the jobs that are named, or all of them, and prints a Markdown table."""

import os
import platform
import sys

from bench import lanes, scale, screen

JOBS = {
    job.__name__: job
    for job in (
        *(lanes.lanes, lanes.many, lanes.plan, lanes.sizes, lanes.gate),
        *(screen.latency, screen.stop, screen.start, screen.idle, screen.panes, scale.scale),
    )
}

if wrong := set(sys.argv[1:]) - JOBS.keys():
    sys.exit(f"Unknown job {', '.join(wrong)}. Choices: {', '.join(JOBS)}.")
print(f"{os.cpu_count()} cores, {platform.system()}, Python {platform.python_version()}\n")
print("| What | Ours | Against | Baseline | Ratio | Target | Met |\n|---|--:|---|--:|--:|--:|---|")
for name in sys.argv[1:] or JOBS:
    for row in JOBS[name]():
        ratio = row.ours / row.baseline
        ours, baseline = (
            f"{v:,.0f} {row.unit}" if v >= 100 else f"{v:.3g} {row.unit}"
            for v in (row.ours, row.baseline)
        )
        target, met = (
            (f"{row.target:.2f}", "yes" if ratio <= row.target else "no")
            if row.target
            else ("", "")
        )
        cells = row.what, ours.strip(), row.against, baseline.strip(), f"{ratio:.2f}", target, met
        print(f"| {' | '.join(cells)} |", flush=True)
