"""The one scoring function."""

from collections.abc import Iterable
from math import fsum
from typing import NamedTuple

from judge.core.verdict import Verdict


class Score(NamedTuple):
    """Out of 100, with the unresolved criteria at their worst and at their best."""

    low: float
    high: float
    possible: float


def points(verdict: Verdict) -> tuple[float, float]:
    """The least and the most that a verdict adds to the points earned."""
    if verdict.unresolved:
        return min(verdict.max_score, 0), max(verdict.max_score, 0)
    earned = (verdict.credit or 0) * verdict.max_score
    return earned, earned


def score(verdicts: Iterable[Verdict]) -> Score | None:
    """One submission's score, or None if no positive weight applies."""
    applying = [verdict for verdict in verdicts if verdict.status != "not_applicable"]
    possible = fsum(verdict.max_score for verdict in applying if verdict.max_score > 0)
    if not possible:
        return None
    low, high = (
        min(100.0, max(0.0, 100 * fsum(earned) / possible))
        for earned in zip(*map(points, applying), strict=True)
    )
    return Score(low, high, possible)
