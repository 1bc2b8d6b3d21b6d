"""Get a written verdict with quotes, on one view of the files or by combining several parts."""

from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Self

from judge.core.rubric import Criterion
from judge.core.text import plural
from judge.core.verdict import ASKED_AGAIN, CREDIT, PARTLY_READ
from judge.grading.asker import Asker
from judge.grading.in_parts import PartsReader, Unsettled
from judge.grading.prepared import PromptView
from judge.grading.proof import Assessment, as_misquoted, says_something, verify_quotes
from judge.grading.quotes import TextSpan
from judge.grading.replies import ParsedReply, ReplyFormat
from judge.grading.unseen import unseen_for
from judge.llm.calls import Request
from judge.rubrics.wording import hints_at_comparison


@dataclass(frozen=True)
class WrittenReader:
    """Asks a model for a written verdict, and checks the quotes in its reply."""

    asker: Asker
    format: ReplyFormat

    def speculating(self) -> Self:
        """Return a reader whose calls are only counted, since they depend on a pending reply."""
        return replace(self, asker=self.asker.speculating())

    async def read(self, view: PromptView, criterion: Criterion) -> Assessment:
        """Ask about one criterion, and ask again if a pass rests on invented quotes."""
        first = await self.read_once(view, criterion)
        return await self.with_second_look(first, view, criterion)

    async def read_once(self, view: PromptView, criterion: Criterion) -> Assessment:
        """Ask about one criterion, without asking again if its quotes are not found."""
        return await self._ask(view, criterion, "first")

    async def read_in_parts(self, criterion: Criterion, budget: int, max_reads: int) -> Assessment:
        """Judge one criterion on a submission that is larger than `budget` bytes."""
        return await QuoteCombiner(self, criterion, budget, max_reads).read()

    async def read_group(
        self, view: PromptView, criteria: Sequence[Criterion]
    ) -> tuple[Request, dict[int, ParsedReply] | Assessment]:
        """Ask about several criteria in one call.

        Return the request, and either the replies by criterion number or the failure.
        """
        note, has_gap = self._note_on_unseen(criteria)
        request = self.asker.request(
            view,
            criteria,
            kind="grouped",
            question=note + self.asker.prepared.prompts.group_question(criteria),
            schema=self.format.group_schema(has_gap=has_gap),
        )
        parse = partial(self.format.parse_group, count=len(criteria))
        return request, await self.asker.send(request, parse)

    async def with_second_look(
        self, first: Assessment, view: PromptView, criterion: Criterion
    ) -> Assessment:
        """Ask once more if `first` is a pass whose quotes are not in the work."""
        if first.decision.verdict != "pass" or not first.decision.misquoted:
            return first
        quotes = [quote.quote for quote in first.decision.evidence]
        second = await self._ask(view, criterion, "again", quotes)
        if second.fault is None:
            decision = second.decision
            if decision.verdict in ("pass", "partial") and not decision.evidence:
                # Dropping the false quotes does not clear the verdict, so it stays misquoted.
                decision = as_misquoted(replace(decision, evidence=first.decision.evidence))
            return replace(second, decision=decision.flagged(ASKED_AGAIN))
        failed = replace(second.decision, votes=(first.decision.as_vote(),))
        return Assessment(failed, fault=second.fault)

    def verify(self, reply: ParsedReply, view: PromptView, criterion: Criterion) -> Assessment:
        """Turn a reply into an assessment by looking for its quotes in the files."""
        return verify_quotes(reply, criterion, self.asker.prepared, view, self.asker.judge)

    async def _ask(
        self, view: PromptView, criterion: Criterion, kind: str, missing_quotes: Sequence[str] = ()
    ) -> Assessment:
        reply_format = _levels_format(len(criterion.levels)) if criterion.levels else self.format
        note, has_gap = self._note_on_unseen([criterion])
        request = self.asker.request(
            view,
            [criterion],
            kind=kind,
            question=note + self.asker.prepared.prompts.question(criterion, missing_quotes),
            schema=reply_format.schema_for(view.stage, has_gap=has_gap),
        )
        answer = await self.asker.send(request, reply_format.parse)
        return answer if isinstance(answer, Assessment) else self.verify(answer, view, criterion)

    def _note_on_unseen(self, criteria: Sequence[Criterion]) -> tuple[str, bool]:
        """Return (a note telling the judge what it can't see, whether that includes a gap)."""
        prepared, images = self.asker.prepared, self.asker.takes_images
        unseen = [unseen_for(criterion, prepared, images=images) for criterion in criteria]
        gap = any(one.has_gap for one in unseen)
        looks, pictures = any(one.documents for one in unseen), any(one.logs for one in unseen)
        if not (gap or looks or pictures):
            return "", False
        note = prepared.prompts.render("unseen", gap=gap, looks=looks, pictures=pictures)
        return note + "\n\n", gap


@cache
def _levels_format(levels: int) -> ReplyFormat:
    return ReplyFormat(partial=True, levels=levels)


@dataclass(frozen=True)
class PartAnswer:
    """The answer on one part. Its verdict is only a hint; its quotes go to the deciding call."""

    assessment: Assessment
    spans: list[TextSpan]


class QuoteCombiner(PartsReader):
    """Combines written verdicts: it gathers quotes from the parts, and one call decides on them."""

    def __init__(
        self, reader: WrittenReader, criterion: Criterion, budget: int, max_reads: int
    ) -> None:
        super().__init__(reader.asker, criterion, budget, max_reads)
        self.reader = reader
        self.answers: list[PartAnswer] = []

    @property
    def quoted(self) -> list[TextSpan]:
        """The passages that the parts have quoted so far."""
        return [span for answer in self.answers for span in answer.spans]

    @property
    def verdicts(self) -> set[str | None]:
        """The different verdicts that the parts have given so far."""
        return {answer.assessment.decision.verdict for answer in self.answers}

    async def ask_part(self, view: PromptView) -> Assessment:
        """Ask about one part.

        In a search, this verdict may be final, so a pass with invented quotes is asked about again.
        """
        if not self.is_searching:
            return await self.reader.read_once(view, self.criterion)
        if self.pending:  # that reply may end the search, so this call is only counted
            await self.reader.speculating().read(view, self.criterion)
            return self.pending
        return await self.reader.read(view, self.criterion)

    def keep(self, answer: Assessment, view: PromptView) -> None:
        """Keep the answer, with the places in the files that it quotes."""
        is_useful = partial(says_something, criterion=self.criterion)
        spans: list[TextSpan] = []
        for quote in answer.decision.evidence:
            spans += view.quotes.best_place(quote.file, quote.quote, is_useful)
        self.answers.append(PartAnswer(answer, spans))

    def ends_search(self, answer: Assessment) -> bool:
        """Return whether the answer quotes something present, which no other part can undo."""
        return answer.is_conclusive

    def view_for_last_call(self) -> PromptView | None:
        """Return one view of the quotes so far, if several parts had any. Otherwise, None.

        Together, the quotes may prove what none does alone.
        """
        if self.pending or sum(bool(answer.spans) for answer in self.answers) < 2:
            return None
        return self.parts.deciding(self.criterion, self.quoted, all_read=False)

    def bytes_held_in_search(self) -> int:
        """Return the size of one prompt, since only the quotes of earlier parts are kept."""
        return self.budget

    async def count_later_calls(self, *, all_read: bool) -> None:
        """Count the deciding call, which is made only if every part is read."""
        if all_read:
            async with self._memory_for_deciding():
                view = self.parts.like_deciding(self.criterion)
                await self.reader.speculating().read_once(view, self.criterion)

    async def combine(self) -> Assessment | Unsettled:
        """Show the judge all that the parts quoted, and take its verdict unless it is in doubt."""
        async with self._memory_for_deciding():
            view = self.parts.deciding(self.criterion, self.quoted, all_read=True)
            if view is None:
                return Unsettled(
                    "The passages that bear on it are too long for one call. Raise evidence_tokens."
                )
            decided = await self.ask_deciding(view)
        decision = decided.decision
        if decision.verdict is None:
            return decided
        if doubt := self._unquoted_dissent(decided) or self._one_sided_comparison(decided):
            explanation = f"{doubt} On the passages gathered, the judge said {decision.verdict}: "
            decision = decision.unsettled(explanation + decision.explanation).flagged(PARTLY_READ)
        elif decision.verdict == "cannot_assess" and self.verdicts != {"cannot_assess"}:
            # The judge might have been able to decide if it had seen the whole work.
            decision = decision.flagged(PARTLY_READ)
        return replace(decided, decision=decision)

    async def ask_deciding(self, view: PromptView) -> Assessment:
        """Make the final call, which decides the criterion from the gathered quotes."""
        return await self.reader.read(view, self.criterion)

    async def finding_despite_unread(self, unread_files: str) -> Assessment | Unsettled:
        """Leave the verdict open, since a conclusive answer would have ended the search."""
        return Unsettled(
            f"No quote settled it in {plural(len(self.answers), 'call')}, and "
            f"{unread_files} went unread, wholly or in part. "
            "Raise max_reads or evidence_tokens, or ignore the files that don't matter."
        )

    def _memory_for_deciding(self) -> AbstractAsyncContextManager[None]:
        # A search has already reserved enough memory.
        if self.is_searching:
            return nullcontext()
        return self.asker.prepared.memory.for_own_prompt(self.budget)

    def _unquoted_dissent(self, decided: Assessment) -> str | None:
        """Return a reason to doubt a verdict that overrules a part which quoted nothing.

        The deciding call sees only the quotes, so it can't know why such a part disagreed.
        """
        verdict = decided.decision.verdict
        if verdict == "cannot_assess":
            return None
        for answer in self.answers:
            part = answer.assessment
            said = part.decision.verdict
            if answer.spans or part.proven or said == verdict or said not in CREDIT:
                continue
            if part.rests_on == "absence" or (said, verdict) == ("partial", "pass"):
                continue
            # A fail most often means "not in this part", and a quote from elsewhere answers that.
            if part.rests_on == "presence" or not decided.proven:
                return (
                    f"On one part of the files the verdict was {said}, with no quote to show why."
                )
        return None

    def _one_sided_comparison(self, decided: Assessment) -> str | None:
        """Return a reason to doubt a verdict on a comparison that has fewer than two quotes.

        If two passages matter only together, neither part may have seen a reason to quote its own.
        """
        decision = decided.decision
        if decided.is_conclusive or decision.verdict not in CREDIT:
            return None
        gathered = {(span.file.path, span.start) for span in self.quoted}
        cited = {quote.quote for quote in decision.evidence if quote.line}
        if max(len(gathered), len(cited)) > 1 or not hints_at_comparison(self.criterion):
            return None
        return "It turns on how places relate, and no two were quoted to be seen together."
