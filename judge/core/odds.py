"""Convert between probabilities and log-odds, and apply a threshold to a verdict."""

import math
from dataclasses import replace

from judge.core.verdict import Answer, Verdict, standing

DEFAULT_THRESHOLD = 0.5
UNSURE_WITHIN = math.log(7 / 3)
"""A verdict is unsure within this many log-odds of the threshold: 0.3 to 0.7 by default."""
MOST_LOG_ODDS = 25


def probability_of(log_odds: float) -> float:
    """Convert log-odds to a probability."""
    return 1 / (1 + math.exp(-max(-MOST_LOG_ODDS, min(MOST_LOG_ODDS, log_odds))))


def log_odds_of(probability: float) -> float:
    """Convert a probability to log-odds, which are finite even for 0 and 1."""
    if not 0 < probability < 1:
        return MOST_LOG_ODDS if probability >= 1 else -MOST_LOG_ODDS
    return math.log(probability / (1 - probability))


def margin(probability: float, threshold: float) -> float:
    """Return how far a probability is from the threshold, in log-odds."""
    return abs(log_odds_of(probability) - log_odds_of(threshold))


def has_threshold(verdict: Verdict) -> bool:
    """Return whether a probability and a threshold alone made this verdict a pass or a fail."""
    by_threshold = verdict.threshold is not None and verdict.verdict in ("pass", "fail")
    return by_threshold and not verdict.votes


def at_threshold(verdict: Verdict, threshold: float) -> Verdict:
    """Return the verdict as it would be under another threshold."""
    if verdict.probability is None or verdict.threshold == threshold or not has_threshold(verdict):
        return verdict
    answer: Answer = "pass" if verdict.probability >= threshold else "fail"
    if answer == verdict.verdict:
        return verdict
    status, credit = standing(answer)
    return replace(verdict, verdict=answer, status=status, credit=credit)


def percent(probability: float) -> str:
    """Format a probability. It never shows as 0% or 100%, since no model is that sure."""
    if probability > 0.99:
        return "over 99%"
    return "under 1%" if probability < 0.01 else f"{probability:.0%}"
