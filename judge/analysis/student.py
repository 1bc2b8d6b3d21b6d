"""Student's t. SciPy's import alone would be a third of a cached run; tests compare with it."""

from functools import cache
from math import exp, lgamma, log, log1p

_MOST_TERMS = 10_000
_CLOSE_ENOUGH = 1e-15


def two_sided_p(t: float, degrees_of_freedom: int) -> float:
    """The chance of a value at least this far from 0: an incomplete beta function."""
    ratio, a, b = t * t / degrees_of_freedom, degrees_of_freedom / 2, 0.5
    if ratio == 0:
        return 1.0
    x, rest = 1 / (1 + ratio), ratio / (1 + ratio)
    scale = exp(lgamma(a + b) - lgamma(a) - lgamma(b) - a * log1p(ratio) + b * log(rest))
    if x < (a + 1) / (a + b + 2):  # the side on which the fraction converges quickly
        return scale / (a * _continued_fraction(a, b, x))
    return 1 - scale / (b * _continued_fraction(b, a, rest))


@cache
def critical_value(p: float, degrees_of_freedom: int) -> float:
    """The t that has this two-sided p."""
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
    """That of the incomplete beta function, by Lentz's method."""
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
