"""The fitted curves that turn the embedded models' log-odds into a probability.

`python -m benchmarks.embedded` fits the cascade's. docs/accuracy.md credits the labels.
"""

from typing import NamedTuple

from judge.core.odds import probability_of
from judge.grading.probability.overlap import Overlap
from judge.llm.traits import GRANITE, LARGE_MODEL

LEAST = Overlap(anywhere=0.5, together=0.3)
"""The floor on overlap, so that a confident model can pass an answer that uses other words."""


class Scores(NamedTuple):
    """A curve's inputs: each model's log-odds of Yes, and the word overlap with the criterion."""

    small: float = 0
    large: float = 0
    overlap: Overlap | None = None

    def features(self) -> dict[str, float]:
        """Map the name of each of a curve's coefficients to the value that it multiplies."""
        overlap = self.overlap or LEAST
        return {
            "small": self.small,
            "large": self.large,
            "together": max(overlap.together, LEAST.together),
            "anywhere": max(overlap.anywhere, LEAST.anywhere),
        }


class Curve(NamedTuple):
    """The coefficients of a logistic regression."""

    intercept: float
    small: float = 0
    large: float = 0
    together: float = 0
    anywhere: float = 0

    def probability(self, scores: Scores) -> float:
        """Return the probability that the criterion is met."""
        weighed = (getattr(self, name) * value for name, value in scores.features().items())
        return probability_of(self.intercept + sum(weighed))


class CascadeCurves(NamedTuple):
    """A curve for each way in which the cascade can reach a verdict."""

    small: Curve
    both: Curve
    large_alone: Curve


CASCADE = CascadeCurves(
    small=Curve(-1.91, small=0.64, together=1.09, anywhere=1.99),
    both=Curve(-1.81, small=0.48, large=0.18, together=1.03, anywhere=1.43),
    large_alone=Curve(-0.71, large=0.48),
)


class ModelCurves(NamedTuple):
    """The curves of a model that judges outside the cascade, without and with word overlap."""

    alone: Curve
    with_overlap: Curve


_UNCALIBRATED = ModelCurves(Curve(0, large=1), Curve(0, large=1))
# Stored replays and thresholds depend on these.
_BY_SOURCE = {
    GRANITE: ModelCurves(Curve(-0.76, large=0.29), Curve(-3.31, large=0.24, together=5.33)),
    LARGE_MODEL: ModelCurves(Curve(-0.76, large=0.45), Curve(-4.36, large=0.27, anywhere=5.83)),
}


def curves_for(source: str) -> ModelCurves:
    """Return the curves fitted for this model, or ones that leave its odds as they are."""
    return _BY_SOURCE.get(source, _UNCALIBRATED)
