"""Questions about the past, answered from the journal without loading it."""

import json

from buzhen_tui.core.records import State, Used, number
from buzhen_tui.engine.journal import Journal

GROUPS = {"agent": "agent", "model": "model", "day": "date(at, 'unixepoch', 'localtime')"}
_SEARCH = """SELECT id FROM records AS r WHERE kind = 'Run' AND n < ?1 AND NOT EXISTS (
    SELECT 1 FROM json_each(?3) AS word WHERE NOT (
        EXISTS (SELECT 1 FROM memos WHERE run = r.id AND instr(lower(value), word.value)
                AND (key IN ('branches', 'outcome') OR key LIKE 'answer:%'))
        OR EXISTS (SELECT 1 FROM records WHERE run = r.id AND instr(lower(
            json_extract(CAST(body AS TEXT), '$.title') || ' ' || id), word.value))))
    ORDER BY n DESC LIMIT ?2"""


def runs(
    journal: Journal, most: int | None, words: str = "", before: str | None = None
) -> list[str]:
    """Newest first: those with each of the words in a prompt, a title or a result."""
    below = number(before) if before else 2**62
    found = journal.query(_SEARCH, below, most or -1, json.dumps(words.lower().split()))
    return [run for (run,) in found]


def moves(journal: Journal, run: str) -> list[tuple[str, State, float, float | None]]:
    """Each state that a lane was in, with its start and its end."""
    query = """SELECT id, state, at, lead(at) OVER (PARTITION BY id ORDER BY seq) FROM events
        WHERE run = ? AND state NOT NULL ORDER BY seq"""
    return journal.query(query, run)


def spending(journal: Journal, group: str) -> dict[str, Used]:
    sums = "sum(tokens), sum(billed), sum(cost), sum(steps), max(estimated), sum(unpriced)"
    query = f"SELECT {GROUPS[group]}, {sums} FROM spending GROUP BY 1 HAVING sum(steps)"
    return {
        key: Used(tokens, billed, cost, steps, bool(estimated), unpriced)
        for key, tokens, billed, cost, steps, estimated, unpriced in journal.query(query)
    }


def prompts(journal: Journal) -> tuple[str, ...]:
    """The user's latest tasks, newest first."""
    query = """SELECT json_extract(json_extract(value, '$[0].text'), '$.text') FROM records
        JOIN memos ON memos.run = id AND key = 'branches' WHERE kind = 'Run'
        AND json_extract(value, '$[0].program') = 'task' ORDER BY n DESC LIMIT 50"""
    return tuple(dict.fromkeys(text for (text,) in journal.query(query)))
