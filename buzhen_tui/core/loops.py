"""Notices a lane that goes round in circles."""

from collections import deque
from dataclasses import dataclass

LONGEST_CYCLE = 4


@dataclass
class Seen:
    """One tool call. The fields are digests, so a large input costs no memory."""

    call: int
    result: int | None = None


class Loops:
    def __init__(self) -> None:
        self._seen: deque[Seen] = deque(maxlen=2 * LONGEST_CYCLE)

    def period(self, call: int) -> int | None:
        """The length of the cycle whose third round this call would begin."""
        seen = list(self._seen)
        if [earlier.call for earlier in seen[-2:]] == [call, call]:
            return 1
        for length in range(2, min(LONGEST_CYCLE, len(seen) // 2) + 1):
            last = seen[-length:]
            finished = all(earlier.result is not None for earlier in last)
            if finished and last[0].call == call and last == seen[-2 * length : -length]:
                return length
        return None

    def add(self, call: int) -> Seen:
        self._seen.append(seen := Seen(call))
        return seen

    def forget(self) -> None:
        self._seen.clear()
