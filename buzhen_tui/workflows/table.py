"""Every workflow by name, and what their offers do."""

from buzhen_tui.engine.runs import Program
from buzhen_tui.workflows import (
    codemap,
    council,
    debate,
    debug,
    deepwork,
    design,
    execute,
    plan,
    reflect,
    research,
    review,
    task,
    verify,
)

_WITH_A_KEY = (task, plan, execute, review, council)
_UNDER_W = (debate, design, debug, deepwork, research, verify, codemap, reflect)
WORKFLOWS = {module.WORKFLOW.name: module.WORKFLOW for module in (*_WITH_A_KEY, *_UNDER_W)}
MORE: tuple[str, ...] = tuple(module.WORKFLOW.name for module in _UNDER_W)
SEQUELS: dict[str, Program] = {
    "fix": review.fix,
    "restore": execute.restore,
    "pointer": codemap.pointer,
}
