"""Three ways in which a provider allows `rate` requests a second.

`wait(now)` gives 0 and counts the request, or gives the seconds until there is room.
A refused request uses up nothing.
"""

from collections import deque


class FixedWindow:
    def __init__(self, rate: int) -> None:
        self._rate, self._second, self._used = rate, 0, 0

    def wait(self, now: float) -> float:
        if int(now) != self._second:
            self._second, self._used = int(now), 0
        if self._used >= self._rate:
            return self._second + 1 - now
        self._used += 1
        return 0


class SlidingWindow:
    def __init__(self, rate: int) -> None:
        self._admitted: deque[float] = deque(maxlen=rate)

    def wait(self, now: float) -> float:
        if len(self._admitted) == self._admitted.maxlen and self._admitted[0] + 1 > now:
            return self._admitted[0] + 1 - now
        self._admitted.append(now)
        return 0


class TokenBucket:
    """Holds one second's worth, and starts full."""

    def __init__(self, rate: int) -> None:
        self._rate, self._tokens, self._at = rate, float(rate), 0.0

    def wait(self, now: float) -> float:
        self._tokens = min(self._rate, self._tokens + (now - self._at) * self._rate)
        self._at = now
        if self._tokens < 1:
            return (1 - self._tokens) / self._rate
        self._tokens -= 1
        return 0


LIMITS = {"fixed window": FixedWindow, "sliding window": SlidingWindow, "token bucket": TokenBucket}
