"""The grader that asks a model for Yes or No, and decides by how likely each answer was."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from judge.core.files import File
from judge.core.odds import percent, probability_of
from judge.core.rubric import Criterion
from judge.core.verdict import Decision
from judge.grading.asker import Asker
from judge.grading.in_parts import PartsReader, Unsettled
from judge.grading.passages import Excerpt
from judge.grading.prepared import PreparedSubmission, PromptView
from judge.grading.probability.cascade import CascadeReader
from judge.grading.probability.overlap import index_of
from judge.grading.probability.probability_reader import ProbabilityReader
from judge.grading.proof import Assessment
from judge.grading.quotes import TextSpan
from judge.grading.unseen import reopen_if_incomplete, unmet_need
from judge.llm.client import Client
from judge.rubrics.wording import condition_of, is_about_actions

DOES_NOT_APPLY_BELOW = 0.1
"""A criterion is not applicable if the probability of its condition is below this.

It is low because leaving a criterion out can raise the score.
"""
PASSAGES_FROM_A_PART = 2

_BLANK = File(path="response.md", role="output", text="(empty)")
_SHOW_IT_ALL = "Raise evidence_tokens, so that one call shows it all."
_DECLARE = "Give the criterion `rests_on`, or raise evidence_tokens."


@dataclass(frozen=True, kw_only=True)
class ProbabilityGrader:
    """Passes a criterion when the probability that it is met reaches the threshold."""

    client: Client
    threshold: float
    reasons: bool | None
    """Whether to ask for a reason for each verdict. None shows only those already stored."""
    max_reads: int

    async def grade(
        self,
        prepared: PreparedSubmission,
        criteria: Sequence[Criterion],
        *,
        speculative: bool = False,
    ) -> list[Decision]:
        """Return a decision for each criterion."""
        asker = Asker(client=self.client, prepared=prepared, speculative=speculative)
        return await asyncio.gather(*(self._decide(asker, criterion) for criterion in criteria))

    async def _decide(self, asker: Asker, criterion: Criterion) -> Decision:
        prepared = asker.prepared
        why = unmet_need(criterion, prepared, images=asker.takes_images)
        task = f"{prepared.rubric.context} {prepared.rubric.task}"
        if not (why or prepared.has_transcript) and is_about_actions(criterion, task):
            why = "By its wording this is about what the agent did, and there is no transcript."
        if why:
            assessment = Assessment(Decision(judge=asker.judge).unsettled(why))
        else:
            kind = CascadeReader if self.client.model.small_source else ProbabilityReader
            reader = kind(asker=asker, criterion=criterion, threshold=self.threshold)
            assessment = await asker.shrink_until_it_fits(partial(self._assess, reader))
        return reopen_if_incomplete(assessment, criterion, prepared, images=asker.takes_images)

    async def _assess(self, reader: ProbabilityReader, budget: int) -> Assessment:
        whole = reader.asker.whole_view(budget)
        if whole is None:
            assessment = await ProbabilityCombiner(reader, budget, self.max_reads).read()
        else:
            assessment = await _read_if_it_applies(reader, whole)
        if self.reasons is False:
            return assessment
        return await reader.with_reason(assessment, send=bool(self.reasons))


async def _read_if_it_applies(reader: ProbabilityReader, view: PromptView) -> Assessment:
    """Return the verdict on one view, which is `not_applicable` if a condition clearly fails."""
    if (condition := condition_of(reader.criterion)) is None:
        return await reader.read(view)
    log_odds = await reader.log_odds_of_condition(view, condition)
    if isinstance(log_odds, Assessment):
        if log_odds.decision.pending:
            await reader.speculating().read(view)
        return log_odds
    if (chance := probability_of(log_odds)) >= DOES_NOT_APPLY_BELOW:
        return await reader.read(view)
    why = f'The probability of its condition, "{condition}", is {percent(chance)}.'
    return Assessment(Decision(verdict="not_applicable", explanation=why, judge=reader.asker.judge))


class ProbabilityCombiner(PartsReader):
    """Combines a probability judge's verdicts on the parts, since such a judge gives no quotes."""

    def __init__(self, reader: ProbabilityReader, budget: int, max_reads: int) -> None:
        super().__init__(reader.asker, reader.criterion, budget, max_reads)
        self._reader = reader
        self._answers: list[Assessment] = []
        self._views: list[PromptView] = []
        self._may_add_up = not self.criterion.levels and self.criterion.rests_on != "absence"

    async def ask_part(self, view: PromptView) -> Assessment:
        """Ask about one part. After a pending reply, the call is only counted."""
        reader = self._reader.speculating() if self.pending else self._reader
        return await _read_if_it_applies(reader, view)

    def keep(self, answer: Assessment, view: PromptView) -> None:
        """Keep the answer and its view."""
        self._answers.append(answer)
        self._views.append(view)

    def bytes_held_in_search(self) -> int:
        """Return the size of all the prompts, since every part's view is kept."""
        return self.budget * self.max_reads

    async def count_later_calls(self, *, all_read: bool) -> None:
        """Count one more call: on the best passages together, or on blank work."""
        reader = self._reader.speculating()
        if self._may_add_up and all_read:
            await reader.read(self.parts.like_deciding(self.criterion))
        elif self.criterion.rests_on and not self.criterion.levels:
            await reader.read(self._blank_view())

    async def combine(self) -> Assessment | Unsettled:
        """Return the verdict of a part that is conclusive, or else the one that all parts give."""
        found = [answer for answer in self._answers if answer.is_conclusive]
        if len(found) == len(self._answers):
            return _strongest(found)
        if found:
            return await self._unless_blank_work_gets_it(_strongest(found))
        answers = self._answers
        if self._may_add_up and all(answer.decision.verdict == "fail" for answer in answers):
            together = (
                await self._reader.read(view) if (view := self._best_passages_together()) else None
            )
            if together and (together.is_conclusive or together.decision.verdict != "pass"):
                return together
            answers = [*answers, together] if together else answers
        if len({(answer.decision.verdict, answer.decision.level) for answer in answers}) > 1:
            can_declare = not (self.criterion.rests_on or self.criterion.levels)
            why = "Its parts got different verdicts, and none of them settles the whole."
            return Unsettled(f"{why} {_DECLARE if can_declare else _SHOW_IT_ALL}")
        return min(answers, key=lambda answer: (not answer.proven, _confidence(answer)))

    async def finding_despite_unread(self, unread_files: str) -> Assessment | Unsettled:
        """Return a part's conclusive verdict, if a passage in that part supports it."""
        if found := [answer for answer in self._answers if answer.proven and answer.is_conclusive]:
            return await self._unless_blank_work_gets_it(_strongest(found))
        return Unsettled(
            f"No part settled it, and {unread_files} went unread, wholly or in part. "
            "Raise max_reads or evidence_tokens."
        )

    def _best_passages_together(self) -> PromptView | None:
        """Return one view of every part's best passages, which may be proof only together."""
        spans: list[TextSpan] = []
        for view in self._views:
            spans += index_of(view).match(self.criterion).best[:PASSAGES_FROM_A_PART]
        return self.parts.deciding(self.criterion, spans, all_read=True) if spans else None

    async def _unless_blank_work_gets_it(self, found: Assessment) -> Assessment | Unsettled:
        """Accept a part's verdict only if the judge gives a different one for blank work.

        If blank work gets the same verdict, that verdict does not show that anything was found.
        """
        blank = await self._reader.read(self._blank_view())
        verdict = blank.decision.verdict
        if verdict is None:
            return replace(blank, view=None)  # no reason is ever asked about blank work
        if verdict != found.decision.verdict:
            return found
        why = f"A part got a {verdict}, as empty work does, so it settles nothing."
        return Unsettled(f"{why} {_SHOW_IT_ALL}")

    def _blank_view(self) -> PromptView:
        excerpts, listing = [Excerpt.whole(_BLANK)], [_BLANK.path]
        view = self.asker.prepared.view(excerpts, listing, images=False, stage="whole")
        return replace(view, digest="blank")


def _strongest(answers: Sequence[Assessment]) -> Assessment:
    return max(answers, key=lambda answer: (answer.proven, _confidence(answer)))


def _confidence(answer: Assessment) -> float:
    """Return the probability that the answer's own verdict or level is right."""
    decision = answer.decision
    probability = decision.probability or 0
    return 1 - probability if decision.verdict == "fail" and not decision.level else probability
