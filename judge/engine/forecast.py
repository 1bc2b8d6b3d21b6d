"""The dry run: what a plan would send, and what that would cost."""

from dataclasses import dataclass

from judge.engine.plan import Outcome, Plan
from judge.engine.unsent import Forecast, Forecaster, add_costs, run_unsent
from judge.llm.models import Model
from judge.llm.prices import Tariff

# The default embedded model on two slow cores; see docs/judges.md.
LOCAL_TOKENS_READ_PER_SECOND = 20
LOCAL_SECONDS_PER_REPLY = 9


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


async def forecast(plan: Plan) -> Forecasts:
    settings = plan.settings
    senders = {
        model: Forecaster(model, Tariff(model, settings.prices), settings.expected_output_tokens)
        for model in plan.judges.models
    }
    return Forecasts(
        outcome=await run_unsent(plan, senders),
        least={model: sender.least for model, sender in senders.items()},
        most={model: sender.most for model, sender in senders.items()},
    )


def total(forecasts: dict[Model, Forecast]) -> Forecast:
    parts = forecasts.values()
    return Forecast(
        calls=sum(part.calls for part in parts),
        input_tokens=sum(part.input_tokens for part in parts),
        fresh_tokens=sum(part.fresh_tokens for part in parts),
        output_tokens=sum(part.output_tokens for part in parts),
        live_cost=add_costs(*(part.live_cost for part in parts)),
        batch_cost=add_costs(*(part.batch_cost for part in parts)),
    )
