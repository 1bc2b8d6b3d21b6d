"""Compute what pass rates need: intervals for a proportion, pass@k and pass^k."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from math import comb, fsum, hypot

from judge.core.scoring import DECIMALS, Range
from judge.results.intervals import ALPHA, incomplete_beta, mean
from judge.results.summary import PassK

Trials = Sequence[Range]
"""One agent's trials of one scenario. Each is 100 (passed), 0 (failed) or 0 to 100 (open)."""

_KS = (*range(1, 11), 16, 20, 32, 50, 64, 100, 128, 256, 512, 1000)


def mean_range(ranges: Sequence[Range]) -> Range:
    """Return the mean of the low ends, and that of the high ends."""
    return Range(*(round(mean(ends), DECIMALS) for ends in zip(*ranges, strict=True)))


def proportion_interval(
    lows: Sequence[float], highs: Sequence[float], judge_error: float, alpha: float = ALPHA
) -> tuple[float, float] | None:
    """Return Clopper and Pearson's 95% interval for a pass rate, given the rates by scenario.

    A scenario's trials are not independent, so together they count as one observation.
    """
    if (count := len(lows)) < 2:
        return None
    low = 100 * _least_share(fsum(lows) / 100, count, alpha)
    high = 100 - 100 * _least_share(count - fsum(highs) / 100, count, alpha)
    return (
        mean(lows) - hypot(mean(lows) - low, judge_error),
        mean(highs) + hypot(high - mean(highs), judge_error),
    )


@lru_cache(maxsize=4096)
def _least_share(passes: float, count: int, alpha: float) -> float:
    """Find the pass rate at which this many passes or more have a chance of `alpha` / 2."""
    if passes <= 0:
        return 0.0
    low, high = 0.0, 1.0
    for _ in range(45):
        middle = (low + high) / 2
        if incomplete_beta(passes, count - passes + 1, middle, 1 - middle) < alpha / 2:
            low = middle
        else:
            high = middle
    return low


def with_a_win_and_a_loss(lows: list[float], highs: list[float]) -> tuple[list[float], list[float]]:
    """Add an imagined win and loss to differences in pass rate, as Bonett and Price do.

    Most such differences are 0, so the plain t test is overconfident about the few that are not.
    The win and the loss are each as large as the largest difference, which with many trials can be
    well under 100.
    """
    step = max(map(abs, (*lows, *highs))) or 100.0
    return [*lows, step, -step], [*highs, step, -step]


def pass_k(agent: str, scenarios: Sequence[Trials]) -> Iterator[PassK]:
    """Yield an agent's pass@k and pass^k for k up to its number of trials, if it has several."""
    most = max(map(len, scenarios), default=0)
    if most < 2:
        return
    counts = [
        (len(trials), sum(t.low == 100 for t in trials), sum(t.high == 100 for t in trials))
        for trials in scenarios
    ]
    for k in sorted({most, *(k for k in _KS if k < most)}):
        once, always = map(mean_range, zip(*(_chances(*c, k) for c in counts), strict=True))
        yield PassK(
            agent=agent,
            k=k,
            pass_at_k=once.sure,
            pass_at_k_min=once.low,
            pass_at_k_max=once.high,
            pass_hat_k=always.sure,
            pass_hat_k_min=always.low,
            pass_hat_k_max=always.high,
        )


@lru_cache(maxsize=4096)
def _chances(trials: int, fewest: int, most: int, k: int) -> tuple[Range, Range]:
    """Return (pass@k, pass^k): the chances that any of k drawn trials passes, and that all do.

    Between `fewest` and `most` of the trials passed. If there are fewer than k trials, the missing
    ones count as unresolved.
    """
    size = max(trials, k)
    passes, draws = (fewest, most + size - trials), comb(size, k)
    return (
        Range(*(100 * (1 - comb(size - count, k) / draws) for count in passes)),
        Range(*(100 * (comb(count, k) / draws) for count in passes)),
    )
