"""Order the verdicts for a person to label. A queue is a list of indexes into the verdicts."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from judge.core.labels import judges_own
from judge.core.odds import DEFAULT_THRESHOLD, margin, probability_of
from judge.core.submission import SubmissionId
from judge.core.text import digest
from judge.core.verdict import (
    ADDRESSES_JUDGE,
    DISAGREEMENT,
    MISSING_SUBMISSION,
    PARTLY_READ,
    STALE_LABEL,
    UNSURE,
    UNVERIFIED_QUOTE,
    Verdict,
)
from judge.results.standings import Standings

# Rough chances that a label changes a verdict. They are not measured, and only set an order.
DOUBT_OF_FLAG = {
    DISAGREEMENT: 0.4,
    UNVERIFIED_QUOTE: 0.4,
    UNSURE: 0.3,
    ADDRESSES_JUDGE: 0.3,
    STALE_LABEL: 0.3,
    PARTLY_READ: 0.15,
}
DOUBT_OF_ANY_MODEL = 0.02
MOST_UNDOUBTED = 20
"""The most verdicts to queue for their points alone, with no sign that they are wrong."""
POINTS_THAT_HALVE_CLOSENESS = 10
LEAST_CLOSENESS = 0.25


def most_doubtful_first(verdicts: Sequence[Verdict], judges: Standings) -> list[int]:
    """Return the indexes of verdicts to review, by how much a label could change the ranking.

    The priority is the chance that the verdict is wrong, times its share of the score, times how
    close the agent is to a rival. All three come from the judge's own verdicts, so labelling never
    reorders the queue.
    """
    possible: dict[SubmissionId, float] = defaultdict(float)
    for verdict in verdicts:
        possible[verdict.submission] += max(verdict.max_score, 0)
    trials, closeness = Counter(name[:2] for name in possible), _closeness(judges)
    worth, doubted, others = {}, [], []
    for position in _can_be_labelled(verdicts):
        verdict = verdicts[position]
        name, doubt = verdict.submission, _doubt(verdict)
        stake = abs(verdict.max_score) / (possible[name] or 1) / trials[name[:2]]
        worth[position] = doubt * stake * closeness[verdict.agent]
        if doubt >= min(DOUBT_OF_FLAG.values()):
            doubted.append(position)
        elif worth[position]:
            others.append(position)

    def most_worth_first(positions: list[int]) -> list[int]:
        return sorted(positions, key=lambda position: -worth[position])

    return most_worth_first(doubted + most_worth_first(others)[:MOST_UNDOUBTED])


def _doubt(verdict: Verdict) -> float:
    """Return a rough chance that a person would change this verdict."""
    own = judges_own(verdict)
    if own.unresolved or own.verdict == "cannot_assess":
        return 1
    chances = [DOUBT_OF_FLAG.get(flag, 0) for flag in verdict.flags]
    if own.decided_by == "model":
        chances.append(DOUBT_OF_ANY_MODEL)
    if own.probability is not None and own.level:
        chances.append(1 - own.probability)
    elif own.probability is not None:
        chances.append(probability_of(-margin(own.probability, own.threshold or DEFAULT_THRESHOLD)))
    return max(chances, default=0)


def _closeness(standings: Standings) -> dict[str, float]:
    """Map each agent to 1 if its score overlaps a rival's, and to less as the gap grows."""
    ranges = {agent: found for agent in standings.scenarios if (found := standings.overall(agent))}
    closeness = dict.fromkeys(standings.scenarios, 1.0)
    for agent, own in ranges.items():
        rivals = (found for other, found in ranges.items() if other != agent)
        gap = min(
            (max(0, rival.low - own.high, own.low - rival.high) for rival in rivals), default=0
        )
        closeness[agent] = max(LEAST_CLOSENESS, 1 / (1 + gap / POINTS_THAT_HALVE_CLOSENESS))
    return closeness


def random_order(verdicts: Sequence[Verdict]) -> list[int]:
    """Return the verdicts' indexes in a shuffled order, any prefix of which is a uniform sample.

    The order depends on names alone, so it is the same after a rerun. Verdicts that were already
    labelled in the doubtful queue are included, or the sample would lack the judge's likeliest
    errors.
    """
    return sorted(_can_be_labelled(verdicts), key=lambda at: digest(*map(str, verdicts[at].key)))


def _can_be_labelled(verdicts: Sequence[Verdict]) -> list[int]:
    return [at for at, verdict in enumerate(verdicts) if MISSING_SUBMISSION not in verdict.flags]
