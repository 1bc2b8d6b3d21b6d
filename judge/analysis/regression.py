"""The regression gate's rule. Lowering any one difference never makes it more lenient.

Student's t lacks that property, since a deeper drop on one scenario widens the spread. Each test
here gives the chance of so bad a result between equal agents, and the smallest chance counts.
"""

from collections.abc import Sequence
from math import fsum, sqrt
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from judge.analysis.intervals import holm

LEVEL = 1 / 32
"""The chance of losing all of five scenarios."""
FEWEST_TO_FLIP = 5
MOST_TO_FLIP = 32
WIDEST_SPREAD = 100 / sqrt(2)
"""Of the difference between equal agents: each scores 0 or 100 on the toss of a coin."""

_TIE = 1e-6


def regressions(differences_by_pair: Sequence[Sequence[float]]) -> list[bool]:
    """For each pair's differences by scenario, with Holm's correction over the pairs."""
    return [chance <= LEVEL for chance in holm(list(map(_chance, differences_by_pair)))]


def _chance(differences: Sequence[float]) -> float:
    if not differences:
        return 1.0
    return min(_by_signs(differences), _by_least_drop(differences), _by_size(differences))


def _by_signs(differences: Sequence[float]) -> float:
    """The exact sign-flip test: the share of subsets that sum to more than 0, with ties as half."""
    if len(differences) < FEWEST_TO_FLIP:
        return 1.0
    count = min(len(differences), MOST_TO_FLIP)
    groups = [fsum(differences[start::count]) for start in range(count)]
    # Each subset is one of the first half with one of the second, so they need not be listed.
    first, second = _subset_sums(groups[::2]), _subset_sums(groups[1::2])
    below = np.searchsorted(first, -second[::-1] - _TIE).sum()
    below_or_tied = np.searchsorted(first, -second[::-1] + _TIE).sum()
    return float(1 - (below + below_or_tied) / 2 / 2**count)


def _subset_sums(values: Sequence[float]) -> NDArray[np.float64]:
    sums = np.zeros(1)
    for value in values:
        sums = np.concatenate([sums, sums + value])
    return np.sort(sums)


def _by_least_drop(differences: Sequence[float]) -> float:
    """That every scenario drops this far, were differences spread evenly from -100 to 100."""
    least_drop = min(-max(differences), 100)
    return ((100 - least_drop) / 200) ** len(differences) if least_drop > _TIE else 1.0


def _by_size(differences: Sequence[float]) -> float:
    """That the mean drops this far, were the scores as noisy as scores from 0 to 100 can be."""
    total = fsum(min(max(difference, -100), 100) for difference in differences)
    half_a_step = 50  # such scores move 100 at a time
    return NormalDist().cdf((total + half_a_step) / sqrt(len(differences)) / WIDEST_SPREAD)
