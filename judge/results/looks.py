"""Compute intervals and p-values that stay valid when results are checked after every round.

Each such check is a "look". Half of the 5% error rate goes to all the early looks together. They
use a confidence sequence, which bets against each possible mean and rules it out once the bets have
won enough (Waudby-Smith and Ramdas, "Estimating means of bounded random variables by betting").
That is valid wherever the run stops, and for bounded scores of any distribution. The other half
goes to Student's t, once every scenario has been judged.
"""

from collections.abc import Sequence
from math import ceil, exp, hypot, log, sqrt
from typing import TYPE_CHECKING, Any, NamedTuple

from judge.results import intervals
from judge.results.intervals import ALPHA, mean

if TYPE_CHECKING:
    from numpy.typing import NDArray

FIRST_ROUND, GROWTH = 20, 1.25
SHARED_ALPHA = ALPHA / 2

_STAKES = {0.97: 0.5, 0.55: 0.2, 0.27: 0.15, 0.12: 0.1, 0.04: 0.05}
"""Maps the share of its wealth that each bettor stakes to its share of the starting wealth.

Large stakes win soonest on steady scores, and small ones on noisy scores.
"""
_BISECTIONS = 30


def round_sizes(most: int) -> list[int]:
    """Return the number of scenarios that have been judged by the end of each round."""
    sizes = [min(FIRST_ROUND, most)]
    while sizes[-1] < most:
        sizes.append(min(ceil(sizes[-1] * GROWTH), most))
    return sizes


def log_wealth(
    values: "NDArray[Any]", counts: "NDArray[Any]", against: float, least: float
) -> "NDArray[Any]":
    """Return the log of what a stake of 1 grows to, by betting that the mean is above `against`.

    Each of `values` was seen `counts` times, and none can be below `least`. If the mean is not
    above `against`, the chance that wealth ever reaches w is at most 1/w.
    """
    import numpy as np

    stakes, shares = np.array(list(_STAKES.items())).T
    returns = np.maximum(values - least, 0) / max(against - least, 1e-9)
    growth = counts @ np.log1p(np.outer(returns - 1, stakes))
    wealth: NDArray[Any] = np.logaddexp.reduce(growth + np.log(shares), axis=-1)
    return wealth


class Look(NamedTuple):
    """How to compute an interval and a p-value, given whether the run was judged in rounds."""

    alpha: float = ALPHA
    early_scale: tuple[float, float] | None = None
    """The (least, most) that a value could be. Set only if more rounds could have followed."""
    margin: float | None = None
    """If the run was judged in rounds, the difference that is too small to matter."""

    def interval(
        self,
        lows: Sequence[float],
        highs: Sequence[float],
        scale: tuple[float, float] | None = None,
        judge_error: float = 0.0,
    ) -> tuple[float, float] | None:
        """Return a mean's 95% interval. The arguments are those of `intervals.interval`."""
        if not (self.early_scale and lows):
            return intervals.interval(lows, highs, scale, judge_error, self.alpha)
        least, most = self.early_scale
        down, up = self._reach(lows, least), self._reach([-high for high in highs], -most)
        return mean(lows) - hypot(down, judge_error), mean(highs) + hypot(up, judge_error)

    def p_value(self, differences: Sequence[float], judge_error: float = 0.0) -> float:
        """Return the two-sided p-value that the mean difference is 0, allowing for every look."""
        if not self.early_scale:
            p = intervals.p_value(differences, judge_error, self.alpha)
        elif (lead := abs(mean(differences))) <= judge_error:
            p = 1.0
        else:
            gains = differences if mean(differences) > 0 else [-x for x in differences]
            against = lead - sqrt(lead**2 - judge_error**2)  # the widened interval then ends at 0
            p = 2 * exp(-max(0, float(log_wealth(*_tallied(gains), against, self.early_scale[0]))))
        return min(1.0, p * ALPHA / self.alpha)

    def _reach(self, values: Sequence[float], least: float) -> float:
        """Return how far below the values' mean the true one could be."""
        tallied, low, high = _tallied(values), least, mean(values)
        for _ in range(_BISECTIONS):
            middle = (low + high) / 2
            if log_wealth(*tallied, middle, least) > log(2 / self.alpha):
                low = middle
            else:
                high = middle
        return mean(values) - low


ONE_LOOK = Look()


class Rounds(NamedTuple):
    """What the intervals need to know of a run that was judged in rounds."""

    margin: float
    least: float
    """The lowest score that the criteria allow."""
    is_whole: bool = False
    """Whether this agent was judged on every scenario that the rounds could have taken."""


def look_at(rounds: Rounds | None) -> Look:
    """Return the `Look` with which to compute the interval of one agent's score."""
    if rounds is None:
        return ONE_LOOK
    return Look(SHARED_ALPHA, None if rounds.is_whole else (rounds.least, 100.0), rounds.margin)


def look_between(ours: Rounds | None, theirs: Rounds | None) -> Look:
    """Return the `Look` with which to compute the interval of a difference between two scores."""
    if not (sides := [side for side in (ours, theirs) if side]):
        return ONE_LOOK
    widest = 100 - min(side.least for side in sides)
    is_last = all(side.is_whole for side in sides)
    return Look(SHARED_ALPHA, None if is_last else (-widest, widest), sides[0].margin)


def _tallied(values: Sequence[float]) -> tuple["NDArray[Any]", "NDArray[Any]"]:
    import numpy as np

    return np.unique(values, return_counts=True)
