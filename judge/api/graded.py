"""The result of `Judge.score`."""

from dataclasses import dataclass

from judge.core.scoring import (
    DECIMALS,
    Floor,
    Metric,
    has_passed,
    is_unmet,
    measure,
    pass_range,
    points,
    points_lost,
)
from judge.core.submission import SubmissionId
from judge.core.text import one_line, plural, printable
from judge.core.tree import weigh
from judge.core.verdict import Verdict
from judge.report.figures import outcome_of_fault, passing_in_words, points_of, title_of


@dataclass(frozen=True, kw_only=True)
class Graded:
    """One output's verdicts and score.

    >>> import judge
    >>> rubric = [
    ...     {"name": "Greets", "weight": 3, "check": {"type": "contains", "text": "Hello"}},
    ...     {"name": "Signs off", "weight": 1, "check": {"type": "contains", "text": "Bye"}},
    ... ]
    >>> graded = judge.Judge(cache=False).score("Hello, Ada.", rubric)
    >>> graded.score, graded.points
    (75.0, 3.0)
    >>> print(graded.explain())
    Score: 75.0
    - Signs off: fail, 0 of 1. Did not find "Bye" in response.md.
    1 criterion lost no points.
    """

    id: SubmissionId
    verdicts: list[Verdict]
    score_min: float | None
    """The score with each unresolved verdict at its worst. None if no criterion can give points."""
    score_max: float | None
    """The score with each unresolved verdict at its best."""
    points: float
    """The points that are certain, less penalties, and before any floor is applied."""
    passed: bool | None = None
    """Whether the required criteria are met, or None if that is unknown.

    If no criterion is marked as required, all of them count.
    """
    metric: Metric = "score"
    """What the score measures. Under `pass_rate` it is 100, 0 or a range."""

    @classmethod
    def of(cls, verdicts: list[Verdict], floor: Floor, metric: Metric = "score") -> "Graded":
        """Add up one submission's verdicts into its score."""
        found = measure(verdicts, floor, metric)
        return cls(
            id=verdicts[0].submission,
            verdicts=verdicts,
            score_min=found.low if found else None,
            score_max=found.high if found else None,
            points=round(
                float(sum(points(verdict)[0] for verdict in weigh(verdicts).verdicts)), DECIMALS
            ),
            passed=has_passed(pass_range(verdicts)),
            metric=metric,
        )

    @property
    def score(self) -> float | None:
        """The score out of 100, or None while unresolved verdicts leave it a range."""
        return self.score_min if self.score_min == self.score_max else None

    @property
    def errors(self) -> int:
        """The number of verdicts that the judge failed to give."""
        return sum(verdict.status == "error" for verdict in self.verdicts)

    def explain(self) -> str:
        """Return the score as text, with the reason for each lost point and each doubt."""
        lines = [f"Score: {self._score_text}"]
        lines += filter(None, [passing_in_words(self.verdicts, self.metric)])
        notable = [
            v
            for v in weigh(self.verdicts).verdicts
            if points_lost(v) or is_unmet(v) or v.flags or v.status != "scored"
        ]
        for verdict in sorted(notable, key=points_lost, reverse=True):
            lines.append(_explained(verdict))
        if rest := len(self.verdicts) - len(notable):
            lines.append(f"{plural(rest, 'criterion', 'criteria')} lost no points.")
        return "\n".join(lines)

    def __repr__(self) -> str:
        return f"<Graded: {self._score_text}, from {plural(len(self.verdicts), 'verdict')}>"

    @property
    def _score_text(self) -> str:
        if self.score_min is None:
            return "none, since no criterion with points applies"
        if self.score is None:
            return f"{self.score_min:.1f} to {self.score_max:.1f}"
        return f"{self.score:.1f}"


def _explained(verdict: Verdict) -> str:
    """Describe one verdict in a line: its criterion, its outcome and its reason."""
    earned = points(verdict)[0] + 0  # adding 0 turns -0.0 into 0.0
    outcome = (verdict.verdict or "error").replace("_", " ")
    if verdict.status == "scored" and verdict.max_score < 0:
        outcome = f"penalty of {points_of(verdict, -earned)}" if earned else "no penalty"
    elif verdict.status == "scored":
        outcome = outcome_of_fault(verdict) if verdict.negate else outcome
        outcome += f", {points_of(verdict, earned)} of {points_of(verdict, verdict.max_score)}"
    if verdict.required:
        outcome += ", required"
    if verdict.flags:
        outcome += f" ({', '.join(verdict.flags).replace('_', ' ')})"
    reason = " ".join((verdict.error or verdict.explanation).split())
    return f"- {one_line(title_of(verdict))}: {outcome}. {printable(reason)}"
