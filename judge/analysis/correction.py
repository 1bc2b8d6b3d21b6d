"""Correct an agent's score for the judge's errors, by prediction-powered inference.

The score is a weighted sum of credits. The judge predicts every credit, and a random sample of
labels estimates the weighted sum of its errors. The interval is for the score that people would
have given these very submissions, so it closes as the sample nears all of them.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from math import fsum, sqrt
from typing import NamedTuple

from judge.analysis.intervals import critical_t, mean
from judge.analysis.tables import Tally
from judge.core.labels import persons_credit
from judge.core.scoring import Floor, bounded_mean, points
from judge.core.submission import SubmissionId
from judge.core.verdict import Answer, Verdict

FEWEST_LABELS = 15


class Corrected(NamedTuple):
    score: float
    low: float
    high: float


def correct(
    tallies: Mapping[SubmissionId, Tally],
    sample: Sequence[tuple[Verdict, Answer]],
    floor: Floor = "submission",
) -> Corrected | None:
    """From one agent's tallies and sampled verdicts, as the judge gave them. None with too few."""
    lows = {name: tally.range.low for name, tally in tallies.items() if tally.range}
    trials = Counter(name.scenario for name in lows)

    predicted = unknown = squared_weights = 0.0
    population = 0
    worth = {}  # of one point of each submission, in the agent's score
    for name, low in lows.items():
        share, tally = 1 / (trials[name.scenario] * len(trials)), tallies[name]
        if tally.missing or tally.dodged:
            unknown += 100 * share  # there is no score to correct
            continue
        predicted += low * share
        worth[name] = 100 * share / tally.possible
        squared_weights += worth[name] ** 2 * tally.squared_weights
        population += tally.verdicts
    errors = [
        worth[verdict.submission] * _error(verdict, answer, lows[verdict.submission] / 100)
        for verdict, answer in sample
        if verdict.submission in worth
    ]
    drawn = len(errors)
    if not drawn or drawn < min(FEWEST_LABELS, population):
        return None

    estimate = predicted + population * mean(errors)
    # One imagined error each way: a sample that shows none does not prove that there are none.
    imagined = 2 * squared_weights / population
    centre = mean(errors)
    variance = (fsum((error - centre) ** 2 for error in errors) + imagined) / (drawn + 1)
    standard_error = population * sqrt(variance / drawn * (1 - drawn / population))
    reach = critical_t(max(1, drawn - 1)) * standard_error
    ends = (estimate, estimate - reach, estimate + reach + unknown)
    return Corrected(*(bounded_mean(end, floor) for end in ends))


def _error(verdict: Verdict, answer: Answer, average: float) -> float:
    """A person's points minus the judge's. Not applying is like earning the average."""
    neutral = average * max(verdict.max_score, 0)
    credit = persons_credit(answer, verdict)
    persons = neutral if credit is None else credit * verdict.max_score
    return persons - (neutral if verdict.status == "not_applicable" else points(verdict)[0])
