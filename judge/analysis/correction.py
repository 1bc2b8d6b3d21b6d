"""Correct an agent's score for the judge's errors, by prediction-powered inference.

The score is a weighted sum of credits. The judge predicts every credit, and a random sample of
labels estimates the weighted sum of its errors. The interval is for the score that people would
have given these very submissions, so it closes as the sample nears all of them.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from math import fsum, sqrt
from typing import NamedTuple

from judge.analysis.intervals import critical_t, mean
from judge.core.scoring import points, score
from judge.core.submission import SubmissionId
from judge.core.verdict import CREDIT, MISSING_SUBMISSION, Answer, Verdict

FEWEST_LABELS = 15

Key = tuple[str, str, int, str]


class Corrected(NamedTuple):
    score: float
    low: float
    high: float


def correct(verdicts: Sequence[Verdict], sample: Mapping[Key, Answer]) -> Corrected | None:
    """From all of one agent's verdicts, as the judge gave them. None with too few labels."""
    submissions: dict[SubmissionId, list[Verdict]] = defaultdict(list)
    for verdict in verdicts:
        submissions[verdict.submission].append(verdict)
    scores = {name: found for name, own in submissions.items() if (found := score(own))}
    trials = Counter(name.scenario for name in scores)

    predicted = unknown = 0.0
    weights, errors = [], []
    for name, found in scores.items():
        share = 1 / (trials[name.scenario] * len(trials))
        if MISSING_SUBMISSION in submissions[name][0].flags:
            unknown += 100 * share  # nobody can label what is not there
            continue
        predicted += found.low * share
        for verdict in submissions[name]:
            weights.append(100 * share * verdict.max_score / found.possible)
            if (answer := sample.get(verdict.key)) and verdict.max_score:
                errors.append(weights[-1] * _error(verdict, answer, found.low / 100))
            elif answer:
                errors.append(0.0)
    population, drawn = len(weights), len(errors)
    if not drawn or drawn < min(FEWEST_LABELS, population):
        return None

    estimate = predicted + population * mean(errors)
    # One imagined error each way: a sample that shows none does not prove that there are none.
    imagined = 2 * mean([weight**2 for weight in weights])
    centre = mean(errors)
    variance = (fsum((error - centre) ** 2 for error in errors) + imagined) / (drawn + 1)
    standard_error = population * sqrt(variance / drawn * (1 - drawn / population))
    reach = critical_t(max(1, drawn - 1)) * standard_error
    ends = (estimate, estimate - reach, estimate + reach + unknown)
    return Corrected(*(min(100.0, max(0.0, end)) for end in ends))


def _error(verdict: Verdict, answer: Answer, average: float) -> float:
    """A person's credit minus the judge's. Not applying is like earning the average."""
    neutral = average if verdict.max_score > 0 else 0
    judges = (
        neutral if verdict.status == "not_applicable" else points(verdict)[0] / verdict.max_score
    )
    return CREDIT.get(answer, neutral) - judges
