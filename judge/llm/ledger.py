"""Keep track of a run: what its calls cost, and whether it has been halted."""

import asyncio
import math
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace

from judge.config import Price
from judge.llm.calls import Fault, Reply, Usage
from judge.llm.models import Model

_FREE = Price(input=0, output=0)
_TIER_STEP = 1000  # long-context prices start at round thousands of input tokens


class Pricing:
    """One model's prices: those in the config, or else those that genai-prices knows."""

    def __init__(
        self, model: Model, overrides: Mapping[str, Price], *, batch: bool = False
    ) -> None:
        self._model, self._factor = model, 0.5 if batch else 1.0
        self._fixed = overrides.get(str(model)) or overrides.get(model.name)
        self._tiers: dict[int, Price | None] = {}

    def cost(self, usage: Usage) -> float | None:
        """Return the cost of these tokens in US dollars, or None if the price is unknown."""
        price = self._price(usage.input)
        if price is None:
            return None
        read = price.input if price.cache_read is None else price.cache_read
        write = price.input * 1.25 if price.cache_write is None else price.cache_write
        fresh = max(0, usage.input - usage.cache_read - usage.cache_write)
        millionths = fresh * price.input + usage.output * price.output
        millionths += usage.cache_read * read + usage.cache_write * write
        return self._factor * millionths / 1e6

    def most(self, input_tokens: int, output_tokens: int) -> float:
        """Return the highest cost of these tokens, whatever the provider's prompt cache does."""
        return max(
            self.cost(Usage(input=input_tokens, cache_write=written, output=output_tokens)) or 0
            for written in (0, input_tokens)
        )

    def _price(self, input_tokens: int) -> Price | None:
        if self._model.is_local:
            return _FREE
        if self._fixed:
            return self._fixed
        tier = max(1, math.ceil(input_tokens / _TIER_STEP)) * _TIER_STEP
        if tier not in self._tiers:
            self._tiers[tier] = self._look_up(tier)
        return self._tiers[tier]

    def _look_up(self, tokens: int) -> Price | None:
        """Ask genai-prices for the price of a prompt of this length.

        The caller keeps the answer, since a look-up takes as long as the rest of our work on a
        call.
        """
        model, priced_as = self._model, self._model.traits.priced_as
        if not (priced_as or model.base_url):
            return None  # a model's name alone does not say who bills for it
        import genai_prices

        def per_million(**more: int) -> float:
            usage = genai_prices.Usage(input_tokens=tokens, **more)
            if priced_as:
                found = genai_prices.calc_price(usage, model.name, provider_id=priced_as)
            else:
                found = genai_prices.calc_price(usage, model.name, provider_api_url=model.base_url)
            return float(found.total_price * 1_000_000 / tokens)

        try:
            fresh = per_million()
            return Price(
                input=fresh,
                output=round(per_million(output_tokens=tokens) - fresh, 9),
                cache_read=per_million(cache_read_tokens=tokens),
                cache_write=per_million(cache_write_tokens=tokens),
            )
        except LookupError:
            return None


@dataclass
class Account:
    """The calls, tokens and cost of one judge in a run."""

    sent: int = 0
    cached: int = 0
    cached_without_cost: int = 0
    """Cached replies whose cost was not known when they were bought."""
    replayed: int = 0
    replayed_by_subject: int = 0
    rate_limited: int = 0
    unmetered: int = 0
    """Calls that failed with no count of tokens, and may be billed all the same."""
    unmetered_cost: float = 0.0
    """The most that those calls can have cost."""
    tokens: Counter[str] = field(default_factory=Counter)
    cost: float | None = 0.0
    saved_by_reuse: float = 0.0
    saved_by_prompt_cache: float = 0.0
    collected: set[str] = field(default_factory=set)
    """The cache keys of replies that this run fetched from a batch job, and has yet to use."""

    def count_cached(self, key: str, cost: float | None) -> None:
        """Count a reply that needed no call, unless this run has just been charged for it."""
        if key in self.collected:
            self.collected.remove(key)
        else:
            self.cached += 1
            self.cached_without_cost += cost is None
            self.saved_by_reuse += cost or 0

    def charge(self, reply: Reply, pricing: Pricing) -> Reply:
        """Add a reply's tokens and cost, even if it failed, and return it with its cost set."""
        self.sent += 1
        self.rate_limited += reply.fault is Fault.RATE_LIMITED
        usage = reply.usage
        if usage is None:
            price = pricing.cost(Usage(input=1, output=1))
            if reply.fault is None and price != 0:
                # The server answered without reporting its usage, so the cost is unknown.
                self.cost = None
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
    """A run's stop signal. Once it is set, calls in flight may finish and no others are sent."""

    def __init__(self) -> None:
        self.reason: str | None = None
        self.shortfall: str | None = None
        """The reason why some calls were not sent, in a run that went on sending others."""
        self._event = asyncio.Event()
        self._callbacks: list[Callable[[], None]] = []

    def on_set(self, callback: Callable[[], None]) -> None:
        """Have `callback` called when the run is halted."""
        self._callbacks.append(callback)

    def set(self, reason: str) -> None:
        """Halt the run. If it is halted already, the first reason is kept."""
        self.reason = self.reason or reason
        self._event.set()
        for callback in self._callbacks:
            callback()

    async def sleep(self, seconds: float) -> None:
        """Sleep for `seconds`, or until the run is halted."""
        with suppress(TimeoutError):
            await asyncio.wait_for(self._event.wait(), seconds)


def add_costs(*costs: float | None) -> float | None:
    """Add up costs. If any of them is unknown (None), so is the sum."""
    return None if None in costs else sum(filter(None, costs))
