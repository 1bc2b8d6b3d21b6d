"""Grade a run through a provider's Batch API, in rounds.

Each round grades with the replies that have come, and submits the calls that still lack one.
"""

import asyncio
import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import accumulate

from judge.core.notices import Listener
from judge.core.submission import Submission
from judge.core.text import plural
from judge.engine.batch_sender import BatchSender, WantedCall
from judge.engine.budget import cap_for
from judge.engine.dry_run import dry_run
from judge.engine.grading_run import Outcome, Sink
from judge.engine.job_tracker import JobTracker
from judge.engine.setup import Setup
from judge.llm.batch_jobs import SavedJob
from judge.llm.calls import Fault, Reply
from judge.llm.models import Model
from judge.llm.providers.batch_apis import (
    BatchApi,
    BatchError,
    JobState,
    check_has_batch_api,
)

FIRST_POLL_SECONDS = 0.5
MOST_LONE_CALLS_TURNED_AWAY = 3
MOST_SHORT_ROUNDS = 3
"""A round is short if the cap has room for only some of its calls. Calls cost a small share of
their worst case, so spending the whole cap would take dozens of ever smaller rounds."""

_ANSWERED = (None, Fault.CUT_OFF, Fault.INVALID, Fault.TOO_LONG, Fault.REFUSED)

Work = Iterable[Submission]
"""Submissions that can be gone through more than once."""


def into_jobs(
    api: BatchApi, calls: list[WantedCall], most_tokens: float
) -> Iterator[list[WantedCall]]:
    """Split calls into jobs that keep within the API's limits and `most_tokens`."""
    part: list[WantedCall] = []
    size = tokens = 0
    for call in calls:
        too_much = size + call.size > api.most_bytes or tokens + call.tokens > most_tokens
        if part and (len(part) == api.most_requests or too_much):
            yield part
            part, size, tokens = [], 0, 0
        part.append(call)
        size, tokens = size + call.size + 1, tokens + call.tokens
    yield part


def about_short_rounds(cap: float, worst_cost: float) -> str:
    """Return the warning that the cost cap is too low to submit all the calls at once."""
    return (
        f"A batch job must fit under the cap at its worst case, so ${cap:g} has no room for all "
        f"the calls. After {MOST_SHORT_ROUNDS} rounds of those that fit, the run may stop. "
        f"--max-cost {cap_for(worst_cost)} has room for them all at once."
    )


class BatchRun:
    """Grades a run through the Batch API, resuming any jobs that earlier commands submitted."""

    def __init__(self, setup: Setup, listener: Listener) -> None:
        for model in setup.judges.models:
            check_has_batch_api(model)
        setup.judges.announce_servers(setup.settings, listener)
        self._setup, self._listener = setup, listener
        self._tracker = JobTracker(setup, listener)
        self._book = self._tracker.book
        self._senders = {model: BatchSender(model, setup) for model in setup.judges.models}
        self._accounts = setup.new_accounts()
        self._collected: set[str] = set()
        self._left_to_others: list[str] = []
        """The cache keys of this round's calls that another run turned out to be paying for."""
        self._queue_tokens: dict[Model, int] = {}
        self._lone_calls_turned_away = 0
        self._spent = 0.0
        self._short_rounds = self._held_from = 0
        """How many rounds were short, and the priority of the first call that the last one held."""
        self._stopped: str | None = None

    async def run(self, parts: Iterable[Work], sink: Sink, *, wait: bool) -> Outcome | list[str]:
        """Submit and collect jobs until every call has its reply, and return the outcome.

        Each part of the work is finished before the next is taken. Without `wait`, return the ids
        of the unfinished jobs as soon as there are any.
        """
        stopped = None
        try:
            for work in parts:
                self._held_from = 0  # each part's priorities start again
                # Only this first pass is counted, since later ones find our own replies cached.
                outcome = await dry_run(self._setup, self._senders, self._accounts).grade_all(
                    work, None
                )
                while (
                    any(sender.wanted for sender in self._senders.values()) and not outcome.stopped
                ):
                    if unfinished := await self._round(wait):
                        return unfinished
                    for sender in self._senders.values():
                        sender.end_round()
                    outcome = await self._grade_from_replies(work)
                # Only now are the verdicts final.
                final = await self._grade_from_replies(work, sink)
                if (stopped := outcome.stopped or final.stopped) or self._stopped:
                    break
        except BatchError as error:
            raise BatchError(
                f"The Batch API failed: {error}\nJobs are saved. Run the command again to go on.",
                error.status,
            ) from None
        finally:
            await self._close()
        if not stopped:
            await self._forget_collected()
        return Outcome(accounts=self._accounts, stopped=stopped or self._stopped)

    async def cancel(self, work: Work) -> list[str]:
        """Cancel this run's unfinished jobs, and return their ids."""
        cancelled = []
        try:
            await self._grade_from_replies(work)
            for model, noted in self._saved_jobs():
                async with self._tracker.holding(noted) as job:
                    if job and not job.cancelled and await self._cancel(model, job):
                        cancelled.append(job.id)
        finally:
            await self._close()
        return cancelled

    async def _cancel(self, model: Model, job: SavedJob) -> bool:
        """Cancel a job that this run has locked, and return whether it was cancelled."""
        state = await self._tracker.state(model, job)
        if state is None or state.finished:
            return False
        if not job.id:
            self._listener.warn(
                f"Batch job {state.id} is not cancelled. It may be the one that an interrupted run "
                "submitted, but only its results can show that it is not someone else's."
            )
            return False
        await self._tracker.api(model).cancel(job.id)
        self._book.save(replace(job, cancelled=True))
        return True

    async def _grade_from_replies(self, work: Work, sink: Sink | None = None) -> Outcome:
        """Grade all the work with the replies so far, and queue the calls that lack one."""
        return await dry_run(self._setup, self._senders).grade_all(work, sink)

    async def _round(self, wait: bool) -> list[str]:
        """Submit the queued calls and collect the jobs. Return the ids of jobs still running."""
        jobs, self._left_to_others = self._saved_jobs(), []
        for model, job in jobs:
            self._listener.note(f"Picking up batch job {job.id or 'that was being submitted'}.")
            if job.queue_tokens:
                self._queue_tokens.setdefault(model, job.queue_tokens)
            self._spent = max(self._spent, job.spent_before_usd)
            if job.short_rounds >= self._short_rounds:
                self._short_rounds, self._held_from = job.short_rounds, job.held_from
        calls = self._within_cap(self._ready(jobs), jobs)
        for model in self._senders:
            jobs += await self._submit(model, [call for call in calls if call.model == model])
        if not jobs and self._left_to_others:
            for key in self._left_to_others:
                async with self._tracker.claims.holding(key):
                    pass  # the next round finds its reply in the cache, or its call in a saved job
        elif not jobs:
            self._stopped = self._stopped or self._about_the_cap()
            not_sent = Reply(fault=Fault.NOT_SENT, detail=f"Not sent. {self._stopped}")
            for sender in self._senders.values():
                sender.replies |= dict.fromkeys(sender.wanted, not_sent)
        return await self._await(jobs, wait)

    def _saved_jobs(self) -> list[tuple[Model, SavedJob]]:
        """Return (model, job) for each uncollected saved job that contains a queued call."""
        wanted = {m: {call.key for call in s.wanted.values()} for m, s in self._senders.items()}
        return [
            (model, job)
            for job in self._book.read()
            for model, keys in wanted.items()
            if job.name not in self._collected and not keys.isdisjoint(job.keys)
        ]

    def _ready(self, jobs: list[tuple[Model, SavedJob]]) -> list[WantedCall]:
        """Return the calls that are not in `jobs` yet and that fit in the providers' queues.

        All judges' calls are sorted together by priority, so that under a cost cap a panel finishes
        whole submissions too.
        """
        submitted, ready = {key for _, job in jobs for key in job.keys}, []
        for model, sender in self._senders.items():
            calls = [call for call in sender.wanted.values() if call.key not in submitted]
            calls.sort(key=lambda call: call.priority)
            if model not in self._queue_tokens:
                ready += calls
            elif all(model != judge for judge, _ in jobs):  # a small queue takes one job at a time
                ready += next(into_jobs(self._tracker.api(model), calls, self._queue_tokens[model]))
        return sorted(ready, key=lambda call: call.priority)

    def _within_cap(
        self, calls: list[WantedCall], jobs: list[tuple[Model, SavedJob]]
    ) -> list[WantedCall]:
        """Return the leading calls that fit under the cost cap, given the pending `jobs`.

        If only some of the calls fit, the round counts towards `MOST_SHORT_ROUNDS`.
        """
        if (cap := self._setup.settings.max_cost) is None:
            return calls
        left = cap - self._spent - sum(job.reserved_usd for _, job in jobs if not job.counted)
        room = sum(total <= left for total in accumulate(call.worst_cost for call in calls))
        if room == len(calls):
            return calls
        if jobs:
            return []  # collecting the jobs frees most of the reserved budget
        if self._short_rounds >= MOST_SHORT_ROUNDS:
            # Only submissions that had all their calls in the last round go on, to their repairs,
            # votes and further parts. So the cap adds no more rounds.
            room = min(room, sum(call.priority < self._held_from for call in calls))
        if room:
            if not self._short_rounds:
                self._listener.warn(about_short_rounds(cap, self._spent + self._worst_cost()))
            self._short_rounds, self._held_from = self._short_rounds + 1, calls[room].priority
        return calls[:room]

    def _wanted(self) -> list[WantedCall]:
        return [call for sender in self._senders.values() for call in sender.wanted.values()]

    def _worst_cost(self) -> float:
        return sum(call.worst_cost for call in self._wanted())

    def _about_the_cap(self) -> str:
        """Return a message with the number of unsent calls, and the cost cap that they need."""
        calls = self._wanted()
        return (
            f"The cost cap of ${self._setup.settings.max_cost:g} has no room for the worst case of "
            f"{plural(len(calls), 'more call')}. To send all that in one round, run again with "
            f"--max-cost {cap_for(self._worst_cost())}. It is likely to cost about "
            f"${max(0.01, sum(call.likely_cost for call in calls)):,.2f}."
        )

    async def _submit(self, model: Model, calls: list[WantedCall]) -> list[tuple[Model, SavedJob]]:
        if self._stopped or not calls:
            return []
        api, queue_tokens = self._tracker.api(model), self._queue_tokens.get(model)
        jobs: list[tuple[Model, SavedJob]] = []
        for part in into_jobs(api, calls, queue_tokens or math.inf):
            job = SavedJob(
                judge=str(model),
                calls=[call.id for call in part],
                repairs={call.id: call.key for call in part if call.id != call.key},
                reserved_usd=0,
                spent_before_usd=self._spent,
                short_rounds=self._short_rounds,
                held_from=self._held_from,
                queue_tokens=queue_tokens,
            )
            try:
                await self._submit_job(model, job, part)
            except BatchError as error:
                if error.queue_is_full and self._send_less(model, job.calls, str(error)):
                    return jobs or await self._submit(model, calls)
                self._stopped = f"The run stopped at {model}: {error}"
                break
            if job.id:
                jobs.append((model, job))
                if queue_tokens:
                    break
        return jobs

    async def _submit_job(self, model: Model, job: SavedJob, part: list[WantedCall]) -> None:
        """Submit a new job, leaving out the calls that another run is already paying for."""
        async with self._tracker.noting(job, self._collected):
            sender, keys = self._senders[model], job.keys
            self._left_to_others += [call.key for call in part if call.key not in keys]
            if ours := [sender.wanted[call] for call in job.calls]:
                job.reserved_usd = sum(call.worst_cost for call in ours)
                await self._tracker.submit(model, job, sender.items(ours))

    async def _await(self, jobs: list[tuple[Model, SavedJob]], wait: bool) -> list[str]:
        is_named = len(jobs) == 1 and jobs[0][1].id
        what = f"Batch job {jobs[0][1].id}" if is_named else plural(len(jobs), "batch job")
        total, finished, pause = sum(len(job.calls) for _, job in jobs), 0, FIRST_POLL_SECONDS
        while jobs:
            running, states = [], []
            for model, job in jobs:
                if state := await self._poll(model, job):
                    running.append((model, job))
                    states.append(state)
                else:
                    finished += len(job.calls)
            jobs = running
            done = finished + sum(state.done for state in states)
            self._listener.progress(what, min(total, done), total)
            if jobs and not wait:
                return [state.id for state in states]
            await asyncio.sleep(min(pause, self._setup.settings.poll_seconds) if jobs else 0)
            pause *= 1.5
        return []

    async def _poll(self, model: Model, noted: SavedJob) -> JobState | None:
        """Return a job's state if it is still running. Collect it if it has finished."""
        async with self._tracker.holding(noted) as job:
            if job is None:  # another run has put its replies in the cache
                return None
            state = await self._tracker.state(model, job)
            if state and state.finished:
                await self._collect(model, job, state)
                return None
            return state

    async def _collect(self, model: Model, job: SavedJob, state: JobState) -> None:
        """Fetch a finished job's replies, and charge for them unless an earlier run did."""
        if state.queue_is_full and self._send_less(model, job.calls, state.problem):
            self._book.delete(job)
            return
        replies = await self._tracker.collect(model, job, state)
        if replies is None:
            return
        if not state.queue_is_full:
            self._lone_calls_turned_away = 0
        absent = Reply(fault=Fault.TRANSIENT, detail=f"no result; the job is {state.problem}")
        for call in job.calls:
            reply = replies.get(call, absent)
            if not job.counted:
                reply = self._accounts[model].charge(reply, self._setup.pricing[model])
                unmetered = job.reserved_usd / len(job.calls) if reply.fault is None else 0
                self._spent += unmetered if reply.cost is None else reply.cost
            if reply.fault not in _ANSWERED:
                if job.cancelled:
                    continue  # the user stopped it, so it is simply submitted anew
                reply = replace(reply, detail=f"In batch job {job.id}: {reply.detail}")
            self._senders[model].replies[call] = reply
        # The job's file stays until the run ends, so that --no-wait remembers the bad replies.
        job.counted, job.spent_before_usd = True, self._spent
        job.calls = [call for call in job.calls if call in self._senders[model].replies]
        self._book.save(job)
        self._collected.add(job.name)

    def _send_less(self, model: Model, calls: list[str], problem: str) -> bool:
        """Halve the size of jobs after one overfilled the provider's queue.

        Return False if the job held one call, and so can't be made smaller.
        """
        if len(calls) == 1:
            self._lone_calls_turned_away += 1
            if self._lone_calls_turned_away >= MOST_LONE_CALLS_TURNED_AWAY:
                self._stopped = f"The run stopped at {model}: {problem}"
            return False
        self._short_rounds = 0  # the job was refused, and the queue now sets the rounds' size
        wanted = self._senders[model].wanted
        if half := sum(wanted[call].tokens for call in calls if call in wanted) // 2:
            self._queue_tokens[model] = min(half, self._queue_tokens.get(model, half))
        self._listener.note(
            f"{plural(len(calls), 'call')} are too many for the queue. Fewer go at a time."
        )
        return True

    async def _forget_collected(self) -> None:
        """Delete the saved jobs that this run collected, so that failed calls are retried.

        A saved job that another run collected is reduced to its calls with no cached reply.
        """
        cache = self._setup.store.cache
        assert cache is not None
        for noted in self._book.read():
            if not noted.counted:
                continue
            async with self._tracker.holding(noted) as job:
                if job and job.name in self._collected:
                    self._book.delete(job)
                elif job:
                    job.calls = [call for call in job.calls if not cache.get(job.key_of(call))]
                    self._book.save(replace(job, spent_before_usd=0, short_rounds=0, held_from=0))

    async def _close(self) -> None:
        for sender in self._senders.values():
            sender.close()
        await self._tracker.aclose()
