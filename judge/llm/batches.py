"""OpenAI's and Anthropic's Batch APIs behind one interface."""

import json
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any, Protocol

from judge.core.errors import InputError, JudgeError
from judge.llm import anthropic_messages, openai_chat
from judge.llm.calls import Call, Fault, Reply
from judge.llm.faults import interpret
from judge.llm.models import Key, Model
from judge.llm.sdk import make_client

READ_RETRIES = 4
TRANSFER_SECONDS = 900


class BatchError(JudgeError):
    def __init__(self, detail: str, status: int | None) -> None:
        super().__init__(detail)
        self.status = status


@dataclass(frozen=True, kw_only=True)
class JobState:
    finished: bool
    done: int
    problem: str = ""
    """Why the job as a whole failed, if it did."""
    outputs: tuple[str, ...] = ()


class BatchApi(Protocol):
    most_requests: int
    most_bytes: int

    def item(self, call: Call) -> bytes: ...
    async def submit(self, items: list[bytes]) -> str: ...
    async def state(self, job: str) -> JobState: ...
    async def replies(self, job: str, state: JobState) -> dict[str, Reply]: ...
    async def cancel(self, job: str) -> None: ...
    async def close(self) -> None: ...


def check_has_batch_api(model: Model) -> None:
    if not model.traits.batch_api:
        raise InputError(f"{model} has no Batch API. Use --model openai or --model anthropic.")


def connect_batch(model: Model, key: Key) -> BatchApi:
    return (AnthropicBatches if model.traits.wire == "messages" else OpenAIBatches)(model, key)


class OpenAIBatches:
    most_requests = 50_000
    most_bytes = 195_000_000

    def __init__(self, model: Model, key: Key) -> None:
        import openai

        self._model, self._sdk = model, openai
        # A submission is never retried: one that timed out may have gone through.
        self._once = make_client(model, key).with_options(timeout=TRANSFER_SECONDS)
        self._client = self._once.with_options(max_retries=READ_RETRIES)

    def item(self, call: Call) -> bytes:
        body = openai_chat.request_body(self._model, call)
        line = {"custom_id": call.id, "method": "POST", "url": "/v1/chat/completions", "body": body}
        return json.dumps(line).encode()

    async def submit(self, items: list[bytes]) -> str:
        async with _explained(self._sdk):
            upload = ("judge.jsonl", b"\n".join([*items, b""]))
            file = await self._client.files.create(file=upload, purpose="batch")
            job = await self._once.batches.create(
                input_file_id=file.id, endpoint="/v1/chat/completions", completion_window="24h"
            )
            return str(job.id)

    async def state(self, job: str) -> JobState:
        async with _explained(self._sdk):
            found = await self._client.batches.retrieve(job)
            counts, errors = found.request_counts, (found.errors and found.errors.data) or ()
            return JobState(
                finished=found.status in ("completed", "failed", "expired", "cancelled"),
                done=counts.completed + counts.failed if counts else 0,
                problem="; ".join([found.status, *(str(error.message) for error in errors[:3])]),
                outputs=tuple(filter(None, (found.output_file_id, found.error_file_id))),
            )

    async def replies(self, job: str, state: JobState) -> dict[str, Reply]:
        replies: dict[str, Reply] = {}
        for file in reversed(state.outputs):
            async with _explained(self._sdk):
                content = (await self._client.files.content(file)).content
            for line in _objects(content):
                response = line.get("response") or {"status_code": 500, "body": line}
                status, body = response.get("status_code", 500), response.get("body")
                replies[line["custom_id"]] = interpret(status, body, openai_chat.parse_reply)
        return replies

    async def cancel(self, job: str) -> None:
        async with _explained(self._sdk):
            await self._client.batches.cancel(job)

    async def close(self) -> None:
        await self._client.close()


class AnthropicBatches:
    most_requests = 100_000
    most_bytes = 250_000_000

    def __init__(self, model: Model, key: Key) -> None:
        import anthropic

        self._model, self._sdk = model, anthropic
        client = make_client(model, key)
        self._once = client.with_options(timeout=TRANSFER_SECONDS)
        self._client = self._once.with_options(max_retries=READ_RETRIES)

    def item(self, call: Call) -> bytes:
        params = anthropic_messages.request_body(self._model, call)
        return json.dumps({"custom_id": call.id, "params": params}).encode()

    async def submit(self, items: list[bytes]) -> str:
        async with _explained(self._sdk):
            body = b'{"requests":[' + b",".join(items) + b"]}"
            job = await self._once.post("/v1/messages/batches", cast_to=object, content=body)
            return str(job["id"])

    async def state(self, job: str) -> JobState:
        async with _explained(self._sdk):
            found = await self._client.messages.batches.retrieve(job)
            counts = found.request_counts
            return JobState(
                finished=found.processing_status == "ended",
                done=counts.succeeded + counts.errored + counts.canceled + counts.expired,
                problem=found.processing_status,
                outputs=tuple(filter(None, [found.results_url])),
            )

    async def replies(self, job: str, state: JobState) -> dict[str, Reply]:
        import httpx2

        replies: dict[str, Reply] = {}
        for url in state.outputs:
            async with _explained(self._sdk):
                content = (await self._client.get(url, cast_to=httpx2.Response)).content
            for line in _objects(content):
                result, parse = line.get("result") or {}, anthropic_messages.parse_reply
                if result.get("type") == "succeeded":
                    reply = interpret(200, result.get("message"), parse)
                elif result.get("type") == "errored":
                    reply = interpret(400, result.get("error"), parse)
                else:
                    reply = Reply(fault=Fault.TRANSIENT, detail=str(result.get("type")))
                replies[line["custom_id"]] = reply
        return replies

    async def cancel(self, job: str) -> None:
        async with _explained(self._sdk):
            await self._client.messages.batches.cancel(job)

    async def close(self) -> None:
        await self._client.close()


@asynccontextmanager
async def _explained(sdk: Any) -> AsyncIterator[None]:
    try:
        yield
    except sdk.APIError as error:
        raise BatchError(str(error)[:500], getattr(error, "status_code", None)) from None
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise BatchError(f"its answer was not a Batch API's: {error}", None) from None


def _objects(content: bytes) -> Iterator[dict[str, Any]]:
    """A damaged line leaves its item without a reply, which is then reported."""
    for line in content.splitlines():
        try:
            value = json.loads(line)
        except ValueError:
            continue
        if isinstance(value, dict) and isinstance(value.get("custom_id"), str):
            yield value
