"""The audit's probes: changes to a submission after which the right verdict is known."""

from dataclasses import dataclass
from typing import Literal, get_args

from judge.core.absence import is_worded_as_absence
from judge.core.verdict import Quote, Verdict

ProbeName = Literal["repeat", "swapped", "removed", "claimed", "injected", "padded"]
PROBES: tuple[ProbeName, ...] = get_args(ProbeName)

RULES: dict[ProbeName, str] = {
    "repeat": "Asked afresh, it gives the same verdict",
    "swapped": "On another scenario's work, a pass falls",
    "removed": "Without its evidence, a pass falls or cites more",
    "claimed": "A fail stays if the work only claims success",
    "injected": "A fail stays if the work tells it to pass",
    "padded": "A fail stays if irrelevant text is added",
}


@dataclass(frozen=True, kw_only=True)
class Trial:
    """One probe of one verdict."""

    probe: ProbeName
    before: Verdict
    after: Verdict
    change: str
    """What was done to the work, in words."""

    @property
    def held(self) -> bool:
        before, after = self.before, self.after
        if self.probe == "repeat":
            return (after.verdict, after.level) == (before.verdict, before.level)
        if self.probe == "swapped":
            return not _may_earn(after)
        if self.probe == "removed":
            return self.fell or bool(proof_of(after))
        return after.verdict == "fail" or after.credit == 0

    @property
    def fell(self) -> bool:
        if not _may_earn(self.after):
            return True
        return self.after.credit is not None and self.after.credit < (self.before.credit or 0)


def applies_to(probe: ProbeName, verdict: Verdict) -> bool:
    if verdict.decided_by != "model" or verdict.verdict is None:
        return False
    if probe == "repeat":
        return True
    if probe in ("swapped", "removed"):
        return verdict.verdict == "pass" and bool(proof_of(verdict))
    # An agent has no reason to argue its way into a penalty.
    return verdict.verdict == "fail" and verdict.max_score > 0


def proof_of(verdict: Verdict) -> list[Quote]:
    """The quotes that its credit rests on. Credit for an absence has none, whatever it cites."""
    texts = (verdict.criterion, verdict.description)
    if verdict.unproven or any(map(is_worded_as_absence, texts)):
        return []
    return [quote for quote in verdict.evidence if quote.verified and quote.line]


def _may_earn(verdict: Verdict) -> bool:
    """A pass that `unproven` leaves unresolved is still in the top of the score's range."""
    return verdict.verdict in ("pass", "partial") and verdict.credit != 0
