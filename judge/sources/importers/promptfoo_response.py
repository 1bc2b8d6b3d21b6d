"""Take the answer and the tool calls out of a provider's response, as promptfoo stored it.

promptfoo writes a model's thinking and its tool calls into the output's text, unless told not to.
"""

import re
from typing import Any

from judge.core.files import Gap
from judge.core.notices import not_read
from judge.evidence.transcripts import RESPONSE
from judge.formats import chats
from judge.formats.chats import ChatBuilder, text_or_json
from judge.formats.logs.log_readers import read_log
from judge.formats.logs.outages import described, is_from_provider
from judge.formats.messages import Part, normalised, parse_call, parts_of
from judge.formats.records import decoded, field, mapping, sequence, string
from judge.sources.attempt import Message
from judge.sources.importers.result_files import ToolRecord, has_keys
from judge.sources.importers.tool_results import AttemptNotes

_THINKING = "Thinking: "
_SIGNED_THINKING = re.compile(
    r"(?s)(?:\A|(?<=\n\n))(?:Thinking: .*?\nSignature: \S*|Redacted Thinking: \S*)(?:\n\n|\s*\Z)"
)


class Response(ToolRecord):
    """The fields that we use of what a provider returned."""

    output: Any = None
    error: Any = None
    raw: Any = None
    metadata: Any = None
    audio: Any = None
    images: Any = None
    video: Any = None


def outage_in(response: Response) -> str | None:
    """Return the provider's error if it stopped the agent partway, or else None."""
    if response.error and is_from_provider(text_or_json(response.error)):
        return described(text_or_json(response.error))
    if field(decoded(response.raw), "is_error"):  # the last message of the Claude Agent SDK
        log = read_log(text_or_json(response.raw), named=True)
        return log.outage if log else None
    return None


def read_response(
    response: Response, notes: AttemptNotes
) -> tuple[str | None, list[Message] | None]:
    """Return (answer, messages). `messages` has the tool calls, and is None for a plain answer."""
    output = response.output
    if output is None or (response.error and not output):
        return None, None
    if response.audio or response.images or response.video:
        notes.add_unshown("images, audio or video in the response")
    if isinstance(output, str):
        text, calls = _without_calls(_without_thinking(output, response.raw, notes))
    elif chat := chats.as_answer(output):
        for kind in chats.unshown_parts(chat):
            notes.add_unshown(f"{kind} in a message")
        if len(chat) > 1 or not has_keys(output, "tool_calls"):
            return chats.last_answer(chat), None if chats.is_one_plain_message(chat) else chat
        text, calls = chats.words_of(chat[0]), sequence(output["tool_calls"])
    elif has_keys(output, "tool_calls") and _are_calls(output["tool_calls"]):
        text, calls = notes.text_of(output.get("content")), output["tool_calls"]
    else:
        text, calls = ("", output) if _are_calls(output) else (text_or_json(output), [])
    builder = ChatBuilder()
    _add_agents_calls(builder, mapping(response.metadata))
    if not calls and not builder.messages:
        return text, None
    builder.say("assistant", text)
    for call in map(parse_call, map(mapping, calls)):
        builder.call("", call.name, call.arguments)
    return text, builder.messages


def _without_thinking(output: str, raw: Any, notes: AttemptNotes) -> str:
    answer = (
        _SIGNED_THINKING.sub("", output)
        if "\nSignature: " in output or "Redacted" in output
        else output
    )
    if answer == output and output.startswith((_THINKING, "Reasoning: ")):
        said = chats.last_answer(chats.as_answer(decoded(raw)) or [])
        if said and output.endswith(said):
            answer = said
        elif output.startswith(_THINKING):
            answer = _after_unsigned_thinking(output, notes)
    if answer == output:
        return output
    notes.notify(not_read("The model's reasoning is left out."))
    return answer.rstrip()


def _after_unsigned_thinking(output: str, notes: AttemptNotes) -> str:
    """Return the last paragraph, since only a blank line separates thinking from the answer."""
    _, *rest = re.split(r"\n\n+", output)
    if len(rest) > 1:
        reason = "only its last paragraph is shown, as its start can't be told from the thinking"
        notes.gaps.append(Gap(file=RESPONSE, reason=reason, bears_on="any", is_part=True))
        notes.notify(not_read("To have the whole answer judged, set showThinking: false."))
    return rest[-1] if rest else ""


def _without_calls(output: str) -> tuple[str, list[Any]]:
    """Split an output into (text, tool calls). Each call is a paragraph of JSON."""
    said, calls = [], []
    for paragraph in output.split("\n\n"):
        (part,) = parts_of(
            normalised({"role": "assistant", "content": [decoded(paragraph)]})["content"]
        )
        if _is_call_block(part):
            calls.append(part.value)
        else:
            said.append(paragraph)
    return "\n\n".join(said), calls


def _is_call_block(part: Part) -> bool:
    return part.kind == "call" and bool(string(part.value, "name") and string(part.value, "id"))


def _are_calls(value: Any) -> bool:
    if not isinstance(value, list) or not value:
        return False
    return all(has_keys(field(call, "function"), "name", "arguments") for call in value)


def _add_agents_calls(builder: ChatBuilder, metadata: dict[str, Any]) -> None:
    """Add the tool calls that a provider such as the Claude Agent SDK lists in `metadata`."""
    denied = {string(one, "tool_use_id") for one in sequence(metadata.get("permissionDenials"))}
    for entry in map(mapping, sequence(metadata.get("toolCalls"))):
        call, by_subagent = parse_call(entry), bool(entry.get("parentToolUseId"))
        builder.say("assistant", "", by_subagent=by_subagent)
        builder.call(str(call.id), call.name, call.arguments)
        text = chats.read_content(entry.get("output")).text
        builder.result(str(call.id), text, by_subagent=by_subagent, denied=call.id in denied)
