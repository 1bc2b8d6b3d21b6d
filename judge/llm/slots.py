"""How many calls to have in flight: more with each answer, fewer if they only wait in a queue."""

from judge.llm.calls import Reply

TARGET_SHARE_OF_TIMEOUT = 0.5
QUEUEING_RATIO = 1.4  # in a queue, twice the calls take twice as long
MOST_REMEMBERED = 20


class Slots:
    def __init__(self, *, most: int, first: int, timeout: float) -> None:
        self.count = min(most, first)
        self._most, self._timeout = most, timeout
        # The mean seconds of a call, and of how many, by the bit length of the calls in flight.
        self._means: dict[int, tuple[float, int]] = {}

    def learn(self, in_flight: int, seconds: float, reply: Reply) -> None:
        timed_out = reply.may_be_billed and seconds >= self._timeout * 0.99
        if reply.fault and not (reply.usage or timed_out):
            return  # the server did no work on it
        level = in_flight.bit_length()
        mean, samples = self._means.get(level, (0.0, 0))
        samples = min(samples + 1, MOST_REMEMBERED)
        mean += (seconds - mean) / samples
        self._means[level] = mean, samples
        # So many could queue at this pace, and the last still be answered well in time.
        room = in_flight * self._timeout * TARGET_SHARE_OF_TIMEOUT / max(seconds, 1e-6)
        if room >= self.count + 1 and not timed_out:
            self.count = min(self._most, self.count + 1)
            return
        with_fewer = [self._means[lower][0] for lower in sorted(self._means) if lower < level]
        if timed_out:
            queueing = bool(with_fewer) and seconds > min(with_fewer) * QUEUEING_RATIO
        else:
            queueing = bool(with_fewer) and mean > with_fewer[-1] * QUEUEING_RATIO
        if queueing:
            self.count = max(1, min(self.count, int(room)))
        elif not timed_out and (with_fewer or room > self.count):  # slow, however few there are
            self.count = min(self._most, self.count + 1)
