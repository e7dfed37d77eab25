"""Pages to read: the keys, and the spending. Run as a module, it prints docs/keys.md."""

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from buzhen_tui.api.messages import Spent
from buzhen_tui.cockpit.actions import GROUPS, Keymap
from buzhen_tui.cockpit.paint import INKS, bar, block, fit, joined, line, role
from buzhen_tui.core import words
from buzhen_tui.core.records import Used

_SIGNS = (
    "31k/50k is used and limit; /run is a share of the run's limit. "
    "! marks 80% of a limit, and ~ an estimate."
)
_DAYS = 14
_REMAPPING = """# Keys

<!-- Made by `python -m buzhen_tui.cockpit.pages > docs/keys.md`. -->

To change a key, name its action under `keys` in `config.yaml`. Commas separate several keys.
A key that you give to one action is taken from the action that had it.

```yaml
keys:
  new: a,ctrl+n
  stop_all: X
```
"""


def keys(keymap: Keymap, columns: int) -> RenderableType:
    stacks: list[list[Text]] = [[] for _ in range(columns)]
    for title, actions in GROUPS.items():
        rows = [line((title, "bold"))]
        for action in actions:
            said = " ".join(keymap.every(action.name)[:2]) or keymap.first(action.name)
            rows.append(line(" ", fit((said, "lively.bold"), 13), action.help))
        min(stacks, key=len).extend([*rows, line()])
    table = Table.grid(padding=(0, 2), expand=True)
    table.add_row(*(Text("\n").join(stack) for stack in stacks))
    states = [(f"{sign} {state}", INKS[state]) for state, sign in words.GLYPHS.items()]
    return Group(table, Text("\n").join([joined([*states], "  "), block(_SIGNS, "muted")]))


def reference() -> str:
    keymap, parts = Keymap({}), [_REMAPPING]
    for title, actions in GROUPS.items():
        rows = [f"## {title}\n", "| Key | Action | What it does |", "|---|---|---|"]
        for action in actions:
            said = " ".join(f"`{key}`" for key in keymap.every(action.name)) or "palette only"
            rows.append(f"| {said} | `{action.name}` | {action.help} |")
        parts.append("\n".join(rows) + "\n")
    return "\n".join(parts)


def spending(spent: Spent) -> RenderableType:
    if not spent.agent:
        return block("Nothing has been spent in this project yet.", "muted")
    table = Table.grid(padding=(0, 2))
    for justify in ("left", "left", "right", "right", "right", "right"):
        table.add_column(justify=justify, no_wrap=True)
    groups = {
        "By agent": _largest_first({role(name): used for name, used in spent.agent.items()}),
        "By model": _largest_first(spent.model),
        "By day": sorted(spent.day.items(), reverse=True)[:_DAYS],
    }
    for title, rows in groups.items():
        if table.rows:
            table.add_row()
        names = (line((name, "muted")) for name in ("", "tokens", "billed", "requests", "cost"))
        table.add_row(line((title, "bold")), *names)
        most = max((used.tokens for _, used in rows), default=0) or 1
        for name, used in rows:
            tokens = f"{'~' * used.estimated}{words.count(used.tokens)}"
            figures = tokens, words.count(used.billed), str(used.steps), words.cost(used)
            table.add_row(line(name), bar(used.tokens / most, 10, "lively"), *map(line, figures))
    return table


def _largest_first(amounts: dict[str, Used]) -> list[tuple[str, Used]]:
    return sorted(amounts.items(), key=lambda entry: -entry[1].tokens)


if __name__ == "__main__":
    print(reference(), end="")
