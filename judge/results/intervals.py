"""Compute confidence intervals and p-values over scenarios, with Student's t.

A bootstrap is not used, because it finds false winners when there are few scenarios.
"""

from collections.abc import Sequence
from functools import cache
from math import ceil, exp, fsum, hypot, lgamma, log, log1p, log2, sqrt
from statistics import NormalDist

ALPHA = 0.05
Z_95 = 1.96
_SAME = 1e-6
"""Values this close are equal. Scores are rounded, so equal differences vary in the last digit."""
_Z_POWER = 0.84  # for 80% power

_MOST_TERMS = 10_000
_CLOSE_ENOUGH = 1e-15


def mean(values: Sequence[float]) -> float:
    """Return the mean, from an exact sum."""
    return fsum(values) / len(values)


def deviation(values: Sequence[float]) -> float:
    """Return the sample standard deviation."""
    centre = mean(values)
    return sqrt(fsum((value - centre) ** 2 for value in values) / (len(values) - 1))


def all_same(values: Sequence[float]) -> bool:
    """Return whether the values are equal, apart from float noise."""
    return max(values) - min(values) < _SAME


def critical_t(degrees_of_freedom: int) -> float:
    """Return how many standard errors a 95% interval reaches to each side."""
    return critical_value(ALPHA, degrees_of_freedom)


def interval(
    lows: Sequence[float],
    highs: Sequence[float],
    scale: tuple[float, float] | None = None,
    judge_error: float = 0.0,
    alpha: float = ALPHA,
) -> tuple[float, float] | None:
    """Return the 95% interval of a mean, or None if the values can't give one.

    The low end takes unresolved verdicts at their worst, and the high end at their best. If all
    values are equal, their spread can't be estimated, so they give an interval only with a `scale`:
    the least and the most that a value could be. `judge_error` is the half-width of an independent
    error that affects all the values alike, and so does not show in their spread.
    """
    if len(lows) < 2:
        return None
    least, most = scale or (None, None)
    low, high = _end(lows, -1, least, alpha), _end(highs, 1, most, alpha)
    if low is None or high is None:
        return None
    if judge_error:
        low = mean(lows) - hypot(mean(lows) - low, judge_error)
        high = mean(highs) + hypot(high - mean(highs), judge_error)
    return with_width(low, high)


def _end(
    values: Sequence[float], direction: int, limit: float | None, alpha: float
) -> float | None:
    """Return the lower or the upper end of a mean's interval."""
    count, centre = len(values), mean(values)
    if not all_same(values):
        return centre + direction * critical_value(alpha, count - 1) / sqrt(count) * deviation(
            values
        )
    if limit is None:
        return None
    # Clopper and Pearson's bound on the share of values that differ, when none in the sample does.
    differing: float = 1 - (alpha / 2) ** (1 / count)
    return centre + differing * (limit - centre)


def with_width(low: float, high: float) -> tuple[float, float] | None:
    """Return an interval's ends, or None if they are equal and so would claim certainty."""
    return None if all_same([low, high]) else (low, high)


def p_value(differences: Sequence[float], judge_error: float = 0.0, alpha: float = ALPHA) -> float:
    """Return the two-sided p-value that the mean difference is 0.

    If all differences are equal, t is undefined, so the sign test is used. With a `judge_error`,
    p is below `alpha` just when the widened interval leaves out 0.
    """
    count = len(differences)
    judges = judge_error / critical_value(alpha, count - 1) if judge_error else 0.0
    if all_same(differences):
        by_signs = 1.0 if abs(differences[0]) < _SAME else min(1.0, 2 * 0.5**count)
        return max(by_signs, two_sided_p(differences[0] / judges, count - 1) if judges else 0.0)
    t = mean(differences) / hypot(deviation(differences) / sqrt(count), judges)
    return two_sided_p(t, count - 1)


def holm(p_values: Sequence[float]) -> list[float]:
    """Adjust p-values for multiple comparisons by Holm's method, and keep their order."""
    adjusted, highest = [0.0] * len(p_values), 0.0
    for rank, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        highest = max(highest, min(1.0, p_values[index] * (len(p_values) - rank)))
        adjusted[index] = highest
    return adjusted


def scenarios_needed(
    differences: Sequence[float], pairs: int, judge_error: float = 0.0
) -> int | None:
    """Estimate how many scenarios would confirm a difference of this size and spread.

    It uses Holm's strictest level for this many pairs. It is None if there is no difference, or
    none beyond the judge's error, which more scenarios don't reduce.
    """
    level = ALPHA / pairs
    z = round(NormalDist().inv_cdf(1 - level / 2), 2)
    lead = sqrt(max(0, mean(differences) ** 2 - (judge_error * z / Z_95) ** 2))
    if lead < _SAME:
        return None
    if all_same(differences):
        needed = ceil(log2(2 / level))  # the fewest at which the sign test can reach it
    else:
        ratio = deviation(differences) / lead
        needed = ceil(((z + _Z_POWER) * ratio) ** 2) + ceil(z**2 / 2)  # t needs more than z does
    return max(needed, len(differences) + 1)


def two_sided_p(t: float, degrees_of_freedom: int) -> float:
    """Return the chance of a t at least this far from 0, by the incomplete beta function."""
    ratio, a, b = t * t / degrees_of_freedom, degrees_of_freedom / 2, 0.5
    if ratio == 0:
        return 1.0
    return incomplete_beta(a, b, 1 / (1 + ratio), ratio / (1 + ratio))


def incomplete_beta(a: float, b: float, x: float, rest: float) -> float:
    """Return the regularised incomplete beta function. `rest` is 1 - x, at full precision."""
    scale = exp(lgamma(a + b) - lgamma(a) - lgamma(b) - a * log1p(rest / x) + b * log(rest))
    if x < (a + 1) / (a + b + 2):  # the side on which the fraction converges quickly
        return scale / (a * _continued_fraction(a, b, x))
    return 1 - scale / (b * _continued_fraction(b, a, rest))


@cache
def critical_value(p: float, degrees_of_freedom: int) -> float:
    """Find the t that has this two-sided p-value, by bisection."""
    low, high = 0.0, 1.0
    while two_sided_p(high, degrees_of_freedom) > p:
        low, high = high, 2 * high
    for _ in range(60):
        middle = (low + high) / 2
        if two_sided_p(middle, degrees_of_freedom) > p:
            low = middle
        else:
            high = middle
    return high


def _continued_fraction(a: float, b: float, x: float) -> float:
    """Evaluate the incomplete beta function's continued fraction, by Lentz's method."""
    value, upper, lower = 1.0, 1.0, 0.0
    for step in range(1, _MOST_TERMS):
        m = step // 2
        if step % 2:
            term = -(a + m) * (a + b + m) * x / ((a + 2 * m) * (a + 2 * m + 1))
        else:
            term = m * (b - m) * x / ((a + 2 * m - 1) * (a + 2 * m))
        upper, lower = 1 + term / upper, 1 / (1 + term * lower)
        value *= upper * lower
        if abs(upper * lower - 1) < _CLOSE_ENOUGH:
            break
    return value
