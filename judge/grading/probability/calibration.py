"""From a model's log-odds of Yes over No to the probability that a criterion is met."""

from dataclasses import dataclass

from judge.core.odds import probability_of
from judge.grading.probability.overlap import Overlap
from judge.llm.models import Model


@dataclass(frozen=True, kw_only=True)
class Weights:
    """Of a logistic regression. As they are by default, the model is taken at its word."""

    intercept: float = 0
    log_odds: float = 1


def probability(model: Model, log_odds: float, overlap: Overlap | None, size: int) -> float:
    return probability_of(log_odds)
