"""Submit, find and collect batch jobs, so that no error loses track of a job.

A note is the file that lists a job's calls (see `SavedJob`). A run *holds* a job while it has the
lock on that note. The note is written before its job is submitted. It is deleted only when the
replies are in the cache, or when it is certain that the provider has none to give.
"""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress

from judge.core.notices import Listener
from judge.core.text import digest, plural
from judge.engine.setup import Setup
from judge.llm.batch_jobs import JobBook, SavedJob
from judge.llm.cache import Stored
from judge.llm.calls import Reply
from judge.llm.claims import Claims
from judge.llm.models import Model
from judge.llm.providers.batch_apis import BatchApi, BatchError, JobState, batch_api_of

SECONDS_UNTIL_LISTED = 10.0  # a provider may be slow to list a job whose submitter has died

_NEW_NOTES = digest("new notes")


class JobTracker:
    """One run's access to the Batch APIs, and to the saved jobs that all runs share."""

    def __init__(self, setup: Setup, listener: Listener) -> None:
        self.book, self.claims = JobBook(setup.cache_folder), Claims(setup.cache_folder)
        self._setup, self._listener = setup, listener
        self._apis: dict[Model, BatchApi] = {}
        self._submitted: set[str] = set()
        self._ruled_out: set[tuple[str, str]] = set()

    @asynccontextmanager
    async def holding(self, job: SavedJob) -> AsyncIterator[SavedJob | None]:
        """Lock a saved job and yield its current contents, or None if it has been deleted."""
        async with self.claims.holding(job.claim):
            yield self.book.reread(job)

    @asynccontextmanager
    async def noting(self, job: SavedJob, collected: set[str]) -> AsyncIterator[None]:
        """Save and lock a new job, removing from it the calls that another run is paying for.

        `collected` names the jobs that this run has collected, whose failed calls may be sent
        again.
        """
        store = self._setup.store

        def keep(is_ours: Callable[[str], bool]) -> None:
            job.calls = [call for call in job.calls if is_ours(job.key_of(call))]

        async with self.claims.holding(job.claim):
            try:
                async with self.claims.holding(_NEW_NOTES):
                    others = [other for other in self.book.read() if other.name not in collected]
                    noted = {key for other in others for key in other.keys}
                    keep(lambda key: key not in noted)
                    self.book.save(job)
                # A live run takes its claim and then looks for a note. We write the note and then
                # look for a claim, so at least one of us sees the other.
                keep(lambda key: self.claims.is_free(key) and not store.has_new_reply(key))
                yield
            finally:
                if job.submitted_at is None:
                    self.book.delete(job)

    async def submit(self, model: Model, job: SavedJob, items: list[bytes]) -> None:
        """Submit a job, inside a `noting` block. On Ctrl-C, wait for its id before stopping."""
        job.upload, job.key_hash = await self.api(model).upload(items), _key_hash(model)
        starting = asyncio.ensure_future(self._start(model, job, items))
        try:
            await asyncio.shield(starting)
        except asyncio.CancelledError:
            self._listener.note("Waiting for the batch job's id. Ctrl-C again leaves at once.")
            with suppress(BatchError):
                await starting
            raise

    async def _start(self, model: Model, job: SavedJob, items: list[bytes]) -> None:
        job.submitted_at = time.time()
        self.book.save(job)
        try:
            job.id = await self.api(model).start(items, job.upload)
        except BatchError as error:
            if error.is_refusal:
                job.submitted_at = None
            raise
        # The user is told first, so that the id is known even if the disk is full.
        self._listener.note(f"Submitted batch job {job.id}: {plural(len(job.calls), 'call')}.")
        self._submitted.add(job.id)
        self.book.save(job)

    async def state(self, model: Model, job: SavedJob) -> JobState | None:
        """Return a locked job's state. If the job is gone, delete its file and return None."""
        try:
            if not job.id and (running := await self._identify(model, job)):
                return JobState(id=running, finished=False, done=0)
            if job.id:
                return await self.api(model).state(job.id)
        except BatchError as error:
            self._raise_unless_expired(job, error)
        self.book.delete(job)
        return None

    async def _identify(self, model: Model, job: SavedJob) -> str | None:
        """Search the provider's jobs for a job that was saved without its id, and save the id.

        Return None, unless a candidate can't be confirmed because it is still running. In that
        case, return the candidate's id.
        """
        if job.submitted_at is None:
            return None
        age, api = max(0, time.time() - job.submitted_at), self.api(model)
        for pause in (0, max(0, SECONDS_UNTIL_LISTED - age)):
            await asyncio.sleep(pause)
            noted = {other.id for other in self.book.read()}
            for found in await api.jobs_like(job.upload, len(job.calls), job.submitted_at):
                if found.id in noted or (job.name, found.id) in self._ruled_out:
                    continue
                if not (job.upload or found.finished):
                    return found.id
                if job.upload or await self._answers(api, found, job):
                    job.id = found.id
                    self.book.save(job)
                    return None
                self._ruled_out.add((job.name, found.id))
        if job.key_hash != _key_hash(model):
            raise BatchError("it was submitted with another key", 404)
        return None

    async def _answers(self, api: BatchApi, found: JobState, job: SavedJob) -> bool:
        """Return whether the results of the finished job `found` are for the calls in `job`."""
        calls = set() if found.expired else set(await api.replies(found))
        return bool(calls) and calls <= set(job.calls)

    async def collect(
        self, model: Model, job: SavedJob, state: JobState
    ) -> dict[str, Reply] | None:
        """Fetch a locked job's replies by call id, and cache them, even those for other runs.

        If the replies have expired, delete the saved job and return None.
        """
        try:
            if state.expired:
                raise BatchError("its results are no longer kept", 404)
            replies = await self.api(model).replies(state)
        except BatchError as error:
            self._raise_unless_expired(job, error, said_so=state.expired)
            self.book.delete(job)
            return None
        cache, pricing = self._setup.store.cache, self._setup.batch_pricing(model)
        assert cache is not None
        # Nobody can have cached a usable reply while this saved job existed, unless it has an
        # old format that live runs ignored, or the job has been collected before.
        replaces = job.format >= 3 and not job.counted
        answers = {}
        for call in job.calls:
            reply, key = replies.get(call), job.key_of(call)
            if reply and not reply.fault and (replaces or cache.get(key) is None):
                cost = pricing.cost(reply.usage) if reply.usage else None
                answers[key] = Stored(reply=reply.text, cost=cost)
        await cache.put_all(answers, str(model))
        return replies

    def _raise_unless_expired(
        self, job: SavedJob, error: BatchError, *, said_so: bool = False
    ) -> None:
        """Raise an error, unless the job's results have expired, in which case only warn.

        A 404 alone does not prove that they expired, since another project's API key gets one too.
        `said_so` means that the provider reported them as expired.
        """
        is_missing, name = error.status in (404, 410), job.id or "that was being submitted"
        if is_missing and job.id not in self._submitted and (said_so or self.book.is_too_old(job)):
            self._listener.warn(
                f"The results of batch job {name} have expired. Its calls go again."
            )
            return
        if not is_missing:
            raise error
        raise BatchError(
            f"The batch job {name} was not found: {str(error).removesuffix('.')}. Use a key of the "
            "project or workspace that submitted it. If the job is gone for good, delete "
            f"{self.book.path_of(job)}, and its calls are paid for again.",
            error.status,
        ) from None

    def api(self, model: Model) -> BatchApi:
        """Return the client for a model's Batch API, which is made at its first use."""
        if model not in self._apis:
            self._apis[model] = batch_api_of(model)(model, self._setup.judges.api_keys()[model])
        return self._apis[model]

    async def aclose(self) -> None:
        """Close the connections."""
        while self._apis:
            await self._apis.popitem()[1].close()


def _key_hash(model: Model) -> str:
    return digest(model.api_key().value)[:8]
