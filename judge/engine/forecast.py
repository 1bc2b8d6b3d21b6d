"""What a run would send, and what that would cost."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from judge.core.submission import Submission
from judge.engine.dry_run import PENDING, dry_run
from judge.engine.grading_run import Outcome, Sink
from judge.engine.setup import Setup
from judge.llm.calls import Call, Reply, Usage
from judge.llm.ledger import add_costs
from judge.llm.models import Model
from judge.llm.prices import Pricing

# The default embedded model on two slow cores; see docs/judges.md.
LOCAL_TOKENS_READ_PER_SECOND = 20
LOCAL_SECONDS_PER_REPLY = 9


@dataclass
class Forecast:
    calls: int = 0
    input_tokens: int = 0
    fresh_tokens: int = 0
    """Input that no prompt cache will hold."""
    output_tokens: int = 0
    live_cost: float | None = 0.0
    batch_cost: float | None = 0.0

    def add(self, other: "Forecast") -> None:
        self.calls += other.calls
        self.input_tokens += other.input_tokens
        self.fresh_tokens += other.fresh_tokens
        self.output_tokens += other.output_tokens
        self.live_cost = add_costs(self.live_cost, other.live_cost)
        self.batch_cost = add_costs(self.batch_cost, other.batch_cost)


@dataclass(frozen=True, kw_only=True)
class Forecasts:
    outcome: Outcome
    least: dict[Model, Forecast]
    most: dict[Model, Forecast]

    @property
    def local_seconds(self) -> float:
        return sum(
            f.fresh_tokens / LOCAL_TOKENS_READ_PER_SECOND + f.calls * LOCAL_SECONDS_PER_REPLY
            for model, f in self.most.items()
            if model.is_local
        )


async def forecast(
    setup: Setup, submissions: Iterable[Submission], sink: Sink | None = None
) -> Forecasts:
    prices, output_tokens = setup.settings.prices, setup.settings.expected_output_tokens
    senders = {m: _Forecaster(m, Pricing(m, prices), output_tokens) for m in setup.judges.models}
    return Forecasts(
        outcome=await dry_run(setup, senders).grade_all(submissions, sink),
        least={model: sender.least for model, sender in senders.items()},
        most={model: sender.most for model, sender in senders.items()},
    )


def total(forecasts: dict[Model, Forecast]) -> Forecast:
    whole = Forecast()
    for part in forecasts.values():
        whole.add(part)
    return whole


@dataclass
class _Forecaster:
    """Adds up what the calls would use: those that are certain, and at the most."""

    model: Model
    pricing: Pricing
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
        shortest = self.model.traits.shortest_cached_prefix
        cached = prefix.estimated_tokens
        if shortest is None or cached < shortest:
            cached = 0
        read, written = (cached, 0) if warm else (0, cached)
        live = Usage(input=tokens, cache_read=read, cache_write=written, output=output)
        uncached = self.pricing.cost(Usage(input=tokens, output=output))
        one = Forecast(
            calls=1,
            input_tokens=tokens,
            fresh_tokens=tokens - read,
            output_tokens=output,
            live_cost=self.pricing.cost(live),
            batch_cost=None if uncached is None else uncached / 2,
        )
        self.most.add(one)
        if not call.request.speculative:
            self.least.add(one)
        return PENDING
