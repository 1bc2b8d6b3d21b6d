"""Chat Completions: OpenAI itself, and the servers that imitate it."""

import re
from dataclasses import replace
from typing import Any
from urllib.parse import urlsplit

from judge.llm.calls import Call, Fault, Reply, Usage
from judge.llm.http import post
from judge.llm.models import Model

_FAULTS = {"length": Fault.CUT_OFF, "content_filter": Fault.REFUSED, "error": Fault.TRANSIENT}
_SMALLEST_CONTEXT = 2048


def make_client(model: Model, key: str) -> Any:
    import openai

    return openai.AsyncOpenAI(
        api_key=key,
        base_url=model.base_url or "https://api.openai.com/v1",
        max_retries=0,
        timeout=openai.Timeout(model.timeout, connect=10),
        # The embedded judge's files must not go through a proxy named in the environment.
        http_client=openai.DefaultAioHttpClient(trust_env=not model.is_local),
    )


class OpenAIChat:
    def __init__(self, model: Model, key: str) -> None:
        self._model, self._client = model, make_client(model, key)

    async def send(self, call: Call) -> Reply:
        reply = await self.post(request_body(self._model, call))
        if self._model.base_url and reply.usage and _was_truncated(call, reply.usage.input):
            detail = f"the server read only {reply.usage.input:,} tokens of the prompt"
            return replace(reply, fault=Fault.TOO_LONG, detail=detail)
        return reply

    async def post(self, body: dict[str, Any]) -> Reply:
        import openai

        path = "/chat/completions"
        return await post(openai, self._client, path, body, parse_reply, self._model.timeout)

    async def close(self) -> None:
        await self._client.close()


def request_body(model: Model, call: Call) -> dict[str, Any]:
    prefix = call.request.prefix
    body: dict[str, Any] = {"model": model.name}
    shared: list[dict[str, Any]] = [{"type": "text", "text": prefix.text}]
    for caption, image in prefix.images:
        url = f"data:{image.media_type};base64,{image.base64}"
        shared += [
            {"type": "text", "text": caption},
            {"type": "image_url", "image_url": {"url": url}},
        ]
    content: object = [*shared, {"type": "text", "text": call.question}]
    if model.traits.openai_fields:
        body |= {"max_completion_tokens": call.max_tokens, "store": False}
        body["prompt_cache_key"] = prefix.digest[:32]
        if _takes_breakpoints(model.name):
            shared[-1]["prompt_cache_breakpoint"] = {"mode": "explicit"}
            body["prompt_cache_options"] = {"mode": "explicit"}
    else:
        body["max_tokens"] = call.max_tokens
        if not prefix.images:
            content = prefix.text + call.question
        if model.structured_output and urlsplit(model.base_url or "").hostname == "openrouter.ai":
            body["provider"] = {"require_parameters": True}
    body["messages"] = [
        {"role": "system", "content": prefix.system},
        {"role": "user", "content": content},
    ]
    if model.structured_output:
        schema = {"name": "verdict", "strict": True, "schema": call.request.schema.portable}
        body["response_format"] = {"type": "json_schema", "json_schema": schema}
    if model.effort:
        body["reasoning_effort"] = model.effort
    if model.temperature is not None:
        body["temperature"] = model.temperature
    return body


def parse_reply(body: dict[str, Any]) -> Reply:
    usage = _usage(body.get("usage"))
    if usage and not body.get("choices"):
        return Reply(fault=Fault.TRANSIENT, detail="HTTP 200 with no choices", usage=usage)
    choice = body["choices"][0]
    message, ending = choice.get("message") or {}, choice.get("finish_reason")
    text = message.get("content") or ""
    if isinstance(text, list):
        text = "".join(part["text"] for part in text if part.get("type") == "text")
    if not isinstance(text, str):
        raise TypeError(text)
    if refusal := message.get("refusal"):
        return Reply(text=str(refusal), fault=Fault.REFUSED, detail="refusal", usage=usage)
    fault = _FAULTS.get(ending)
    return Reply(text=text, fault=fault, detail=ending if fault else "", usage=usage)


def _usage(usage: dict[str, Any] | None) -> Usage | None:
    if not usage:
        return None
    details = usage.get("prompt_tokens_details") or {}
    prompt = int(usage.get("prompt_tokens") or 0)
    # Gemini counts thinking in the total alone.
    output = max(usage.get("completion_tokens") or 0, (usage.get("total_tokens") or 0) - prompt)
    return Usage(
        input=prompt,
        cache_read=int(details.get("cached_tokens") or 0),
        cache_write=int(details.get("cache_write_tokens") or 0),
        output=int(output),
    )


def _takes_breakpoints(name: str) -> bool:
    version = re.search(r"gpt-(\d)(?:\.(\d+))?(?!\d)", name)
    return version is not None and (int(version[1]), int(version[2] or 0)) >= (5, 6)


def _was_truncated(call: Call, tokens_read: int) -> bool:
    """Ollama cuts a prompt to its context size and answers as if it had read it all."""
    estimate = call.estimated_tokens
    if not tokens_read or estimate < _SMALLEST_CONTEXT or tokens_read > estimate * 0.9:
        return False
    if any(-8 <= tokens_read - (_SMALLEST_CONTEXT << n) <= 2 for n in range(8)):
        return True  # it stopped at a usual size of context
    # Bytes mislead on padded tables, but a word is never less than a token.
    return (
        estimate > 2 * _SMALLEST_CONTEXT
        and tokens_read < estimate / 2
        and tokens_read < len(call.request.prefix.text.split()) * 0.8
    )
