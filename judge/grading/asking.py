"""The grader that asks a model."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache

from judge.core.rubric import Criterion
from judge.core.text import digest, plural, some_of, well_formed
from judge.core.verdict import ASKED_AGAIN, PARTLY_READ, REFUSED, UNVERIFIED_QUOTE, Decision
from judge.grading.levels import at_level
from judge.grading.parse import ParsedReply, ReplyFormat
from judge.grading.prepared import PreparedSubmission, PromptView, shortened
from judge.grading.prompt import full_description
from judge.llm.calls import Fault, Reply, Request
from judge.llm.client import Client

BYTES_PER_BUDGET_TOKEN = 3  # code and tables take more tokens than prose does
SMALLEST_BUDGET = 1_500
MOST_RAW_CHARACTERS = 4_000

_WHAT_WENT_WRONG = {
    Fault.INVALID: "The reply was invalid each time: ",
    Fault.CUT_OFF: "The reply was cut off each time; raise max_output_tokens: ",
    Fault.REFUSED: "The judge refused: ",
    Fault.TOO_LONG: "The prompt is too long for the judge: ",
}
_WORTH_ASKING_ALONE = (Fault.INVALID, Fault.CUT_OFF, Fault.REFUSED, Fault.TOO_LONG)


@dataclass(frozen=True)
class Attempt:
    decision: Decision
    proven: bool = False
    """A quote from the work backs it, so that it stands whatever the unread files hold."""
    too_long: Request | None = None


@dataclass(frozen=True, kw_only=True)
class ModelGrader:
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
        whole = prepared.whole(self._budget, images=self.client.model.images)
        if self.grouped and whole and not criteria[0].levels:
            attempts = await self._together(prepared, whole, criteria, speculative)
        elif len(criteria) == 1:
            attempts = [await self._alone(prepared, criteria[0], speculative)]
        else:
            attempts = await asyncio.gather(
                *(self._alone(prepared, c, speculative) for c in criteria)
            )
        return [_allowing_for_unseen(prepared, attempt) for attempt in attempts]

    @property
    def _budget(self) -> int:
        return self.client.model.evidence_tokens * BYTES_PER_BUDGET_TOKEN

    def _format_for(self, criterion: Criterion) -> ReplyFormat:
        return _levels_format(len(criterion.levels)) if criterion.levels else self.format

    async def _together(
        self,
        prepared: PreparedSubmission,
        whole: PromptView,
        criteria: Sequence[Criterion],
        speculative: bool,
    ) -> list[Attempt]:
        request = replace(
            self._request(prepared, whole, criteria, "grouped", speculative),
            question=prepared.prompts.group_question(criteria),
            schema=self.format.grouped,
            answers=len(criteria),
        )
        answer = await self.client.ask(request, self.format.parse_group)
        if isinstance(answer, Reply) and answer.fault not in _WORTH_ASKING_ALONE:
            return [Attempt(self._failure(answer))] * len(criteria)
        replies = {} if isinstance(answer, Reply) else answer
        attempts = await asyncio.gather(
            *(
                self._verified(prepared, whole, criterion, replies[number], speculative)
                if number in replies
                else self._alone(prepared, criterion, speculative)
                for number, criterion in enumerate(criteria, 1)
            )
        )
        if isinstance(answer, Reply) and all(attempt.decision.verdict for attempt in attempts):
            await self.client.remember_too_long(request)  # or too much at once, which acts alike
        return attempts

    async def _alone(
        self, prepared: PreparedSubmission, criterion: Criterion, speculative: bool
    ) -> Attempt:
        budget, too_long = self._budget, []
        while True:
            if whole := prepared.whole(budget, images=self.client.model.images):
                attempt = await self._ask(prepared, whole, criterion, speculative)
            else:
                attempt = await self._in_parts(prepared, criterion, budget, speculative)
            budget = min(budget, prepared.size) // 2
            if attempt.too_long is None or budget < SMALLEST_BUDGET:
                break
            too_long.append(attempt.too_long)
        for request in too_long if attempt.decision.verdict else ():
            await self.client.remember_too_long(request)
        return attempt

    async def _in_parts(
        self, prepared: PreparedSubmission, criterion: Criterion, budget: int, speculative: bool
    ) -> Attempt:
        views: list[PromptView] = []
        decisions: list[Decision] = []
        waiting = None
        for view in prepared.in_parts(criterion, budget, images=self.client.model.images):
            if len(views) == self.max_reads:
                return waiting or Attempt(_past_the_cap(prepared, views, decisions))
            views.append(view)
            attempt = await self._ask(prepared, view, criterion, speculative or waiting is not None)
            if waiting or attempt.decision.pending:
                waiting = waiting or attempt
            elif attempt.decision.verdict is None:
                return attempt
            elif attempt.proven:
                unread = shortened(prepared.unread(views, "a quote had settled the criterion"))
                decision = replace(attempt.decision, left_out=unread)
                return Attempt(decision.flagged(PARTLY_READ) if unread else decision, proven=True)
            else:
                decisions.append(attempt.decision)
        return waiting or Attempt(_combined(decisions))

    async def _ask(
        self,
        prepared: PreparedSubmission,
        view: PromptView,
        criterion: Criterion,
        speculative: bool,
    ) -> Attempt:
        request = self._request(prepared, view, [criterion], "first", speculative)
        answer = await self.client.ask(request, self._format_for(criterion).parse)
        if isinstance(answer, Reply):
            too_long = request if answer.fault is Fault.TOO_LONG else None
            return Attempt(self._failure(answer), too_long=too_long)
        return await self._verified(prepared, view, criterion, answer, speculative)

    async def _verified(
        self,
        prepared: PreparedSubmission,
        view: PromptView,
        criterion: Criterion,
        reply: ParsedReply,
        speculative: bool,
    ) -> Attempt:
        """A pass that rests on quotes which are not in the work gets a second look."""
        attempt = self._attempt(prepared, view, criterion, reply)
        if attempt.decision.verdict != "pass" or not attempt.decision.unproven:
            return attempt
        quotes = [q.quote for q in attempt.decision.evidence if q.file not in prepared.images]
        request = replace(
            self._request(prepared, view, [criterion], "again", speculative),
            question=prepared.prompts.question(criterion, quotes),
        )
        answer = await self.client.ask(request, self._format_for(criterion).parse)
        if isinstance(answer, Reply):
            return Attempt(replace(self._failure(answer), votes=(attempt.decision.as_vote(),)))
        attempt = self._attempt(prepared, view, criterion, answer)
        decision = attempt.decision
        if decision.verdict == "pass" and not attempt.proven:
            decision = replace(decision, unproven=True).flagged(UNVERIFIED_QUOTE)
        return replace(attempt, decision=decision.flagged(ASKED_AGAIN))

    def _request(
        self,
        prepared: PreparedSubmission,
        view: PromptView,
        criteria: Sequence[Criterion],
        ask: str,
        speculative: bool,
    ) -> Request:
        return Request(
            prefix=view.prefix,
            question=prepared.prompts.question(criteria[0]),
            schema=self._format_for(criteria[0]).single,
            vote=self.vote,
            speculative=speculative,
            subject={
                "criterion": " | ".join(criterion.name for criterion in criteria),
                "description": digest(*map(full_description, criteria))[:12],
                "task": prepared.task_digest,
                "files": view.digest,
                "own_prompts": prepared.prompts.users_part,
                "vote": self.vote,
                "ask": ask,
            },
        )

    def _attempt(
        self,
        prepared: PreparedSubmission,
        view: PromptView,
        criterion: Criterion,
        reply: ParsedReply,
    ) -> Attempt:
        cited = [item for item in reply.evidence if item.quote.strip()]
        evidence = tuple(view.quotes.locate(item.file, item.quote) for item in cited)
        decision = Decision(
            verdict=reply.verdict,
            explanation=reply.explanation,
            evidence=evidence,
            flags=() if all(quote.verified for quote in evidence) else (UNVERIFIED_QUOTE,),
            judge=str(self.client.model),
        )
        if criterion.levels:
            decision = at_level(decision, criterion.levels, reply.level)
        in_work = any(quote.verified and view.quotes.is_in_work(quote.quote) for quote in evidence)
        quotes_text = any(quote.file not in prepared.images for quote in evidence)
        if decision.verdict in ("pass", "partial") and quotes_text and not in_work:
            decision = replace(decision, unproven=True).flagged(UNVERIFIED_QUOTE)
        return Attempt(decision, proven=in_work and decision.verdict in ("pass", "fail"))

    def _failure(self, reply: Reply) -> Decision:
        assert reply.fault is not None
        return Decision(
            error=_WHAT_WENT_WRONG.get(reply.fault, "") + reply.detail,
            raw_reply=well_formed(reply.text[:MOST_RAW_CHARACTERS]) or None,
            flags=(REFUSED,) if reply.fault is Fault.REFUSED else (),
            error_kind=reply.fault.name.lower(),
            judge=str(self.client.model),
        )


@cache
def _levels_format(levels: int) -> ReplyFormat:
    return ReplyFormat(partial=True, levels=levels)


def _combined(decisions: list[Decision]) -> Decision:
    """Every part was read, and none held a quote that settles it."""
    first = {decision.verdict: decision for decision in reversed(decisions)}
    if "pass" in first and "fail" in first:
        explanation = "Parts of the files gave opposite verdicts, and no quote proves either."
        return replace(decisions[0], verdict="cannot_assess", explanation=explanation, evidence=())
    order = ("partial", "fail", "pass", "cannot_assess", "not_applicable")
    return next(first[verdict] for verdict in order if verdict in first)


def _past_the_cap(
    prepared: PreparedSubmission, views: list[PromptView], decisions: list[Decision]
) -> Decision:
    unread = prepared.unread(views, "past max_reads")
    return Decision(
        verdict="cannot_assess",
        explanation=f"No quote settled it in {plural(len(views), 'call')}, and "
        f"{some_of([item.file for item in unread], 3)} went unread, wholly or in part. "
        "Raise max_reads or evidence_tokens, or ignore the files that don't matter.",
        flags=(PARTLY_READ,),
        left_out=shortened(unread),
        judge=decisions[0].judge,
    )


def _allowing_for_unseen(prepared: PreparedSubmission, attempt: Attempt) -> Decision:
    """Our failure to show a file must not cost the agent points, or earn it any."""
    unseen = [f"{x.file} ({x.reason})" for x in prepared.contents.left_out if x.kind == "unseen"]
    decision = attempt.decision
    if not unseen or decision.verdict is None:
        return decision
    if not attempt.proven:
        explanation = (
            f"The judge did not see {some_of(unseen, 3)}, and no quote settles it. "
            f"From the rest it said {decision.verdict}: {decision.explanation}"
        )
        decision = replace(decision, verdict="cannot_assess", explanation=explanation)
    return decision.flagged(PARTLY_READ)
