"""Grade in rounds: note the calls that are needed, have a Batch API answer them, repeat."""

import asyncio
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from judge.core.listener import Listener
from judge.core.text import plural
from judge.engine.budget import cap_reached, worst_case
from judge.engine.dry_run import PENDING, dry_run
from judge.engine.grading_run import Outcome, Sink
from judge.engine.setup import Setup
from judge.llm.batches import BatchApi, BatchError, JobState, check_has_batch_api, connect_batch
from judge.llm.calls import Call, Fault, Reply
from judge.llm.jobs import JobBook, SavedJob
from judge.llm.models import Model
from judge.loading.sources import Selection

FIRST_POLL_SECONDS = 0.5

_ANSWERED = (None, Fault.CUT_OFF, Fault.INVALID, Fault.TOO_LONG, Fault.REFUSED)


@dataclass
class BatchSender:
    """Gives a round the replies that have come, and notes the calls that have none yet."""

    replies: dict[str, Reply] = field(default_factory=dict)
    wanted: dict[str, Call] = field(default_factory=dict)
    used: set[str] = field(default_factory=set)

    async def send(self, call: Call) -> Reply:
        if call.id in self.replies:
            self.used.add(call.id)
            return self.replies[call.id]
        if not call.request.speculative:
            self.wanted[call.id] = call
        return PENDING


class BatchRun:
    def __init__(self, setup: Setup, work: Selection, listener: Listener) -> None:
        for model in setup.judges.models:
            check_has_batch_api(model)
        self._setup, self._work, self._listener = setup, work, listener
        self._book = JobBook(setup.cache_folder)
        self._senders = {model: BatchSender() for model in setup.judges.models}
        self._accounts = setup.new_accounts()
        self._apis: dict[Model, BatchApi] = {}
        self._collected: list[tuple[Model, SavedJob]] = []
        self._spent = 0.0
        self._stopped: str | None = None

    async def run(self, sink: Sink, *, wait: bool) -> Outcome | list[str]:
        """The outcome; or without `wait`, the ids of the jobs that it is waiting for."""
        try:
            outcome = await self._go_through()
            self._accounts = outcome.accounts  # later rounds would count our own replies as cached
            while any(sender.wanted for sender in self._senders.values()) and not outcome.stopped:
                if unfinished := await self._round(wait):
                    return unfinished
                for sender in self._senders.values():
                    sender.wanted.clear()
                outcome = await self._go_through()
            stopped = outcome.stopped
            outcome = await self._go_through(sink)  # only now are all the verdicts final
        except BatchError as error:
            raise BatchError(
                f"The Batch API failed: {error}\nJobs are saved. Run the command again to go on.",
                error.status,
            ) from None
        finally:
            await self._close()
        stopped = stopped or outcome.stopped
        if not stopped:
            self._forget_collected()
        return Outcome(accounts=self._accounts, stopped=stopped or self._stopped)

    async def cancel(self) -> list[str]:
        await self._go_through()
        cancelled = []
        try:
            for model, job in self._saved_jobs():
                if not job.cancelled and not (await self._state(model, job)).finished:
                    await self._api(model).cancel(job.id)
                    self._book.save(replace(job, cancelled=True))
                    cancelled.append(job.id)
        finally:
            await self._close()
        return cancelled

    async def _go_through(self, sink: Sink | None = None) -> Outcome:
        return await dry_run(self._setup, self._senders).grade_all(self._work, sink)

    def _is_cached(self, call: str) -> bool:
        cache = self._setup.store.cache
        return cache is not None and cache.get(call) is not None

    async def _round(self, wait: bool) -> list[str]:
        jobs = self._saved_jobs()
        for _, job in jobs:
            self._listener.note(f"Picking up batch job {job.id}.")
            self._spent = max(self._spent, job.spent_before_usd)
        submitted = {call for _, job in jobs for call in job.calls}
        for model, sender in self._senders.items():
            calls = [call for call in sender.wanted.values() if call.id not in submitted]
            calls.sort(key=lambda call: call.request.prefix.priority)
            reserved = sum(job.reserved_usd for _, job in jobs if not job.counted)
            jobs += await self._submit(model, self._affordable(model, calls, reserved))
        if not jobs:
            self._stopped = self._stopped or cap_reached(self._setup.settings.max_cost or 0)
            not_sent = Reply(fault=Fault.NOT_SENT, detail=f"Not sent. {self._stopped}")
            for sender in self._senders.values():
                sender.replies |= dict.fromkeys(sender.wanted, not_sent)
        return await self._await(jobs, wait)

    def _saved_jobs(self) -> list[tuple[Model, SavedJob]]:
        collected = {job.id for _, job in self._collected}
        return [
            (model, job)
            for job in self._book.read()
            for model, sender in self._senders.items()
            if job.id not in collected and not sender.wanted.keys().isdisjoint(job.calls)
        ]

    def _affordable(self, model: Model, calls: list[Call], reserved: float) -> list[Call]:
        if (cap := self._setup.settings.max_cost) is not None:
            left = cap - self._spent - reserved
            for count, call in enumerate(calls):
                left -= worst_case(call, self._setup.pricing[model])
                if left < 0:
                    return calls[:count]
        return calls

    async def _submit(self, model: Model, calls: list[Call]) -> list[tuple[Model, SavedJob]]:
        if self._stopped or not calls:
            return []
        jobs = []
        for part, items in _split(self._api(model), calls):
            try:
                job_id = await self._api(model).submit(items)
            except BatchError as error:
                self._stopped = f"The run stopped at {model}: {error}"
                break
            reserved = sum(worst_case(call, self._setup.pricing[model]) for call in part)
            job = SavedJob(
                id=job_id,
                judge=str(model),
                calls=[c.id for c in part],
                reserved_usd=reserved,
                spent_before_usd=self._spent,
            )
            # Said first, so that the id is known even if the disk is full.
            self._listener.note(f"Submitted batch job {job_id}: {plural(len(part), 'call')}.")
            self._book.save(job)
            jobs.append((model, job))
        return jobs

    async def _await(self, jobs: list[tuple[Model, SavedJob]], wait: bool) -> list[str]:
        what = f"Batch job {jobs[0][1].id}" if len(jobs) == 1 else f"{len(jobs)} batch jobs"
        total, finished, pause = sum(len(job.calls) for _, job in jobs), 0, FIRST_POLL_SECONDS
        while jobs:
            running, done = [], 0
            for model, job in jobs:
                state = await self._state(model, job)
                if state.finished:
                    await self._collect(model, job, state)
                    finished += len(job.calls)
                else:
                    running.append((model, job))
                    done += state.done
            jobs = running
            self._listener.progress(what, min(total, finished + done), total)
            if jobs and not wait:
                return [job.id for _, job in jobs]
            await asyncio.sleep(min(pause, self._setup.settings.poll_seconds) if jobs else 0)
            pause *= 1.5
        return []

    async def _state(self, model: Model, job: SavedJob) -> JobState:
        try:
            return await self._api(model).state(job.id)
        except BatchError as error:
            if error.status != 404:
                raise
            return JobState(finished=True, done=0, problem="no longer known to the provider")

    async def _collect(self, model: Model, job: SavedJob, state: JobState) -> None:
        replies = await self._api(model).replies(job.id, state)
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
        job.counted, job.spent_before_usd = True, self._spent
        job.calls = [call for call in job.calls if call in self._senders[model].replies]
        self._book.save(job)
        self._collected.append((model, job))

    def _forget_collected(self) -> None:
        """Failed items thus go out again. Paid replies that went unused stay noted."""
        for model, job in self._collected:
            sender = self._senders[model]
            unused = (call for call in job.calls if call not in sender.used)
            job.calls = [call for call in unused if not sender.replies[call].fault]
            self._book.save(job)
        for job in self._book.read():
            if job.counted:
                job.calls = [call for call in job.calls if not self._is_cached(call)]
                job.spent_before_usd = 0
                self._book.save(job)

    def _api(self, model: Model) -> BatchApi:
        if not self._apis:
            keys = self._setup.judges.api_keys()
            self._apis = {judge: connect_batch(judge, key) for judge, key in keys.items()}
        return self._apis[model]

    async def _close(self) -> None:
        for api in self._apis.values():
            await api.close()


def _split(api: BatchApi, calls: list[Call]) -> Iterator[tuple[list[Call], list[bytes]]]:
    part: list[Call] = []
    items: list[bytes] = []
    size = 0
    for call in calls:
        item = api.item(call)
        if part and (len(part) == api.most_requests or size + len(item) > api.most_bytes):
            yield part, items
            part, items, size = [], [], 0
        part.append(call)
        items.append(item)
        size += len(item) + 1
    yield part, items
