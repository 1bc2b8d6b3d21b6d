"""Keep a live run from sending a call that another run, or a batch job, is paying for."""

import asyncio
from contextlib import aclosing

from judge.core.notices import Listener
from judge.core.text import plural
from judge.engine.setup import Setup
from judge.llm.batch_jobs import JobBook, SavedJob
from judge.llm.calls import Fault, Reply
from judge.llm.claims import Claims, pauses
from judge.llm.ledger import Account, Halt
from judge.llm.models import Model

SECONDS_OF_SILENT_WAITING = 5.0


class PayOnce:
    """The `Guard` of one live run. It locks each call, and looks for it in saved batch jobs."""

    def __init__(
        self, setup: Setup, accounts: dict[Model, Account], halt: Halt, listener: Listener
    ) -> None:
        self._setup, self._accounts = setup, accounts
        self._claims, self._book = Claims(setup.cache_folder), JobBook(setup.cache_folder)
        self._halt, self._listener = halt, listener
        self._said_why_it_waits = False
        self._looking = asyncio.Lock()
        self._held_back: dict[str, dict[str, str]] = {}
        """Maps each checked job's name to {cache key: why that call must not be sent}."""

    async def claim(self, model: Model, key: str) -> Reply | None:
        """Wait for the lock on a cache key. Return None, or a failure if it must not be sent."""
        if not self._claims.take(key) and not await self._wait_for(key):
            return Reply(fault=Fault.NOT_SENT, detail=f"Not sent. {self._halt.reason}")
        try:
            for job in self._book.with_key(key):
                if reason := (await self._look_once(model, job)).get(key):
                    self._halt.shortfall = reason
                    self.release(key)
                    return Reply(fault=Fault.NOT_SENT, detail=f"Not sent. {reason}")
        except BaseException:
            self.release(key)
            raise
        return None

    def release(self, key: str) -> None:
        """Release the lock on a call, once its reply is cached or it has failed."""
        self._claims.release(key)

    async def _wait_for(self, key: str) -> bool:
        """Wait for the lock on a call and take it. Return False if this run is halted first."""
        waited, waits = 0.0, pauses()
        while not self._halt.reason:
            if self._claims.take(key):
                return True
            if waited > SECONDS_OF_SILENT_WAITING and not self._said_why_it_waits:
                self._said_why_it_waits = True
                self._listener.note("Waiting for another run, which is making the same calls.")
            await asyncio.sleep(pause := next(waits))
            waited += pause
        return False

    async def _look_once(self, model: Model, job: SavedJob) -> dict[str, str]:
        async with self._looking:
            if job.name not in self._held_back:
                self._held_back[job.name] = await self._look(model, job)
        return self._held_back[job.name]

    async def _look(self, model: Model, noted: SavedJob) -> dict[str, str]:
        """Collect a finished job and return {}, or map its cache keys to why they must wait."""
        from judge.engine.job_tracker import JobTracker
        from judge.llm.providers.batch_apis import BatchError

        tracker = JobTracker(self._setup, self._listener)
        async with aclosing(tracker), tracker.holding(noted) as job:
            if job is None or job.is_in_cache:
                return {}
            try:
                state = await tracker.state(model, job)
                if state and not state.finished:
                    reason = (
                        f"Batch job {state.id} has these calls, and has not finished. Run again "
                        "later, wait for it with --via batch-api, or stop it with "
                        "--via batch-api --cancel."
                    )
                    return dict.fromkeys(job.keys, reason)
                if state and (replies := await tracker.collect(model, job, state)) is not None:
                    tracker.book.delete(job)
                    if not job.counted:
                        self._charge(model, job, replies)
                    calls = plural(len(job.calls), "call")
                    self._listener.note(f"Collected batch job {job.id}: {calls}.")
            except BatchError as error:
                reason = f"A batch job has these calls, and can't be collected. {error}"
                return dict.fromkeys(job.keys, reason)
        return {}

    def _charge(self, model: Model, job: SavedJob, replies: dict[str, Reply]) -> None:
        """Put a collected job on this run's bill, since no other run will report its cost."""
        account, pricing = self._accounts[model], self._setup.batch_pricing(model)
        for call, reply in replies.items():
            account.charge(reply, pricing)
            if not reply.fault:
                account.collected.add(job.key_of(call))
