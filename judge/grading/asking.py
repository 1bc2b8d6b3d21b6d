"""The grader that asks a model."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, replace

from judge.core.rubric import Criterion
from judge.core.text import digest, plural, some_of, well_formed
from judge.core.verdict import ASKED_AGAIN, PARTLY_READ, REFUSED, UNVERIFIED_QUOTE, Decision
from judge.grading.case import Case, Reading, shortened
from judge.grading.parse import ReplyFormat, Ruling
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
class _Finding:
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
        self, case: Case, criteria: Sequence[Criterion], *, contingent: bool = False
    ) -> list[Decision]:
        whole = case.whole(self._budget, images=self.client.model.images)
        if self.grouped and whole:
            findings = await self._together(case, whole, criteria, contingent)
        elif len(criteria) == 1:
            findings = [await self._alone(case, criteria[0], contingent)]
        else:
            findings = await asyncio.gather(*(self._alone(case, c, contingent) for c in criteria))
        return [_allowing_for_unseen(case, finding) for finding in findings]

    @property
    def _budget(self) -> int:
        return self.client.model.evidence_tokens * BYTES_PER_BUDGET_TOKEN

    async def _together(
        self, case: Case, whole: Reading, criteria: Sequence[Criterion], contingent: bool
    ) -> list[_Finding]:
        request = replace(
            self._request(case, whole, criteria, "grouped", contingent),
            question=case.prompts.group_question(criteria),
            schema=self.format.grouped,
            answers=len(criteria),
        )
        answer = await self.client.ask(request, self.format.parse_group)
        if isinstance(answer, Reply) and answer.fault not in _WORTH_ASKING_ALONE:
            return [_Finding(self._failure(answer))] * len(criteria)
        rulings = {} if isinstance(answer, Reply) else answer
        findings = await asyncio.gather(
            *(
                self._verified(case, whole, criterion, rulings[number], contingent)
                if number in rulings
                else self._alone(case, criterion, contingent)
                for number, criterion in enumerate(criteria, 1)
            )
        )
        if isinstance(answer, Reply) and all(finding.decision.verdict for finding in findings):
            await self.client.remember_too_long(request)  # or too much at once, which acts alike
        return findings

    async def _alone(self, case: Case, criterion: Criterion, contingent: bool) -> _Finding:
        budget, too_long = self._budget, []
        while True:
            if whole := case.whole(budget, images=self.client.model.images):
                finding = await self._ask(case, whole, criterion, contingent)
            else:
                finding = await self._in_parts(case, criterion, budget, contingent)
            budget = min(budget, case.size) // 2
            if finding.too_long is None or budget < SMALLEST_BUDGET:
                break
            too_long.append(finding.too_long)
        for request in too_long if finding.decision.verdict else ():
            await self.client.remember_too_long(request)
        return finding

    async def _in_parts(
        self, case: Case, criterion: Criterion, budget: int, contingent: bool
    ) -> _Finding:
        readings: list[Reading] = []
        decisions: list[Decision] = []
        waiting = None
        for reading in case.in_parts(criterion, budget, images=self.client.model.images):
            if len(readings) == self.max_reads:
                return waiting or _Finding(_past_the_cap(case, readings, decisions))
            readings.append(reading)
            finding = await self._ask(case, reading, criterion, contingent or waiting is not None)
            if waiting or finding.decision.pending:
                waiting = waiting or finding
            elif finding.decision.verdict is None:
                return finding
            elif finding.proven:
                unread = shortened(case.unread(readings, "a quote had settled the criterion"))
                decision = replace(finding.decision, left_out=unread)
                return _Finding(decision.flagged(PARTLY_READ) if unread else decision, proven=True)
            else:
                decisions.append(finding.decision)
        return waiting or _Finding(_combined(decisions))

    async def _ask(
        self, case: Case, reading: Reading, criterion: Criterion, contingent: bool
    ) -> _Finding:
        request = self._request(case, reading, [criterion], "first", contingent)
        answer = await self.client.ask(request, self.format.parse)
        if isinstance(answer, Reply):
            too_long = request if answer.fault is Fault.TOO_LONG else None
            return _Finding(self._failure(answer), too_long=too_long)
        return await self._verified(case, reading, criterion, answer, contingent)

    async def _verified(
        self, case: Case, reading: Reading, criterion: Criterion, ruling: Ruling, contingent: bool
    ) -> _Finding:
        """A pass that rests on quotes which are not in the work gets a second look."""
        finding = self._finding(reading, ruling)
        images = {file.path for file in case.contents.files if file.image}
        quotes = [quote.quote for quote in finding.decision.evidence if quote.file not in images]
        if ruling.verdict != "pass" or finding.proven or not quotes:
            return finding
        request = replace(
            self._request(case, reading, [criterion], "again", contingent),
            question=case.prompts.question(criterion, quotes),
        )
        answer = await self.client.ask(request, self.format.parse)
        if isinstance(answer, Reply):
            return _Finding(replace(self._failure(answer), votes=(finding.decision.as_vote(),)))
        finding = self._finding(reading, answer)
        unproven = [UNVERIFIED_QUOTE] * (answer.verdict == "pass" and not finding.proven)
        return replace(finding, decision=finding.decision.flagged(*unproven, ASKED_AGAIN))

    def _request(
        self,
        case: Case,
        reading: Reading,
        criteria: Sequence[Criterion],
        ask: str,
        contingent: bool,
    ) -> Request:
        return Request(
            prefix=reading.prefix,
            question=case.prompts.question(criteria[0]),
            schema=self.format.single,
            vote=self.vote,
            contingent=contingent,
            subject={
                "criterion": " | ".join(criterion.name for criterion in criteria),
                "description": digest(*(criterion.description for criterion in criteria))[:12],
                "task": case.task_digest,
                "files": reading.digest,
                "own_prompts": case.prompts.users_part,
                "vote": self.vote,
                "ask": ask,
            },
        )

    def _finding(self, reading: Reading, ruling: Ruling) -> _Finding:
        cited = [item for item in ruling.evidence if item.quote.strip()]
        evidence = tuple(reading.quotes.locate(item.file, item.quote) for item in cited)
        decision = Decision(
            verdict=ruling.verdict,
            explanation=ruling.explanation,
            evidence=evidence,
            flags=() if all(quote.verified for quote in evidence) else (UNVERIFIED_QUOTE,),
            judge=str(self.client.model),
        )
        proven = ruling.verdict in ("pass", "fail") and any(
            quote.verified and reading.quotes.is_in_work(quote.quote) for quote in evidence
        )
        return _Finding(decision, proven)

    def _failure(self, reply: Reply) -> Decision:
        assert reply.fault is not None
        return Decision(
            error=_WHAT_WENT_WRONG.get(reply.fault, "") + reply.detail,
            raw_reply=well_formed(reply.text[:MOST_RAW_CHARACTERS]) or None,
            flags=(REFUSED,) if reply.fault is Fault.REFUSED else (),
            pending=reply.fault is Fault.PENDING,
            judge=str(self.client.model),
        )


def _combined(decisions: list[Decision]) -> Decision:
    """Every part was read, and none held a quote that settles it."""
    first = {decision.verdict: decision for decision in reversed(decisions)}
    if "pass" in first and "fail" in first:
        explanation = "Parts of the files gave opposite verdicts, and no quote proves either."
        return replace(decisions[0], verdict="cannot_assess", explanation=explanation, evidence=())
    order = ("partial", "fail", "pass", "cannot_assess", "not_applicable")
    return next(first[verdict] for verdict in order if verdict in first)


def _past_the_cap(case: Case, readings: list[Reading], decisions: list[Decision]) -> Decision:
    unread = case.unread(readings, "past max_reads")
    return Decision(
        verdict="cannot_assess",
        explanation=f"No quote settled it in {plural(len(readings), 'call')}, and "
        f"{some_of([item.file for item in unread], 3)} went unread, wholly or in part. "
        "Raise max_reads or evidence_tokens, or ignore the files that don't matter.",
        flags=(PARTLY_READ,),
        left_out=shortened(unread),
        judge=decisions[0].judge,
    )


def _allowing_for_unseen(case: Case, finding: _Finding) -> Decision:
    """Our failure to show a file must not cost the agent points, or earn it any."""
    unseen = [f"{x.file} ({x.reason})" for x in case.contents.left_out if x.kind == "unseen"]
    decision = finding.decision
    if not unseen or decision.verdict is None:
        return decision
    if not finding.proven:
        explanation = (
            f"The judge did not see {some_of(unseen, 3)}, and no quote settles it. "
            f"From the rest it said {decision.verdict}: {decision.explanation}"
        )
        decision = replace(decision, verdict="cannot_assess", explanation=explanation)
    return decision.flagged(PARTLY_READ)
