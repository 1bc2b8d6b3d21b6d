"""Decide when each call may be sent, from a server's speed and its rate limits."""

import asyncio
import heapq
import itertools
import math
from collections import defaultdict, deque
from dataclasses import dataclass
from statistics import fmean
from time import monotonic
from typing import NamedTuple

from judge.llm.calls import Fault, Reply, ReportedLimit
from judge.llm.ledger import Halt

TARGET_SHARE_OF_TIMEOUT = 0.5
QUEUEING_RATIO = 1.5  # in a queue, twice the calls take twice as long
MOST_REMEMBERED = 20
CROWDED_STEP = 0.02
# The count grows slowly, because a queue shows only a whole round of calls later.
CAUTIOUS_STEP = 0.34

SHORTEST_PAUSE = 0.05
# After this long a call is sent anyway, and a 429 can then give the real wait.
LONGEST_HEADER_WAIT = 60.0
# Extra seconds, since calls can reach the server closer together than they were sent.
WINDOW_MARGIN = 0.02
# A window's quota of calls is spread over at least this share of the window.
BURST_SHARE = 0.1
LONGEST_WINDOW = 60.0
SECONDS_BETWEEN_PROBES = 4.0
STRAY_REFUSALS = 30
HISTORY_SECONDS = 200.0
HISTORY_CALLS = 8_000


class Slots:
    """An adaptive limit on calls in flight. It rises as calls succeed, and falls if they queue."""

    def __init__(self, *, most: int, first: int, timeout: float) -> None:
        self._count: float = min(most, first)
        self._most, self._timeout, self._step = most, timeout, 1.0
        # The seconds that the latest calls took, by how many were in flight.
        self._seconds: dict[int, deque[float]] = defaultdict(lambda: deque(maxlen=MOST_REMEMBERED))

    @property
    def count(self) -> int:
        """The number of calls that may be in flight now."""
        return int(self._count)

    def learn(self, in_flight: int, seconds: float, reply: Reply) -> None:
        """Adjust the count after a call that took `seconds`, with `in_flight` calls under way."""
        timed_out = reply.may_be_billed and seconds >= self._timeout * 0.99
        if reply.fault and not (reply.usage or timed_out):
            return  # the server did no work on it
        # A call that timed out would have taken longer still, and twice as long is a guess.
        self._seconds[in_flight].append(seconds * 2 if timed_out else seconds)
        # At this pace, `room` calls could queue and the last still finish well before its timeout.
        room = in_flight * self._timeout * TARGET_SHARE_OF_TIMEOUT / max(seconds, 1e-6)
        if room >= self.count + 1 and not timed_out:
            self._count = min(self._most, self._count + self._step)
        elif self._is_queueing(in_flight):
            self._count = max(1, min(self.count, room))
        elif not timed_out and (in_flight > 1 or room > 1):
            self._count = min(self._most, self._count + min(self._step, CAUTIOUS_STEP))

    def after_overflow(self, *, alone: bool) -> None:
        """Adjust the count after the server's context window overflowed.

        If other calls were in flight, they may share that window, so calls now go one at a time. If
        the call was alone, it was too long by itself, and the count may grow as usual again.
        """
        if alone:
            self._step = 1.0
        else:
            self._count, self._step = 1, CROWDED_STEP

    def _is_queueing(self, in_flight: int) -> bool:
        """Return whether calls take longer than they did with half as many in flight.

        That tells a queue at the server from a model that is simply slow.
        """
        few: list[float] = []
        many: list[float] = []
        for count, seconds in self._seconds.items():
            if count <= in_flight / 2:
                few += seconds
            elif count > in_flight * 0.75:
                many += seconds
        return bool(few) and fmean(many) > fmean(few) * QUEUEING_RATIO


@dataclass(slots=True)
class Ticket:
    """One call's permission to be sent. It must be given back with `Limiter.release`."""

    tokens: int
    sent_at: float = 0.0
    number: int = 0
    in_flight: int = 0
    """How many calls were in flight when it was sent, itself included."""
    tokens_so_far: int = 0
    probe: bool = False
    """Whether it was sent beyond the known quota, to find out if the limit has risen."""
    refused: bool = False


@dataclass(slots=True)
class _Announced:
    """The latest rate-limit header for requests or tokens, as a cumulative total not to exceed."""

    total_allowed: float
    until: float
    reported: ReportedLimit
    as_of: int


class _Waiting(NamedTuple):
    priority: int
    arrival: int
    ticket: Ticket
    halt: Halt
    turn: asyncio.Future[bool]


class Limiter:
    """Paces the calls to one server.

    It keeps to the configured rates and to the server's rate-limit headers. After a 429 it works
    out the server's quota from the calls that were accepted, keeps to that, and now and then sends
    a probe to see whether the quota has risen.
    """

    def __init__(
        self, slots: Slots, requests_per_minute: float | None, tokens_per_minute: float | None
    ) -> None:
        self._seconds_per_request = 60 / (requests_per_minute or math.inf)
        self._seconds_per_token = 60 / (tokens_per_minute or math.inf)
        self._waiting: list[_Waiting] = []
        self._arrivals = itertools.count()
        self._timer: asyncio.TimerHandle | None = None

        self._slots, self._in_flight = slots, 0
        self._totals = {"requests": 0, "tokens": 0}
        self._announced: dict[str, _Announced] = {}
        self._sent: deque[Ticket] = deque()
        self._next_at = self._paused_until = 0.0
        self._refused_at: float | None = None
        self._refusals = self._refusals_in_a_row = 0
        self._window, self._quota = 1.0, 0
        self._probe_at, self._probes, self._probes_in_flight = 0.0, 1, 0

    async def acquire(self, priority: int, tokens: int, halt: Halt) -> Ticket | None:
        """Wait for a call's turn, and return its ticket, or None if its run halts first."""
        if halt.reason:
            return None
        ticket = Ticket(tokens)
        turn: asyncio.Future[bool] = asyncio.get_running_loop().create_future()
        heapq.heappush(self._waiting, _Waiting(priority, next(self._arrivals), ticket, halt, turn))
        self._admit()
        try:
            return ticket if await turn else None
        except asyncio.CancelledError:
            if not turn.cancelled() and turn.result():  # admitted in the same moment
                self.release(ticket, None)
            raise

    def release(self, ticket: Ticket, reply: Reply | None) -> None:
        """Return a ticket, and adjust the limits from the call's reply, if it got one."""
        now = monotonic()
        self._in_flight -= 1
        self._probes_in_flight -= ticket.probe
        if reply is not None:
            self._read_headers(ticket, reply, now)
            self._slots.learn(ticket.in_flight, now - ticket.sent_at, reply)
            if reply.crowded:
                self._slots.after_overflow(alone=self.was_alone(ticket))
            if reply.fault is Fault.RATE_LIMITED:
                self._slow_down(ticket, reply.retry_after, now)
            elif reply.fault is None:
                self._refusals_in_a_row = 0
                if ticket.probe and self._refused_at is None:
                    self._quota, self._probes = self._quota + 1, self._probes + 1
        # Wait two turns of the loop, so that the calls which waited for this one can queue first.
        loop = asyncio.get_running_loop()
        loop.call_soon(loop.call_soon, self._admit)

    def was_alone(self, ticket: Ticket) -> bool:
        """Return whether no other call has been in flight since this one was sent."""
        return ticket.in_flight == 1 and ticket.number == self._totals["requests"]

    def dismiss(self, halt: Halt) -> None:
        """Cancel the waiting calls of a run that has halted. Other runs keep their places."""
        for waiting in self._waiting:
            if waiting.halt is halt and not waiting.turn.done():
                waiting.turn.set_result(False)
        self._admit()

    def _read_headers(self, ticket: Ticket, reply: Reply, now: float) -> None:
        used = {"requests": ticket.number, "tokens": ticket.tokens_so_far}
        for kind, reported in reply.reported_limits.items():
            if kind not in self._announced or self._announced[kind].as_of < ticket.number:
                until = now + min(reported.reset_seconds, LONGEST_HEADER_WAIT)
                total = used[kind] + reported.remaining
                self._announced[kind] = _Announced(total, until, reported, ticket.number)

    def _slow_down(self, ticket: Ticket, retry_after: float | None, now: float) -> None:
        """Pause after a 429, and note what it shows about the length of the server's window."""
        ticket.refused = True
        self._refusals_in_a_row += now >= self._paused_until
        if retry_after is None:
            retry_after = min(2.0 ** (self._refusals_in_a_row - 1), 30.0)
        self._paused_until = max(self._paused_until, now + max(retry_after, SHORTEST_PAUSE))
        self._refusals += 1
        if not retry_after and self._refusals < STRAY_REFUSALS:
            return  # "retry at once" is not a rate limit, unless it keeps recurring
        window = retry_after
        if retry_after > 2 and not self._quota and self._sent:
            # The server's wait covers only the rest of the window, so add the part that has passed.
            window += ticket.sent_at - self._sent[0].sent_at
        self._window = max(self._window, min(window, LONGEST_WINDOW))
        self._refused_at = self._refused_at or ticket.sent_at

    def _learn_quota(self, refused_at: float, now: float) -> None:
        """Take the number of calls that were accepted in the window before a 429 as the quota.

        This is done after the pause, when every refusal from before it has come back.
        """
        self._refused_at = None
        self._sent = deque(ticket for ticket in self._sent if not ticket.refused)
        if accepted := sum(ticket.sent_at > refused_at - self._window for ticket in self._sent):
            self._quota = max(accepted, self._quota // 2)
            self._probe_at, self._probes = now + SECONDS_BETWEEN_PROBES, 1

    def _admit(self) -> None:
        """Let through the waiting calls that may go now, and set a timer for the next one."""
        if self._timer:
            self._timer.cancel()
            self._timer = None
        while self._waiting and self._in_flight < self._slots.count:
            _, _, ticket, _, turn = self._waiting[0]
            now = monotonic()
            if not turn.done() and (ready := self._ready_at(ticket, now)) > now:
                self._timer = asyncio.get_running_loop().call_later(ready - now, self._admit)
                return
            heapq.heappop(self._waiting)
            if not turn.done():
                self._record(ticket, now)
                turn.set_result(True)

    def _ready_at(self, ticket: Ticket, now: float) -> float:
        """Return the earliest time at which this call may be sent."""
        if now < self._paused_until:
            return self._paused_until
        if self._refused_at is not None:
            self._learn_quota(self._refused_at, now)
        ready = self._next_at
        for kind, need in (("requests", 1), ("tokens", ticket.tokens)):
            header = self._announced.get(kind)
            if header and self._totals[kind] + need > header.total_allowed:
                if now >= header.until:
                    header.total_allowed = self._totals[kind] + max(need, header.reported.limit)
                    header.until = now + min(header.reported.reset_seconds, LONGEST_HEADER_WAIT)
                else:
                    ready = max(ready, header.until)
        ticket.probe = False
        if self._quota and len(self._sent) >= self._quota:
            freed_at = self._sent[-self._quota].sent_at + self._window + WINDOW_MARGIN
            ticket.probe = now < freed_at and self._may_probe(now)
            ready = ready if ticket.probe else max(ready, freed_at)
        return ready

    def _may_probe(self, now: float) -> bool:
        just_sent = now - self._sent[-1].sent_at < self._window * BURST_SHARE * 2
        due = now >= self._probe_at and (just_sent or self._probes > 1)
        return due and self._probes_in_flight < self._probes

    def _record(self, ticket: Ticket, now: float) -> None:
        self._in_flight += 1
        self._probes_in_flight += ticket.probe
        self._totals["requests"] += 1
        self._totals["tokens"] += ticket.tokens
        ticket.sent_at, ticket.in_flight = now, self._in_flight
        ticket.number, ticket.tokens_so_far = self._totals["requests"], self._totals["tokens"]
        self._sent.append(ticket)
        while self._sent[0].sent_at < now - HISTORY_SECONDS or len(self._sent) > HISTORY_CALLS:
            self._sent.popleft()
        gap = max(self._seconds_per_request, self._seconds_per_token * ticket.tokens)
        if self._quota:
            gap = max(gap, self._window * BURST_SHARE / self._quota)
        # Timers fire late. Catching up by as much as 5 ms keeps a fast pace on target.
        self._next_at = max(self._next_at, now - 0.005) + gap
