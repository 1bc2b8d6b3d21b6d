"""People's verdicts, and how they overrule the judge's."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from judge.core.verdict import MISSING_SUBMISSION, STALE_LABEL, Answer, Overruled, Verdict, standing

RANDOM_QUEUE = "random"
DOUBT_QUEUE = "doubtful"


@dataclass(frozen=True, kw_only=True)
class Label:
    agent: str
    scenario: str
    trial: int
    criterion: str
    verdict: Answer
    note: str = ""
    queue: str = ""
    hash: str = ""
    """Empty in a label that was not made by `review`; such a label never goes stale."""

    @property
    def key(self) -> tuple[str, str, int, str]:
        return (self.agent, self.scenario, self.trial, self.criterion)

    def is_stale(self, verdict: Verdict) -> bool:
        return self.hash not in ("", verdict.hash) or MISSING_SUBMISSION in verdict.flags


def judges_own(verdict: Verdict) -> Verdict:
    """The verdict as it stood before any label."""
    if STALE_LABEL in verdict.flags:
        verdict = replace(verdict, flags=tuple(f for f in verdict.flags if f != STALE_LABEL))
    if (own := verdict.overruled) is None:
        return verdict
    return replace(
        verdict,
        verdict=own.verdict,
        status=own.status,
        credit=own.credit,
        decided_by=own.decided_by,
        error=own.error,
        overruled=None,
        note="",
    )


def labels_within(verdicts: Iterable[Verdict]) -> list[Label]:
    return [
        Label(**v.submission._asdict(), criterion=v.criterion, verdict=v.verdict, note=v.note)
        for v in verdicts
        if v.overruled and v.verdict
    ]


def apply_labels(verdicts: Iterable[Verdict], labels: Iterable[Label]) -> list[Verdict]:
    by_key = {label.key: label for label in labels}
    return [_labelled(judges_own(verdict), by_key.get(verdict.key)) for verdict in verdicts]


def _labelled(verdict: Verdict, label: Label | None) -> Verdict:
    if label is None:
        return verdict
    if label.is_stale(verdict):
        return replace(verdict, flags=(*verdict.flags, STALE_LABEL))
    status, credit = standing(label.verdict)
    return replace(
        verdict,
        verdict=label.verdict,
        status=status,
        credit=credit,
        decided_by="person",
        error=None,
        note=label.note,
        overruled=Overruled(
            verdict=verdict.verdict,
            status=verdict.status,
            credit=verdict.credit,
            decided_by=verdict.decided_by,
            error=verdict.error,
        ),
    )
