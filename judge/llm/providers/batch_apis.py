"""OpenAI's and Anthropic's Batch APIs behind one interface."""

import json
import re
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any, Protocol

from judge.core.errors import InputError, JudgeError
from judge.llm.calls import Call, Fault, Reply
from judge.llm.models import Key, Model
from judge.llm.providers import anthropic_messages, openai_chat
from judge.llm.providers.http import brief, interpret
from judge.llm.providers.sdk_clients import make_client

READ_RETRIES = 4
TRANSFER_SECONDS = 900
JOBS_ON_A_PAGE = 100
CLOCKS_MAY_DIFFER_SECONDS = 86_400
MOST_BYTES_IN_A_JOB = 40_000_000  # far below the providers' limits, since it is sent from memory

_QUEUE_IS_FULL = re.compile(r"(?i)token_limit_exceeded|enqueued")


class BatchError(JudgeError):
    """A request to a Batch API failed. `status` is its HTTP status, if it got one."""

    def __init__(self, detail: str, status: int | None) -> None:
        super().__init__(detail)
        self.status = status

    @property
    def is_refusal(self) -> bool:
        """Whether the provider rejected the request. After other errors, it may have been run."""
        return self.status is not None and 400 <= self.status < 500 and self.status != 408

    @property
    def queue_is_full(self) -> bool:
        """Whether the provider says that too many tokens are waiting already."""
        return bool(_QUEUE_IS_FULL.search(str(self)))


@dataclass(frozen=True, kw_only=True)
class JobState:
    """How far a batch job has got, and where its results are."""

    id: str
    finished: bool
    done: int
    problem: str = ""
    """Why the job as a whole failed, if it did."""
    outputs: tuple[str, ...] = ()
    queue_is_full: bool = False
    """Whether the job was rejected for exceeding the provider's limit on queued tokens."""
    expired: bool = False
    """The provider says that it no longer keeps the results."""


class BatchApi(Protocol):
    """A provider's Batch API, with its limits on one job. Its requests raise `BatchError`."""

    most_requests: int
    most_bytes: int

    def __init__(self, model: Model, key: Key) -> None: ...

    @staticmethod
    def item(model: Model, call: Call) -> bytes:
        """Encode a call as one item of a job."""

    async def upload(self, items: list[bytes]) -> str | None:
        """Upload the items and return the file's id, or None if the API needs no upload.

        Uploading is free.
        """

    async def start(self, items: list[bytes], upload: str | None) -> str:
        """Start a job, and return its id."""

    async def jobs_like(self, upload: str | None, size: int, since: float) -> list[JobState]:
        """List recent jobs, newest first, that use the file `upload` or have `size` calls."""

    async def state(self, job: str) -> JobState:
        """Ask how far a job has got."""

    async def replies(self, state: JobState) -> dict[str, Reply]:
        """Fetch a finished job's replies, by the ids of their calls."""

    async def cancel(self, job: str) -> None:
        """Ask the provider to stop a job."""

    async def close(self) -> None:
        """Close the connections."""


def check_has_batch_api(model: Model) -> None:
    """Raise `InputError` unless this judge can be used through a Batch API."""
    if not model.traits.batch_api:
        raise InputError(f"{model} has no Batch API. Use --model openai or --model anthropic.")
    if model.probability:
        raise InputError("--probability does not work with --via batch-api. Leave one of them out.")


def batch_api_of(model: Model) -> type[BatchApi]:
    """Return the class that speaks the Batch API of the model's provider."""
    assert model.traits.batch_api is not None
    api: type[BatchApi] = resolve_name(model.traits.batch_api)
    return api


class OpenAIBatches:
    """OpenAI's `BatchApi`, which takes a job as an uploaded JSON Lines file."""

    most_requests = 50_000
    most_bytes = MOST_BYTES_IN_A_JOB

    def __init__(self, model: Model, key: Key) -> None:
        import openai

        self._sdk = openai
        # A request to start a job is never retried: one that timed out may have gone through.
        self._once = make_client(model, key).with_options(timeout=TRANSFER_SECONDS)
        self._client = self._once.with_options(max_retries=READ_RETRIES)

    @staticmethod
    def item(model: Model, call: Call) -> bytes:
        """Encode a call as one line of the file."""
        body = openai_chat.request_body(model, call)
        line = {"custom_id": call.id, "method": "POST", "url": "/v1/chat/completions", "body": body}
        return json.dumps(line).encode()

    async def upload(self, items: list[bytes]) -> str | None:
        """Upload the job's file, and return its id."""
        async with _explained(self._sdk):
            content = ("judge.jsonl", b"\n".join([*items, b""]))
            return str((await self._client.files.create(file=content, purpose="batch")).id)

    async def start(self, items: list[bytes], upload: str | None) -> str:
        """Start a job on the uploaded file, and return the job's id."""
        async with _explained(self._sdk):
            job = await self._once.batches.create(
                input_file_id=upload, endpoint="/v1/chat/completions", completion_window="24h"
            )
            return str(job.id)

    async def jobs_like(self, upload: str | None, size: int, since: float) -> list[JobState]:
        """List the jobs that were started on this file."""
        async with _explained(self._sdk):
            jobs = await _recent(self._client.batches, since, lambda job: job.created_at)
            return [self._state_of(job) for job in jobs if job.input_file_id == upload]

    async def state(self, job: str) -> JobState:
        """Ask how far a job has got."""
        async with _explained(self._sdk):
            return self._state_of(await self._client.batches.retrieve(job))

    @staticmethod
    def _state_of(job: Any) -> JobState:
        counts, errors = job.request_counts, (job.errors and job.errors.data) or ()
        return JobState(
            id=job.id,
            finished=job.status in ("completed", "failed", "expired", "cancelled"),
            done=counts.completed + counts.failed if counts else 0,
            problem="; ".join([job.status, *(brief(error.message) for error in errors[:3])]),
            outputs=tuple(filter(None, (job.output_file_id, job.error_file_id))),
            queue_is_full=any(_QUEUE_IS_FULL.search(f"{e.code} {e.message}") for e in errors),
        )

    async def replies(self, state: JobState) -> dict[str, Reply]:
        """Read the replies from the job's files of results and of errors."""
        replies: dict[str, Reply] = {}
        for file in reversed(state.outputs):
            async with _explained(self._sdk):
                content = (await self._client.files.content(file)).content
            for line in _objects(content):
                replies[line["custom_id"]] = _openai_reply(line)
        return replies

    async def cancel(self, job: str) -> None:
        """Ask OpenAI to stop a job."""
        async with _explained(self._sdk):
            await self._client.batches.cancel(job)

    async def close(self) -> None:
        """Close the connections."""
        await self._client.close()


class AnthropicBatches:
    """Anthropic's `BatchApi`, which takes a whole job in one request."""

    most_requests = 100_000
    most_bytes = MOST_BYTES_IN_A_JOB

    def __init__(self, model: Model, key: Key) -> None:
        import anthropic

        self._sdk = anthropic
        client = make_client(model, key)
        self._once = client.with_options(timeout=TRANSFER_SECONDS)
        self._client = self._once.with_options(max_retries=READ_RETRIES)

    @staticmethod
    def item(model: Model, call: Call) -> bytes:
        """Encode a call as one of the job's requests."""
        line = {"custom_id": call.id, "params": anthropic_messages.request_body(model, call)}
        return json.dumps(line).encode()

    async def upload(self, items: list[bytes]) -> str | None:
        """Do nothing, since the items go with the request that starts the job."""
        return None

    async def start(self, items: list[bytes], upload: str | None) -> str:
        """Submit a job, and return its id."""
        async with _explained(self._sdk):
            body = b'{"requests":[' + b",".join(items) + b"]}"
            job = await self._once.post("/v1/messages/batches", cast_to=object, content=body)
            return str(job["id"])

    async def jobs_like(self, upload: str | None, size: int, since: float) -> list[JobState]:
        """List the jobs of this size. Only a job's results show which calls it holds."""
        async with _explained(self._sdk):
            batches = self._client.messages.batches
            jobs = await _recent(batches, since, lambda job: job.created_at.timestamp())
            states = [(self._state_of(job), job.request_counts.processing) for job in jobs]
            return [state for state, waiting in states if state.done + waiting == size]

    async def state(self, job: str) -> JobState:
        """Ask how far a job has got."""
        async with _explained(self._sdk):
            return self._state_of(await self._client.messages.batches.retrieve(job))

    @staticmethod
    def _state_of(job: Any) -> JobState:
        counts, ended = job.request_counts, job.processing_status == "ended"
        return JobState(
            id=job.id,
            finished=ended,
            done=counts.succeeded + counts.errored + counts.canceled + counts.expired,
            problem=job.processing_status,
            outputs=tuple(filter(None, [job.results_url])),
            expired=ended and bool(job.archived_at or not job.results_url),
        )

    async def replies(self, state: JobState) -> dict[str, Reply]:
        """Read the replies from the job's results."""
        import httpx2

        replies: dict[str, Reply] = {}
        for url in state.outputs:
            async with _explained(self._sdk):
                content = (await self._client.get(url, cast_to=httpx2.Response)).content
            for line in _objects(content):
                replies[line["custom_id"]] = _anthropic_reply(line)
        return replies

    async def cancel(self, job: str) -> None:
        """Ask Anthropic to stop a job."""
        async with _explained(self._sdk):
            await self._client.messages.batches.cancel(job)

    async def close(self) -> None:
        """Close the connections."""
        await self._client.close()


async def _recent(batches: Any, since: float, created: Callable[[Any], float]) -> list[Any]:
    """List jobs, newest first, fetching pages until they reach safely back past `since`."""
    page = await batches.list(limit=JOBS_ON_A_PAGE)
    jobs = list(page.data)
    earliest = since - CLOCKS_MAY_DIFFER_SECONDS
    while page.has_more and page.has_next_page() and created(jobs[-1]) > earliest:
        page = await page.get_next_page()
        jobs += page.data
    return jobs


def _openai_reply(line: dict[str, Any]) -> Reply:
    match line:
        case {"response": {"status_code": int(status), "body": body}}:
            return interpret(status, body, openai_chat.parse_reply)
    return interpret(500, line, openai_chat.parse_reply)


def _anthropic_reply(line: dict[str, Any]) -> Reply:
    match line.get("result"):
        case {"type": "succeeded", "message": message}:
            return interpret(200, message, anthropic_messages.parse_reply)
        case {"type": "errored", "error": error}:
            return interpret(400, error, anthropic_messages.parse_reply)
        case {"type": ending} | ending:
            return Reply(fault=Fault.TRANSIENT, detail=brief(ending))


@asynccontextmanager
async def _explained(sdk: Any) -> AsyncIterator[None]:
    try:
        yield
    except sdk.APIError as error:
        raise BatchError(brief(error), getattr(error, "status_code", None)) from None
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise BatchError(f"its answer was not a Batch API's: {brief(error)}", None) from None


def _objects(content: bytes) -> Iterator[dict[str, Any]]:
    """Yield each line's result. A damaged line is skipped, and its call is reported unanswered."""
    for line in content.splitlines():
        try:
            value = json.loads(line)
        except (ValueError, RecursionError):
            continue
        if isinstance(value, dict) and isinstance(value.get("custom_id"), str):
            yield value
