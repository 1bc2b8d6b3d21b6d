"""What was decided about one criterion of one submission, and on what grounds."""

from dataclasses import dataclass, replace
from typing import Literal, get_args

from judge.core.submission import SubmissionId

Answer = Literal["pass", "partial", "fail", "not_applicable", "cannot_assess"]
Status = Literal["scored", "not_applicable", "cannot_assess", "error"]
CannotAssess = Literal["unresolved", "fail", "exclude"]
Decider = Literal["model", "check", "person"]

ANSWERS: tuple[Answer, ...] = get_args(Answer)
CREDIT: dict[Answer | None, float] = {"pass": 1.0, "partial": 0.5, "fail": 0.0}

UNVERIFIED_QUOTE = "unverified_quote"
ASKED_AGAIN = "asked_again"
ADDRESSES_JUDGE = "addresses_judge"
DISAGREEMENT = "disagreement"
ESCALATED = "escalated"
REFUSED = "refused"
PARTLY_READ = "partly_read"
EMPTY_SUBMISSION = "empty_submission"
MISSING_SUBMISSION = "missing_submission"
STALE_LABEL = "stale_label"

WEAK_JUDGE = (
    "The embedded judge is weak: a quarter or more of its verdicts are wrong. For scores to rely "
    "on, name a hosted one with --model openai or --model anthropic."
)


@dataclass(frozen=True, kw_only=True, slots=True)
class Quote:
    file: str
    quote: str
    line: int | None = None
    verified: bool = False
    found: str | None = None
    """The file's own spelling of the passage, where it differs from the quote."""


@dataclass(frozen=True, kw_only=True, slots=True)
class Omission:
    file: str
    reason: str


@dataclass(frozen=True, kw_only=True, slots=True)
class Vote:
    judge: str
    verdict: Answer | None
    explanation: str
    evidence: tuple[Quote, ...] = ()
    error: str | None = None


@dataclass(frozen=True, kw_only=True, slots=True)
class Decision:
    """A grader's answer. Without a verdict it is an error, which is never a score."""

    verdict: Answer | None = None
    explanation: str = ""
    evidence: tuple[Quote, ...] = ()
    flags: tuple[str, ...] = ()
    error: str | None = None
    raw_reply: str | None = None
    decided_by: Decider = "model"
    judge: str | None = None
    left_out: tuple[Omission, ...] = ()
    votes: tuple[Vote, ...] = ()
    pending: bool = False
    """Its call was noted and not sent: a dry run, or a batch job still to come."""

    def flagged(self, *flags: str) -> "Decision":
        return replace(self, flags=tuple(dict.fromkeys(self.flags + flags)))

    def as_vote(self) -> Vote:
        return Vote(
            judge=self.judge or self.decided_by,
            verdict=self.verdict,
            explanation=self.explanation,
            evidence=self.evidence,
            error=self.error,
        )


@dataclass(frozen=True, kw_only=True, slots=True)
class Overruled:
    """The judge's own verdict, kept under a person's."""

    verdict: Answer | None
    status: Status
    credit: float | None
    decided_by: Decider
    error: str | None


@dataclass(frozen=True, kw_only=True, slots=True)
class Verdict:
    """A line of verdicts.jsonl."""

    agent: str
    scenario: str
    trial: int
    criterion: str
    description: str = ""
    category: str = ""
    max_score: float
    verdict: Answer | None
    status: Status
    credit: float | None
    explanation: str = ""
    evidence: tuple[Quote, ...] = ()
    flags: tuple[str, ...] = ()
    error: str | None = None
    raw_reply: str | None = None
    decided_by: Decider = "model"
    judge: str | None = None
    left_out: tuple[Omission, ...] = ()
    votes: tuple[Vote, ...] = ()
    hash: str = ""
    """Of the criterion and the files, so that a label can tell when they have changed."""
    overruled: Overruled | None = None
    note: str = ""

    @property
    def submission(self) -> SubmissionId:
        return SubmissionId(self.agent, self.scenario, self.trial)

    @property
    def key(self) -> tuple[str, str, int, str]:
        return (self.agent, self.scenario, self.trial, self.criterion)

    @property
    def unresolved(self) -> bool:
        return self.status in ("cannot_assess", "error")


def missing(
    name: SubmissionId, criterion: str, description: str, category: str, max_score: float
) -> Verdict:
    """Always unresolved, so that skipping a hard scenario can't raise a rank."""
    return Verdict(
        agent=name.agent,
        scenario=name.scenario,
        trial=name.trial,
        criterion=criterion,
        description=description,
        category=category,
        max_score=max_score,
        verdict="cannot_assess",
        status="cannot_assess",
        credit=None,
        explanation="Other agents have this scenario, but this one has no judged submission.",
        flags=(MISSING_SUBMISSION,),
        decided_by="check",
    )


def standing(
    answer: Answer | None, cannot_assess: CannotAssess = "unresolved"
) -> tuple[Status, float | None]:
    """How an answer counts in a score."""
    if answer is None:
        return "error", None
    if answer == "cannot_assess":
        if cannot_assess == "unresolved":
            return "cannot_assess", None
        answer = "fail" if cannot_assess == "fail" else "not_applicable"
    return ("not_applicable", None) if answer == "not_applicable" else ("scored", CREDIT[answer])
