"""Score offline from an old replay, which lacks some of the calls that are made now.

Version 0.1 searched every large submission best part first, stopped at any quoted verdict, made no
deciding call, and took fewer second looks. The missing replies can't be added when the replay is
read, because they depend on the files. So these readers fall back on the calls that were recorded.

A replay does not say which release recorded it, so every offline run uses them. They act exactly
like the live readers until a reply is missing.
"""

from dataclasses import replace

from judge.core.rubric import Criterion
from judge.grading.in_parts import Unsettled
from judge.grading.prepared import PromptView
from judge.grading.proof import Assessment
from judge.grading.written_reader import QuoteCombiner, WrittenReader
from judge.llm.calls import Fault


class OfflineReader(WrittenReader):
    """A `WrittenReader` that falls back on the recorded replies when a call has none."""

    async def with_second_look(
        self, first: Assessment, view: PromptView, criterion: Criterion
    ) -> Assessment:
        """Ask again about unverified quotes, but keep `first` if that call was not recorded."""
        second = await super().with_second_look(first, view, criterion)
        return first if _is_missing(second) else second

    async def read_in_parts(self, criterion: Criterion, budget: int, max_reads: int) -> Assessment:
        """Read as a live run would. If those calls were not recorded, try a search instead."""
        combiner = _OfflineCombiner(self, criterion, budget, max_reads)
        assessment = await combiner.read()
        if not _is_missing(assessment):
            return assessment
        if not combiner.is_searching:
            searched = await _OfflineCombiner(self, criterion, budget, max_reads).search()
            if searched.decision.verdict:
                return searched
        error = (
            f"A call for a part of this large submission is missing. {assessment.decision.error}"
        )
        return replace(assessment, decision=replace(assessment.decision, error=error))


class _OfflineCombiner(QuoteCombiner):
    async def search(self) -> Assessment:
        """Search, but leave the verdict open if the replay ends at an inconclusive quote."""
        assessment = await super().search()
        if _is_missing(assessment) and self.unread() and self.quoted:
            why = (
                "The replay stops at a quote, and does not say that the verdict rests on it alone. "
                "Give the criterion `rests_on`, or run with --record."
            )
            return self.finish(Unsettled(why), "not in the replay")
        return assessment

    async def ask_deciding(self, view: PromptView) -> Assessment:
        """Make the deciding call, falling back on the parts' verdict if it was not recorded.

        The fallback applies only if all the parts agree and none of them quoted anything.
        """
        decided = await super().ask_deciding(view)
        if _is_missing(decided) and len(self.verdicts) == 1 and not self.quoted:
            return self.answers[0].assessment
        return decided


def _is_missing(assessment: Assessment) -> bool:
    return assessment.fault is Fault.NOT_RECORDED
