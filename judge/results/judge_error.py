"""Work out how far an embedded judge's own error could move a score, or a difference of two.

More scenarios average out a judge's random errors, but not its bias. So each of its verdicts
carries an allowance, by which intervals are widened. Random labels measure the error on the run
itself, and replace the allowance once they are more precise or show that it is too small.
"""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from math import fsum, hypot, sqrt
from typing import NamedTuple

from judge.core.allowances import allowance_of
from judge.core.scoring import deciding, is_unmet
from judge.core.verdict import Verdict


class Exposure(NamedTuple):
    """How many points an embedded judge's bias could move a score by, as two independent parts."""

    shared: float = 0.0
    """The judge's bias on all agents' work alike, which cancels out of a difference."""
    own: float = 0.0
    """The judge's bias on this agent's work alone."""
    judges: frozenset[str] = frozenset()
    understatement: float = 0.0

    @property
    def reach(self) -> float:
        """Return how far the two parts together could move the score."""
        return hypot(self.shared, self.own)


UNEXPOSED = Exposure()


def exposure_of(verdicts: Iterable[Verdict], possible: float) -> Exposure:
    """Return a submission's exposure, by the share of its points that an embedded judge decided."""
    parts = [
        (exposure, abs(verdict.max_score))
        for verdict in verdicts
        if verdict.max_score and (exposure := _of_verdict(verdict)).judges
    ]
    whole = max(possible, fsum(weight for _, weight in parts))  # penalties can add up to more
    return weighted_sum([(exposure, weight / whole) for exposure, weight in parts])


def exposure_of_passing(verdicts: Iterable[Verdict]) -> Exposure:
    """Return how far the judge's error could move a submission's pass result.

    One wrong verdict can overturn a pass, so if the submission passed, each required verdict adds
    its whole allowance. If it failed, all its unmet verdicts would have to be wrong, so only the
    smallest of their allowances counts.
    """
    required = deciding(verdicts)
    if unmet := list(filter(is_unmet, required)):
        return min(map(_of_verdict, unmet), key=lambda exposure: exposure.reach)
    parts = [(exposure, 1.0) for exposure in map(_of_verdict, required) if exposure.judges]
    return weighted_sum(parts)


def weighted_sum(parts: Sequence[tuple[Exposure, float]]) -> Exposure:
    """Return the exposure of a weighted sum of scores. Biases add up, and never cancel."""
    if not parts:
        return UNEXPOSED
    return Exposure(
        fsum(part.shared * weight for part, weight in parts),
        fsum(part.own * weight for part, weight in parts),
        _one_copy(frozenset().union(*(part.judges for part, _ in parts))),
        fsum(part.understatement * weight for part, weight in parts),
    )


def _of_verdict(verdict: Verdict) -> Exposure:
    """Return one verdict's exposure. If several judges gave its answer, use their smallest."""
    if verdict.decided_by != "model" or verdict.status != "scored":
        return UNEXPOSED
    if verdict.votes and (same := [v.judge for v in verdict.votes if v.verdict == verdict.verdict]):
        return min(map(_of_judge, same), key=lambda exposure: exposure.reach)
    return _of_judge(verdict.judge or "")


def _of_judge(name: str) -> Exposure:
    allowance = allowance_of(name)
    if not any(allowance):
        return UNEXPOSED
    own = allowance.difference / sqrt(2)
    shared = sqrt(max(0, allowance.score**2 - own**2))
    return Exposure(shared, own, frozenset([name]), allowance.understatement)


@lru_cache(maxsize=64)
def _one_copy(judges: frozenset[str]) -> frozenset[str]:
    """Intern a set of judges, so that a run's tallies share one copy of it."""
    return judges


class Leeway(NamedTuple):
    """What is known of the judge's error in one figure, in points."""

    reach: float = 0.0
    """The half-width of the error's 95% interval."""
    correction: float | None = None
    """What random labels add to the figure, or None if `reach` is the judge's allowance."""
    understatement: float = 0.0
    """For a difference with no label correction, the fraction by which it could be larger."""

    def stretch(
        self, lows: Iterable[float], highs: Iterable[float]
    ) -> tuple[list[float], list[float]]:
        """Return (lows, highs), widened to cover the judge's figures and the corrected ones."""
        down, up = min(0, self.correction or 0), max(0, self.correction or 0)
        return [low + down for low in lows], [high + up for high in highs]


NO_ERROR = Leeway()


class Measured(NamedTuple):
    """The judge's error in an agent's score on a whole run, as measured by random labels."""

    reach: float
    correction: float
    exposure: Exposure

    def scaled_to(self, part: Exposure) -> Leeway:
        """Return the error in a score on part of the run, which may rest less on the judge."""
        scale = part.reach / self.exposure.reach
        return Leeway(self.reach * scale, self.correction * scale)


class Doubt(NamedTuple):
    """Two estimates of the judge's error in an agent's score: by its allowance and by labels."""

    exposure: Exposure = UNEXPOSED
    by_labels: Leeway | None = None

    @property
    def error(self) -> Leeway:
        """Return the error in the agent's score."""
        return _better_of(self.exposure.reach, self.by_labels)

    def against(self, other: "Doubt") -> Leeway:
        """Return the error in this agent's score minus the other's."""
        ours, theirs = self.exposure, other.exposure
        is_same_judge = ours.judges == theirs.judges
        shared = ours.shared - theirs.shared if is_same_judge else hypot(ours.shared, theirs.shared)
        a, b = (side.by_labels if side.exposure.judges else NO_ERROR for side in (self, other))
        by_labels = None
        if a and b:
            correction = (a.correction or 0) - (b.correction or 0)
            by_labels = Leeway(hypot(a.reach, b.reach), correction)
        better = _better_of(hypot(shared, ours.own, theirs.own), by_labels)
        if better is by_labels:
            return better
        return better._replace(understatement=(ours.understatement + theirs.understatement) / 2)


def _better_of(allowance: float, by_labels: Leeway | None) -> Leeway:
    """Choose the labels if they are more precise than the allowance, or show it to be too small."""
    if allowance and by_labels:
        refute = abs(by_labels.correction or 0) > hypot(allowance, by_labels.reach)
        if refute or by_labels.reach < allowance:
            return by_labels
    return Leeway(allowance)
