"""What a run has sent, reused and spent, and why it stopped if it did."""

import asyncio
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace

from judge.llm.calls import Fault, Reply, Usage
from judge.llm.prices import Pricing


@dataclass
class Account:
    """One judge's share of a run."""

    sent: int = 0
    cached: int = 0
    replayed: int = 0
    replayed_by_subject: int = 0
    rate_limited: int = 0
    unmetered: int = 0
    """Calls that failed with no count of tokens, and may be billed all the same."""
    unmetered_cost: float = 0.0
    """At the most."""
    tokens: Counter[str] = field(default_factory=Counter)
    cost: float | None = 0.0
    saved_by_reuse: float = 0.0
    saved_by_prompt_cache: float = 0.0

    def charge(self, reply: Reply, pricing: Pricing) -> Reply:
        """Count a reply, whether or not it is of any use, and return it with its cost."""
        self.sent += 1
        self.rate_limited += reply.fault is Fault.RATE_LIMITED
        usage = reply.usage
        if usage is None:
            price = pricing.cost(Usage(input=1, output=1))
            if reply.fault is None and price != 0:
                self.cost = None  # answered, and the server did not say at what length
            elif reply.may_be_billed and price is None:
                self.cost = None
            return reply
        self.tokens.update(vars(usage))
        cost = pricing.cost(usage)
        self.cost = None if cost is None or self.cost is None else self.cost + cost
        if cost is not None and (usage.cache_read or usage.cache_write):
            uncached = pricing.cost(Usage(input=usage.input, output=usage.output)) or 0
            self.saved_by_prompt_cache += uncached - cost
        return replace(reply, cost=cost)


class Halt:
    """Once set, no further call of a run goes out; those in flight are paid for and may finish."""

    def __init__(self) -> None:
        self.reason: str | None = None
        self.shortfall: str | None = None
        """Why some calls were not sent, though others could still go."""
        self._event = asyncio.Event()
        self._callbacks: list[Callable[[], None]] = []

    def on_set(self, callback: Callable[[], None]) -> None:
        self._callbacks.append(callback)

    def set(self, reason: str) -> None:
        self.reason = self.reason or reason
        self._event.set()
        for callback in self._callbacks:
            callback()

    async def sleep(self, seconds: float) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._event.wait(), seconds)


def add_costs(*costs: float | None) -> float | None:
    """An unknown cost makes the sum unknown, never smaller."""
    return None if None in costs else sum(filter(None, costs))
