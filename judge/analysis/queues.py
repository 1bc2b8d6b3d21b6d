"""The orders in which a person is shown verdicts to label. Each is a list of positions."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from judge.analysis.correction import FEWEST_LABELS
from judge.core.labels import judges_own
from judge.core.odds import DEFAULT_THRESHOLD, margin
from judge.core.submission import SubmissionId
from judge.core.text import digest
from judge.core.verdict import (
    ADDRESSES_JUDGE,
    DISAGREEMENT,
    MISSING_SUBMISSION,
    STALE_LABEL,
    UNSURE,
    UNVERIFIED_QUOTE,
    Verdict,
)


def most_doubtful_first(verdicts: Sequence[Verdict]) -> list[int]:
    """By the kind of doubt, then by the share of its submission's score that a verdict decides."""
    possible: dict[SubmissionId, float] = defaultdict(float)
    for verdict in verdicts:
        possible[verdict.submission] += max(verdict.max_score, 0)

    def doubt(position: int) -> tuple[float, ...]:
        verdict = verdicts[position]
        own = judges_own(verdict)  # so that a label does not move a verdict in the queue
        return (
            UNSURE in own.flags,
            _nearness_to_threshold(own),
            DISAGREEMENT in own.flags,
            UNVERIFIED_QUOTE in own.flags,
            ADDRESSES_JUDGE in own.flags,
            own.verdict == "cannot_assess",
            own.status == "error",
            STALE_LABEL in verdict.flags,
            abs(verdict.max_score) / (possible[verdict.submission] or 1),
        )

    return sorted(_can_be_labelled(verdicts), key=doubt, reverse=True)


def _nearness_to_threshold(own: Verdict) -> float:
    if UNSURE not in own.flags or own.probability is None:
        return 0
    return -margin(own.probability, own.threshold or DEFAULT_THRESHOLD)


def random_order(verdicts: Sequence[Verdict]) -> list[int]:
    """Any start of this order is a uniform sample, and it is the same after a rerun.

    It depends on names alone. Leaving out verdicts that were labelled for being doubtful would
    take the judge's likeliest errors out of the sample.
    """
    return sorted(_can_be_labelled(verdicts), key=lambda at: digest(*map(str, verdicts[at].key)))


def labels_needed(verdicts: Sequence[Verdict]) -> dict[str, int]:
    """The random labels that each agent needs before its score can be corrected."""
    counts = Counter(verdicts[position].agent for position in _can_be_labelled(verdicts))
    return {agent: min(FEWEST_LABELS, count) for agent, count in counts.items()}


def _can_be_labelled(verdicts: Sequence[Verdict]) -> list[int]:
    return [at for at, verdict in enumerate(verdicts) if MISSING_SUBMISSION not in verdict.flags]
