"""Speak Chat Completions, the API of OpenAI and of the servers that imitate it."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from judge.llm import one_token
from judge.llm.calls import Call, Fault, Reply, Usage, token_count
from judge.llm.models import Key, Model
from judge.llm.providers.http import brief, failure, post
from judge.llm.providers.sdk_clients import make_client

_FAULTS = {
    "length": Fault.CUT_OFF,
    "max_tokens": Fault.CUT_OFF,
    "model_length": Fault.CUT_OFF,
    "content_filter": Fault.REFUSED,
    "error": Fault.TRANSIENT,
    "insufficient_system_resource": Fault.TRANSIENT,
}


class OpenAIChat:
    """Sends a model's calls as Chat Completions."""

    def __init__(self, model: Model, key: Key) -> None:
        self._model, self._client = model, make_client(model, key)
        # Given a path alone, the SDK builds and parses the URL anew for each call.
        self._url = f"{self._client.base_url}chat/completions"
        self._switches = model.traits.thinking_switches

    async def send(self, call: Call) -> Reply:
        """Send a call, and return its reply."""
        body, choices = request_body(self._model, call), call.request.choices
        if not choices:
            return await self.post(body, choices)
        for switch in self._switches:  # a request that is rejected is not billed
            reply = await self.post({**body, **switch}, choices)
            if not reply.fault:
                self._switches = (switch,)
            if reply.fault is not Fault.REJECTED:
                return reply
        return replace(reply, advice=reply.advice or one_token.IF_REJECTED)

    async def post(self, body: dict[str, Any], choices: Sequence[str]) -> Reply:
        """Send a ready-made body. With `choices`, read the reply as their probabilities."""
        import openai

        parse = partial(_parse_choices, choices) if choices else parse_reply
        return await post(openai, self._client, self._model, self._url, body, parse)

    async def close(self) -> None:
        """Close the connections."""
        await self._client.close()


def request_body(model: Model, call: Call) -> dict[str, Any]:
    """Build a call's JSON body, with only the fields that the model's provider takes."""
    prefix = call.request.prefix
    body: dict[str, Any] = {"model": model.name}
    shared: list[dict[str, Any]] = [{"type": "text", "text": prefix.text}]
    for caption, image in prefix.shown_images:
        url = f"data:{image.media_type};base64,{image.base64}"
        shared += [
            {"type": "text", "text": caption},
            {"type": "image_url", "image_url": {"url": url}},
        ]
    content: object = [*shared, {"type": "text", "text": call.question}]
    traits = model.traits
    body[traits.output_cap_field] = call.max_tokens
    if traits.openai_fields:
        body |= {"store": False, "prompt_cache_key": prefix.digest[:32]}
    if model.cache_markers and traits.cache_marker == "breakpoint":
        shared[-1]["prompt_cache_breakpoint"] = {"mode": "explicit"}
        body["prompt_cache_key"] = prefix.digest[:32]
        body["prompt_cache_options"] = {"mode": "explicit"}
    elif model.cache_markers:
        shared[-1]["cache_control"] = {"type": "ephemeral"}
    elif not (traits.openai_fields or prefix.images):
        content = prefix.text + call.question
    if model.structured_output:
        body |= traits.fields_for_a_schema.get(model.host, {})
    system = [{"role": "system", "content": prefix.system}] if prefix.system else []
    body["messages"] = [*system, {"role": "user", "content": content}]
    if call.request.choices:
        body |= {"logprobs": True, "top_logprobs": traits.most_candidates}
    elif model.structured_output:
        shape = call.request.schema
        schema = {"name": shape.name, "strict": True, "schema": shape.portable}
        body["response_format"] = {"type": "json_schema", "json_schema": schema}
    if model.effort:
        body["reasoning_effort"] = model.effort
    if model.temperature is not None:
        body["temperature"] = model.temperature
    return body


def parse_reply(body: dict[str, Any]) -> Reply:
    """Read the text, the finish reason and the token usage from a response's body."""
    usage = _usage(body.get("usage"))
    if usage and not body.get("choices"):
        return Reply(fault=Fault.TRANSIENT, detail="HTTP 200 with no choices", usage=usage)
    choice = body["choices"][0]
    if error := choice.get("error"):
        return replace(failure(200, error), usage=usage)
    message, ending = choice.get("message") or {}, choice.get("finish_reason") or ""
    text = message.get("content") or ""
    if isinstance(text, list):
        text = "".join(part["text"] for part in text if part.get("type") == "text")
    if not isinstance(text, str):
        raise TypeError(text)
    if refusal := message.get("refusal"):
        return Reply(text=str(refusal), fault=Fault.REFUSED, detail="refusal", usage=usage)
    if fault := _FAULTS.get(ending.partition(":")[0].lower()):  # Gemini adds its reason
        return Reply(text=text, fault=fault, detail=brief(ending), usage=usage)
    if not text.strip() and (
        thinking := message.get("reasoning_content") or message.get("reasoning")
    ):
        return _from_thinking(thinking.strip(), usage)
    return Reply(text=text, usage=usage)


def _from_thinking(thinking: str, usage: Usage | None) -> Reply:
    """Return the reply of a model that wrote only in its thinking block.

    A schema can force the answer into that block, so bare JSON counts. JSON amid prose is only a
    draft, and does not.
    """
    if thinking.startswith("{") and thinking.endswith("}"):
        return Reply(text=thinking, usage=usage)
    return Reply(
        text=thinking,
        fault=Fault.INVALID,
        detail="it held thinking and no answer",
        advice="Try `structured_output: false` in the config.",
        usage=usage,
    )


def _parse_choices(choices: Sequence[str], body: dict[str, Any]) -> Reply:
    return one_token.read_choices(parse_reply(body), body, choices)


def _usage(usage: dict[str, Any] | None) -> Usage | None:
    if not usage:
        return None
    details = usage.get("prompt_tokens_details") or {}
    prompt, total = token_count(usage.get("prompt_tokens")), token_count(usage.get("total_tokens"))
    return Usage(
        input=prompt,
        cache_read=token_count(details.get("cached_tokens")),
        cache_write=token_count(details.get("cache_write_tokens")),
        # Gemini counts thinking in the total alone.
        output=max(token_count(usage.get("completion_tokens")), total - prompt),
    )
