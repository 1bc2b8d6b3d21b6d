"""Estimate a judge's kappa, or the difference between two judges' kappas, with an interval."""

from collections.abc import Sequence
from math import hypot, sqrt
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from judge.core.verdict import Answer
from judge.features.calibrate.agreement import CLASSES
from judge.results.intervals import ALPHA, critical_value

Counts = NDArray[np.float64]

_PSEUDO_COUNT = 2
_STEP = 1e-4


class KappaEstimate(NamedTuple):
    """A kappa, or a difference of two kappas, with the standard errors for its interval."""

    value: float
    labels: int
    errors: list[tuple[float, int]]
    """(Standard error, degrees of freedom) pairs. The one with the widest interval is used."""

    def reach(self, level: float = ALPHA) -> float:
        """Return the half-width of the interval."""
        return max(error * critical_value(level, freedom) for error, freedom in self.errors)

    def lowest_kappa(self, level: float = ALPHA) -> float:
        """Return the low end of the interval for one judge's kappa.

        As in Wilson's interval, the low end is further from the estimate than the high end. That is
        because a sample with too few of the judge's errors also understates the variance.
        """
        # `wrong` is kappa rescaled to an error rate from 0 to 1.
        reach, wrong = self.reach(level), (1 - self.value) / 2
        share = min(0.5, max(wrong, 1 / self.labels))
        pull = (reach / 2) ** 2 / (share * (1 - share))
        most_wrong = (wrong + pull / 2 + hypot(reach / 2, pull / 2)) / (1 + pull)
        return max(-1, min(self.value - reach, 1 - 2 * most_wrong))


def measure(
    scenarios: Sequence[str], people: Sequence[Answer | None], *judges: Sequence[Answer | None]
) -> KappaEstimate | None:
    """Measure one judge's kappa, or the first judge's kappa minus the second's.

    Only the verdicts that people and each given judge answered are used.

    Return None if there are too few labels, or if a judge and people only ever give one answer.
    """
    rows = [row for row in zip(scenarios, people, *judges, strict=True) if None not in row]
    if len(rows) < 2:
        return None
    numbers: dict[object, int] = {}
    places = [
        (numbers.setdefault(scenario, len(numbers)), *map(CLASSES.index, answers))
        for scenario, *answers in rows
    ]
    by_scenario = np.zeros((len(numbers), *[len(CLASSES)] * (1 + len(judges))))
    np.add.at(by_scenario, tuple(np.transpose(places)), 1)
    total = by_scenario.sum(0)
    if np.isnan(value := _kappa_or_difference(total[None])[0]):
        return None
    errors = [(_error_over_labels(total), len(rows) - 1)]
    if len(numbers) > 1:
        errors.append((_error_over_scenarios(by_scenario), len(numbers) - 1))
    return KappaEstimate(float(value), len(rows), errors)


def _error_over_scenarios(by_scenario: Counts) -> float:
    """Return the jackknife's standard error, which leaves out each scenario in turn.

    A judge's errors within a scenario are correlated, so the labels are not independent.
    """
    values = np.nan_to_num(_kappa_or_difference(by_scenario.sum(0) - by_scenario))
    return sqrt((len(values) - 1) * values.var())


def _error_over_labels(total: Counts) -> float:
    """Return the standard error if labels were independent, by the delta method.

    A small pseudo-count is added for each combination of pass and fail, since a sample that shows
    no disagreement does not prove that there is none.
    """
    padded, usual = total.copy(), [CLASSES.index("pass"), CLASSES.index("fail")]
    padded[np.ix_(*[usual] * total.ndim)] += _PSEUDO_COUNT / 2**total.ndim
    nudged = padded + _STEP * np.eye(total.size).reshape(-1, *total.shape)
    influence = (_kappa_or_difference(nudged) - _kappa_or_difference(padded[None])) / _STEP
    return sqrt(padded.ravel() @ influence**2)


def _kappa_or_difference(tables: Counts) -> Counts:
    """Return each table's kappa, or the difference of its two kappas if it is of two judges.

    A table's axes are people's answer and then each judge's answer.
    """
    if tables.ndim == 3:
        return _kappas(tables)
    return _kappas(tables.sum(3)) - _kappas(tables.sum(2))


def _kappas(tables: Counts) -> Counts:
    count = tables.sum((1, 2))
    by_chance = (tables.sum(1) * tables.sum(2)).sum(1) / count
    with np.errstate(invalid="ignore"):
        kappas: Counts = (tables.trace(0, 1, 2) - by_chance) / (count - by_chance)
    return kappas
