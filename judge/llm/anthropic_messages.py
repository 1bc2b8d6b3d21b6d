"""Anthropic's Messages API."""

from typing import Any

from judge.llm.calls import Call, Fault, Reply, Usage
from judge.llm.http import post
from judge.llm.models import Model

_FAULTS = {
    "max_tokens": Fault.CUT_OFF,
    "model_context_window_exceeded": Fault.TOO_LONG,
    "refusal": Fault.REFUSED,
    "schema_enforcement_failed": Fault.INVALID,
}


def make_client(model: Model, key: str) -> Any:
    import anthropic

    return anthropic.AsyncAnthropic(
        api_key=key,
        base_url=model.base_url or "https://api.anthropic.com",
        max_retries=0,
        timeout=anthropic.Timeout(model.timeout, connect=10),
        http_client=anthropic.DefaultAioHttpClient(),
    )


class AnthropicMessages:
    def __init__(self, model: Model, key: str) -> None:
        self._model, self._client = model, make_client(model, key)

    async def send(self, call: Call) -> Reply:
        import anthropic

        body, timeout = request_body(self._model, call), self._model.timeout
        return await post(anthropic, self._client, "/v1/messages", body, parse_reply, timeout)

    async def close(self) -> None:
        await self._client.close()


def request_body(model: Model, call: Call) -> dict[str, Any]:
    prefix = call.request.prefix
    shared: list[dict[str, Any]] = [{"type": "text", "text": prefix.text}]
    for caption, image in prefix.images:
        source = {"type": "base64", "media_type": image.media_type, "data": image.base64}
        shared += [{"type": "text", "text": caption}, {"type": "image", "source": source}]
    shared[-1]["cache_control"] = {"type": "ephemeral"}
    output: dict[str, Any] = {"effort": model.effort} if model.effort else {}
    if model.structured_output:
        output["format"] = {"type": "json_schema", "schema": call.request.schema.portable}
    return {
        "model": model.name,
        "max_tokens": call.max_tokens,
        "system": prefix.system,
        "messages": [
            {"role": "user", "content": [*shared, {"type": "text", "text": call.question}]}
        ],
        **({"output_config": output} if output else {}),
    }


def parse_reply(body: dict[str, Any]) -> Reply:
    text = "".join(block["text"] for block in body["content"] if block["type"] == "text")
    ending = body.get("stop_reason") or ""
    category = (body.get("stop_details") or {}).get("category")
    return Reply(
        text=text,
        fault=_FAULTS.get(ending),
        detail=f"{ending} ({category})" if category else ending,
        usage=_usage(body.get("usage")),
    )


def _usage(usage: dict[str, Any] | None) -> Usage | None:
    if not usage:
        return None
    fresh, read, written, output = (
        int(usage.get(f"{kind}_tokens") or 0)
        for kind in ("input", "cache_read_input", "cache_creation_input", "output")
    )
    return Usage(input=fresh + read + written, cache_read=read, cache_write=written, output=output)
