"""Every workflow, by name."""

from buzhen_tui.engine.runs import Program
from buzhen_tui.workflows import task

WORKFLOWS = {w.name: w for w in (task.WORKFLOW,)}
MORE = ()
SEQUELS: dict[str, Program] = {}
