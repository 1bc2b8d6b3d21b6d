"""Keep spending under a cap, by reserving each call's worst-case cost while it is in flight."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from judge.core.text import byte_size
from judge.llm.calls import Call
from judge.llm.ledger import Pricing

MOST_TOKENS_PER_IMAGE = 6_000  # at the longest side that we send, with its caption
FRAMING_TOKENS = 300  # message markers, and what a provider adds to enforce a schema


def worst_case(call: Call, pricing: Pricing, prefix_tokens: int | None = None) -> float:
    """Return the most that a call can cost.

    Each byte is counted as a token, since no token is shorter. `prefix_tokens` is the provider's
    own count from an earlier reply, which is closer.
    """
    request = call.request
    if prefix_tokens is None:
        prefix_tokens = request.prefix.size + len(request.schema.text) + FRAMING_TOKENS
        prefix_tokens += MOST_TOKENS_PER_IMAGE * len(request.prefix.shown_images)
    return pricing.most(prefix_tokens + byte_size(call.question), call.max_tokens)


def cap_reached(cap: float) -> str:
    """Return the message that says that the cost cap was reached."""
    return f"The cost cap of ${cap:g} was reached. Run again to go on, or raise --max-cost."


def cap_for(cost: float) -> str:
    """Return the first whole number of cents above a cost, as a value for --max-cost."""
    return f"{(int(round(cost * 100, 6)) + 1) / 100:.2f}"


class Budget:
    """A cost cap in US dollars, with the amounts spent and reserved so far."""

    def __init__(self, cap: float) -> None:
        self.cap = cap
        self._spent = 0.0
        self._reserved: list[float] = []
        self._promised: list[float] = []
        self._changed = asyncio.Event()
        self._entrance = asyncio.Lock()

    @property
    def left(self) -> float:
        """The amount that is neither spent nor reserved."""
        return self.cap - self._spent - sum(self._reserved)

    @asynccontextmanager
    async def room_for(self, likely_cost: float) -> AsyncIterator[None]:
        """Wait until the budget is likely to cover this submission and those already started."""
        async with self._entrance:
            while self._promised and sum(self._promised) + likely_cost > self.left:
                await self._changed.wait()
            self._promised.append(likely_cost)
        try:
            yield
        finally:
            self._promised.remove(likely_cost)
            self._announce()

    async def reserve(self, amount: float) -> bool:
        """Reserve an amount, and return whether there was enough left.

        If there is too little, first wait for the calls in flight, which usually cost far less than
        was reserved for them.
        """
        while self._reserved and amount > self.left:
            await self._changed.wait()
        if amount > self.left:
            return False
        self._reserved.append(amount)
        return True

    def settle(self, reserved: float, cost: float) -> None:
        """Replace a reserved amount with what the call really cost."""
        self._reserved.remove(reserved)
        self._spent += cost
        self._announce()

    def _announce(self) -> None:
        self._changed.set()  # wakes the tasks that are waiting now
        self._changed.clear()
