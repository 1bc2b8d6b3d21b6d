"""Go through a plan without sending: offline, for a dry run, or to gather a batch job."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from judge.engine.plan import Outcome, Pass, Plan
from judge.llm.calls import Call, Fault, Reply, Sender, Usage
from judge.llm.ledger import Halt
from judge.llm.models import Model
from judge.llm.prices import Tariff

WORKERS = 2  # one reads files while the other works
SHORTEST_CACHED_PREFIX = 1_024

PENDING = Reply(fault=Fault.PENDING, detail="Not sent yet.")


async def run_unsent(plan: Plan, senders: Mapping[Model, Sender]) -> Outcome:
    return await Pass(plan, senders, plan.new_accounts(), Halt()).run(WORKERS)


class Offline:
    async def send(self, call: Call) -> Reply:
        detail = "Not in the replay or the cache. Run without --offline; --record keeps the reply."
        return Reply(fault=Fault.UNSENT, detail=detail)


@dataclass
class Forecast:
    calls: int = 0
    input_tokens: int = 0
    fresh_tokens: int = 0
    """Input that no prompt cache will hold."""
    output_tokens: int = 0
    live_cost: float | None = 0.0
    batch_cost: float | None = 0.0


@dataclass
class Forecaster:
    """Adds up what the calls would use: those that are certain, and at the most."""

    model: Model
    tariff: Tariff
    output_tokens: int
    least: Forecast = field(default_factory=Forecast)
    most: Forecast = field(default_factory=Forecast)
    _seen: set[str] = field(default_factory=set)

    async def send(self, call: Call) -> Reply:
        if call.id in self._seen:
            return PENDING
        prefix = call.request.prefix
        warm = prefix.digest in self._seen
        self._seen |= {call.id, prefix.digest}
        tokens, output = call.estimated_tokens, self.output_tokens * call.request.answers
        cached = prefix.estimated_tokens if self._has_prompt_cache(prefix.estimated_tokens) else 0
        read, written = (cached, 0) if warm else (0, cached)
        live = self.tariff.cost(
            Usage(input=tokens, cache_read=read, cache_write=written, output=output)
        )
        uncached = self.tariff.cost(Usage(input=tokens, output=output))
        for total in (self.most,) if call.request.contingent else (self.least, self.most):
            total.calls += 1
            total.input_tokens += tokens
            total.fresh_tokens += tokens - read
            total.output_tokens += output
            total.live_cost = add_costs(total.live_cost, live)
            total.batch_cost = add_costs(total.batch_cost, uncached and uncached / 2)
        return PENDING

    def _has_prompt_cache(self, tokens: int) -> bool:
        if self.model.provider == "compatible":
            return False
        return self.model.is_local or tokens >= SHORTEST_CACHED_PREFIX


def add_costs(*costs: float | None) -> float | None:
    """An unknown cost makes the sum unknown, never smaller."""
    return None if None in costs else sum(filter(None, costs))
