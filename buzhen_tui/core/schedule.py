"""Which queued lanes may start: slots, one writer a file, and providers that need a rest."""

from collections import Counter
from collections.abc import Iterable, Mapping

from msgspec import Struct

from buzhen_tui.core.models import provider_of
from buzhen_tui.core.patterns import overlap
from buzhen_tui.core.records import Lane, Run, number


class Wait(Struct, frozen=True):
    reason: str
    behind: str | None = None  # the lane that has its file


def admit(
    lanes: Iterable[Lane],
    runs: Mapping[str, Run],
    slots: int,
    widths: Mapping[str, tuple[int, str]],
    barred: Mapping[str, str],
) -> dict[str, Wait | None]:
    """For each lane that is queued and not blocked: None to start it, or why it waits.

    `widths` gives a troubled provider's number of lanes, with the reason. `barred` gives the
    roots in which no new writer may start, with the reason.
    """
    lanes = list(lanes)
    running = [lane for lane in lanes if lane.state == "running"]
    by_run = Counter(lane.run for lane in running)
    by_provider = Counter(provider_of(lane.model) for lane in running)
    owners = [(lane, lane.owned) for lane in lanes if lane.owned]
    taken = len(running)

    def wait(lane: Lane) -> Wait | None:
        run, provider = runs[lane.run], provider_of(lane.model)
        if provider in widths and by_provider[provider] >= widths[provider][0]:
            return Wait(widths[provider][1])
        if lane.mode == "write" and lane.session is None and run.root in barred:
            return Wait(barred[run.root])
        for owner, owned in owners if lane.files and not lane.owned else ():
            same_tree = runs[owner.run].root == run.root
            if same_tree and (pattern := overlap(lane.files, owned)):
                what = "the whole tree" if pattern == "**" else pattern
                return Wait(f"for {what}, after {owner.id}", owner.id)
        if by_run[lane.run] >= run.parallel or taken >= max(slots, run.parallel):
            return Wait("for a free slot")
        return None

    # A lane that was interrupted goes first, then the longest chain, then the oldest.
    queue = [lane for lane in lanes if lane.state == "queued" and not lane.blocked]
    queue.sort(key=lambda lane: (lane.session is None, -lane.priority, number(lane.id)))
    decisions = {}
    for lane in queue:
        decisions[lane.id] = decision = wait(lane)
        if decision is None:
            taken += 1
            by_run[lane.run] += 1
            by_provider[provider_of(lane.model)] += 1
            if lane.files and not lane.owned:
                owners.append((lane, lane.files))
    return decisions
