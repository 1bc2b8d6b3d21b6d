"""Turn submissions into verdicts. Every way of scoring uses this, each with its own senders."""

import asyncio
from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractAsyncContextManager, aclosing, nullcontext
from dataclasses import dataclass, replace
from functools import partial

from judge.core.errors import PluginError
from judge.core.files import Contents
from judge.core.rubric import Criterion
from judge.core.submission import Submission
from judge.core.verdict import ADDRESSES_JUDGE, Decision, Quote, Verdict, missing
from judge.engine.budget import Budget
from judge.engine.setup import Setup
from judge.engine.streaming import Admission, stream
from judge.evidence.contents import read_submission
from judge.evidence.walk import RefusedError
from judge.grading.checks.run_check import run_check
from judge.grading.decisions import decide_without_work, subject_of, to_verdict
from judge.grading.injection import find_injection
from judge.grading.prepared import PreparedSubmission
from judge.llm.calls import BYTES_PER_TOKEN, Sender, Usage
from judge.llm.client import Client, Guard
from judge.llm.ledger import Account, Halt
from judge.llm.models import Model

PROMPT_OVERHEAD_TOKENS = 500
QUESTIONS_AT_ONCE = 1_000
"""A question holds a lock on its call while it waits to be sent, and each lock makes the system
slower to give the next. So no more than this are under way, unless the concurrency needs them."""


@dataclass(frozen=True, kw_only=True)
class Judged:
    """A submission with its verdicts, and with its files still in memory."""

    submission: Submission
    contents: Contents
    verdicts: list[Verdict]
    injection: Quote | None = None


@dataclass(frozen=True, kw_only=True)
class Outcome:
    """Each judge's calls and costs in a run, and why the run stopped early, if it did."""

    accounts: dict[Model, Account]
    stopped: str | None
    budget_left: float | None = None
    """What is left under the cost cap, if there is one."""


Sink = Callable[[Judged], None]
"""Receives each submission as soon as it is judged."""
Progress = Callable[[int], None]
"""Receives the number of verdicts that have been reached so far."""


class GradingRun:
    """The grading done for one `batch` or one `score`.

    Failures and halts belong to one run, so the next run tries again from the start.
    """

    def __init__(
        self,
        setup: Setup,
        senders: Mapping[Model, Sender],
        *,
        accounts: dict[Model, Account],
        halt: Halt,
        gate: Admission,
        budget: Budget | None = None,
        progress: Progress | None = None,
        guard: Guard | None = None,
    ) -> None:
        self._setup, self._accounts, self._halt = setup, accounts, halt
        self._gate, self._budget, self._progress = gate, budget, progress
        self._senders, self._guard = senders, guard
        self.clients = {
            m: Client(m, senders[m], setup.store, accounts[m], halt, guard) for m in senders
        }
        self._grader = setup.judges.grader(self.clients, setup.settings)
        self._questions = asyncio.Semaphore(max(QUESTIONS_AT_ONCE, 4 * setup.settings.concurrency))
        self._done = 0
        self.abandoned = False
        for model in senders:
            model.plugin.mark_used()  # even if every reply turns out to be cached

    @property
    def stopped(self) -> str | None:
        """The reason why some calls were not sent, or None if all were."""
        return self._halt.reason or self._halt.shortfall

    @property
    def width(self) -> int:
        """How many submissions may be graded at once."""
        return self._gate.width

    @property
    def outcome(self) -> Outcome:
        """The run's outcome so far."""
        left = self._budget.left if self._budget else None
        return Outcome(accounts=self._accounts, stopped=self.stopped, budget_left=left)

    def without_reuse(self) -> "GradingRun":
        """Return a run that asks the model again, ignoring replies that ordinary runs stored.

        It shares this run's senders, accounts and budget.
        """
        return GradingRun(
            replace(self._setup, store=self._setup.store.without_reuse()),
            self._senders,
            accounts=self._accounts,
            halt=self._halt,
            gate=self._gate,
            budget=self._budget,
            guard=self._guard,
        )

    def abandon(self) -> None:
        """Stop sending calls. Those in flight are paid for, so they finish and are cached."""
        self._halt.set("Nobody is waiting for it.")
        self.abandoned = True

    async def grade_all(self, submissions: Iterable[Submission], sink: Sink | None) -> Outcome:
        """Grade the submissions, a few at a time, and give each to `sink` when it is done."""
        results = stream(submissions, self.grade, self._gate.width, ordered=False)
        async with aclosing(results):
            async for judged in results:
                if sink:
                    sink(judged)
        return self.outcome

    async def grade(self, submission: Submission, contents: Contents | None = None) -> Judged:
        """Grade one submission. If `contents` is given, it is used in place of the files."""
        criteria = submission.rubric.criteria
        if submission.files is None:
            self._advance(len(criteria))
            verdicts = [missing(submission.id, subject_of(submission, c)) for c in criteria]
            return Judged(submission=submission, contents=Contents(), verdicts=verdicts)
        prepare = partial(self._prepare, submission, contents)
        try:
            async with self._gate.admit(prepare, self._setup.store.in_flight) as prepared:
                return self._judged(submission, prepared, await self._decide(prepared))
        except (RefusedError, PluginError) as error:
            self._advance(len(criteria))
            kind = "plugin" if isinstance(error, PluginError) else error.kind
            refusal = Decision(error=str(error), error_kind=kind, decided_by="check")
            nothing = self._prepared(submission, Contents(), 0)
            return self._judged(submission, nothing, [refusal] * len(criteria))

    def _prepare(
        self, submission: Submission, contents: Contents | None, priority: int
    ) -> PreparedSubmission:
        contents = contents or read_submission(submission, self._setup.rules)
        return self._prepared(submission, contents, priority)

    def _prepared(
        self, submission: Submission, contents: Contents, priority: int
    ) -> PreparedSubmission:
        prompts, memory = self._setup.prompts, self._gate.prompt_memory
        return PreparedSubmission(submission.rubric, contents, prompts, priority, memory)

    async def _decide(self, prepared: PreparedSubmission) -> list[Decision]:
        """Return a decision for each criterion, from its check or from the judge."""
        criteria, contents = prepared.rubric.criteria, prepared.contents
        if decisions := decide_without_work(criteria, contents):
            self._advance(len(criteria))
            return decisions
        decided = {c.name: run_check(c, contents) for c in criteria if c.check}
        self._advance(len(decided))
        groups = _groups([c for c in criteria if not c.check], self._setup.settings.group)

        async def ask(group: list[Criterion]) -> None:
            async with self._questions:
                decisions = await self._grader.grade(prepared, group)
            decided.update(zip((criterion.name for criterion in group), decisions, strict=True))
            self._advance(len(group))

        async with self._room_in_budget(prepared, len(groups)):
            tasks = [asyncio.create_task(ask(group)) for group in groups]
            try:
                await asyncio.gather(*tasks)
            finally:
                for task in tasks:
                    task.cancel()
        return [decided[criterion.name] for criterion in criteria]

    def _room_in_budget(
        self, prepared: PreparedSubmission, calls: int
    ) -> AbstractAsyncContextManager[None]:
        """Return a context that waits until the budget is likely to cover this submission."""
        if self._budget is None:
            return nullcontext()
        setup, cost = self._setup, 0.0
        output = setup.settings.expected_output_tokens * setup.settings.group
        for model in setup.judges.panel:
            tokens = min(prepared.size // BYTES_PER_TOKEN, model.evidence_tokens)
            usage = Usage(input=tokens + PROMPT_OVERHEAD_TOKENS, output=output)
            cost += setup.pricing[model].cost(usage) or 0
        return self._budget.room_for(cost * calls * setup.judges.votes)

    def _judged(
        self, submission: Submission, prepared: PreparedSubmission, decisions: list[Decision]
    ) -> Judged:
        injection = find_injection(prepared.contents)
        verdicts = []
        for criterion, decision in zip(submission.rubric.criteria, decisions, strict=True):
            if injection and decision.decided_by == "model":
                decision = decision.flagged(ADDRESSES_JUDGE)
            subject = subject_of(submission, criterion)
            verdicts.append(to_verdict(subject, decision, prepared, self._setup.settings))
        return Judged(
            submission=submission,
            contents=prepared.contents,
            verdicts=verdicts,
            injection=injection and injection.in_diff(prepared.contents.diffs),
        )

    def _advance(self, verdicts: int) -> None:
        self._done += verdicts
        if self._progress:
            self._progress(self._done)


def _groups(criteria: list[Criterion], size: int) -> list[list[Criterion]]:
    """Split criteria into the groups that share a call.

    A criterion with levels has a reply of its own shape, so it is always asked alone.
    """
    plain = [criterion for criterion in criteria if not criterion.levels]
    groups = [plain[start : start + size] for start in range(0, len(plain), size)]
    return groups + [[criterion] for criterion in criteria if criterion.levels]
