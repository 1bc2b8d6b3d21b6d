"""Turn one sample of an Inspect log into an attempt."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from pydantic import Field

from judge.core.errors import InputError
from judge.core.notices import how_judged, not_read
from judge.formats.chats import ChatBuilder, read_content
from judge.formats.logs.outages import described, is_from_provider, is_own_doing
from judge.formats.records import Record, as_plain_text, field, mapping, sequence, string
from judge.sources.attempt import Attempt, Message
from judge.sources.importers.metadata import fingerprint, rubric_in, shortened, tags_in
from judge.sources.importers.result_files import MAX_JSON_BYTES, ToolRecord, has_keys, validated
from judge.sources.importers.tool_results import AttemptNotes

_REFERENCES = ("attachment://", "tc://")  # the second is from early versions
_FEEDBACK = "Your submission was incorrect."

_SCORING = ("scorers", "scorer")
_DELEGATING = ("agent", "subtask", "handoff")
_AGENTS_ORIGINS = (None, "agent", "tool")  # the others are approvers, scorers and set-up


class _Error(ToolRecord):
    type: str = ""
    message: str = ""


class _Call(ToolRecord):
    id: str = ""
    function: str
    arguments: Any = Field(default_factory=dict)


class _CallInEvents(_Call):
    result: Any = None
    error: _Error | None = None
    after: str | None = None
    by_subagent: bool = False


class _Message(ToolRecord):
    role: str = "assistant"
    content: Any = ""
    source: str = ""
    tool_calls: list[_Call] = Field(default_factory=list)
    tool_call_id: Any = ""
    error: _Error | None = None


class _Choice(ToolRecord):
    message: _Message


class _Output(ToolRecord):
    completion: str = ""
    choices: list[_Choice] = Field(default_factory=list)
    error: str = ""


class _Limit(ToolRecord):
    type: str = ""


class InspectSample(ToolRecord):
    """The fields that we use of one sample in one epoch."""

    id: str = Field(min_length=1)
    epoch: int = Field(default=1, ge=1)
    input: str | list[_Message]
    choices: list[str] = Field(default_factory=list)
    target: str | list[str] = ""
    messages: list[_Message] = Field(default_factory=list)
    output: _Output = Field(default_factory=_Output)
    metadata: dict[str, Any] = Field(default_factory=dict)
    error: _Error | None = None
    limit: _Limit | None = None
    invalidation: Any = None
    failed_in_scoring: bool = False
    scored_midway: bool = False
    calls_in_events: list[_CallInEvents] = Field(default_factory=list)
    outage: str = ""


class _Stored(ToolRecord):
    events: list[dict[str, Any]] = Field(default_factory=list)
    attachments: dict[str, str] = Field(default_factory=dict)


class _Attachments:
    """Resolves references to attachments, the long texts that Inspect stores once under a hash."""

    def __init__(self, texts: dict[str, str], place: str) -> None:
        self._texts, self._place, self._size = texts, place, 0

    def resolved(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self.resolved(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.resolved(item) for item in value]
        if not isinstance(value, str) or not value.startswith(_REFERENCES):
            return value
        text = self._texts.get(value.partition("://")[2], value)
        self._size += len(text)
        if self._size > MAX_JSON_BYTES:
            raise InputError(
                f"{self._place}: over the limit of {MAX_JSON_BYTES // 10**6} MB with its "
                "attachments in place. Run the task again without that sample."
            )
        return text


def read_sample(data: Any, place: str) -> InspectSample:
    """Resolve a sample's attachments, and validate its data."""
    stored = validated(_Stored, data, place)
    fields = {key: data[key] for key in InspectSample.model_fields if key in data}
    # Scorers can write to a sample's metadata, so take it as it was before the run.
    for event in stored.events:
        if event.get("event") == "sample_init" and has_keys(event.get("sample"), "input"):
            fields["metadata"] = event["sample"].get("metadata")
            break
    fields["failed_in_scoring"] = _failed_in_scoring(stored.events)
    fields["scored_midway"] = any(event.get("intermediate") for event in stored.events)
    fields["calls_in_events"] = calls_not_in(fields.get("messages"), stored.events)
    fields["outage"] = outage_in(stored.events) if fields.get("limit") else ""
    return validated(InspectSample, _Attachments(stored.attachments, place).resolved(fields), place)


def _failed_in_scoring(events: list[dict[str, Any]]) -> bool:
    scoring = False
    for event in events:
        kind = event.get("event"), event.get("type")
        if kind == ("span_begin", "scorers") or kind == ("step", "scorer"):
            scoring = True
        elif kind[0] == "error":
            return scoring
    return False


def question_hash(sample: InspectSample) -> str:
    """Return a hash of what the agent was asked."""
    return fingerprint(_task(sample, AttemptNotes()))


def to_attempt(sample: InspectSample, blank: Attempt, task_name: str) -> Attempt:
    """Add the sample's task, work and criteria to `blank`, an attempt that only identifies it."""
    notes = AttemptNotes()
    output = sample.output.completion
    if not output and sample.output.choices:
        output = notes.text_of(sample.output.choices[0].message.content)
    messages = _messages(sample, notes)
    only_the_answer = messages in ([], [{"role": "assistant", "content": output}])
    if sample.limit:
        notes.notify(how_judged(f"Inspect stopped the agent at its {sample.limit.type} limit."))
    task = _task(sample, notes)
    rubric = rubric_in(sample.metadata, notes.notify)
    failure = _failure(sample, output)
    return replace(
        blank,
        task=task,
        output=None if failure or not output else output,
        transcript=None if only_the_answer else messages,
        reference=sample.target if isinstance(sample.target, str) else "\n".join(sample.target),
        rubric=rubric,
        tags={**tags_in(sample.metadata), "task": task_name},
        failure=failure,
        gaps=notes.gaps,
        notices=[*blank.notices, *notes.notices],
    )


def _failure(sample: InspectSample, output: str) -> str | None:
    if sample.invalidation:
        return "The sample was marked as invalid in Inspect."
    if sample.error and not sample.failed_in_scoring:
        # A model's error quotes the whole request; the cause follows an escaped blank line.
        cause = sample.error.message.rpartition("\\n\\n")[2].replace("\\'", "'")
        return shortened(cause, 200) or "The sample failed."
    # A provider's error may also stand in the answer's place.
    if sample.output.error and (not output or is_from_provider(sample.output.error)):
        return shortened(sample.output.error, 200)
    return sample.outage or None


def _task(sample: InspectSample, notes: AttemptNotes) -> str | list[Message]:
    options = "\n".join(f"{_letter(index)}) {text}" for index, text in enumerate(sample.choices))
    if isinstance(sample.input, str):
        return f"{sample.input}\n\n{options}" if options else sample.input
    chat = ChatBuilder()
    for message in sample.input:
        _add(chat, message, notes)
    if options:
        chat.say("user", options)
    if [message["role"] for message in chat.messages] == ["user"]:
        return str(chat.messages[0]["content"])
    return chat.messages


def _letter(index: int) -> str:
    """Return the label of a choice. Inspect uses A to Z, and then 1, 2 and so on."""
    return chr(ord("A") + index) if index < 26 else str(index - 25)


def _messages(sample: InspectSample, notes: AttemptNotes) -> list[Message]:
    """Return the messages after the task. Input messages, such as examples, earn no credit."""
    chat = ChatBuilder()
    unlisted = defaultdict(list)
    for call in sample.calls_in_events:
        unlisted[call.after].append(call)
    delegating = {call.after for call in sample.calls_in_events if call.by_subagent}
    _add_calls(chat, unlisted.pop(None, []), notes)
    for message in sample.messages:
        if message.role == "system" or message.source == "input":
            continue
        if chat.messages and _may_give_the_grade(message, sample):
            notes.notify(not_read("Messages that may tell the agent its grade are left out."))
        else:
            _add(chat, message, notes, is_report=str(message.tool_call_id) in delegating)
        for listed in message.tool_calls:
            _add_calls(chat, unlisted.pop(listed.id, []), notes)
    _add_calls(chat, [call for calls in unlisted.values() for call in calls], notes)
    return chat.messages


def _add_calls(chat: ChatBuilder, calls: list[_CallInEvents], notes: AttemptNotes) -> None:
    for call in calls:
        chat.say("assistant", "", by_subagent=call.by_subagent)
        chat.call(call.id, call.function, call.arguments)
        if call.result is not None or call.error:
            text = _with_error(notes.text_of(call.result), call.error)
            chat.result(call.id, text, by_subagent=call.by_subagent, denied=_is_denial(call.error))


def _with_error(text: str, error: _Error | None) -> str:
    return "\n".join(filter(None, (text, f"Error: {error.message}" if error else "")))


def _is_denial(error: _Error | None) -> bool:
    return error is not None and error.type == "approval"


def _may_give_the_grade(message: _Message, sample: InspectSample) -> bool:
    """Return whether a message may be Inspect telling the agent that its answer was wrong.

    An agent that is allowed several tries gets such a message, and the task can set its wording.
    """
    if message.role != "user":
        return False
    return sample.scored_midway or read_content(message.content).text.strip().startswith(_FEEDBACK)


def _add(
    chat: ChatBuilder, message: _Message, notes: AttemptNotes, *, is_report: bool = False
) -> None:
    content = message.content
    if isinstance(content, list):
        # Tools that the provider ran itself, such as a web search, are parts of the content.
        for part in filter(_is_tool_use, content):
            chat.say("assistant", "")
            chat.call("", str(part["name"]), part.get("arguments", ""))
            chat.result("", notes.text_of(part.get("error") or part.get("result")))
        content = [part for part in content if not _is_tool_use(part)]
    text = notes.text_of(content)
    if message.role == "tool":
        text, denied = _with_error(text, message.error), _is_denial(message.error)
        chat.result(str(message.tool_call_id), text, denied=denied, is_report=is_report)
        return
    chat.say(message.role, text)
    for call in message.tool_calls:
        chat.call(call.id, call.function, call.arguments)


def _is_tool_use(part: Any) -> bool:
    return has_keys(part, "type", "name") and part["type"] == "tool_use"


def calls_not_in(messages: Any, events: list[Record]) -> list[Record]:
    """List, in order, the agent's tool calls that are in `events` but not in `messages`.

    Each has `by_subagent`, and `after`: the id of the last earlier call that is in `messages`.
    """
    known = {_identity(c) for m in sequence(messages) for c in sequence(field(m, "tool_calls"))}
    calls: dict[tuple[str, str], Record] = {}
    own_scopes, after = set(), None
    for event, scope in _agents_events(events):
        for call in _calls_in(event):
            if _identity(call) in known:
                own_scopes.add(scope)
                after = string(call, "id")
            elif string(call, "function") not in ("", "submit"):  # its text is the answer
                calls[_identity(call)] = {**call, "after": after, "scope": scope}
    return [
        {key: call.get(key) for key in ("id", "function", "arguments", "result", "error", "after")}
        | {"by_subagent": bool(call["scope"]) and call["scope"] not in own_scopes}
        for call in calls.values()
    ]


def outage_in(events: list[Record]) -> str:
    """Return the provider's error if the agent's last model call failed, or else ""."""
    replies = [event for event, _ in _agents_events(events) if event.get("event") == "model"]
    error = as_plain_text(replies[-1].get("error")) if replies else ""
    cause = error.rpartition("\\n\\n")[2]  # what comes before quotes the whole request
    # A limit that runs out cancels the call in flight.
    return described(cause) if cause and not is_own_doing(cause) and "ancel" not in cause else ""


def _identity(call: Any) -> tuple[str, str]:
    return string(call, "id"), string(call, "function")


def _calls_in(event: Record) -> list[Record]:
    """Return the tool calls in an event: a tool event itself, or the calls in a model's reply.

    The calls of an agent that runs through Inspect's bridge have no events of their own.
    """
    if event.get("event") == "tool":
        return [event]
    choices = (
        sequence(field(event, "output", "choices"))[:1] if event.get("event") == "model" else []
    )
    return [
        mapping(call) for one in choices for call in sequence(field(one, "message", "tool_calls"))
    ]


def _agents_events(events: list[Any], outer: str = "") -> Iterator[tuple[Record, str]]:
    """Yield (event, id of the enclosing agent span) for each event that is not a scorer's."""
    scopes: dict[str, str | None] = {}  # by span, and None within a scorer
    for event in map(mapping, events):
        kind, span_type = event.get("event"), event.get("type")
        if (kind, span_type) in (("step", "scorer"), ("span_begin", "scorers")):
            return
        if kind == "span_begin":
            scope = scopes.get(string(event, "parent_id"), outer)
            if scope is not None and span_type in _DELEGATING:
                scope = string(event, "id")
            scopes[string(event, "id")] = None if span_type in _SCORING else scope
            continue
        scope = scopes.get(string(event, "span_id"), outer)
        if scope is not None and event.get("origin") in _AGENTS_ORIGINS:
            yield event, scope
            # Early versions nest a sub-agent's events in the call that started it.
            yield from _agents_events(
                sequence(event.get("events")), string(event, "id") or "nested"
            )
