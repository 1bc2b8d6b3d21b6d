"""Turn verdicts into points, a score and a reward."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from math import fsum
from typing import Literal, NamedTuple

from judge.core.labels import judges_own
from judge.core.tree import Path, branches_of, weigh
from judge.core.verdict import (
    EMPTY_SUBMISSION,
    MISSING_SUBMISSION,
    PARTLY_READ,
    CannotAssess,
    Decision,
    Status,
    Unproven,
    Verdict,
    standing,
)

Floor = Literal["submission", "mean", "none"]
"""Which score is clamped at 0 after penalties: each submission's, an agent's mean, or none."""
Metric = Literal["score", "pass_rate"]
"""What a submission is measured by: its points out of 100, or 100 if it passed and 0 if not."""

DECIMALS = 9
"""Scores are rounded to this many decimals."""


class Range(NamedTuple):
    """The least and the most that a score could be."""

    low: float
    high: float

    @property
    def sure(self) -> float | None:
        """Return the score if both ends are equal, and otherwise None."""
        return self.low if self.low == self.high else None


_FULL_RANGE, _FAILED, _PASSED = Range(0.0, 100.0), Range(0.0, 0.0), Range(100.0, 100.0)


class Score(NamedTuple):
    """One submission's score out of 100, with unresolved criteria at their worst and best."""

    low: float
    high: float
    possible: float
    """The points that the submission could have earned."""

    @property
    def range(self) -> Range:
        """Return `low` and `high` rounded, so that float error can't make equal scores differ."""
        low = round(self.low, DECIMALS)
        return Range(low, low if self.low == self.high else round(self.high, DECIMALS))


def points(verdict: Verdict) -> tuple[float, float]:
    """Return the least and the most that a verdict adds to the points earned."""
    if verdict.unresolved:
        return min(verdict.max_score, 0), max(verdict.max_score, 0)
    if verdict.status == "not_applicable":
        return 0, 0
    earned = (verdict.success if verdict.negate else verdict.credit or 0) * verdict.max_score
    return earned, earned


def points_lost(verdict: Verdict) -> float:
    """Return the points lost against the best outcome, with an unresolved verdict at its worst."""
    if verdict.status == "not_applicable":
        return 0
    return max(verdict.max_score, 0) - points(verdict)[0]


def score(verdicts: Iterable[Verdict], floor: Floor = "submission") -> Score | None:
    """Return one submission's score, or None if no criterion that earns points applies."""
    weighed, possible = weigh(list(verdicts))
    return _out_of(possible[()], map(points, weighed), floor) if possible[()] else None


def branch_scores(verdicts: Sequence[Verdict], floor: Floor) -> dict[Path, Range | None]:
    """Return one submission's score in each branch of its tree, in the rubric's order."""
    weighed, possible = weigh(verdicts)
    under = defaultdict(list)
    for verdict in weighed:
        earned = points(verdict)
        for path, _ in branches_of(verdict):
            under[path].append(earned)
    return {
        path: _out_of(possible[path], own, floor).range if path in possible else None
        for path, own in under.items()
    }


def _out_of(possible: float, earned: Iterable[tuple[float, float]], floor: Floor) -> Score:
    least, most = zip(*earned, strict=True)
    low, high = min(100.0, 100 * fsum(least) / possible), min(100.0, 100 * fsum(most) / possible)
    if floor == "submission":
        low, high = max(0.0, low), max(0.0, high)
    return Score(low, high, possible)


def deciding(verdicts: Iterable[Verdict]) -> list[Verdict]:
    """Return the verdicts that decide whether a submission passes.

    They are the verdicts on the required criteria that apply. If the rubric marks no criterion as
    required, all count as required.
    """
    return [v for v in verdicts if v.required is not False and v.status != "not_applicable"]


def is_unmet(verdict: Verdict) -> bool:
    """Return whether the work is known to fall short of a criterion, wholly or in part."""
    # An empty submission avoids every penalty, but must not pass because of that.
    is_empty = EMPTY_SUBMISSION in verdict.flags and not verdict.overruled
    return verdict.status == "scored" and (verdict.success < 1 or is_empty)


def pass_range(verdicts: Iterable[Verdict]) -> Range | None:
    """Return 100 if a submission passed, 0 if not, and 0 to 100 if that is unresolved.

    It is None if no required criterion applies.
    """
    if not (required := deciding(verdicts)):
        return None
    if any(map(is_unmet, required)):
        return _FAILED
    return _FULL_RANGE if any(verdict.unresolved for verdict in required) else _PASSED


def has_passed(found: Range | None) -> bool | None:
    """Turn what `pass_range` returns into True, False, or None if it is neither."""
    return None if found is None or found.sure is None else found == _PASSED


def measure(verdicts: Sequence[Verdict], floor: Floor, metric: Metric) -> Range | None:
    """Return what `score` or `pass_range` gives for a submission, depending on `metric`.

    It is None if no criterion that counts towards that metric applies.
    """
    if metric == "pass_rate":
        return pass_range(verdicts)
    found = score(verdicts, floor)
    return found.range if found else None


def widest_range(verdicts: Sequence[Verdict], floor: Floor) -> Range | None:
    """Return the lowest and highest scores that these criteria allow, whatever the verdicts."""
    if not (possible := fsum(max(verdict.max_score, 0) for verdict in verdicts)):
        return None
    if floor == "submission":
        return _FULL_RANGE
    least = 100 * fsum(min(verdict.max_score, 0) for verdict in verdicts) / possible
    return Range(round(least, DECIMALS), 100.0)


def bounded_mean(mean: float, floor: Floor) -> float:
    """Clamp an agent's mean score, or an end of its interval, to what the floor allows."""
    return min(100.0, mean if floor == "none" else max(0.0, mean))


def reward(verdicts: Iterable[Verdict], metric: Metric = "score") -> float:
    """Return a reward from 0 to 1 for training.

    Unresolved verdicts count at their worst and unproven credit counts as 0, since a model in
    training learns to exploit any doubt.
    """
    proven = [
        replace(v, credit=0.0) if v.unproven and v.credit and not v.is_fault else v
        for v in verdicts
    ]
    if metric == "pass_rate":
        return float(pass_range(proven) == _PASSED)
    weighed, possible = weigh(list(map(_as_applying, proven)))
    return min(1.0, max(0.0, fsum(points(verdict)[0] for verdict in weighed) / possible[()]))


def _as_applying(verdict: Verdict) -> Verdict:
    """Make a criterion that does not apply earn nothing, and keep its weight."""
    if verdict.status == "not_applicable":
        return replace(verdict, status="scored", credit=float(verdict.negate))
    return verdict


class Counting(NamedTuple):
    """The settings that say how a verdict counts. Changing them needs no new call to a judge."""

    cannot_assess: CannotAssess
    unproven: Unproven

    def of(self, decision: Decision, is_fault: bool) -> tuple[Status, float | None]:
        """Return the status and the credit that a decision gets under these settings."""
        # It is not the agent's fault if the judge was not shown all of the work. So no setting may
        # turn such a verdict into points won or lost.
        if decision.verdict == "cannot_assess" and PARTLY_READ not in decision.flags:
            return standing(decision.verdict, self.cannot_assess, is_fault)
        status, credit = standing(decision.verdict)
        if decision.verdict not in ("pass", "partial"):
            return status, credit
        if decision.unproven and self.unproven == "unresolved":
            return "cannot_assess", None
        if decision.misquoted and self.unproven == "auto":
            return "cannot_assess", None
        # An unproven fault still counts, since zeroing it would help the agent.
        if decision.unproven and self.unproven == "fail" and not is_fault:
            return status, 0.0
        if decision.level and decision.credit:
            return status, decision.credit
        if decision.level and decision.verdict == "partial":
            # The level's credit is unknown, since an earlier setting kept it from being stored.
            return "cannot_assess", None
        return status, credit

    def again(self, verdict: Verdict) -> Verdict:
        """Recount a stored verdict under these settings. A person's label stays as it is."""
        if MISSING_SUBMISSION in verdict.flags:
            return verdict
        own = judges_own(verdict)
        status, credit = self.of(own, own.is_fault)
        if (status, credit) == (own.status, own.credit):
            return verdict
        if verdict.overruled:
            overruled = replace(verdict.overruled, status=status, credit=credit)
            return replace(verdict, overruled=overruled)
        return replace(verdict, status=status, credit=credit)
