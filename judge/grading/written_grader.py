"""The grader that asks a model for written verdicts, one criterion or one group at a time."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from judge.core.rubric import Criterion
from judge.core.verdict import Decision
from judge.grading.asker import Asker
from judge.grading.prepared import PreparedSubmission, PromptView
from judge.grading.proof import Assessment
from judge.grading.replies import ReplyFormat
from judge.grading.unseen import reopen_if_incomplete, unmet_need
from judge.grading.written_reader import WrittenReader
from judge.llm.calls import Fault
from judge.llm.client import Client

_WORTH_ASKING_ALONE = (Fault.INVALID, Fault.CUT_OFF, Fault.REFUSED, Fault.TOO_LONG)


@dataclass(frozen=True, kw_only=True)
class WrittenGrader:
    """Gets one vote from one model, as a verdict with an explanation and quotes."""

    client: Client
    format: ReplyFormat
    vote: int
    grouped: bool
    max_reads: int

    async def grade(
        self,
        prepared: PreparedSubmission,
        criteria: Sequence[Criterion],
        *,
        speculative: bool = False,
    ) -> list[Decision]:
        """Return a decision for each criterion."""
        asker = Asker(
            client=self.client, prepared=prepared, vote=self.vote, speculative=speculative
        )
        reader = self._reader_class(asker, self.format)
        whole = asker.whole_view(asker.budget)
        if self.grouped and whole and not criteria[0].levels:
            assessments = await self._assess_group(reader, whole, criteria)
        elif len(criteria) == 1:
            assessments = [await self._assess(reader, criteria[0])]
        else:
            assessments = await asyncio.gather(*(self._assess(reader, c) for c in criteria))
        return [
            reopen_if_incomplete(assessment, criterion, prepared, images=asker.takes_images)
            for assessment, criterion in zip(assessments, criteria, strict=True)
        ]

    @cached_property
    def _reader_class(self) -> type[WrittenReader]:
        if not self.client.offline:
            return WrittenReader
        from judge.grading.old_replays import OfflineReader

        return OfflineReader

    async def _assess(self, reader: WrittenReader, criterion: Criterion) -> Assessment:
        asker = reader.asker
        if why := unmet_need(criterion, asker.prepared, images=asker.takes_images):
            return Assessment(Decision(judge=asker.judge).unsettled(why))

        async def assess_within(budget: int) -> Assessment:
            if whole := reader.asker.whole_view(budget):
                return await reader.read(whole, criterion)
            return await reader.read_in_parts(criterion, budget, self.max_reads)

        return await reader.asker.shrink_until_it_fits(assess_within)

    async def _assess_group(
        self, reader: WrittenReader, whole: PromptView, criteria: Sequence[Criterion]
    ) -> list[Assessment]:
        """Ask about all the criteria in one call, then separately about any left unanswered."""
        request, answer = await reader.read_group(whole, criteria)
        if isinstance(answer, Assessment) and answer.fault not in _WORTH_ASKING_ALONE:
            return [answer] * len(criteria)
        replies = {} if isinstance(answer, Assessment) else answer

        async def settle(number: int, criterion: Criterion) -> Assessment:
            unmet = unmet_need(criterion, reader.asker.prepared, images=reader.asker.takes_images)
            if unmet or number not in replies:
                return await self._assess(reader, criterion)
            first = reader.verify(replies[number], whole, criterion)
            return await reader.with_second_look(first, whole, criterion)

        assessments = await asyncio.gather(*(settle(n, c) for n, c in enumerate(criteria, 1)))
        if isinstance(answer, Assessment) and all(one.decision.verdict for one in assessments):
            # Whatever the fault was, the next run should go straight to the single calls.
            await self.client.remember_too_long(request)
        return assessments
