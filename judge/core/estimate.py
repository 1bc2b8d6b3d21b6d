"""What a dry run finds: the calls that a run would send, and their cost."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class FirstRound:
    """The first round of `until_decided` that has calls to send."""

    scenarios: int
    """How many scenarios will have been judged when the round ends."""
    calls: int
    cost_usd: float | None


@dataclass(frozen=True, kw_only=True)
class Estimate:
    """The calls, tokens and cost that a run would take, as a dry run finds them.

    Fields with no `_min` or `_max` suffix are upper estimates: they include every vote, further
    reading and escalation that could be needed. The `_max` fields also allow for asking again after
    unusable replies.

    >>> import judge
    >>> judge.estimate("runs/2024-06", model="openai").cost_usd < 1
    True
    """

    judge: str
    submissions: int
    verdicts: int
    without_model: int
    cached: int
    replayed: int
    calls: int
    calls_min: int
    calls_max: int = 0
    input_tokens: int
    output_tokens: int
    cost_usd: float | None
    """None if the price is unknown."""
    cost_usd_min: float | None
    cost_usd_max: float | None = None
    live_cost_usd: float | None
    batch_cost_usd: float | None
    local_seconds: int
    max_cost: float | None
    sample: dict[str, int] | None = None
    """The sample, as in summary.json. With `until_decided`, it is the largest possible one."""
    first_round: FirstRound | None = None
