"""Turn a trace into an attempt: its input is the task, its last answer the output."""

import re
from collections import defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from judge import Attempt, ChatMessage, ToolUse
from judge.sources.traces.spans import Span, Trace
from judge.sources.traces.trace_messages import Record, as_text, keys_beside_messages, messages_in


@dataclass(eq=False)
class _Step:
    """A call to a model or a tool."""

    span: Span
    by_subagent: bool
    asked: list[ChatMessage] = field(default_factory=list)
    said: list[ChatMessage] = field(default_factory=list)


def to_attempt(trace: Trace) -> Attempt:
    """Return the attempt that a trace records, or one that says why it can't be judged."""
    models = {name for span in trace.spans.values() for name in (span.model, *span.aliases) if name}
    steps = _steps(trace, models)
    calls = [step for step in steps if step.span.kind == "model" and not step.by_subagent]
    around = _spans_around(trace, calls)
    tags = sorted(trace.tags | {f"model:{s.span.model}" for s in calls[-1:] if s.span.model})

    outputs = (messages_in(span.output, "assistant", models) for span in around)
    last_said = calls[-1].said if calls else []
    answer = next(filter(None, map(_answer_in, outputs)), None) or _answer_in(last_said)
    if failure := _failure(trace, around, calls, answer):
        return Attempt(scenario=trace.id, tags=tags, failure=failure)

    if answer and last_said:  # an app may return a printed object, with the model's name in it
        own_words = "\n".join(message.text for step in calls for message in step.said)
        answer = _without_names(answer, {name for name in models if name not in own_words})
    unread = dict.fromkeys(key for span in around for key in keys_beside_messages(span.output))
    opening = _opening(calls)
    inputs = (messages_in(span.input, "user", models) for span in around)
    task = _task(next(filter(None, inputs), []), opening)
    log = _Log(task, opening)
    for step in steps:
        log.add(step)
    return Attempt(
        scenario=trace.id,
        tags=tags,
        task=_written_task(task, models) or None,
        output=[_written(answer)] if answer else None,
        transcript=log.messages or None,
        gaps=list(dict.fromkeys([*_gaps(trace, steps, task), *log.gaps()])),
        notices=[f"the output's messages are read, and not its {key}" for key in unread],
    )


def _tops(trace: Trace) -> list[Span]:
    return [span for span in trace.spans.values() if span.parent not in trace.spans]


def _steps(trace: Trace, models: set[str]) -> list[_Step]:
    """List the model and tool calls, without those of evaluators and guardrails.

    Sibling spans are ordered by start time, and a span comes after the spans inside it.
    """
    children = defaultdict(list)
    for span in sorted(trace.spans.values(), key=lambda span: span.start):
        children[span.parent if span.parent in trace.spans else ""].append(span)
    steps: list[_Step] = []
    calls: list[_Step] = []
    # Each span is met twice. The second time, the number says how many calls came before it.
    stack: list[tuple[Span, bool, int | None]] = [(trace.whole, False, None)]
    while stack:
        span, in_tool, before = stack.pop()
        if span.kind == "grader":
            stack += [(replace(one, kind="grader"), False, 0) for one in children.pop(span.id, ())]
        elif before is None:
            stack.append((span, in_tool, len(calls)))
            below = reversed(children.pop(span.id, []))
            stack += [(one, in_tool or span.kind == "tool", None) for one in below]
        elif span.kind == "tool":
            steps.append(_Step(span, in_tool))
        elif span.kind == "model":
            said = messages_in(span.output, "assistant", models)
            if len(calls) > before and calls[-1].by_subagent == in_tool:
                calls[-1].said = calls[-1].said or said  # this span only wraps the real calls
            else:
                calls.append(_Step(span, in_tool, messages_in(span.input, "user", models), said))
                steps.append(calls[-1])
    if children:
        raise ValueError("some spans are their own ancestors")
    return steps


def _spans_around(trace: Trace, calls: list[_Step]) -> list[Span]:
    """List the spans that enclose all of the agent's own calls to a model, the outermost first."""
    if not calls:
        tops = [span for span in _tops(trace) if span.kind != "grader"]
        return [trace.whole, *(tops if len(tops) == 1 else ())]
    above_first = set(_ancestors(trace, calls[0].span))
    shared = [span for span in _ancestors(trace, calls[-1].span) if span in above_first]
    return [trace.whole, *reversed(shared)]


def _ancestors(trace: Trace, span: Span) -> Iterator[Span]:
    while span.parent in trace.spans:
        span = trace.spans[span.parent]
        yield span


def _answer_in(messages: list[ChatMessage]) -> ChatMessage | None:
    """Return the assistant's last message, or None if a user or tool message follows it."""
    spoken = [
        m for m in messages if m.text.strip() or m.unread or (m.results and m.role != "assistant")
    ]
    return spoken[-1] if spoken and spoken[-1].role == "assistant" else None


def _failure(
    trace: Trace, around: list[Span], calls: list[_Step], answer: ChatMessage | None
) -> str:
    """Return why the trace can't be judged, or "" if it can."""
    if calls and calls[-1].span.error:
        return f"The last call to the model failed: {calls[-1].span.error[:200]}"
    if answer:
        return ""
    if error := next((span.error for span in around if span.error), ""):
        return f"The trace ends in an error: {error[:200]}"
    if not (calls and calls[-1].said):
        lost = f" It lacks {calls[-1].span.lost}." if calls and calls[-1].span.lost else ""
        return (
            f"The trace's last answer has no content: {trace.output_field} is missing.{lost} "
            "Have your instrumentation record the content of messages."
        )
    if len(around) == 1 or any(span.parent for span in _tops(trace)):
        return "The trace ends on a call to a tool, and has no root span to show that it is whole."
    return ""  # the agent ended on a tool call, which the log shows


def _opening(calls: list[_Step]) -> list[ChatMessage]:
    """Return the input of the first model call in the conversation that gave the last answer.

    The very first call may belong to another conversation, such as one that only makes a plan.
    """

    def first_question(step: _Step) -> str | None:
        return next((m.text for m in step.asked if m.role == "user" and m.text), None)

    asking = [step for step in calls if first_question(step)]
    if not asking:
        return next((step.asked for step in calls if step.asked), [])
    last = first_question(asking[-1])
    return next(step.asked for step in asking if first_question(step) == last)


def _task(given: list[ChatMessage], opening: list[ChatMessage]) -> list[ChatMessage]:
    """Return the task: the trace's input `given`, or else the first model call's input `opening`.

    `opening` is used if `given` is empty or is only the last turn of a chat.
    """
    has_earlier_turns = {"user", "assistant"} <= {message.role for message in opening[:-1]}
    is_last_turn = len(given) == 1 and has_earlier_turns and given[0].text in opening[-1].text
    return opening if is_last_turn or not given else given


def _written_task(task: list[ChatMessage], models: set[str]) -> list[Record]:
    """Return the task's messages, with any model's name hidden in the system prompt."""
    written = []
    for message in task:
        if message.role == "system":
            message = _without_names(message, models)
        written += [_result(result.id, result.value) for result in message.results]
        if message.calls:
            written.append(_written(message) | {"tool_calls": list(map(_request, message.calls))})
        elif message.text or message.unread:
            written.append(_written(message))
    return written


def _without_names(message: ChatMessage, models: set[str]) -> ChatMessage:
    """Hide each model's name, unless it is a plain word, which may mean something else."""
    names = [re.escape(name) for name in models if not name.isalpha()]
    pattern = rf"(?i)(?<![\w-])({'|'.join(sorted(names, reverse=True))})(?![\w-])"
    return replace(message, text=re.sub(pattern, "[model]", message.text)) if names else message


def _gaps(trace: Trace, steps: list[_Step], task: list[ChatMessage]) -> Iterator[str]:
    if not task:
        yield f"the trace's input ({trace.input_field})"
    tops = _tops(trace)
    if len(tops) > 1 and any(span.parent for span in tops):
        yield "spans that are missing from the export"
    yield from (step.span.lost for step in steps if step.span.lost)
    is_silent = any(not (step.said or step.span.error) for step in steps)
    if is_silent and all(step.span.kind == "model" for step in steps):
        yield f"a model's reply ({trace.output_field})"  # it may have called a tool


def _written(message: ChatMessage) -> Record:
    """Convert a message to the role-and-content dict that an `Attempt` takes."""
    if not message.unread:
        return {"role": message.role, "content": message.text}
    parts = [{"type": kind, "data": ""} for kind in message.unread]
    return {"role": message.role, "content": [{"type": "text", "text": message.text}, *parts]}


def _request(call: ToolUse) -> Record:
    arguments = "{}" if call.value is None else as_text(call.value)
    function = {"name": call.name, "arguments": arguments}
    return {"id": call.id, "type": "function", "function": function}


def _result(call_id: str, value: object) -> Record:
    return {"role": "tool", "tool_call_id": call_id, "content": as_text(value)}


@dataclass(eq=False)
class _LoggedCall:
    call: ToolUse
    request: Record
    """The call's entry in the log, with a unique id."""
    seen_in: set[str] = field(default_factory=set)


class _Log:
    """Builds a transcript from a trace's steps, with each tool call and result only once.

    A call can appear in the model's reply, as a span of its own, and in every later input.
    """

    def __init__(self, task: list[ChatMessage], opening: list[ChatMessage]) -> None:
        self.messages: list[Record] = []
        self._calls: list[_LoggedCall] = []
        self._unmatched: dict[tuple[str, str], deque[_LoggedCall]] = defaultdict(deque)
        self._ids: set[str] = set()
        # What came before the opening's last message is earlier traces' work.
        self._seen = {repr(message) for message in (*task, *opening[:-1])}

    def add(self, step: _Step) -> None:
        """Add a step: a tool call, or a model call's new input messages followed by its reply."""
        span, start = step.span, len(self.messages)
        if span.kind == "tool":
            logged = self._call(ToolUse(span.call_id, span.name, span.input), "span")
            if span.output is not None or span.error:
                self._answer(logged, span.error or span.output, failed=bool(span.error))
        for message in step.asked:
            if repr(message) not in self._seen:
                self._seen.add(repr(message))
                self._add_input(message)
        for message in step.said:
            self._seen.add(repr(message))
            if message.text.strip() or message.unread:
                self.messages.append(_written(message) | {"model": span.model or None})
            for call in message.calls:
                self._call(call, "reply")
            self._add_results(message)
        for written in self.messages[start:] if step.by_subagent else ():
            written["by_subagent"] = True

    def gaps(self) -> list[str]:
        """Return a gap's text for each tool call whose arguments were not recorded."""
        unknown = (
            one.call for one in self._calls if one.call.value is None and "reply" not in one.seen_in
        )
        return [f"the arguments of a call to {call.name[:80]}" for call in unknown]

    def _add_input(self, message: ChatMessage) -> None:
        if message.role == "user" and (message.text.strip() or message.unread):
            self.messages.append(_written(message))
        for call in message.calls:
            if not call.id or call.id not in self._ids:
                self._call(call, "input")
        self._add_results(message)

    def _add_results(self, message: ChatMessage) -> None:
        for result in message.results:
            if logged := self._match(result, "result"):
                self._answer(logged, result.value)

    def _call(self, call: ToolUse, source: str) -> _LoggedCall:
        """Add a tool call to the log, or merge it with the same call seen in another `source`.

        `source` is where the call appeared: "reply", "span" or "input".
        """
        logged = self._match(call, source)
        if logged is None:
            request = _request(ToolUse(f"call_{len(self._calls) + 1}", call.name, call.value))
            logged = _LoggedCall(call, request)
            self._calls.append(logged)
            self.messages.append({"role": "assistant", "content": "", "tool_calls": [request]})
            for other in ("reply", "span", "input", "result"):
                for key in (f"id {call.id}" * bool(call.id), f"name {call.name}", "any"):
                    self._unmatched[other, key].append(logged)
        elif logged.call.value is None:
            logged.call = ToolUse(logged.call.id, call.name, call.value)
            logged.request["function"] = _request(logged.call)["function"]
        if call.id and not logged.call.id:
            self._unmatched["result", f"id {call.id}"].append(logged)
        logged.seen_in.add(source)
        self._ids.add(call.id)
        return logged

    def _match(self, call: ToolUse, source: str) -> _LoggedCall | None:
        """Find the earliest logged call that matches by id or name and is new to `source`."""
        by_id = [f"id {call.id}"] if call.id else []
        by_name = [f"name {call.name}"] if call.name else [] if call.id else ["any"]
        for key in (*by_id, *by_name):
            waiting = self._unmatched[source, key]
            while waiting and source in waiting[0].seen_in:
                waiting.popleft()
            if waiting and not (call.id and waiting[0].call.id not in ("", call.id)):
                return waiting[0]
        return None

    def _answer(self, logged: _LoggedCall, value: object, *, failed: bool = False) -> None:
        if "result" not in logged.seen_in:
            logged.seen_in.add("result")
            marks = {"is_error": True} if failed else {}
            self.messages.append(_result(logged.request["id"], value) | marks)
