"""Combine several opinions on a criterion, by a vote or by asking a stronger judge."""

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
    PARTLY_READ,
    REFUSED,
    UNSURE,
    UNVERIFIED_QUOTE,
    Answer,
    Decision,
)
from judge.grading.prepared import Grader, PreparedSubmission


@dataclass(frozen=True, kw_only=True)
class VotingGrader:
    """Asks its voters in turn, and stops once the remaining votes can't change the result."""

    voters: Sequence[Grader]
    partial: bool

    async def grade(
        self,
        prepared: PreparedSubmission,
        criteria: Sequence[Criterion],
        *,
        speculative: bool = False,
    ) -> list[Decision]:
        """Return the result of the vote on each criterion."""
        majority = len(self.voters) // 2 + 1  # fewer votes can never settle it
        first = await asyncio.gather(
            *(
                voter.grade(prepared, criteria, speculative=speculative)
                for voter in self.voters[:majority]
            )
        )
        cast = [list(votes) for votes in zip(*first, strict=True)]
        for voter in self.voters[majority:]:
            still_open = [n for n, votes in enumerate(cast) if self._is_open(criteria[n], votes)]
            if not still_open:
                break
            only_count = speculative or any(vote.pending for n in still_open for vote in cast[n])
            more = await voter.grade(
                prepared, [criteria[n] for n in still_open], speculative=only_count
            )
            for number, vote in zip(still_open, more, strict=True):
                cast[number].append(vote)
        return [self._combine(c, votes) for c, votes in zip(criteria, cast, strict=True)]

    def _is_open(self, criterion: Criterion, votes: list[Decision]) -> bool:
        if criterion.levels:
            return not self._at_median_level(votes)
        return self._settled_answer(votes) is None

    def _at_median_level(self, votes: list[Decision]) -> list[Decision]:
        """Return the votes for the median level, or [] if other votes could still move it.

        Votes that are yet to come, and votes with no level, could count for any level.
        """
        levelled = sorted((v for v in votes if v.level), key=lambda vote: vote.credit or 0)
        middle = (len(self.voters) - 1) // 2
        lowest = middle - (len(self.voters) - len(levelled))
        if lowest < 0 or levelled[lowest].credit != levelled[middle].credit:
            return []
        return [vote for vote in levelled if vote.credit == levelled[middle].credit]

    def _settled_answer(self, votes: list[Decision]) -> Answer | None:
        """Return the winning answer, or None if an uncast or failed vote could change it."""
        known = [vote.verdict for vote in votes if vote.verdict and not _lacked_work(vote)]
        blind = sum(map(_lacked_work, votes))
        unknown = len(self.voters) - len(known) - blind

        def result(answers: list[Answer]) -> Answer:
            # A voter who lacked part of the work might have given any answer on seeing all of it.
            tallies = {tally(answers + [any_] * blind, partial=self.partial) for any_ in ANSWERS}
            return tallies.pop() if len(tallies) == 1 else "cannot_assess"

        results = {result(known + [answer] * unknown) for answer in ANSWERS}
        return results.pop() if len(results) == 1 else None

    def _combine(self, criterion: Criterion, votes: list[Decision]) -> Decision:
        """Return the best-supported vote that agrees with the result, with all votes attached."""
        result = self._settled_answer(votes)
        agreeing = [vote for vote in votes if vote.verdict == result]
        if criterion.levels and (at_median := self._at_median_level(votes)):
            agreeing = at_median
        elif criterion.levels and (result is None or result in CREDIT):
            result, agreeing = "cannot_assess", [vote for vote in votes if vote.verdict is None]
        if agreeing:
            decision = min(
                agreeing, key=lambda v: (not v.pending, v.misquoted, v.unproven, len(v.flags))
            )
        else:
            split = ", ".join(str(vote.verdict or "error") for vote in votes)
            credited = [vote for vote in votes if vote.verdict in ("pass", "partial")]
            decision = Decision(
                verdict=result,
                explanation=f"The votes were split: {split}.",
                unproven=result == "partial" and all(vote.unproven for vote in credited),
                misquoted=result == "partial" and all(vote.misquoted for vote in credited),
                flags=tuple(dict.fromkeys(flag for vote in votes for flag in vote.flags)),
                judge=votes[0].judge,
                left_out=votes[0].left_out,
            )
        decision = replace(decision, votes=tuple(vote.as_vote() for vote in votes))
        if decision.verdict == "cannot_assess" and any(map(_lacked_work, votes)):
            decision = decision.flagged(PARTLY_READ)
        if len({(vote.verdict, vote.level) for vote in votes if vote.verdict}) > 1:
            return decision.flagged(DISAGREEMENT)
        return decision


def _lacked_work(vote: Decision) -> bool:
    """Return whether the vote is open because its judge did not see all of the work."""
    return vote.verdict == "cannot_assess" and PARTLY_READ in vote.flags


def tally(answers: Sequence[Answer], *, partial: bool) -> Answer:
    """Return the result of a vote, which can be an answer that nobody gave.

    An answer with more than half of the votes wins. Otherwise, if at least half of the votes are
    pass, partial or fail, their median credit decides: 1 is a pass, under a half is a fail, and the
    rest is partial where that is allowed. In every other case the result is `cannot_assess`.
    """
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
    """Asks a first grader, and passes its doubtful decisions on to a stronger one."""

    first: Grader
    stronger: Grader

    async def grade(
        self,
        prepared: PreparedSubmission,
        criteria: Sequence[Criterion],
        *,
        speculative: bool = False,
    ) -> list[Decision]:
        """Return a decision for each criterion. Where the stronger grader is asked, it decides."""
        decisions = await self.first.grade(prepared, criteria, speculative=speculative)
        doubtful = [n for n, decision in enumerate(decisions) if _is_doubtful(decision)]
        if not doubtful:
            return decisions
        only_count = speculative or any(decision.pending for decision in decisions)
        second = await self.stronger.grade(
            prepared, [criteria[n] for n in doubtful], speculative=only_count
        )
        for number, decision in zip(doubtful, second, strict=True):
            earlier = decisions[number]
            if not earlier.pending:
                votes = (*(earlier.votes or [earlier.as_vote()]), decision.as_vote())
                if DISAGREEMENT in earlier.flags:
                    decision = decision.flagged(DISAGREEMENT)
                decisions[number] = replace(decision, votes=votes).flagged(ESCALATED)
        return decisions


def _is_doubtful(decision: Decision) -> bool:
    # A false quote is escalated. Credit with no quote at all is only flagged.
    if UNVERIFIED_QUOTE in decision.flags and decision.evidence:
        return True
    doubts = {DISAGREEMENT, REFUSED, UNSURE}.intersection(decision.flags)
    return decision.pending or decision.verdict == "cannot_assess" or bool(doubts)
