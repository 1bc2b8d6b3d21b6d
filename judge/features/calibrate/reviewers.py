"""Measure how far people agree with each other, which is the standard for a judge to meet."""

from collections import Counter, defaultdict
from itertools import combinations
from statistics import fmean

import numpy as np
from numpy.typing import NDArray

from judge.core.labels import DOUBT_QUEUE, Label, person_of, persons_answer, votes_among
from judge.core.verdict import Verdict
from judge.features.calibrate.agreement import (
    CLASSES,
    FEWEST_CLUSTERS,
    MOST_DISPUTES,
    RESAMPLES,
    confusion,
    kappa,
    measure_judge,
)
from judge.features.calibrate.calibration_file import (
    Calibration,
    ReviewerPair,
    Reviewers,
    UnclearCriterion,
)
from judge.results.labels_csv import Matched, labels_in
from judge.results.scored import ScoredRun

_Shared = list[tuple[Verdict, list[Label]]]
"""The judge's own verdicts that several people labelled, each with those labels."""

_Tables = dict[int, NDArray[np.float64]]
"""Two people's confusion table within each cluster of verdicts, by the cluster's number."""


def measure_all(run: ScoredRun, matched: Matched, *, all_random: bool) -> Calibration:
    """Compare the judge with the majority's labels, and the people with each other."""
    found = measure_judge(run, matched, all_random=all_random)
    return found.model_copy(update={"reviewers": _measure_reviewers(run, matched)})


def _measure_reviewers(run: ScoredRun, matched: Matched) -> Reviewers | None:
    """Compare people in pairs. Return None if no two of them labelled the same verdict."""
    given = (labels_in(key, own) for key, own in matched.entries.items() if len(own) > 1)
    verdicts = [(run.judges_verdict(own[0].key), own) for own in given if own]
    every = [(v, votes) for v, own in verdicts if len(votes := votes_among(own, v)) > 1]
    if not every:
        return None
    # Labels from the doubtful queue are left out if possible. Someone who settles a tie there sees
    # the others' answers, and labels only the hardest verdicts.
    unaided = ((v, [x for x in votes if x.queue != DOUBT_QUEUE]) for v, votes in every)
    blind = [(verdict, votes) for verdict, votes in unaided if len(votes) > 1]
    shared = blind or every
    names = {person_of(x.reviewer): x.reviewer for _, votes in reversed(shared) for x in votes}
    tables, clusters = _tables(shared)
    totals = {two: np.sum(list(own.values()), axis=0) for two, own in sorted(tables.items())}
    pairs = [
        ReviewerPair(a=names[a], b=names[b], labels=int(table.sum()), kappa=kappa(table))
        for (a, b), table in totals.items()
    ]
    low, high = _interval(list(tables.values()), clusters) or (None, None)
    return Reviewers(
        kappa=_mean([pair.kappa for pair in pairs]),
        kappa_low=low,
        kappa_high=high,
        judge_kappa=_judges_kappa(shared),
        verdicts=len(shared),
        blind=bool(blind),
        ties=len(matched.split),
        pairs=pairs,
        disputes=_unclear(every)[:MOST_DISPUTES],
    )


def _tables(shared: _Shared) -> tuple[dict[tuple[str, str], _Tables], int]:
    """Return (the confusion tables of each pair of people, the number of clusters).

    A cluster is a scenario if there are enough of them, and otherwise a verdict.
    """
    by_scenario = len({verdict.scenario for verdict, _ in shared}) >= FEWEST_CLUSTERS
    numbers: dict[object, int] = {}
    tables: dict[tuple[str, str], _Tables] = defaultdict(
        lambda: defaultdict(lambda: np.zeros((len(CLASSES), len(CLASSES))))
    )
    for verdict, votes in shared:
        cluster = numbers.setdefault(verdict.scenario if by_scenario else verdict.key, len(numbers))
        answers = sorted((person_of(x.reviewer), CLASSES.index(x.verdict)) for x in votes)
        for (a, row), (b, column) in combinations(answers, 2):
            tables[a, b][cluster][row, column] += 1
    return tables, len(numbers)


def _interval(pairs: list[_Tables], clusters: int) -> tuple[float, float] | None:
    """Return a 95% interval for the mean kappa, from a seeded bootstrap over the clusters."""
    drawn = np.random.default_rng(0).multinomial(clusters, [1 / clusters] * clusters, RESAMPLES)
    total, defined = np.zeros(RESAMPLES), np.zeros(RESAMPLES)
    for own in pairs:
        tables = np.tensordot(drawn[:, list(own)], list(own.values()), 1)
        count = tables.sum((1, 2))
        by_chance = (tables.sum(1) * tables.sum(2)).sum(1)
        room = count**2 - by_chance
        total += (np.trace(tables, axis1=1, axis2=2) * count - by_chance) / np.maximum(room, 1)
        defined += room > 0
    if not defined.any():
        return None
    low, high = np.percentile(total[defined > 0] / defined[defined > 0], [2.5, 97.5])
    return (float(low), float(high)) if low < high else None


def _judges_kappa(shared: _Shared) -> float | None:
    """Return the mean of the judge's kappa with each person."""
    by_person = defaultdict(list)
    for verdict, votes in shared:
        for vote in votes if verdict.decided_by == "model" and not verdict.unresolved else ():
            by_person[person_of(vote.reviewer)].append((verdict, vote.verdict))
    return _mean([kappa(confusion(own)) for own in by_person.values()])


def _mean(kappas: list[float | None]) -> float | None:
    defined = [value for value in kappas if value is not None]
    return fmean(defined) if defined else None


def _unclear(shared: _Shared) -> list[UnclearCriterion]:
    """Return the criteria on which people disagree, with the most disputed first.

    Criteria with the same name and description count as one, even across scenarios.
    """
    counts = Counter((verdict.criterion, verdict.description) for verdict, _ in shared)
    differing = defaultdict(list)
    for verdict, votes in shared:
        if len({persons_answer(vote, verdict) for vote in votes}) > 1:
            differing[verdict.criterion, verdict.description].append(verdict.scenario)
    found = (
        UnclearCriterion(
            criterion=criterion,
            description=description,
            scenarios=sorted(set(scenarios)),
            disagreements=len(scenarios),
            labels=counts[criterion, description],
        )
        for (criterion, description), scenarios in differing.items()
    )
    return sorted(found, key=lambda x: (-x.disagreements, x.labels, x.scenarios, x.criterion))
