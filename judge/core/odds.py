"""Probabilities, and how far one is from the threshold that makes it a pass."""

import math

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


def percent(probability: float) -> str:
    """Never 0% or 100%, which no model has earned."""
    if probability > 0.99:
        return "over 99%"
    return "under 1%" if probability < 0.01 else f"{probability:.0%}"
