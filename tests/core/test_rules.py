import itertools

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from buzhen_tui.core import graph, ledger, patterns, schedule, states, words
from buzhen_tui.core.graph import Task
from buzhen_tui.core.ledger import Usage
from buzhen_tui.core.loops import Loops
from buzhen_tui.core.models import Price
from buzhen_tui.core.records import Lane, Ledger, Limits, Run, Used

seeded = settings(derandomize=True, max_examples=150, deadline=None)
PRICE = Price(1, 4, 0.1)
some = st.integers(0, 5000)


def lane(n, **fields):
    return Lane(id=f"L{n}", run="R1", agent="a", model="p/m", title="t", mode="write", **fields)


def run(**fields):
    return Run(id="R1", workflow="task", title="t", root="/", started=0, updated=0, **fields)


@seeded
@given(st.lists(st.tuples(st.integers(1, 5000), some, some, st.floats(0, 1), some), max_size=12))
def test_each_token_counts_once_whatever_is_cached_or_estimated(steps):
    account, prompt, once, billed = Ledger(), 0, 0, 0
    for new, output, reasoning, cached_share, streamed in steps:
        prompt += new
        cached = int(prompt * cached_share)
        account = ledger.stream(ledger.begin(account, 4 * prompt, new, PRICE), streamed, PRICE)
        assert ledger.used(account).tokens >= once
        usage = Usage(prompt - cached, output, reasoning, cached // 2, cached - cached // 2)
        account, _ = ledger.settle(account, usage, PRICE)
        once, billed = once + new + output + reasoning, billed + prompt + output + reasoning
        prompt += output
    assert ledger.used(account) == Used(once, billed, 0, len(steps))


@seeded
@given(st.lists(st.integers(0, 50), max_size=30))
def test_an_estimate_does_not_depend_on_how_the_stream_was_cut_up(pieces):
    whole = parts = ledger.begin(Ledger(), 4000, 4000, None)
    for piece in pieces:
        parts = ledger.stream(parts, piece, None)
    assert parts == ledger.stream(whole, sum(pieces), None)
    kept = ledger.settle(parts, None, None)[0].settled
    assert (kept.tokens, kept.estimated, kept.unpriced) == (1000 + -(-sum(pieces) // 4), True, 1)


def test_a_compaction_counts_its_output_and_a_smaller_prompt_counts_nothing():
    account = ledger.settle(Ledger(), Usage(9000, 100), PRICE)[0]
    account, share = ledger.settle(account, Usage(9500, 300), PRICE, compaction=True)
    assert (share.tokens, share.billed) == (300, 9800)
    assert ledger.settle(account, Usage(1000, 10), PRICE)[1].tokens == 10


@seeded
@given(st.integers(1, 9000), some, some)
def test_a_request_passes_only_if_it_fits_with_the_margin(limit, spent, new):
    if ledger.blocks(Limits(tokens=limit), Used(spent), 0, Used(new)) is None:
        assert spent < limit and spent + new * 1.1 <= limit
    else:
        assert spent + new * 1.1 >= limit


NAMES = ["a", "b", "a/x.py", "a/y.js", "A/X.PY", "b/x.py", "a/b/x.py"]
GLOBS = [*NAMES, "**", "a/**", "*/x.py", "**/*.py", "a/*.js", "a/x.*", "{a,b}/x.py", "a/[xy].py"]


def test_patterns_that_share_a_file_overlap():
    for first, second in itertools.product(GLOBS, repeat=2):
        if any(patterns.matches(n, [first]) and patterns.matches(n, [second]) for n in NAMES):
            assert patterns.overlap([first], [second]), (first, second)
    assert not patterns.overlap(["a/*.py", "b"], ["a/*.js", "bb/**"])
    assert patterns.matches("app/[id]/page.tsx", ["app/[id]/page.tsx"])


@seeded
@given(
    st.lists(
        st.tuples(st.lists(st.sampled_from(GLOBS), max_size=2), st.integers(0, 3)), max_size=14
    ),
    st.integers(1, 5),
    st.randoms(),
)
def test_the_scheduler_fills_its_slots_never_doubles_a_writer_and_starves_nobody(tasks, slots, rng):
    lanes = {f"L{n}": lane(n, files=tuple(f), priority=p) for n, (f, p) in enumerate(tasks)}
    while lanes:
        decisions = schedule.admit(lanes.values(), {"R1": run(parallel=slots)}, slots, {}, {})
        for name in (name for name, wait in decisions.items() if wait is None):
            change = {"state": "running", "owned": lanes[name].files}
            lanes[name] = states.reduce(lanes[name], change, 0)
        running = [x for x in lanes.values() if x.state == "running"]
        assert 1 <= len(running) <= slots
        for a, b in itertools.combinations(running, 2):
            assert not any(
                patterns.matches(n, a.files) and patterns.matches(n, b.files) for n in NAMES
            )
        assert len(running) == slots or all(w is None or w.behind for w in decisions.values())
        del lanes[rng.choice(running).id]


def test_the_longest_chain_goes_first_and_a_resting_provider_gets_no_lane():
    lanes, runs = [lane(1), lane(2, priority=5)], {"R1": run(parallel=1)}
    assert [i for i, w in schedule.admit(lanes, runs, 1, {}, {}).items() if w is None] == ["L2"]
    assert {w.reason for w in schedule.admit(lanes, runs, 1, {"p": (0, "rest")}, {}).values()} == {
        "rest"
    }


@seeded
@given(st.lists(st.sets(st.integers(0, 11)), max_size=12), st.randoms())
def test_a_graph_is_ordered_by_its_needs(needs, rng):
    tasks = [
        Task(str(n), "t", needs=tuple(str(m) for m in of if m < n)) for n, of in enumerate(needs)
    ]
    assert graph.ordered(tasks) == tasks
    rng.shuffle(tasks)
    order, lengths = [task.id for task in graph.ordered(tasks)], graph.chain_lengths(tasks)
    for task in tasks:
        assert all(order.index(n) < order.index(task.id) for n in task.needs)
        assert all(lengths[n] > lengths[task.id] for n in task.needs)


@pytest.mark.parametrize(
    ("calls", "results", "period"),
    [
        ("aaa", "12", 1),
        ("ababa", "1212", 2),
        ("ababa", "1213", None),
        ("abcabca", "123123", 3),
        ("abacad", "12121", None),
    ],
)
def test_loops(calls, results, period):
    loops = Loops()
    for call, result in zip(calls, results, strict=False):
        assert loops.period(ord(call)) is None
        loops.add(ord(call)).result = ord(result)
    assert loops.period(ord(calls[-1])) == period


def test_only_running_counts_time_and_a_wrong_move_is_named():
    moved = lane(1)
    for now, state in (
        (10, "running"),
        (13, "waiting"),
        (50, "queued"),
        (60, "running"),
        (62, "done"),
    ):
        moved = states.reduce(moved, {"state": state, "reason": "why"}, now)
    assert moved.clock.read(999) == 5
    with pytest.raises(states.IllegalMove, match="L1 cannot go from done to running"):
        states.reduce(moved, {"state": "running"}, 0)
    with pytest.raises(states.IllegalMove, match="without a reason"):
        states.reduce(lane(1), {"state": "frozen"}, 0)


def test_a_runs_state_is_the_first_that_applies():
    holds = [("stopped", "s"), ("frozen", "f"), ("waiting", "w")]
    found = [
        states.run_state(run(verdict="done"), holds[:n], progressing=False)[0] for n in range(4)
    ]
    assert found == ["done", "stopped", "frozen", "waiting"]
    assert states.run_state(run(), holds, progressing=True)[0] == "running"


@seeded
@given(st.text(st.sampled_from("a[]/m3;\x1b\x07\x9b\r\u202e红")))
def test_outside_text_keeps_no_control_character(text):
    assert not set(words.plain(text) + words.visible(text)) & set("\x1b\x07\x9b\r\u202e")
