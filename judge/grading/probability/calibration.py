"""From a model's log-odds of Yes over No to the probability that a criterion is met.

The weights are from `python -m benchmarks.embedded fit`. They are fitted to labels of REALSumm
(Bhandari, Gour, Ashfaq, Liu and Neubig, 2020; CC-BY-4.0) and to the model-labelled grades
of geoffsdesk/gke-upgrades-skill (Apache-2.0). Fit them again when the prompt changes.
"""

from typing import NamedTuple

from judge.core.odds import probability_of
from judge.grading.probability.overlap import Overlap
from judge.llm.traits import DEFAULT_EMBEDDED, GRANITE

LEAST = Overlap(anywhere=0.5, together=0.3)
"""Less counts as this much, so that a model which is sure can pass an answer in other words."""


class Weights(NamedTuple):
    """Of a logistic regression."""

    intercept: float
    log_odds: float
    together: float = 0
    anywhere: float = 0


class Calibration(NamedTuple):
    alone: Weights
    with_overlap: Weights

    def probability(self, log_odds: float, overlap: Overlap | None) -> float:
        """`overlap` is None where it tells nothing."""
        if overlap is None:
            return probability_of(self.alone.intercept + self.alone.log_odds * log_odds)
        weights = self.with_overlap
        return probability_of(
            weights.intercept
            + weights.log_odds * log_odds
            + weights.together * max(overlap.together, LEAST.together)
            + weights.anywhere * max(overlap.anywhere, LEAST.anywhere)
        )


_AT_ITS_WORD = Calibration(Weights(0, 1), Weights(0, 1))
_BY_SOURCE = {
    GRANITE: Calibration(Weights(-0.76, 0.29), Weights(-3.31, 0.24, together=5.33)),
    DEFAULT_EMBEDDED: Calibration(Weights(-0.76, 0.45), Weights(-4.36, 0.27, anywhere=5.83)),
}


def calibration_for(source: str) -> Calibration:
    return _BY_SOURCE.get(source, _AT_ITS_WORD)
