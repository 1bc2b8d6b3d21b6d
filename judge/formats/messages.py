"""Parse chat messages: who speaks, what parts the content has, and which tools are called.

This is the one module that knows how OpenAI, Anthropic, Gemini and other APIs format messages.
`chats.py` turns parsed messages into a task or an answer, and `logs/` into a transcript. Sources,
including plug-ins, call `parse_chat`.
"""

import json
import re
from dataclasses import dataclass, field
from typing import Any, Literal

from judge.core.transcript import EventKind
from judge.formats.records import (
    Record,
    as_plain_text,
    first_of,
    mapping,
    sequence,
    string,
    values_in,
    without,
    without_metadata,
)

SYSTEM_ROLES = ("system", "developer")
TOOL_ROLES = ("tool", "function")
SPEAKERS: dict[str, EventKind] = {
    "user": "user",
    "human": "user",
    "assistant": "assistant",
    "agent": "assistant",
    "ai": "assistant",
    "model": "assistant",
    "bot": "assistant",
    "chatbot": "assistant",
    "gpt": "assistant",
}
ROLES: dict[str, str] = {
    **SPEAKERS,
    **dict.fromkeys(SYSTEM_ROLES, "system"),
    **dict.fromkeys(TOOL_ROLES, "tool"),
}
CALL_BOOKKEEPING = ("type", "id", "call_id", "tool_use_id", "status", "name", "server_label")
"""The fields of a tool call or its result that are neither arguments nor output."""
MESSAGE_FIELDS = (
    *("role", "type", "content", "name", "status", "phase", "source", "metadata", "extra"),
    *("tool_calls", "function_call", "refusal", "reasoning", "reasoning_content", "thinking"),
    *("reasoning_details", "thinking_blocks", "provider_specific_fields", "cache_control"),
    *("stop_reason", "stop_sequence", "finish_reason", "end_turn", "index", "weight", "internal"),
    "by_subagent",
)
"""The fields of a message whose meaning is known."""
ACTION = re.compile(r"(?i)tool|function|thinking|reasoning|thought|^step-start$")
"""Matches the name of a part or a field that holds tool use or thinking."""

PartKind = Literal["text", "refusal", "summary", "thinking", "call", "result", "untyped", "other"]

_KINDS: dict[str, PartKind] = {
    "": "untyped",
    "text": "text",
    "input_text": "text",
    "output_text": "text",
    "refusal": "refusal",
    "summary_text": "summary",
    "reasoning_text": "summary",
}
# Hosted tools put a prefix before these, as in `server_tool_use` and `web_search_tool_result`.
_KINDS_BY_ENDING: dict[str, PartKind] = {
    "thinking": "thinking",
    "reasoning": "thinking",
    "reasoning_content": "thinking",
    "thought": "thinking",
    "tool_use": "call",
    "tool_result": "result",
}
_MEDIA = ("image", "audio", "video", "document", "file", "screenshot")
_MEDIA_PAYLOADS = ("source", "data", "file_id", "file_data", "image_url")
_NAMES_A_MEDIUM = re.compile(rf"(?i){'|'.join(_MEDIA)}|inline_?data|blob|^uri$")

_BODIES = ("content", "parts", "text")
_CONTENTS = (*_BODIES, "tool_calls", "function_call", "refusal")
_WORDS = ("text", "refusal", "content", "value")
_LANGCHAIN_TYPES = ("human", "ai", "system", "tool")
# Other APIs' names for a part, as its `type` or as its only key, in lower case and run together.
_CALL_PARTS = ("toolcall", "functioncall", "tooluse")
_RESULT_PARTS = ("toolcallresponse", "functionresponse", "toolresult")
_RESULT_ITEMS = (*_RESULT_PARTS, "functioncalloutput")
_THINKING_PART = "reasoningcontent"
_MEDIA_PARTS = ("inlinedata", "filedata", "image")
# Their names for the fields of a call or a result.
_CALL_IDS = ("id", "toolCallId", "toolUseId", "call_id")
_TOOL_NAMES = ("name", "toolName")
_ARGUMENTS = ("arguments", "input", "args")
_OUTPUTS = ("response", "result", "output", "content")


@dataclass(frozen=True)
class Part:
    """One piece of a message's content, such as some text, an image or a tool call."""

    value: Any
    """The part as it was given: most often an object, but it may be a bare string."""

    @property
    def type(self) -> str:
        """Return the API's own name for the part, such as `input_text`, or "" if it has none."""
        return string(self.value, "type")

    @property
    def kind(self) -> PartKind:
        """Return the part's kind, such as `text` or `call`, named the same way for every API."""
        name = self.type
        if name in _KINDS:
            return _KINDS[name]
        return next((kind for end, kind in _KINDS_BY_ENDING.items() if name.endswith(end)), "other")

    @property
    def name(self) -> str:
        """Return the part's type, or the key that identifies an untyped Gemini or Bedrock part."""
        fields = mapping(self.value)
        if fields.get("thought"):
            return "thinking"
        return self.type or ("text" if "text" in fields else str(next(iter(fields), "")))

    @property
    def words(self) -> str | None:
        """Return the part's text, or None if it is thinking, tool use or media.

        A part of an unknown type is read too, if it has text in one of the usual text fields.
        """
        if not isinstance(self.value, dict):
            return str(self.value)
        text = first_of(self.value, *_WORDS)
        if _KINDS.get(self.name) in ("text", "refusal"):
            text = mapping(text).get("value", text)  # as in OpenAI's Assistants
            if text is None:
                text = without_metadata(without(self.value, "type", "annotations"), set())
            return as_plain_text(text)
        is_other = self.kind == "summary" or self.is_textless or ACTION.search(self.name)
        return text if isinstance(text, str) and not is_other else None

    @property
    def is_textless(self) -> bool:
        """Tell whether the part is known to hold no text."""
        return names_a_medium(self.name)

    @property
    def medium(self) -> str:
        """Return `image`, `audio` or the like if the part carries such data, and otherwise ""."""
        medium = self.type.removeprefix("input_").removeprefix("computer_").removesuffix("_url")
        payloads = (self.type, medium, f"{medium}_url", f"{medium}_urls", *_MEDIA_PAYLOADS)
        return medium if medium in _MEDIA and any(key in self.value for key in payloads) else ""

    def opened(self) -> tuple[str, Record]:
        """Return (the part's name in lower case without `-` or `_`, the part's fields).

        Gemini and Bedrock give no type, and put the fields under a key that names the part.
        """
        fields = mapping(self.value)
        key = self.type or next((str(key) for key in fields if isinstance(fields[key], dict)), "")
        return re.sub(r"[-_]", "", key).lower(), fields if self.type else mapping(fields.get(key))


@dataclass(frozen=True)
class ParsedCall:
    """A request that the model made to a tool."""

    name: str
    arguments: Any
    id: Any


@dataclass(frozen=True)
class ToolUse:
    """A call to a tool, or the result of one. An id or a name that is not given is "".

    >>> import judge
    >>> judge.parse_chat([{"role": "tool", "tool_call_id": "c1", "content": "Hit"}])[0].results
    [ToolUse(id='c1', name='', value='Hit')]
    """

    id: str
    name: str
    value: Any
    """The arguments or the result, as given. None if they were not recorded."""


@dataclass
class ChatMessage:
    """One turn of a chat, without its reasoning. An empty message is falsy.

    >>> import judge
    >>> bool(judge.ChatMessage("assistant", "Paris.")), bool(judge.ChatMessage("assistant"))
    (True, False)
    """

    role: str
    """One of `system`, `user`, `assistant` and `tool`."""
    text: str = ""
    calls: list[ToolUse] = field(default_factory=list)
    results: list[ToolUse] = field(default_factory=list)
    unread: list[str] = field(default_factory=list)
    """The types of the parts that are not text, such as `image`."""

    def __bool__(self) -> bool:
        return bool(self.text.strip() or self.calls or self.results or self.unread)


def names_a_medium(name: str) -> bool:
    """Tell whether a part's name says that it is an image, a sound or a file."""
    return bool(_NAMES_A_MEDIUM.search(name))


def role_of(message: Any) -> str:
    """Return a message's role in lower case, or "" if it has none."""
    return string(message, "role").lower()


def speaker_of(message: Any) -> EventKind | None:
    """Return `user` or `assistant`, whatever the message calls them, or None for another role."""
    return SPEAKERS.get(role_of(message))


def parts_of(content: Any) -> list[Part]:
    """Split a message's content, which may be a string, one part or a list of parts."""
    return [Part(value) for value in sequence(content)]


def normalised(item: Record) -> Record:
    """Return a message with its speaker under `role`, and all that it says under `content`.

    Its parts take Anthropic's form. Anything that is not a message is returned as it is.
    """
    item = _with_role(item)
    if "role" not in item:
        return item
    keys = _known_bodies(item)
    if not keys and (spoken := string(item, "audio", "transcript")):  # OpenAI's spoken replies
        return without(item, *_BODIES) | {"content": spoken}
    if not keys and (speaker_of(item) == "assistant" or role_of(item) in TOOL_ROLES):
        keys = _unknown_bodies(item)
    if not keys:
        is_blank = "content" not in item and any(key in item for key in _BODIES)
        return without(item, *_BODIES) | {"content": ""} if is_blank else item
    content = _content_in(item, keys)
    if isinstance(content, dict) and "parts" in content:
        content = content["parts"]
    if isinstance(content, list):
        content = list(map(_in_anthropics_form, content))
    elif isinstance(content, dict) and "type" not in content and role_of(item) not in TOOL_ROLES:
        content = json.dumps(content, ensure_ascii=False, default=str)  # a parsed answer
    return without(item, *keys) | {"content": content}


def _with_role(item: Record) -> Record:
    """Give a `role` to a ShareGPT or LangChain message. Return anything else as it is."""
    if "role" in item:
        return item
    if {"from", "value"} <= item.keys():
        return {"role": item["from"], "content": item["value"]}
    fields = mapping(item.get("data")) or item
    if item.get("type") not in _LANGCHAIN_TYPES or "content" not in fields:
        return item
    kept: Record = {k: fields[k] for k in ("content", "tool_calls", "tool_call_id") if k in fields}
    return {"role": item["type"], **kept}


def _known_bodies(item: Record) -> list[str]:
    return [key for key in _BODIES if item.get(key) not in (None, "", [])]


def _content_in(item: Record, keys: list[str]) -> Any:
    """Merge a message's content from the fields `keys`, dropping text that its parts repeat."""
    if len(keys) == 1:
        return item[keys[0]]
    lists = [part for key in keys if not isinstance(item[key], str) for part in sequence(item[key])]
    said = "".join(Part(part).words or "" for part in lists)
    texts = (item[key] for key in keys if isinstance(item[key], str))
    return [*(text for text in dict.fromkeys(texts) if text not in said), *lists]


def _unknown_bodies(item: Record) -> list[str]:
    """List a message's unknown fields that hold text, for use when the known ones are empty."""
    if any(
        item[key] for key in item if re.match(r"(?i)(tool|function)_?(calls?$|invoc)", str(key))
    ):
        return []
    unknown = without_metadata(without(item, *MESSAGE_FIELDS, "audio", "error"), set())
    return [
        key
        for key, value in unknown.items()
        if not ACTION.search(str(key)) and any(map(str.strip, _texts_in(value)))
    ]


def _texts_in(value: Any) -> list[str]:
    return list(values_in(value)) if isinstance(value, str | list | dict) else []


def _in_anthropics_form(value: Any) -> Any:
    """Convert another API's thinking, tool call or tool result part to Anthropic's format."""
    part = Part(value)
    if not isinstance(value, dict) or part.kind in ("call", "result"):
        return value
    if value.get("thought"):
        return {"type": "thinking", "thinking": value.get("text")}
    name, fields = part.opened()
    if name == _THINKING_PART and not part.type:
        return {"type": "thinking", "thinking": string(fields, "reasoningText", "text")}
    call_id, tool = first_of(fields, *_CALL_IDS), first_of(fields, *_TOOL_NAMES)
    if name in _CALL_PARTS and tool:
        arguments = first_of(fields, *_ARGUMENTS)
        return {"type": "tool_use", "id": call_id, "name": tool, "input": arguments}
    output = first_of(fields, *_OUTPUTS)
    if name in _RESULT_PARTS and output is not None:
        return {"type": "tool_result", "tool_use_id": call_id, "content": output}
    return value


def parse_call(call: Record) -> ParsedCall:
    """Parse an entry of `tool_calls`, or a `tool_use` part."""
    inner = _name_and_arguments(call)
    # Inspect gives the tool's name as `function`.
    name = string(inner, "name") or string(call, "function") or string(call, "function_name")
    arguments = first_of(inner, *_ARGUMENTS)
    if arguments is None:
        arguments = without(inner, *CALL_BOOKKEEPING, "function", "function_name", "tool_call_id")
    return ParsedCall(name, arguments, first_of(call, "id", "tool_call_id"))


def _name_and_arguments(call: Record) -> Record:
    """Return the object that holds a call's name and arguments, which OpenAI nests."""
    return mapping(call.get("function")) or mapping(call.get("custom")) or call


def is_step(item: Any) -> bool:
    """Tell whether this is a call, a result or reasoning in OpenAI's Responses API.

    That API lists these beside the messages, and gives them no role.
    """
    kind = string(item, "type")
    if kind == "reasoning":
        return "summary" in item
    return kind.endswith(("_call", "_call_output")) and ("call_id" in item or "status" in item)


def parse_chat(items: list[Any]) -> list[ChatMessage] | None:
    """Return a message for each item of a chat in any API's form, or None if it is other data.

    In a chat, an item whose role is missing or unknown is the assistant's. Raises `ValueError`
    if a tool call is not an object.

    >>> import judge
    >>> (message,) = judge.parse_chat([{"role": "model", "parts": [{"text": "Paris."}]}])
    >>> message.role, message.text
    ('assistant', 'Paris.')
    """
    if not all(isinstance(item, dict) for item in items):
        return None
    messages = [_with_role(_with_type_as_role(item)) for item in items]
    if messages and not any(map(_is_turn, messages)):
        return None
    return list(map(_parse_message, messages))


def _with_type_as_role(item: Record) -> Record:
    """Give LangChain's message a `role`, and keep its `name`, which pairs a result with a call."""
    kind = string(item, "type").lower()
    is_message = kind in ROLES and "content" in item and not item.get("role")
    return item | {"role": kind} if is_message else item


def _is_turn(item: Record) -> bool:
    """Tell whether an item is surely a message, a call or a result. A `role` key is not enough."""
    is_bare = item.keys() - {"finish_reason"} == {"role"}  # its content is empty or not recorded
    if role_of(item) in ROLES and (is_bare or item.keys() & _CONTENTS):
        return True
    name, _ = Part(item).opened()
    return "type" in item and name.removeprefix("server") in (*_CALL_PARTS, *_RESULT_ITEMS)


def _parse_message(item: Record) -> ChatMessage:
    role = ROLES.get(role_of(item) or string(item, "type").lower())
    if role or "role" in item:
        keys = _known_bodies(item)
        content = [*sequence(_content_in(item, keys) if keys else None), string(item, "refusal")]
    else:
        content = [item]  # the Responses API lists steps beside the messages
    message = ChatMessage(role or "assistant")
    texts = [_read_part(part, message) for part in parts_of(content)]
    message.text = "\n".join(filter(None, texts))
    listed = sequence(item.get("tool_calls") or None) + sequence(item.get("function_call") or None)
    calls = [_tool_use(call, *_ARGUMENTS) for call in listed]
    among_parts = {call.id for call in message.calls if call.id}  # LangChain gives a call twice
    message.calls += [call for call in calls if call.id not in among_parts]
    if message.role == "tool" and message.text:
        call_id = str(item.get("tool_call_id") or "")
        message.results.append(ToolUse(call_id, string(item, "name"), message.text))
        message.text = ""
    return message


def _read_part(part: Part, message: ChatMessage) -> str:
    """Return a part's text, or add the part to the message's calls, results or unread parts."""
    name, fields = part.opened()
    is_thought = mapping(part.value).get("thought") is True or name == _THINKING_PART
    if is_thought or part.kind in ("thinking", "summary"):
        return ""
    if part.kind == "call" or name in _CALL_PARTS:
        message.calls.append(_tool_use(fields, *_ARGUMENTS))
    elif name.endswith(_RESULT_ITEMS):
        message.results.append(_tool_use(fields, *_OUTPUTS))
    elif part.type.endswith("_call"):  # a hosted tool, which may have no name but its type
        named = fields | {"name": fields.get("name") or part.type.removesuffix("_call")}
        message.calls.append(_tool_use(named, *_ARGUMENTS, "action"))
    elif part.kind == "other" or name in _MEDIA_PARTS:
        message.unread.append((string(fields, "modality") or part.type or "file")[:40])
    elif part.type or part.name == "text" or isinstance(part.value, str):
        return part.words or ""
    else:
        return json.dumps(part.value, ensure_ascii=False, default=str)
    return ""


def _tool_use(fields: Any, *value_keys: str) -> ToolUse:
    if not isinstance(fields, dict):
        raise ValueError("a tool call is not an object")
    # An item may have an `id` of its own beside the one that pairs a call with its result.
    call_id = first_of(fields, "call_id", "tool_call_id", "tool_use_id", *_CALL_IDS)
    name = parse_call(fields).name or first_of(fields, *_TOOL_NAMES)
    value = first_of(_name_and_arguments(fields), *value_keys)
    return ToolUse(str(call_id or ""), str(name or ""), value)
