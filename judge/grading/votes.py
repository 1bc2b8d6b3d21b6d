"""Several opinions on one criterion: votes, and a stronger judge for the doubtful."""

import asyncio
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import median

from judge.core.rubric import Criterion
from judge.core.verdict import (
    ANSWERS,
    CREDIT,
    DISAGREEMENT,
    ESCALATED,
    REFUSED,
    UNVERIFIED_QUOTE,
    Answer,
    Decision,
)
from judge.grading.case import Case, Grader


@dataclass(frozen=True, kw_only=True)
class VotingGrader:
    voters: Sequence[Grader]
    partial: bool

    async def grade(
        self, case: Case, criteria: Sequence[Criterion], *, contingent: bool = False
    ) -> list[Decision]:
        majority = len(self.voters) // 2 + 1  # fewer votes can never settle it
        first = await asyncio.gather(
            *(
                voter.grade(case, criteria, contingent=contingent)
                for voter in self.voters[:majority]
            )
        )
        cast = [list(votes) for votes in zip(*first, strict=True)]
        for voter in self.voters[majority:]:
            still_open = [n for n, votes in enumerate(cast) if self._settled(votes) is None]
            if not still_open:
                break
            maybe = contingent or any(vote.pending for n in still_open for vote in cast[n])
            more = await voter.grade(case, [criteria[n] for n in still_open], contingent=maybe)
            for number, vote in zip(still_open, more, strict=True):
                cast[number].append(vote)
        return [self._decision(votes) for votes in cast]

    def _settled(self, votes: list[Decision]) -> Answer | None:
        """The result, if no vote still to come, or lost to an error, could change it."""
        known = [vote.verdict for vote in votes if vote.verdict]
        unknown = len(self.voters) - len(known)
        results = {tally(known + [answer] * unknown, partial=self.partial) for answer in ANSWERS}
        return results.pop() if len(results) == 1 else None

    def _decision(self, votes: list[Decision]) -> Decision:
        result = self._settled(votes)
        agreeing = [vote for vote in votes if vote.verdict == result]
        if agreeing:
            decision = min(agreeing, key=lambda vote: (not vote.pending, len(vote.flags)))
        else:
            split = ", ".join(str(vote.verdict or "error") for vote in votes)
            decision = replace(votes[0], verdict=result, error=None, raw_reply=None, pending=False)
            decision = replace(decision, explanation=f"The votes were split: {split}.", evidence=())
        decision = replace(decision, votes=tuple(vote.as_vote() for vote in votes))
        differ = len({vote.verdict for vote in votes} - {None}) > 1
        return decision.flagged(DISAGREEMENT) if differ else decision


def tally(answers: Sequence[Answer], *, partial: bool) -> Answer:
    """The median credit. An answer without credit wins only with more than half of the votes."""
    commonest, count = Counter(answers).most_common(1)[0]
    if count > len(answers) / 2:
        return commonest
    credits = [CREDIT[answer] for answer in answers if answer in CREDIT]
    if len(credits) < len(answers) / 2:
        return "cannot_assess"
    middle = median(credits)
    if middle == 1 or middle < 0.5:
        return "pass" if middle == 1 else "fail"
    return "partial" if partial else "cannot_assess"


@dataclass(frozen=True, kw_only=True)
class EscalatingGrader:
    first: Grader
    stronger: Grader

    async def grade(
        self, case: Case, criteria: Sequence[Criterion], *, contingent: bool = False
    ) -> list[Decision]:
        decisions = await self.first.grade(case, criteria, contingent=contingent)
        doubtful = [n for n, decision in enumerate(decisions) if _is_doubtful(decision)]
        if not doubtful:
            return decisions
        maybe = contingent or any(decision.pending for decision in decisions)
        second = await self.stronger.grade(case, [criteria[n] for n in doubtful], contingent=maybe)
        for number, decision in zip(doubtful, second, strict=True):
            earlier = decisions[number]
            if not earlier.pending:
                votes = (*(earlier.votes or [earlier.as_vote()]), decision.as_vote())
                kept = [DISAGREEMENT] * (DISAGREEMENT in earlier.flags)
                decisions[number] = replace(decision, votes=votes).flagged(*kept, ESCALATED)
        return decisions


def _is_doubtful(decision: Decision) -> bool:
    doubts = {DISAGREEMENT, UNVERIFIED_QUOTE, REFUSED}.intersection(decision.flags)
    return decision.pending or decision.verdict == "cannot_assess" or bool(doubts)
