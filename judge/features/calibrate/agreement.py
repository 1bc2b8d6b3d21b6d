"""Measure the judge against people's labels: its agreement, its threshold and corrected scores."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from judge.core.labels import judges_own, persons_credit
from judge.core.odds import (
    DEFAULT_THRESHOLD,
    at_threshold,
    has_threshold,
    log_odds_of,
    probability_of,
)
from judge.core.text import digest, plural, some_of
from judge.core.verdict import CREDIT, Answer, Verdict, answer_for
from judge.features.calibrate.calibration_file import (
    CalibratedAgent,
    Calibration,
    Dispute,
    FittedThreshold,
)
from judge.report.figures import title_of
from judge.results.correction import FEWEST_LABELS, corrected_scores
from judge.results.labels_csv import Matched
from judge.results.scored import ScoredRun

CLASSES: tuple[Answer, ...] = ("pass", "partial", "fail", "not_applicable")
RESAMPLES = 2_000
FEWEST_CLUSTERS = 10

Labelled = Sequence[tuple[Verdict, Answer]]
"""The judge's own verdicts, each with a person's answer."""

FEWEST_OF_EACH = 3
FOLDS = 10
RIDGE = 0.05

STEPS = 50
LONGEST_STEP = 2

MOST_DISPUTES = 10
NO_THRESHOLD_FITTED = (
    f"No threshold was fitted. That takes {FEWEST_OF_EACH} labels of pass and as many of fail, "
    "with higher probabilities for the passes, from one judge with no panel and no escalation."
)


def judges_answer(verdict: Verdict) -> Answer:
    """Return the answer that a verdict counts as. For `cannot_assess`, a setting decides that."""
    if verdict.status == "not_applicable":
        return "not_applicable"
    return answer_for(verdict.credit or 0)


def confusion(labelled: Labelled) -> NDArray[np.float64]:
    """Return the confusion matrix, with the judge's answers as rows and people's as columns.

    Both are in the order of `CLASSES`.
    """
    table = np.zeros((len(CLASSES), len(CLASSES)))
    for verdict, answer in labelled:
        table[CLASSES.index(judges_answer(verdict)), CLASSES.index(answer)] += 1
    return table


def kappa(table: NDArray[np.float64]) -> float | None:
    """Return Cohen's kappa, or None if the table is empty or holds only one kind of answer."""
    count = table.sum()
    by_chance = table.sum(0) @ table.sum(1) / count**2 if count else 1
    if by_chance > 1 - 1e-12:
        return None
    return float((table.trace() / count - by_chance) / (1 - by_chance))


def kappa_interval(labelled: Labelled) -> tuple[float, float] | None:
    """Return a 95% interval for kappa, from a seeded bootstrap.

    Whole scenarios are drawn if there are enough, since errors within a scenario are correlated.
    """
    clusters = defaultdict(list)
    for pair in labelled:
        clusters[pair[0].scenario].append(pair)
    if len(clusters) >= FEWEST_CLUSTERS:
        tables = np.array([confusion(cluster).ravel() for cluster in clusters.values()])
        draws, weights = len(tables), np.ones(len(tables))
    else:
        tables = np.eye(len(CLASSES) ** 2)
        draws, weights = len(labelled), confusion(labelled).ravel()
    if draws < 2:
        return None
    counts = np.random.default_rng(0).multinomial(draws, weights / weights.sum(), RESAMPLES)
    resampled = (kappa(table.reshape(len(CLASSES), -1)) for table in counts @ tables)
    if not (values := [value for value in resampled if value is not None]):
        return None
    low, high = np.percentile(values, [2.5, 97.5])
    # If all labels agree, every resample gives the same kappa. That does not make it certain, so no
    # interval is given.
    return (float(low), float(high)) if low < high else None


def disputes(labelled: Labelled) -> list[tuple[str, str, int, int]]:
    """Return (scenario, criterion, disagreements, labels) rows, with the most disputed first."""
    counts = Counter((verdict.scenario, verdict.criterion) for verdict, _ in labelled)
    wrong = Counter(
        (v.scenario, v.criterion) for v, answer in labelled if judges_answer(v) != answer
    )
    rows = [(*key, count, counts[key]) for key, count in wrong.items()]
    return sorted(rows, key=lambda row: (-row[2], row[3], row[:2]))


def fit_threshold(labelled: Labelled) -> FittedThreshold | None:
    """Fit a threshold and cross-validate it. Return None if the labels don't allow a fit."""
    pairs = [
        (v, answer) for v, answer in labelled if has_threshold(v) and answer in ("pass", "fail")
    ]
    passes = sum(answer == "pass" for _, answer in pairs)
    if (
        min(passes, len(pairs) - passes) < FEWEST_OF_EACH
        or (best := _best_threshold(pairs)) is None
    ):
        return None
    folds, unseen = _folds([verdict for verdict, _ in pairs]), []
    for fold in set(folds):
        others = [pair for pair, own in zip(pairs, folds, strict=True) if own != fold]
        threshold = _best_threshold(others) or DEFAULT_THRESHOLD
        left_out = (pair for pair, own in zip(pairs, folds, strict=True) if own == fold)
        unseen += [(at_threshold(verdict, threshold), answer) for verdict, answer in left_out]
    unfitted = [(at_threshold(verdict, DEFAULT_THRESHOLD), answer) for verdict, answer in pairs]
    before, after = kappa(confusion(unfitted)) or 0, kappa(confusion(unseen)) or 0
    return FittedThreshold(
        value=best,
        labels=len(pairs),
        kappa_default=before,
        kappa_cross_validated=after,
        gain=after - before,
    )


def _best_threshold(pairs: Labelled) -> float | None:
    """Return the probability at which a fitted logistic curve makes pass and fail equally likely.

    With a few dozen labels, this varies far less than the threshold that maximises agreement.
    """
    odds = np.array([log_odds_of(verdict.probability or 0) for verdict, _ in pairs])
    passed = np.array([float(answer == "pass") for _, answer in pairs])
    if len(set(passed)) < 2 or np.ptp(odds) < 1e-9:
        return None
    intercept, slope = fit_logistic((odds - odds.mean()) / odds.std(), passed, RIDGE)
    if slope <= 0:
        return None
    even = np.clip(odds.mean() - odds.std() * intercept / slope, odds.min(), odds.max())
    threshold = probability_of(float(even))
    scale = 10 ** (2 - math.floor(math.log10(min(threshold, 1 - threshold))))
    # Rounded down, so that verdicts tied at the highest probability don't all fail by rounding.
    return float(math.floor(threshold * scale) / scale)


def _folds(verdicts: Sequence[Verdict]) -> list[int]:
    """Return each verdict's fold number for cross-validation.

    If there are enough scenarios, each stays in one fold, since its errors are correlated.
    """
    groups = [verdict.scenario for verdict in verdicts]
    if len(set(groups)) < FOLDS:
        groups = [str(tuple(verdict.key)) for verdict in verdicts]
    fold_of = {group: n % FOLDS for n, group in enumerate(sorted(set(groups), key=digest))}
    return [fold_of[group] for group in groups]


def fit_logistic(
    features: NDArray[np.float64], outcomes: NDArray[np.float64], ridge: float
) -> NDArray[np.float64]:
    """Fit a logistic regression, and return the intercept and then a weight for each column.

    `ridge` keeps the weights finite when the outcomes can be separated perfectly.
    """
    design = np.column_stack([np.ones(len(outcomes)), features])
    weights = np.zeros(design.shape[1])
    for _ in range(STEPS):
        predicted = (1 + np.tanh(design @ weights / 2)) / 2
        gradient = design.T @ (outcomes - predicted) - ridge * weights
        curvature = (design.T * predicted * (1 - predicted)) @ design + ridge * np.eye(len(weights))
        step = np.linalg.solve(curvature, gradient)
        weights += step / max(1, np.abs(step).max() / LONGEST_STEP)
        if np.abs(step).max() < 1e-6:
            break
    return weights


def measure_judge(run: ScoredRun, matched: Matched, *, all_random: bool) -> Calibration:
    """Compare the judge with the labels in `matched`, which need not be the run's own.

    `all_random` says that every label was drawn at random, whatever queue it came from.
    """
    own = {label.key: run.judges_verdict(label.key) for label in matched.labels}
    fresh = [label for label in matched.labels if not label.is_stale(own[label.key])]
    answered = [label for label in fresh if label.verdict != "cannot_assess"]
    compared = [
        (own[label.key], label.verdict) for label in answered if not own[label.key].unresolved
    ]
    # Verdicts from checks are left out. They are nearly always right, and say nothing of the judge.
    labelled = [pair for pair in compared if pair[0].decided_by == "model"]
    on_checks = len(compared) - len(labelled)
    judged = [(own[label.key], label) for label in answered if own[label.key].decided_by == "model"]
    sample = [*answered, *matched.split.values()]
    corrections, agents = corrected_scores(run, sample, all_random=all_random), []
    for row in run.judges_standings().leaderboard:
        name, correction = row.agent, corrections[row.agent]
        gaps = [
            (verdict.credit or 0) - (persons_credit(label, verdict) or 0)
            for verdict, label in judged
            if verdict.agent == name and verdict.status == "scored" and label.verdict in CREDIT
        ]
        agents.append(
            CalibratedAgent(
                **row.model_dump(include={"agent", "score", "score_min", "score_max"}),
                corrected=correction.corrected,
                ci_low=correction.ci_low,
                ci_high=correction.ci_high,
                labels=sum(verdict.agent == name for verdict, _ in labelled),
                random_labels=correction.drawn,
                false_passes=sum(gap > 0 for gap in gaps),
                false_fails=sum(gap < 0 for gap in gaps),
            )
        )

    table = confusion(labelled)
    kappa_low, kappa_high = kappa_interval(labelled) or (None, None)
    used = [n for n in range(len(table)) if table[n].any() or table[:, n].any() or n in (0, 2)]
    # With votes or escalation, the verdicts near the threshold are decided by other calls, so no
    # threshold is fitted.
    fitted = None if any(verdict.votes for verdict, _ in labelled) else fit_threshold(labelled)
    notes = _notes(agents, len(sample) - sum(a.random_labels for a in agents), on_checks)
    examples = {(verdict.scenario, verdict.criterion): verdict for verdict, _ in compared}
    return Calibration(
        labels=len(labelled),
        accuracy=table.trace() / len(labelled) if labelled else None,
        kappa=kappa(table),
        kappa_low=kappa_low,
        kappa_high=kappa_high,
        confusion={CLASSES[row]: {CLASSES[n]: int(table[row, n]) for n in used} for row in used},
        agents=agents,
        disputes=[
            Dispute(
                scenario=scenario,
                criterion=criterion,
                title=title_of(examples[scenario, criterion]),
                disagreements=wrong,
                labels=count,
            )
            for scenario, criterion, wrong, count in disputes(compared)[:MOST_DISPUTES]
        ],
        unresolved=len(fresh) - len(compared),
        on_checks=on_checks,
        threshold=fitted,
        stale=sum(x.is_stale(run.judges_verdict(x.key)) for x in matched.given or matched.labels),
        unmatched=[str(row) for row in matched.unmatched],
        notes=[
            *(f"{notice}." for notice in matched.notices),
            *notes,
            *_about_threshold(run.thresholds, fitted),
        ],
    )


def verdicts_hash(run: ScoredRun, own_labels: Matched) -> str:
    """Hash the verdicts and labels, to tell whether a saved calibration is still up to date."""
    verdicts = map(judges_own, run.verdicts())
    parts = (f"{tuple(v.key)}{v.hash}{v.max_score}{v.status}{v.credit}" for v in verdicts)
    labels = (
        f"{tuple(label.key)}{label.verdict}{label.credit or ''}{label.queue}{label.reviewer}"
        for label in own_labels.given
    )
    return digest("".join(parts), "".join(labels))[:16]


def _about_threshold(in_use: set[float], fitted: FittedThreshold | None) -> list[str]:
    if in_use and fitted is None:
        return [NO_THRESHOLD_FITTED]
    if in_use - {DEFAULT_THRESHOLD}:
        return [
            "If this run's threshold was fitted to these labels, accuracy and kappa flatter it: "
            "go by the cross-validated kappa. The corrected scores hold either way."
        ]
    return []


def _notes(agents: list[CalibratedAgent], not_random: int, on_checks: int) -> list[str]:
    notes = []
    if on_checks:
        notes.append(
            f"Left out of accuracy and kappa: {plural(on_checks, 'label')} on what a check "
            "decided, and not the judge."
        )
    if short := [f"{a.agent} ({a.random_labels})" for a in agents if a.corrected is None]:
        notes.append(
            f"Too few randomly sampled labels to correct the score of {some_of(short)}: each agent "
            f"needs {FEWEST_LABELS}. Use the random queue of `judge review`, or --random-sample "
            "if your labels were drawn at random."
        )
    if not_random:
        notes.append(
            f"{plural(not_random, 'label')} not known to be drawn at random count towards "
            "agreement only, and may make the judge look better or worse than it is."
        )
    return notes
