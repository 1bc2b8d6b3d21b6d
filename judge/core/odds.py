"""Probabilities, and how far one is from the threshold that makes it a pass."""

import math
from dataclasses import replace

from judge.core.verdict import Answer, Verdict, standing

DEFAULT_THRESHOLD = 0.5
UNSURE_WITHIN = math.log(7 / 3)
"""In log-odds: from 0.3 to 0.7 at the default threshold."""
MOST_LOG_ODDS = 25


def probability_of(log_odds: float) -> float:
    return 1 / (1 + math.exp(-max(-MOST_LOG_ODDS, min(MOST_LOG_ODDS, log_odds))))


def log_odds_of(probability: float) -> float:
    if not 0 < probability < 1:
        return MOST_LOG_ODDS if probability >= 1 else -MOST_LOG_ODDS
    return math.log(probability / (1 - probability))


def margin(probability: float, threshold: float) -> float:
    return abs(log_odds_of(probability) - log_odds_of(threshold))


def has_threshold(verdict: Verdict) -> bool:
    """A probability and a threshold alone made it a pass or a fail."""
    by_threshold = verdict.threshold is not None and verdict.verdict in ("pass", "fail")
    return by_threshold and not verdict.votes


def at_threshold(verdict: Verdict, threshold: float) -> Verdict:
    if verdict.probability is None or verdict.threshold == threshold or not has_threshold(verdict):
        return verdict
    answer: Answer = "pass" if verdict.probability >= threshold else "fail"
    if answer == verdict.verdict:
        return verdict
    status, credit = standing(answer)
    return replace(verdict, verdict=answer, status=status, credit=credit)


def percent(probability: float) -> str:
    """Never 0% or 100%, which no model has earned."""
    if probability > 0.99:
        return "over 99%"
    return "under 1%" if probability < 0.01 else f"{probability:.0%}"
