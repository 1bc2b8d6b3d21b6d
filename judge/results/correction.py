"""Correct an agent's score for the judge's errors, by prediction-powered inference.

The sampled labels replace the judge's verdicts. The mean change that a label makes is then added
for every verdict that has no label. The interval is for the score that people would have given
these same submissions, so it shrinks to that score as the sample grows to cover every verdict.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from math import fsum, sqrt
from typing import TYPE_CHECKING, NamedTuple

from judge.core.labels import RANDOM_QUEUE, Label, judges_own, labelled, persons_credit
from judge.core.odds import DEFAULT_THRESHOLD, at_threshold
from judge.core.scoring import DECIMALS, Floor, Range, bounded_mean, points
from judge.core.submission import SubmissionId
from judge.core.verdict import Verdict
from judge.results.intervals import critical_t, mean
from judge.results.judge_error import Measured
from judge.results.standings import Standings, Tally, mark_dodged

if TYPE_CHECKING:
    from judge.results.scored import ScoredRun

FEWEST_LABELS = 15
_NO_POINTS = 1e-9


class Correction(NamedTuple):
    """An agent's corrected score and its interval, with how many labels it has and needs."""

    drawn: int
    needed: int
    corrected: float | None = None
    """The corrected score, or None while `drawn` is less than `needed`."""
    ci_low: float | None = None
    ci_high: float | None = None


class _Shift(NamedTuple):
    """How much a label changes a submission's earned and possible points."""

    earned: float
    possible: float


def corrected_scores(
    run: "ScoredRun", labels: Iterable[Label], *, all_random: bool
) -> dict[str, Correction]:
    """Return each agent's score, corrected with the labels that were drawn at random.

    Labels that were picked for being doubtful say nothing about the judge's errors elsewhere.
    """
    pairs = ((run.judges_verdict(label.key), label) for label in labels)
    usable = [(v, x) for v, x in pairs if not x.is_stale(v) and x.verdict != "cannot_assess"]
    counts, sizes = Counter(label.agent for _, label in usable), _sizes(run.tallies)
    # If all of an agent's verdicts are labelled, the sample is fair however it was picked.
    sample = [
        (verdict, label)
        for verdict, label in usable
        if all_random or label.queue == RANDOM_QUEUE or counts[label.agent] == sizes[label.agent]
    ]
    if run.thresholds <= {DEFAULT_THRESHOLD}:
        return correct(run.judges_tallies(), sample, run.floor, _trees(run, sample, judges_own))
    # A threshold fitted to these labels errs less on them than on the rest of the run.
    unfitted = partial(at_threshold, threshold=DEFAULT_THRESHOLD)
    trees = _trees(run, sample, lambda verdict: unfitted(judges_own(verdict)))
    sample = [(unfitted(verdict), label) for verdict, label in sample]
    return correct(run.unfitted_tallies, sample, run.floor, trees)


def _trees(
    run: "ScoredRun", sample: Sequence[tuple[Verdict, Label]], own: Callable[[Verdict], Verdict]
) -> dict[SubmissionId, Tally]:
    """Tally each sampled submission again with its labels applied, if the run has rubric trees.

    `own` returns a verdict as the judge gave it. A leaf that does not apply changes its siblings'
    points, so in a tree the effects of labels can't simply be added up.
    """
    labels = {label.key: label for _, label in sample} if run.has_branches else {}
    return {
        name: Tally.of([labelled(own(v), labels.get(v.key)) for v in run.log[name]], run.floor)
        for name in {key.submission for key in labels}
    }


def measured_errors(run: "ScoredRun", standings: Standings) -> dict[str, Measured]:
    """Map each agent that has enough random labels to the embedded judge's error in its score."""
    if not (run.answers and standings.exposures):
        return {}
    corrections, measured = corrected_scores(run, run.answers, all_random=False), {}
    for agent, exposure in standings.exposures.items():
        (*_, corrected, low, high), score = corrections[agent], standings.overall(agent)
        if score and corrected is not None and low is not None and high is not None:
            nearest = min(max(corrected, score.low), score.high)
            reach = max(corrected - low, high - corrected)
            measured[agent] = Measured(reach, corrected - nearest, exposure)
    return measured


def correct(
    tallies: Mapping[SubmissionId, Tally],
    sample: Sequence[tuple[Verdict, Label]],
    floor: Floor = "submission",
    trees: Mapping[SubmissionId, Tally] | None = None,
) -> dict[str, Correction]:
    """Return each agent's corrected score, given the judge's own tallies and a labelled sample."""
    shifts: dict[SubmissionId, list[_Shift]] = defaultdict(list)
    for verdict, label in sample:
        shifts[verdict.submission].append(_shift(verdict, label))
    shifted = {name: _shifted(tallies[name], own, floor) for name, own in shifts.items()}
    shifted |= {name: _shifted(tally, [], floor) for name, tally in (trees or {}).items()}
    standings = Standings(mark_dodged({**tallies, **shifted}), floor)
    scored_by: dict[str, set[str]] = defaultdict(set)
    by_agent: dict[str, dict[SubmissionId, Tally]] = defaultdict(dict)
    for name, tally in standings.tallies.items():
        by_agent[name.agent][name] = tally
        if tally.range and not tally.dodged:
            scored_by[name.scenario].add(name.agent)
    sizes = _sizes(tallies)
    return {
        agent: _AgentSample(own, standings.ranges(agent), scored_by, floor).correct(
            shifts, sizes[agent]
        )
        for agent, own in by_agent.items()
    }


def _sizes(tallies: Mapping[SubmissionId, Tally]) -> Counter[str]:
    """Count each agent's verdicts that can be labelled."""
    sizes: Counter[str] = Counter()
    for name, tally in tallies.items():
        sizes[name.agent] += 0 if tally.missing else tally.verdicts
    return sizes


def _shift(own: Verdict, label: Label) -> _Shift:
    credit, weight = persons_credit(label, own), max(own.max_score, 0)
    possible = (0 if credit is None else weight) - (0 if own.status == "not_applicable" else weight)
    share = 0 if credit is None else 1 - credit if own.negate else credit
    return _Shift(share * own.max_score - points(own)[0], possible)


def _shifted(tally: Tally, shifts: list[_Shift], floor: Floor) -> Tally:
    """Add the labels' changes to a tally.

    Unresolved verdicts count at their worst, so that the correction covers them too.
    """
    earned = fsum([tally.earned, *(shift.earned for shift in shifts)])
    possible = fsum([tally.possible, *(shift.possible for shift in shifts)])
    low = _score(earned, possible, floor)
    found = None if low is None else Range(round(low, DECIMALS), round(low, DECIMALS))
    return tally._replace(range=found, earned=earned, possible=possible)


def _score(earned: float, possible: float, floor: Floor) -> float | None:
    if possible < _NO_POINTS:
        return None
    return 100 * (max(0, earned) if floor == "submission" else earned) / possible


class _AgentSample:
    """One agent's submissions and scenarios, with the sampled labels in place."""

    def __init__(
        self,
        tallies: Mapping[SubmissionId, Tally],
        scenarios: Mapping[str, Range],
        scored_by: Mapping[str, set[str]],
        floor: Floor,
    ) -> None:
        self._tallies, self._scenarios, self._scored_by = tallies, scenarios, scored_by
        self._floor: Floor = floor
        self._trials = Counter(name.scenario for name, tally in tallies.items() if tally.range)
        self._mean = mean([found.low for found in scenarios.values()]) if scenarios else 0.0

    def correct(self, shifts: Mapping[SubmissionId, list[_Shift]], size: int) -> Correction:
        sample = [(name, shift) for name in self._tallies for shift in shifts.get(name, [])]
        counts = Correction(drawn=len(sample), needed=min(FEWEST_LABELS, size))
        if not sample or counts.drawn < counts.needed or not self._scenarios:
            return counts
        estimate, low, high = self._estimate(sample, size, self._floor)
        if self._floor == "submission" and any(t.has_penalty for t in self._tallies.values()):
            # With scores clamped at 0, errors that have no effect singly can have one together.
            _, unfloored_low, unfloored_high = self._estimate(sample, size, "none")
            low, high = min(low, unfloored_low), max(high, unfloored_high)
        unknown = fsum(  # there is no score to correct
            self._share(name) * (tally.range.high - tally.range.low)
            for name, tally in self._tallies.items()
            if tally.range and (tally.missing or tally.dodged)
        )
        ends = (bounded_mean(end, self._floor) for end in (estimate, low, high + unknown))
        return Correction(counts.drawn, counts.needed, *(round(end, DECIMALS) for end in ends))

    def _estimate(
        self, sample: list[tuple[SubmissionId, _Shift]], size: int, floor: Floor
    ) -> tuple[float, float, float]:
        """Return the corrected score and the two ends of its interval."""
        effects = [self._effect(name, shift, floor) for name, shift in sample]
        drawn, centre = len(effects), mean(effects)
        estimate = self._mean + (size - drawn) * centre
        # Add one imaginary error each way, since a sample with no errors doesn't prove there are
        # none.
        imagined = 2 * fsum(map(self._squared_stakes, self._tallies)) / size
        variance = (fsum((effect - centre) ** 2 for effect in effects) + imagined) / (drawn + 1)
        reach = critical_t(max(1, drawn - 1)) * size * sqrt(variance / drawn * (1 - drawn / size))
        return estimate, estimate - reach, estimate + reach

    def _effect(self, name: SubmissionId, shift: _Shift, floor: Floor) -> float:
        """Return the agent's score with this label, minus its score with only the other labels."""
        tally = self._tallies[name]
        with_it = _score(tally.earned, tally.possible, floor)
        without = _score(tally.earned - shift.earned, tally.possible - shift.possible, floor)
        after, before = (self._stand_in(name) if x is None else x for x in (with_it, without))
        return self._share(name) * (after - before)

    def _stand_in(self, name: SubmissionId) -> float:
        """Return the score that affects the mean as much as this submission having no score."""
        tally, trials = self._tallies[name], self._trials[name.scenario]
        others = 0 if tally.dodged else trials - bool(tally.range)
        if others:
            own = tally.range.low if tally.range else 0
            return (self._scenarios[name.scenario].low * trials - own) / others
        if self._scored_by[name.scenario] - {name.agent}:
            return tally.widest.low if tally.widest else 0.0
        return self._mean

    def _squared_stakes(self, name: SubmissionId) -> float:
        """Sum the squares of how far each of a submission's verdicts could move the score."""
        tally = self._tallies[name]
        if tally.missing or tally.possible < _NO_POINTS:
            return 0
        return (100 * self._share(name) / tally.possible) ** 2 * tally.squared_weights

    def _share(self, name: SubmissionId) -> float:
        """Return the weight of one submission in the agent's score."""
        return 1 / (max(1, self._trials[name.scenario]) * len(self._scenarios))
