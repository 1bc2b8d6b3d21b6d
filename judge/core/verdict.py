"""The types that record what was decided about a criterion, and on what grounds."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from operator import not_
from typing import Annotated, Literal, NamedTuple, Self, get_args

from pydantic import Field

from judge.core.files import line_in_file
from judge.core.rubric import Branch, Criterion, Rubric
from judge.core.submission import SubmissionId

Answer = Literal["pass", "partial", "fail", "not_applicable", "cannot_assess"]
Status = Literal["scored", "not_applicable", "cannot_assess", "error"]
CannotAssess = Literal["unresolved", "fail", "exclude"]
Unproven = Literal["auto", "count", "unresolved", "fail"]
Decider = Literal["model", "check", "person"]

ANSWERS: tuple[Answer, ...] = get_args(Answer)
CREDIT: dict[Answer | None, float] = {"pass": 1.0, "partial": 0.5, "fail": 0.0}

MOST_OMISSIONS = 20

UNVERIFIED_QUOTE = "unverified_quote"
NOTHING_TO_QUOTE = "nothing_to_quote"
ASKED_AGAIN = "asked_again"
ADDRESSES_JUDGE = "addresses_judge"
DISAGREEMENT = "disagreement"
UNSURE = "unsure"
ESCALATED = "escalated"
REFUSED = "refused"
PARTLY_READ = "partly_read"
READ_IN_PARTS = "read_in_parts"
EMPTY_SUBMISSION = "empty_submission"
MISSING_SUBMISSION = "missing_submission"
STALE_LABEL = "stale_label"
PEOPLE_DISAGREE = "people_disagree"


@dataclass(frozen=True, kw_only=True, slots=True)
class Quote:
    """A passage that a verdict rests on. It is `verified` if it was found again in the files.

    >>> import judge
    >>> (verdict,) = judge.Judge("openai").score("It is Paris.", ["Names Paris"]).verdicts
    >>> [(quote.file, quote.line, quote.verified) for quote in verdict.evidence]
    [('response.md', 1, True)]
    """

    file: str
    quote: str
    line: int | None = None
    """The line number in the file at which the quote starts.

    A grader gives a line number in the text that it was shown. If that text was a diff, `in_diff`
    converts the number.
    """
    verified: bool = False
    found: str | None = None
    """The passage exactly as it appears in the file, if that differs from `quote`."""
    by_search: bool = False
    """True if the passage was found by searching for the criterion's words, not by the judge."""
    diff_line: Annotated[int | None, Field(exclude_if=not_)] = field(default=None, repr=False)
    """If the judge saw the file as a diff, the line number in that diff where the quote starts."""
    removed: Annotated[bool, Field(exclude_if=not_)] = field(default=False, repr=False)
    """True if the quote starts on a removed line. `line` is then from before the change."""

    @property
    def shown_line(self) -> int | None:
        """The line number at which the quote starts in the text that the judge was shown."""
        return self.diff_line or self.line

    @property
    def place(self) -> str:
        """The file and the line, as they are printed."""
        if self.line:
            return f"{self.file}:{self.line}{' (before the change)' if self.removed else ''}"
        return f"{self.file} (line {self.diff_line} of the diff)" if self.diff_line else self.file

    def in_diff(self, diffs: Mapping[str, str]) -> Self:
        """Return the quote with `line` converted from a line of the diff to a line of the file.

        `diffs` maps file paths to diffs. A quote from any other file is returned unchanged.
        """
        if not (self.shown_line and self.file in diffs):
            return self
        line, removed = line_in_file(diffs[self.file], self.shown_line)
        return replace(self, line=line, diff_line=self.shown_line, removed=removed)


@dataclass(frozen=True, kw_only=True, slots=True)
class Omission:
    """A file, a part of a file or a part of the rubric that the judge did not see.

    >>> import judge
    >>> graded = judge.Judge("openai").score({"a.md": "Done.", ".env": "A=1"}, ["Is done"])
    >>> graded.verdicts[0].left_out
    (Omission(file='.env', reason='its values, which are masked'),)
    """

    file: str
    reason: str
    code: Annotated[str | None, Field(exclude_if=lambda code: code is None)] = field(
        default=None, repr=False, compare=False
    )
    """The kind of omission, where advice to the user depends on it."""


@dataclass(frozen=True, kw_only=True, slots=True)
class Vote:
    """One of several opinions on a criterion.

    >>> import judge
    >>> graded = judge.Judge("openai", votes=3).score("It is Paris.", ["Names Paris"])
    >>> [vote.verdict for vote in graded.verdicts[0].votes]
    ['pass', 'pass']
    """

    judge: str
    verdict: Answer | None
    explanation: str
    evidence: tuple[Quote, ...] = ()
    error: str | None = None
    level: str | None = None


@dataclass(frozen=True, kw_only=True)
class Decision:
    """A grader's answer on one criterion. Without a verdict it is an error, and never a score."""

    verdict: Answer | None = None
    credit: float | None = None
    """The share of the points earned. A grader sets it only together with a level."""
    level: str | None = None
    probability: float | None = None
    """From a probability judge, the chance that the criterion is met or that the level is right."""
    threshold: float | None = None
    """The lowest probability that counts as a pass."""
    log_odds: float | None = None
    """The model's own log-odds of Yes over No, before any calibration."""
    explanation: str = ""
    evidence: tuple[Quote, ...] = ()
    unproven: bool = False
    """True if credit was given without a real quote from the work, though one was required."""
    misquoted: bool = False
    """True if the credit is unproven because none of the judge's quotes is in the work."""
    flags: tuple[str, ...] = ()
    error: str | None = None
    error_kind: str | None = None
    """The cause as a code, such as `not_sent`, `invalid` or `refused`."""
    raw_reply: str | None = None
    decided_by: Decider = "model"
    judge: str | None = None
    left_out: tuple[Omission, ...] = ()
    votes: tuple[Vote, ...] = ()

    @property
    def pending(self) -> bool:
        """Whether the call was noted but not sent, as in a dry run or before a batch job."""
        return self.error_kind == "pending"

    def flagged(self, *flags: str) -> Self:
        """Return the same decision with these flags added."""
        return replace(self, flags=tuple(dict.fromkeys(self.flags + flags)))

    def unsettled(self, explanation: str) -> Self:
        """Return the decision as `cannot_assess`, without any credit that it had."""
        return replace(
            self,
            verdict="cannot_assess",
            explanation=explanation,
            credit=None,
            level=None,
            unproven=False,
            misquoted=False,
        )

    def in_diffs(self, diffs: Mapping[str, str]) -> Self:
        """Return the decision with `Quote.in_diff` applied to its quotes and its votes' quotes."""
        if not diffs:
            return self

        def placed(quotes: tuple[Quote, ...]) -> tuple[Quote, ...]:
            return tuple(quote.in_diff(diffs) for quote in quotes)

        votes = tuple(replace(vote, evidence=placed(vote.evidence)) for vote in self.votes)
        return replace(self, evidence=placed(self.evidence), votes=votes)

    def as_vote(self) -> Vote:
        """Return the decision as one vote among several."""
        return Vote(
            judge=self.judge or self.decided_by,
            verdict=self.verdict,
            explanation=self.explanation,
            evidence=self.evidence,
            error=self.error,
            level=self.level,
        )


@dataclass(frozen=True, kw_only=True, slots=True)
class Overruled:
    """The judge's own verdict, kept when a person's label replaces it."""

    verdict: Answer | None
    status: Status
    credit: float | None
    decided_by: Decider
    error: str | None


class VerdictKey(NamedTuple):
    """The four values that identify a verdict within a run."""

    agent: str
    scenario: str
    trial: int
    criterion: str

    @property
    def submission(self) -> SubmissionId:
        """The submission that the verdict is about."""
        return SubmissionId(self.agent, self.scenario, self.trial)


class Worth(NamedTuple):
    """The fields of a verdict that determine how its criterion is scored.

    No judge sees the size of a weight, or whether a criterion is required.
    """

    max_score: float
    negate: bool
    required: bool | None
    branches: tuple[Branch, ...]

    @classmethod
    def of(cls, criterion: Criterion, rubric: Rubric) -> "Worth":
        """Return the scoring fields of a criterion in its rubric."""
        required = criterion.required if rubric.marks_required else None
        return cls(criterion.max_score, criterion.negate, required, criterion.branches)


@dataclass(frozen=True, kw_only=True)
class Subject:
    """The submission and the criterion that a verdict is about."""

    agent: str
    scenario: str
    trial: int
    criterion: str
    description: str = ""
    category: str = ""
    tags: tuple[str, ...] = ()
    """The tags of both the submission and the criterion."""
    max_score: float
    method: str | None = None
    """A hash of the criterion's check or levels; empty with neither, and null if not known."""
    levels: tuple[tuple[str, float], ...] = ()
    """The criterion's levels, each as its description and its credit."""
    required: Annotated[bool | None, Field(exclude_if=lambda value: value is None)] = None
    """Whether passing requires this criterion. None if the rubric marks none, so requires all."""
    negate: Annotated[bool, Field(exclude_if=not_)] = False
    """Whether the criterion earns its points by not being met.

    `verdict` and `credit` are not inverted: they still say how far the criterion is met.
    """
    branches: Annotated[tuple[Branch, ...], Field(exclude_if=not_)] = ()
    """In a tree, the branches above the criterion, from the top down."""

    @property
    def is_fault(self) -> bool:
        """Whether meeting the criterion counts against the work."""
        return self.negate or self.max_score < 0

    @property
    def worth(self) -> "Worth":
        """The fields that determine how the criterion is weighted and scored."""
        return Worth(self.max_score, self.negate, self.required, self.branches)

    @property
    def submission(self) -> SubmissionId:
        """The submission that the verdict is about."""
        return SubmissionId(self.agent, self.scenario, self.trial)

    @property
    def key(self) -> VerdictKey:
        """The values that identify the verdict within a run."""
        return VerdictKey(self.agent, self.scenario, self.trial, self.criterion)


@dataclass(frozen=True, kw_only=True)
class Verdict(Decision, Subject):
    """What was decided about one criterion, and how it counts: a line of verdicts.jsonl.

    >>> import judge
    >>> rubric = [{"name": "Names Paris", "check": {"type": "contains", "text": "Paris"}}]
    >>> (verdict,) = judge.Judge(cache=False).score("It is Paris.", rubric).verdicts
    >>> verdict.verdict, verdict.credit, verdict.evidence[0].quote
    ('pass', 1.0, 'It is Paris.')
    """

    verdict: Answer | None = field()  # without its default, so that a stored line must have it
    credit: float | None = field()
    status: Status
    hash: str = ""
    """A hash of the criterion and the files, so that a label can tell when they have changed."""
    question: str = ""
    """A hash of all that the judge was asked, used to detect stale labels. Empty in old results."""
    overruled: Overruled | None = None
    note: str = ""

    @property
    def unresolved(self) -> bool:
        """Whether the verdict is unknown, which makes the score a range."""
        return self.status in ("cannot_assess", "error")

    @property
    def success(self) -> float:
        """How well the work did on a scored criterion, from 0 to 1. Avoiding a fault gives 1."""
        return 1 - (self.credit or 0) if self.is_fault else self.credit or 0


def missing(name: SubmissionId, like: Subject) -> Verdict:
    """Make the verdict for a submission that an agent did not hand in.

    It is always unresolved, so that skipping a hard scenario can't raise an agent's rank.
    """
    return Verdict(
        **name._asdict(),
        criterion=like.criterion,
        description=like.description,
        category=like.category,
        tags=like.tags,
        **like.worth._asdict(),
        method=like.method,
        levels=like.levels,
        verdict="cannot_assess",
        status="cannot_assess",
        credit=None,
        explanation="Other agents have this scenario, but this one has no judged submission.",
        flags=(MISSING_SUBMISSION,),
        decided_by="check",
    )


def standing(
    answer: Answer | None, cannot_assess: CannotAssess = "unresolved", is_fault: bool = False
) -> tuple[Status, float | None]:
    """Return the status and credit with which an answer counts in a score.

    `cannot_assess="fail"` means the worse outcome, which for a fault is a pass.
    """
    if answer is None:
        return "error", None
    if answer == "cannot_assess":
        if cannot_assess == "unresolved":
            return "cannot_assess", None
        if cannot_assess == "exclude":
            return "not_applicable", None
        answer = "pass" if is_fault else "fail"
    if answer == "not_applicable":
        return "not_applicable", None
    return "scored", CREDIT[answer]


def answer_for(credit: float) -> Answer:
    """Return the verdict that goes with a credit from 0 to 1."""
    if credit == 1:
        return "pass"
    return "partial" if credit else "fail"
