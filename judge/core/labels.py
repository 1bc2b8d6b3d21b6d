"""People's verdicts, and how they overrule the judge's."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields, replace
from math import fsum, isclose
from unicodedata import normalize

from judge.core.verdict import (
    CREDIT,
    MISSING_SUBMISSION,
    PEOPLE_DISAGREE,
    STALE_LABEL,
    Answer,
    Overruled,
    Verdict,
    VerdictKey,
    answer_for,
    standing,
)

RANDOM_QUEUE = "random"
"""The queue in `judge review` whose labels are a fair sample of the verdicts."""
DOUBT_QUEUE = "doubtful"
"""The queue that starts with the verdicts that are likeliest to be wrong."""
NO_NAME = "(no name)"
"""The name that is displayed for a label that has no reviewer."""

_FLAGS_FROM_LABELS = frozenset({STALE_LABEL, PEOPLE_DISAGREE})


@dataclass(frozen=True, kw_only=True)
class Label:
    """A person's verdict on one criterion of one submission."""

    agent: str
    scenario: str
    trial: int
    criterion: str
    verdict: Answer
    credit: float | None = None
    """The credit of the level that the person picked, if the verdict is `partial`."""
    note: str = ""
    queue: str = ""
    hash: str = ""
    """The hash of the verdict that was labelled. Only `judge review` records one."""
    question: str = ""
    """The `question` hash of the labelled verdict, or its `hash` if it has no `question`."""
    reviewer: str = ""
    """Who gave the label. Labels with no name count as one person's."""

    @property
    def key(self) -> VerdictKey:
        """Return the key of the verdict that this label is for."""
        return VerdictKey(self.agent, self.scenario, self.trial, self.criterion)

    def is_stale(self, verdict: Verdict) -> bool:
        """Return whether the work, or what is asked of it, has changed since the label was made."""
        if MISSING_SUBMISSION in verdict.flags:
            return True
        if self.question and verdict.question:
            return self.question not in (verdict.question, verdict.hash)
        return self.hash not in ("", verdict.hash)


@dataclass(frozen=True, kw_only=True)
class LabelEntry:
    """What one person said of one verdict: a label, a note alone, or nothing."""

    verdict: Answer | None = None
    credit: float | None = None
    note: str = ""
    queue: str = ""
    hash: str = ""
    question: str = ""
    reviewer: str = ""

    @classmethod
    def of(cls, label: Label) -> "LabelEntry":
        """Return the entry that stores a label."""
        return cls(**{field.name: getattr(label, field.name) for field in fields(cls)})

    @property
    def answer(self) -> tuple[Answer | None, float | None]:
        """Return (verdict, credit). Two entries agree if these are equal."""
        return self.verdict, self.credit

    def label(self, key: VerdictKey) -> Label | None:
        """Return the entry as a label for this key, or None if it holds no verdict."""
        return Label(**key._asdict(), **vars(self)) if self.verdict else None


def person_of(reviewer: str) -> str:
    """Normalise the case and spacing of a reviewer's name, so that names can be compared."""
    return " ".join(normalize("NFKC", reviewer).casefold().split())


def judges_own(verdict: Verdict) -> Verdict:
    """Return the verdict as the judge gave it, without any person's label."""
    if not _FLAGS_FROM_LABELS.isdisjoint(verdict.flags):
        flags = tuple(flag for flag in verdict.flags if flag not in _FLAGS_FROM_LABELS)
        verdict = replace(verdict, flags=flags)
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
    """Recover the labels that have been applied to these verdicts."""
    return [
        Label(**v.key._asdict(), verdict=v.verdict, credit=v.credit, note=v.note)
        for v in verdicts
        if v.overruled and v.verdict
    ]


def persons_credit(label: Label, own: Verdict) -> float | None:
    """Return the credit that a label gives, where `own` is the judge's verdict.

    If both say `partial` and the person picks no level, the judge's level gives the credit.
    """
    if label.verdict != "partial":
        return CREDIT.get(label.verdict)
    judges = own.credit if own.verdict == "partial" and own.level else None
    # A spreadsheet rounds a credit such as 1/3, so the comparison is approximate.
    if judges and (label.credit is None or isclose(label.credit, judges)):
        return judges
    return label.credit or CREDIT["partial"]


def persons_answer(label: Label, own: Verdict) -> tuple[Answer, float]:
    """Return a label's (answer, rounded credit). Two people agree if these are equal."""
    return label.verdict, round(persons_credit(label, own) or 0, 2)


def votes_among(given: Sequence[Label], own: Verdict) -> list[Label]:
    """Return the labels on a verdict that count in a vote: not stale, and not an abstention."""
    return [x for x in given if not x.is_stale(own) and x.verdict != "cannot_assess"]


def majority(given: Sequence[Label], own: Verdict) -> Label | None:
    """Return the label that more than half of the people give, or None if there is no such label.

    The result combines all the voters' notes, and is in the random queue if any vote is.
    """
    votes = votes_among(given, own)
    if len(votes) < 2:
        return (votes or [x for x in given if not x.is_stale(own)] or given)[0]
    ((answer, count),) = Counter(persons_answer(vote, own) for vote in votes).most_common(1)
    if 2 * count <= len(votes):
        return None
    return _for_all(next(x for x in votes if persons_answer(x, own) == answer), votes)


def compromise(given: Sequence[Label], own: Verdict) -> Label:
    """Return a label with the voters' mean credit, for a verdict on which there is no majority.

    This label does not overrule the judge. It keeps the verdict in the sample that is used to
    correct a score, which would otherwise lack its hardest cases.
    """
    votes = votes_among(given, own)
    credits = [credit for x in votes if (credit := persons_credit(x, own)) is not None]
    credit = fsum(credits) / len(credits)
    return _for_all(replace(votes[0], verdict=answer_for(credit), credit=credit), votes)


def _for_all(label: Label, votes: Sequence[Label]) -> Label:
    notes = (
        f"{x.reviewer or NO_NAME}, {x.verdict.replace('_', ' ')}: {x.note}" for x in votes if x.note
    )
    queue = RANDOM_QUEUE if any(x.queue == RANDOM_QUEUE for x in votes) else label.queue
    return replace(label, reviewer="", note="\n".join(notes), queue=queue)


def labelled(verdict: Verdict, label: Label | None, *, is_split: bool = False) -> Verdict:
    """Return the verdict with this label applied, in place of any label that it had.

    `is_split` says that there is no label because no answer had a majority.
    """
    own = judges_own(verdict)
    if label is None:
        return own.flagged(PEOPLE_DISAGREE) if is_split else own
    if label.is_stale(own):
        return replace(own, flags=(*own.flags, STALE_LABEL))
    return replace(
        own,
        verdict=label.verdict,
        status=standing(label.verdict)[0],
        credit=persons_credit(label, own),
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
