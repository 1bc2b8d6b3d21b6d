"""Speak Anthropic's Messages API, which Bedrock and Vertex serve too."""

from typing import Any

from judge.llm.calls import Call, Fault, Reply, Usage, token_count
from judge.llm.models import Key, Model
from judge.llm.providers.http import brief, post
from judge.llm.providers.sdk_clients import make_client

_FAULTS = {
    "max_tokens": Fault.CUT_OFF,
    "model_context_window_exceeded": Fault.TOO_LONG,
    "refusal": Fault.REFUSED,
    "schema_enforcement_failed": Fault.INVALID,
}


class AnthropicMessages:
    """Sends a model's calls to the Messages API."""

    def __init__(self, model: Model, key: Key) -> None:
        self._model, self._client = model, make_client(model, key)

    async def send(self, call: Call) -> Reply:
        """Send a call, and return its reply."""
        import anthropic

        body = request_body(self._model, call)
        return await post(anthropic, self._client, self._model, "/v1/messages", body, parse_reply)

    async def close(self) -> None:
        """Close the connections."""
        await self._client.close()


def request_body(model: Model, call: Call) -> dict[str, Any]:
    """Build a call's JSON body."""
    prefix = call.request.prefix
    shared: list[dict[str, Any]] = [{"type": "text", "text": prefix.text}]
    for caption, image in prefix.shown_images:
        source = {"type": "base64", "media_type": image.media_type, "data": image.base64}
        shared += [{"type": "text", "text": caption}, {"type": "image", "source": source}]
    if model.cache_markers:
        shared[-1]["cache_control"] = {"type": "ephemeral"}
    output: dict[str, Any] = {"effort": model.effort} if model.effort else {}
    if model.structured_output:
        output["format"] = {"type": "json_schema", "schema": call.request.schema.portable}
    version = model.traits.api_version
    return {
        **({"anthropic_version": version} if version else {}),
        "model": model.name,
        "max_tokens": call.max_tokens,
        "system": prefix.system,
        "messages": [
            {"role": "user", "content": [*shared, {"type": "text", "text": call.question}]}
        ],
        **({"output_config": output} if output else {}),
    }


def parse_reply(body: dict[str, Any]) -> Reply:
    """Read the text, the stop reason and the token usage from a response's body."""
    text = "".join(block["text"] for block in body["content"] if block["type"] == "text")
    ending = body.get("stop_reason") or ""
    category = (body.get("stop_details") or {}).get("category")
    fault = _FAULTS.get(ending)
    detail = brief(f"{ending} ({category})" if category else ending) if fault else ""
    return Reply(text=text, fault=fault, detail=detail, usage=_usage(body.get("usage")))


def _usage(usage: dict[str, Any] | None) -> Usage | None:
    if not usage:
        return None
    fresh, read, written, output = (
        token_count(usage.get(f"{kind}_tokens"))
        for kind in ("input", "cache_read_input", "cache_creation_input", "output")
    )
    return Usage(input=fresh + read + written, cache_read=read, cache_write=written, output=output)
