"""Record chat messages as events, and recognise a log that is only a list of messages.

Most agents' formats wrap the APIs' messages, so their readers call `read_item`, `read_call` and
`text_of`. A plain list may be bare, one message a line, or under a key such as `messages`. Agents
write such files as their work too, and `recognises` tells the two apart.
"""

import re
from typing import Any

from judge.core.transcript import EventKind
from judge.formats.logs.recorder import LogRecorder, LogRecords
from judge.formats.messages import (
    CALL_BOOKKEEPING,
    MESSAGE_FIELDS,
    SPEAKERS,
    SYSTEM_ROLES,
    TOOL_ROLES,
    Part,
    is_step,
    normalised,
    parse_call,
    parts_of,
    role_of,
    speaker_of,
)
from judge.formats.records import (
    Record,
    as_plain_text,
    field,
    first_of,
    mapping,
    sequence,
    string,
    without,
)

_LIST_KEYS = ("messages", "conversation", "history", "transcript", "trajectory", "input", "items")
_ROLES = ("user", "assistant", "model", *SYSTEM_ROLES, *TOOL_ROLES)
_REQUEST_SETTINGS = (
    *("max_tokens", "max_completion_tokens", "temperature", "top_p", "stream"),
    *("response_format", "tool_choice", "parallel_tool_calls"),
)
_SETUP = (*_REQUEST_SETTINGS, "system", "functions", "metadata", "config")
_GRADES = ("score", "scores", "reward", "grade", "passed", "resolved", "success")
_PLACEHOLDER = re.compile(r"(^|\s)\$?\{\{? ?\w+ ?\}\}?[.?]?$")


def recognises(records: list[Record], *, named: bool) -> bool:
    """Tell whether the records are a real conversation, finished or not.

    A data set, an API request and a prompt template do not count. If the user `named` the file as a
    log, one message is enough.
    """
    if named:
        return any(_is_message(item, named=True) for r in records for item in _unwrapped(r))
    # Several wrapped lists are the rows of a data set.
    wrapper = records[0] if len(records) == 1 and _list_key(records[0]) == "messages" else {}
    items = wrapper.get("messages", records)
    said = [normalised(item) for item in items if _is_message(item, named=False)]
    if 2 * len(said) <= len(items):
        return False
    if any(string(item, "role") not in ("", *_ROLES) for item in items) and not _uses_tools(said):
        return False
    if _uses_tools(said):
        return True
    if any(key in wrapper for key in _REQUEST_SETTINGS):
        return False
    # If a model is named and the last message is the user's, this is a few-shot API request.
    turns = said[-1:] if "model" in wrapper else said
    is_answered = any(speaker_of(item) == "assistant" for item in turns)
    asked = [string(item, "content") for item in said if item.get("role") == "user"]
    is_template = any(_PLACEHOLDER.search(text[-100:].rstrip()) for text in asked)
    return is_answered and bool(asked) and not is_template


def might_be(first_records: list[Record]) -> bool:
    """Tell from the first records whether a file might be a chat log, to avoid parsing it all."""
    return len(first_records) == 1 or any(_is_message(r, named=False) for r in first_records)


def read(records: LogRecords, log: LogRecorder) -> None:
    """Record a list of messages, leaving out the settings and grades that are saved beside it."""
    for item in records:
        key = _list_key(item)
        if not key:
            read_item(item, log)
            continue
        log.model(item.get("model"))
        log.model(string(item, "metadata", "model") or string(item, "config", "model"))
        _read_items(item[key], log)
        log.other(without(item, key, *_SETUP, *_GRADES))


def read_item(item: Record, log: LogRecorder) -> None:
    """Record one message, one item of the Responses API, or a whole response."""
    kind = string(item, "type")
    log.model(item.get("model"))
    if "role" in (message := normalised(item)):
        outer = log.subagent
        log.subagent = outer or bool(message.get("by_subagent"))
        _message(message, log)
        log.subagent = outer
    elif kind == "reasoning":
        log.say("thinking", text_of(item.get("content") or item.get("summary"), log))
    elif kind.endswith("_call"):
        _responses_call(item, log)
    elif kind.endswith("_output"):
        _responses_output(item, log)
    elif item.get("object") == "response":
        _read_items(sequence(item.get("output")), log)
    elif item.get("object") == "chat.completion":
        _read_items([field(choice, "message") for choice in sequence(item.get("choices"))], log)
    else:
        log.other(item)
    if "role" not in item and not is_step(item) and isinstance(item.get("error"), dict):
        log.crashed(as_plain_text(item["error"]))  # the API's reply, saved in a message's place


def text_of(content: Any, log: LogRecorder) -> str:
    """Return a message's content as text, with a placeholder for each image or other medium."""
    return "\n".join(_part_text(part, log) for part in parts_of(content))


def read_call(call: Any, log: LogRecorder) -> None:
    """Record an entry of `tool_calls`, or a `tool_use` part."""
    if isinstance(call, dict):
        parsed = parse_call(call)
        log.call(parsed.name, parsed.arguments, parsed.id)
    else:
        log.other(call)


def _read_items(items: list[Any], log: LogRecorder) -> None:
    for item in log.each(items):
        read_item(item, log)


def _message(message: Record, log: LogRecorder) -> None:
    role = role_of(message)
    if role in SYSTEM_ROLES:
        return
    if role in TOOL_ROLES and any(p.kind == "result" for p in parts_of(message.get("content"))):
        _content("other", message["content"], log)
        return
    if role in TOOL_ROLES:
        error = message.get("error")
        parts = [
            text_of(message.get("content"), log),
            string(error, "message") or as_plain_text(error),
        ]
        failed, call_id = bool(error or message.get("is_error")), message.get("tool_call_id")
        log.result("\n".join(filter(None, parts)), call_id, failed=failed)
        if message.get("denied") or string(error, "type") == "approval":
            log.deny(call_id)
        if message.get("is_report"):
            log.report(call_id)
        return
    if role not in SPEAKERS:
        log.other(message)
        return
    thoughts = (string(message, key) for key in ("reasoning_content", "reasoning", "thinking"))
    log.say("thinking", next(filter(None, thoughts), ""))
    _content(SPEAKERS[role], message.get("content"), log)
    log.say(SPEAKERS[role], string(message, "refusal"))
    for call in sequence(message.get("tool_calls")) + sequence(message.get("function_call")):
        read_call(call, log)
    log.other(without(message, *MESSAGE_FIELDS))


def _content(speaker: EventKind, content: Any, log: LogRecorder) -> None:
    """Record a message's parts in order. Text parts that follow one another make one event."""
    said: list[str] = []
    for part in parts_of(content):
        block = part.value
        if part.kind not in ("call", "result", "thinking", "summary"):
            said.append(_part_text(part, log))
            continue
        log.say(speaker, "\n".join(said))
        said = []
        if part.kind == "call":
            read_call(block, log)
            if "result" in block:  # Inspect keeps a hosted tool's result with its call
                text = as_plain_text(block.get("error") or block["result"])
                log.result(text, block.get("id"), failed=bool(block.get("error")))
        elif part.kind == "result":
            text = text_of(block.get("content"), log)
            log.result(text, block.get("tool_use_id"), failed=bool(block.get("is_error")))
        elif block.get("redacted"):
            log.say("thinking", string(block, "summary"))
        else:
            thought = first_of(block, "thinking", "reasoning", "text", "content")
            log.say("thinking", text_of(thought, log))
    log.say(speaker, "\n".join(said))


def _part_text(part: Part, log: LogRecorder) -> str:
    block = part.value
    if part.kind in ("text", "refusal"):
        return part.words or ""
    if part.kind == "summary" or mapping(block).keys() == {"text"}:
        return as_plain_text(first_of(block, "text", "refusal", "content"))
    if part.type == "document" and string(block, "source", "type") == "text":
        return string(block, "source", "data")
    if part.medium:
        return log.not_shown(part.medium)
    # It may be a tool's own data, in which an `id` is real content and not bookkeeping.
    return as_plain_text(without(block, "encrypted_content") if part.type else block)


def _responses_call(item: Record, log: LogRecorder) -> None:
    name = string(item, "name") or string(item, "type").removesuffix("_call")
    call_id = first_of(item, "call_id", "id")
    outcomes = ("error", "output", "outputs", "results", "result")
    arguments = first_of(item, "arguments", "input", "action")
    if arguments is None:
        arguments = without(item, *CALL_BOOKKEEPING, *outcomes)
    log.call(name, arguments, call_id)
    outcome = first_of(item, *outcomes)  # a hosted tool's result comes with its call
    if name == "image_generation":
        log.result(log.not_shown("image"), call_id)
    elif outcome is not None:
        log.result(text_of(outcome, log), call_id, failed=bool(item.get("error")))


def _responses_output(item: Record, log: LogRecorder) -> None:
    if "tools" in item:  # a search for tools returns their definitions
        text = as_plain_text([string(tool, "name") for tool in sequence(item["tools"])])
    else:
        text = text_of(item.get("output", without(item, *CALL_BOOKKEEPING)), log)
    log.result(text, first_of(item, "call_id", "id"))


def _list_key(record: Record) -> str:
    """Return the key under which the record holds a list of messages, or ""."""
    if "role" in record or string(record, "type").endswith("_call"):
        return ""
    return next((key for key in _LIST_KEYS if isinstance(record.get(key), list)), "")


def _unwrapped(record: Record) -> list[Any]:
    key = _list_key(record)
    return sequence(record[key] if key else record)


def _is_message(item: Any, *, named: bool) -> bool:
    kind = string(item, "type")
    if kind == "reasoning" or kind.endswith(("_call", "_call_output")):
        return is_step(item)
    if named or "parts" in mapping(item):
        item = normalised(mapping(item))
    role = string(item, "role")
    is_role = role in _ROLES or (named and role.lower() in SPEAKERS)
    return is_role and any(key in item for key in ("content", "tool_calls", "function_call"))


def _uses_tools(said: list[Record]) -> bool:
    for item in said:
        kinds = [string(block, "type") for block in (item, *sequence(item.get("content")))]
        if item.get("tool_calls") or item.get("function_call"):
            return True
        if any(kind.endswith(("_call", "tool_use")) for kind in kinds):
            return True
    return False
