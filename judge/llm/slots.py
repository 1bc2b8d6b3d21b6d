"""How many calls to have in flight: more with each answer, fewer if they only wait in a queue."""

from collections import defaultdict, deque
from statistics import fmean

from judge.llm.calls import Reply

TARGET_SHARE_OF_TIMEOUT = 0.5
QUEUEING_RATIO = 1.5  # in a queue, twice the calls take twice as long
MOST_REMEMBERED = 20
CROWDED_STEP = 0.02
CAUTIOUS_STEP = 0.34  # a queue shows only a whole round of calls later


class Slots:
    def __init__(self, *, most: int, first: int, timeout: float) -> None:
        self._count: float = min(most, first)
        self._most, self._timeout, self._step = most, timeout, 1.0
        # The seconds that the latest calls took, by how many were in flight.
        self._seconds: dict[int, deque[float]] = defaultdict(lambda: deque(maxlen=MOST_REMEMBERED))

    @property
    def count(self) -> int:
        return int(self._count)

    def learn(self, in_flight: int, seconds: float, reply: Reply) -> None:
        timed_out = reply.may_be_billed and seconds >= self._timeout * 0.99
        if reply.fault and not (reply.usage or timed_out):
            return  # the server did no work on it
        self._seconds[in_flight].append(
            seconds * 2 if timed_out else seconds
        )  # a guess, if cut short
        # So many could queue at this pace, and the last still be answered well in time.
        room = in_flight * self._timeout * TARGET_SHARE_OF_TIMEOUT / max(seconds, 1e-6)
        if room >= self.count + 1 and not timed_out:
            self._count = min(self._most, self._count + self._step)
        elif self._is_queueing(in_flight):
            self._count = max(1, min(self.count, room))
        elif not timed_out and (in_flight > 1 or room > 1):
            self._count = min(self._most, self._count + min(self._step, CAUTIOUS_STEP))

    def after_overflow(self, *, alone: bool) -> None:
        """Calls that share a window go one at a time. If one overflows alone, it was the cause."""
        if alone:
            self._step = 1.0
        else:
            self._count, self._step = 1, CROWDED_STEP

    def _is_queueing(self, in_flight: int) -> bool:
        """Calls take longer than they did with half as many. A model may just be slow."""
        few: list[float] = []
        many: list[float] = []
        for count, seconds in self._seconds.items():
            if count <= in_flight / 2:
                few += seconds
            elif count > in_flight * 0.75:
                many += seconds
        return bool(few) and fmean(many) > fmean(few) * QUEUEING_RATIO
