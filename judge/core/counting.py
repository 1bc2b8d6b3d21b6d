"""How an answer counts, once the user's settings have had their say."""

from dataclasses import replace
from typing import NamedTuple

from judge.core.labels import judges_own
from judge.core.verdict import (
    MISSING_SUBMISSION,
    PARTLY_READ,
    CannotAssess,
    Decision,
    Status,
    Unproven,
    Verdict,
    standing,
)


class Counting(NamedTuple):
    """The settings that can be changed without asking a judge again."""

    cannot_assess: CannotAssess
    unproven: Unproven

    def of(self, decision: Decision, weight: float) -> tuple[Status, float | None]:
        # What went unread is our shortfall, which no setting may turn into points won or lost.
        if decision.verdict == "cannot_assess" and PARTLY_READ not in decision.flags:
            return standing(decision.verdict, self.cannot_assess, weight)
        status, credit = standing(decision.verdict)
        if decision.verdict not in ("pass", "partial"):
            return status, credit
        if decision.unproven and self.unproven == "unresolved":
            return "cannot_assess", None
        if decision.unproven and self.unproven == "fail" and weight > 0:  # a penalty stands
            return status, 0.0
        if decision.level and decision.credit:
            return status, decision.credit
        if decision.level and decision.verdict == "partial":
            return "cannot_assess", None  # stored without the credit, which a setting withheld
        return status, credit

    def again(self, verdict: Verdict) -> Verdict:
        """A stored verdict, as it counts under these settings. A person's stands as it is."""
        if MISSING_SUBMISSION in verdict.flags:
            return verdict
        own = judges_own(verdict)
        status, credit = self.of(own, own.max_score)
        if (status, credit) == (own.status, own.credit):
            return verdict
        if verdict.overruled:
            overruled = replace(verdict.overruled, status=status, credit=credit)
            return replace(verdict, overruled=overruled)
        return replace(verdict, status=status, credit=credit)
