"""Read a task or an output that is given as chat messages, and build clean messages."""

import json
import re
from dataclasses import dataclass
from typing import Any

from judge.formats.logs.log_readers import read_messages
from judge.formats.messages import (
    ACTION,
    ROLES,
    SYSTEM_ROLES,
    Part,
    is_step,
    normalised,
    parts_of,
    role_of,
    speaker_of,
)
from judge.formats.plain_data import without_nulls
from judge.formats.records import Record, field

Chat = list[Record]

_CALLS = re.compile(r"(?i)(tool|function)_?(calls?|invocations)")


def as_chat(value: Any) -> Chat | None:
    """Return the messages in a list, a single message or an API's response. Else return None."""
    items = _unwrapped(value) if isinstance(value, dict) else value
    if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
        return None
    chat = [normalised(without_nulls(item)) for item in items]
    # A log may have other events among its messages, such as an error at its end.
    if 2 * sum(_is_message(item) or is_step(item) for item in chat) <= len(chat):
        return None
    return chat if any(role_of(item) in ROLES or is_step(item) for item in chat) else None


def as_answer(value: Any) -> Chat | None:
    """Like `as_chat`, but return None if the assistant has no turn.

    Data that is not a chat may have a `role` field too.
    """
    chat = as_chat(value) or []
    return chat if any(speaker_of(item) == "assistant" or is_step(item) for item in chat) else None


def words_of(message: Record) -> str:
    """Return what a message says, without its reasoning, tool calls and media."""
    texts = [part.words for part in _parts(message)] + [str(message.get("refusal", ""))]
    return "\n".join(filter(None, texts))


def unshown_parts(chat: Chat) -> dict[str, bool]:
    """Map each kind of content that `words_of` omits to whether it is known to hold no text.

    An example is `image_url`. Reasoning and tool use are not listed.
    """
    parts = [part for message in chat for part in _parts(message) if part.words is None]
    kinds = {part.name: part.is_textless for part in parts if part.kind != "summary"}
    if any("audio" in message for message in chat):
        kinds["audio"] = True
    return {name: kinds[name] for name in sorted(kinds) if name and not ACTION.search(name)}


def is_one_plain_message(chat: Chat) -> bool:
    """Tell whether the chat is a single message, with no tool use or reasoning."""
    return len(chat) == 1 and not _acts(chat[0])


def last_answer(chat: Chat) -> str:
    """Return the text of the assistant's last message, or "" if the user spoke after it."""
    for message in reversed(chat):
        if speaker_of(message) and words_of(message).strip():
            return words_of(message) if speaker_of(message) == "assistant" else ""
    return ""


def task_text(chat: Chat) -> str:
    """Format a chat as the task that the judge reads. A single user message gives just its text."""
    if is_one_plain_message(chat) and speaker_of(chat[0]) == "user":
        return words_of(chat[0])
    if any(_acts(item) or not _is_message(item) for item in chat):
        turns = [f"[system] {words_of(item)}" for item in chat if role_of(item) in SYSTEM_ROLES]
        turns.append(read_messages(chat).text)
    else:
        turns = [f"{message['role']}: {words_of(message)}" for message in chat]
    return "\n\n".join(["The conversation so far. The output is the next turn.", *turns])


@dataclass(frozen=True)
class Content:
    """A message's content as text, with what that text leaves out."""

    text: str
    unshown: tuple[str, ...] = ()
    """The types of the parts that are not text. `text` has a placeholder for each."""
    has_reasoning: bool = False


def read_content(content: Any) -> Content:
    """Read the content of a message that another tool stored. Structured data becomes JSON."""
    if not isinstance(content, list):
        return Content("" if content is None else text_or_json(content))
    texts, unshown, has_reasoning = [], [], False
    for part in parts_of(content):
        if part.kind in ("thinking", "summary"):
            has_reasoning = True
        elif part.kind == "untyped":
            texts.append(text_or_json(part.value))
        elif part.words is not None:
            texts.append(part.words)
        else:
            unshown.append(part.type[:40])
            texts.append(f"[{unshown[-1]} not shown]")
    return Content("\n".join(texts), tuple(unshown), has_reasoning)


def text_or_json(value: Any) -> str:
    """Return a string as it is, and any other value as JSON."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


class ChatBuilder:
    """Builds OpenAI-style messages from scratch, so no original id, usage or model name is kept."""

    def __init__(self) -> None:
        self.messages: Chat = []
        self._call_ids: dict[str, str] = {}
        self._calls = 0

    def say(self, role: str, text: str, *, by_subagent: bool = False) -> None:
        """Add a message."""
        self.messages.append({"role": role, "content": text})
        if by_subagent:
            self.messages[-1]["by_subagent"] = True

    def call(self, call_id: str, name: str, arguments: Any) -> None:
        """Add a tool call to the last message."""
        self._calls += 1
        self._call_ids[call_id] = f"call_{self._calls}"
        function = {"name": name, "arguments": text_or_json(arguments)}
        call = {"id": self._call_ids[call_id], "type": "function", "function": function}
        self.messages[-1].setdefault("tool_calls", []).append(call)

    def result(
        self,
        call_id: str,
        text: str,
        *,
        by_subagent: bool = False,
        denied: bool = False,
        is_report: bool = False,
    ) -> None:
        """Add an earlier call's result, which may be a refusal or a sub-agent's report."""
        self.say("tool", text, by_subagent=by_subagent)
        marks = {"denied": denied, "is_report": is_report}
        self.messages[-1] |= {name: True for name, is_set in marks.items() if is_set}
        self.messages[-1]["tool_call_id"] = self._call_ids.get(call_id, "call_0")


def _unwrapped(record: Record) -> Any:
    """Return the messages in a saved chat or an API's response, without its settings."""
    if "role" in record:
        return [record]
    for choices, key in ((record.get("choices"), "message"), (record.get("candidates"), "content")):
        if isinstance(choices, list) and len(choices) == 1 and isinstance(choices[0], dict):
            return [choices[0].get(key)]
    for message in (record.get("message"), field(record, "output", "message")):
        if speaker_of(message):
            return [message]
    if isinstance(record.get("messages"), list):
        return record["messages"]
    return record.get("output") if record.get("object") == "response" else [record]


def _is_message(item: Record) -> bool:
    has_body = any(key in ("content", "refusal") or _CALLS.fullmatch(str(key)) for key in item)
    return bool(role_of(item)) and (has_body or role_of(item) == "assistant")


def _acts(item: Record) -> bool:
    """Tell whether the item holds tool use or reasoning."""
    calls = any(_CALLS.fullmatch(str(key)) and value for key, value in item.items())
    return calls or is_step(item) or any(ACTION.search(part.name) for part in _parts(item))


def _parts(message: Record) -> list[Part]:
    return parts_of(message.get("content"))
