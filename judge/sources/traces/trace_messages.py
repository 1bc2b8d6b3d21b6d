"""Find the chat messages in what a span recorded, and drop the settings and usage around them."""

import json
from contextlib import suppress
from typing import Any

from judge import ChatMessage, parse_chat

Record = dict[str, Any]


def decoded(value: Any) -> Any:
    """Return the list, object or text that a string holds as JSON, or else the value itself."""
    if isinstance(value, str) and value.lstrip().startswith(("[", "{", '"')):
        with suppress(ValueError, RecursionError):
            return json.loads(value)
    return value


def as_text(value: Any) -> str:
    """Return a string as it is, and any other value as JSON."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def messages_in(value: Any, role: str, models: set[str]) -> list[ChatMessage]:
    """Return the messages in a chat, a request or a response.

    Any other value becomes one message from `role`, without fields that name one of `models`.
    """
    if value is None:
        return []
    data = decoded(value)
    chat = _chat_in(data, role)
    if chat is None:
        blind = _without(data, models)
        return [ChatMessage(role, as_text(value if blind == data else blind))] if data != {} else []
    return list(filter(None, chat))


def is_chat(value: Any, role: str) -> bool:
    """Tell whether a value is messages, or a request or response that wraps some."""
    return bool(_chat_in(decoded(value), role))


def keys_beside_messages(value: Any) -> list[str]:
    """List the other non-empty keys of a dict that has `messages`, such as a graph's state."""
    data = decoded(value)
    if not (isinstance(data, dict) and _chat_in(data.get("messages"), "assistant")):
        return []
    return [key[:40] for key in data if key != "messages" and data[key]]


def _without(data: Any, models: set[str]) -> Any:
    """Drop each field whose value is a model's name."""
    if isinstance(data, list):
        return [_without(item, models) for item in data]
    if not isinstance(data, dict):
        return data
    kept = {k: v for k, v in data.items() if not (isinstance(v, str) and v in models)}
    return {key: _without(item, models) for key, item in kept.items()}


def _chat_in(data: Any, role: str) -> list[ChatMessage] | None:
    """Return the messages that a value is or wraps, or None if it is no chat."""
    if isinstance(data, list):
        return parse_chat([_with_calls(_unwrapped(item)) for item in data])
    if not isinstance(data, dict):
        return None
    if single := _chat_in([data], role):
        return single
    for key in ("messages", "input", "contents") if role == "user" else ("messages", "output"):
        if isinstance(data.get(key), list) and (found := _chat_in(data[key], role)):
            system = data.get("system") or data.get("instructions") if role == "user" else None
            return (parse_chat([{"role": "system", "content": system}]) or []) + found
    choices = data.get("choices") or data.get("candidates")
    return _chat_in(choices[:1], role) if isinstance(choices, list) else None


def _unwrapped(item: Any) -> Any:
    """Return the message inside a choice, or inside one that LangChain serialised."""
    inner: list[Any] = []
    if isinstance(item, list) and len(item) == 2:
        inner = [{"role": item[0], "content": item[1]}]  # LangChain's short form
    elif isinstance(item, dict) and "role" not in item:
        inner = [item.get(key) for key in ("message", "kwargs", "data", "content")]
    return next((one for one in inner if parse_chat([one])), item)


def _with_calls(item: Any) -> Any:
    """Put back the calls that Langfuse keeps among a LangChain message's extra fields."""
    extra = item.get("additional_kwargs") if isinstance(item, dict) else None
    if not isinstance(extra, dict) or item.get("tool_calls"):
        return item
    return item | {key: extra[key] for key in ("tool_calls", "function_call") if key in extra}
