"""Chat messages, where a task or an output is given as those."""

from typing import Any

Chat = list[dict[str, Any]]

_TEXT_PARTS = ("text", "input_text", "output_text")
_ACTIONS = ("tool_use", "tool_result", "thinking", "redacted_thinking")


def as_chat(value: Any) -> Chat | None:
    """A list of messages, or one alone. None for anything else."""
    messages = [value] if isinstance(value, dict) else value
    if not isinstance(messages, list) or not messages:
        return None
    for message in messages:
        if not isinstance(message, dict) or not isinstance(message.get("role"), str):
            return None
        known_role = message["role"].lower() in ("user", "assistant", "system", "tool")
        if not (known_role or "content" in message):
            return None
    return messages


def words_of(message: dict[str, Any]) -> str:
    content = message.get("content")
    if not isinstance(content, list):
        return "" if content is None else str(content)
    texts = [part if isinstance(part, str) else _part_text(part) for part in content]
    return "\n".join(filter(None, texts))


def unshown_parts(chat: Chat) -> list[str]:
    """The kinds of content in it that are not text, such as `image_url`."""
    kinds = []
    for message in chat:
        content = message.get("content")
        for part in content if isinstance(content, list) else []:
            if isinstance(part, dict) and not _part_text(part):
                kinds.append(str(part.get("type")))
    return sorted(set(kinds) - {*_TEXT_PARTS, *_ACTIONS})


def is_one_plain_message(chat: Chat) -> bool:
    content = chat[0].get("content")
    parts = content if isinstance(content, list) else []
    acts = any(isinstance(part, dict) and part.get("type") in _ACTIONS for part in parts)
    return len(chat) == 1 and not acts and not chat[0].get("tool_calls")


def last_answer(chat: Chat) -> str:
    """What the assistant said after it was last spoken to. An earlier turn is not the answer."""
    for message in reversed(chat):
        role = message["role"].lower()
        if role in ("assistant", "model", "ai") and words_of(message).strip():
            return words_of(message)
        if role in ("user", "human") and words_of(message).strip():
            break
    return ""


def task_text(chat: Chat) -> str:
    """A lone question reads as it would in a task.md."""
    if len(chat) == 1 and chat[0]["role"].lower() == "user":
        return words_of(chat[0])
    turns = [f"{message['role']}: {words_of(message)}" for message in chat]
    return "\n\n".join(["The conversation so far. The output is the next turn.", *turns])


def _part_text(part: Any) -> str:
    if isinstance(part, dict) and part.get("type") in (*_TEXT_PARTS, None):
        return str(part.get("text") or "")
    return ""
