"""People's verdicts, and how they overrule the judge's."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from judge.core.verdict import (
    CREDIT,
    MISSING_SUBMISSION,
    STALE_LABEL,
    Answer,
    Overruled,
    Verdict,
    VerdictKey,
    standing,
)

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
    def key(self) -> VerdictKey:
        return VerdictKey(self.agent, self.scenario, self.trial, self.criterion)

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
        Label(**v.key._asdict(), verdict=v.verdict, note=v.note)
        for v in verdicts
        if v.overruled and v.verdict
    ]


def persons_credit(answer: Answer, own: Verdict) -> float | None:
    """A person who agrees with a `partial` confirms the level that the judge picked."""
    if answer == own.verdict == "partial" and own.level and own.credit:
        return own.credit
    return CREDIT.get(answer)


def labelled(verdict: Verdict, label: Label | None) -> Verdict:
    """The verdict under this label, whatever label it was under before."""
    own = judges_own(verdict)
    if label is None:
        return own
    if label.is_stale(own):
        return replace(own, flags=(*own.flags, STALE_LABEL))
    return replace(
        own,
        verdict=label.verdict,
        status=standing(label.verdict)[0],
        credit=persons_credit(label.verdict, own),
        decided_by="person",
        error=None,
        note=label.note,
        overruled=Overruled(
            verdict=own.verdict,
            status=own.status,
            credit=own.credit,
            decided_by=own.decided_by,
            error=own.error,
        ),
    )
