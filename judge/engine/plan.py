"""All that a run has to decide. Every executor works through this same plan."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from judge.config import Settings
from judge.core.rubric import Criterion
from judge.core.submission import Contents, SubmissionId
from judge.core.text import digest, some_of
from judge.core.verdict import (
    ADDRESSES_JUDGE,
    EMPTY_SUBMISSION,
    PARTLY_READ,
    Decision,
    Quote,
    Verdict,
    missing,
    standing,
)
from judge.engine.budget import Budget
from judge.engine.judges import Judges
from judge.grading.appeals import find_appeal
from judge.grading.case import Case, Grader
from judge.grading.checks import run_check
from judge.grading.prompt import Prompts
from judge.llm.calls import BYTES_PER_TOKEN, Sender, Usage
from judge.llm.client import Client, Memory
from judge.llm.ledger import Account, Halt
from judge.llm.models import Model
from judge.llm.prices import Tariff
from judge.loading.files import FileRules, TooLargeError, read_submission
from judge.loading.runs import Job

MOST_BYTES_HELD = 100_000_000
PROMPT_OVERHEAD_TOKENS = 500


@dataclass(frozen=True, kw_only=True)
class Plan:
    jobs: Sequence[Job]
    settings: Settings
    judges: Judges
    prompts: Prompts
    rules: FileRules
    memory: Memory
    tariffs: Mapping[Model, Tariff]
    keep: Callable[[Job, Contents, list[Verdict]], None]
    """Gets each finished submission while its files are still in memory."""

    @property
    def size(self) -> int:
        return sum(len(job.rubric.criteria) for job in self.jobs)

    def new_accounts(self) -> dict[Model, Account]:
        return {model: Account() for model in self.judges.models}


@dataclass(kw_only=True)
class Outcome:
    accounts: dict[Model, Account]
    verdicts: list[Verdict] = field(default_factory=list)
    left_out: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    """Files by reason."""
    appeals: dict[SubmissionId, Quote] = field(default_factory=dict)
    stopped: str | None = None


class Pass:
    """One time through the plan, holding only the submissions in flight."""

    def __init__(
        self,
        plan: Plan,
        senders: Mapping[Model, Sender],
        accounts: dict[Model, Account],
        halt: Halt,
        budget: Budget | None = None,
        progress: Callable[[int], None] = lambda done: None,
    ) -> None:
        self._plan, self._halt, self._budget, self._progress = plan, halt, budget, progress
        clients = {m: Client(m, senders[m], plan.memory, accounts[m], halt) for m in senders}
        self._grader: Grader = plan.judges.grader(clients, plan.settings)
        self._outcome = Outcome(accounts=accounts)
        self._queue = enumerate(plan.jobs)
        self._door = asyncio.Condition()
        self._bytes_held = self._done = 0

    async def run(self, workers: int) -> Outcome:
        tasks = [asyncio.create_task(self._work()) for _ in self._plan.jobs[:workers]]
        try:
            await asyncio.gather(*tasks)
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
        self._outcome.verdicts.sort(key=lambda verdict: verdict.submission)
        self._outcome.stopped = self._halt.reason
        return self._outcome

    async def _work(self) -> None:
        for priority, job in self._queue:
            name, criteria = job.submission.id, job.rubric.criteria
            if job.submission.path is None:
                self._outcome.verdicts += [
                    missing(name, c.name, c.description, c.category, c.max_score) for c in criteria
                ]
                self._advance(len(criteria))
                continue
            async with self._door:
                await self._door.wait_for(lambda: self._bytes_held < MOST_BYTES_HELD)
                contents, refusal = await asyncio.to_thread(self._read, job)
                case = Case(job.rubric, contents, self._plan.prompts, priority)
                self._bytes_held += case.size
            if decision := refusal or _without_work(contents):
                decisions = [decision] * len(criteria)
                if decision.verdict == "cannot_assess":  # a check can still find that a file exists
                    decisions = [run_check(c, contents) if c.check else decision for c in criteria]
                self._advance(len(criteria))
            else:
                decisions = await self._decide(case)
            self._finish(job, case, decisions)
            self._bytes_held -= case.size
            if self._bytes_held + case.size >= MOST_BYTES_HELD:
                async with self._door:
                    self._door.notify_all()
            del case, contents

    def _read(self, job: Job) -> tuple[Contents, Decision | None]:
        try:
            return read_submission(job.submission, job.rubric.inputs, self._plan.rules), None
        except TooLargeError as error:
            message = f"The submission has {error}. Leave some out with `ignore:` in the config."
            return Contents(), Decision(error=message, decided_by="check")

    async def _decide(self, case: Case) -> list[Decision]:
        criteria, size = case.rubric.criteria, self._plan.settings.group
        decided = {c.name: run_check(c, case.contents) for c in criteria if c.check}
        self._advance(len(decided))
        asked = [criterion for criterion in criteria if not criterion.check]
        groups = [asked[start : start + size] for start in range(0, len(asked), size)]

        async def ask(group: list[Criterion]) -> None:
            decisions = await self._grader.grade(case, group)
            decided.update(zip((criterion.name for criterion in group), decisions, strict=True))
            self._advance(len(group))

        if self._budget:
            async with self._budget.room_for(self._likely_cost(case, len(groups))):
                await asyncio.gather(*map(ask, groups))
        else:
            await asyncio.gather(*map(ask, groups))
        return [decided[criterion.name] for criterion in criteria]

    def _likely_cost(self, case: Case, calls: int) -> float:
        plan, cost = self._plan, 0.0
        output = plan.settings.expected_output_tokens * plan.settings.group
        for model in plan.judges.panel:
            tokens = min(case.size // BYTES_PER_TOKEN, model.evidence_tokens)
            usage = Usage(input=tokens + PROMPT_OVERHEAD_TOKENS, output=output)
            cost += plan.tariffs[model].cost(usage) or 0
        return cost * calls * plan.judges.votes

    def _finish(self, job: Job, case: Case, decisions: list[Decision]) -> None:
        name, outcome = job.submission.id, self._outcome
        if appeal := find_appeal(case.contents):
            outcome.appeals[name] = appeal
            decisions = [
                d.flagged(ADDRESSES_JUDGE) if d.decided_by == "model" else d for d in decisions
            ]
        for item in case.contents.left_out:
            if item.kind != "hidden":
                outcome.left_out[item.reason].append(f"{name}/{item.file}")
        verdicts = [
            self._verdict(name, criterion, decision, case)
            for criterion, decision in zip(job.rubric.criteria, decisions, strict=True)
        ]
        outcome.verdicts += verdicts
        if not any(decision.pending for decision in decisions):
            self._plan.keep(job, case.contents, verdicts)

    def _verdict(
        self, name: SubmissionId, criterion: Criterion, decision: Decision, case: Case
    ) -> Verdict:
        # What went unread is our shortfall, which no setting may turn into points won or lost.
        unread = PARTLY_READ in decision.flags
        counts_as = "unresolved" if unread else self._plan.settings.cannot_assess
        status, credit = standing(decision.verdict, counts_as)
        return Verdict(
            agent=name.agent,
            scenario=name.scenario,
            trial=name.trial,
            criterion=criterion.name,
            description=criterion.description,
            category=criterion.category,
            max_score=criterion.max_score,
            verdict=decision.verdict,
            status=status,
            credit=credit,
            explanation=decision.explanation,
            evidence=decision.evidence,
            flags=decision.flags,
            error=decision.error,
            raw_reply=decision.raw_reply,
            decided_by=decision.decided_by,
            judge=decision.judge,
            left_out=case.omissions + decision.left_out,
            votes=decision.votes,
            # The letter keeps a spreadsheet from reading it as a number.
            hash="h"
            + digest(criterion.name, criterion.description, case.contents.work_digest)[:15],
        )

    def _advance(self, verdicts: int) -> None:
        self._done += verdicts
        self._progress(self._done)


def _without_work(contents: Contents) -> Decision | None:
    """The decision for every criterion when there is nothing to show a judge."""
    if any(file.image or file.text.strip() for file in contents.work):
        return None
    unread = [x for x in contents.left_out if x.kind not in ("skipped", "hidden")]
    if not unread:
        explanation = "The submission has no output."
        return Decision(
            verdict="fail", explanation=explanation, flags=(EMPTY_SUBMISSION,), decided_by="check"
        )
    names = some_of([f"{item.file} ({item.reason})" for item in unread], 3)
    explanation = f"None of the output could be read: {names}."
    return Decision(
        verdict="cannot_assess", explanation=explanation, flags=(PARTLY_READ,), decided_by="check"
    )
