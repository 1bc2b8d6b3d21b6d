"""Build a transcript from a log's events, and decide where each of them comes from."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from judge.core.notices import not_read
from judge.core.text import digest, one_line, plural, well_formed
from judge.core.thinking import split_thinking
from judge.core.transcript import Event, EventKind, EventOrigin, Reference, ToolCall, Transcript
from judge.formats.decoding import NO_BREAK_SPACE
from judge.formats.logs import outages
from judge.formats.logs.blinding import HIDDEN_MODEL, Blinder
from judge.formats.records import (
    CutOff,
    Record,
    StrayLine,
    as_plain_text,
    decoded,
    first_of,
    mapping,
    string,
    values_in,
    without_metadata,
)

_SAID = ("user", "assistant", "thinking", "other")
_FINISHING_TOOLS = ("finish", "submit", "final_answer", "submit_answer", "attempt_completion")
_ANSWER_ARGUMENTS = ("message", "answer", "final_answer", "result", "final_thought")
# Such a line inside an event gets a backslash, so that an agent can't forge an event.
_LOOKS_LIKE_A_LABEL = re.compile(
    rf"(?<=[\n\v\f\x1c-\x1e\x85\u2028\u2029])([ \t{NO_BREAK_SPACE}\u200b-\u200f\u2060\ufeff]*)"
    r"(?=\[ ?(?:copied|sub-agent|user|assistant|thinking|call|result|other)[\]: ])",
    re.IGNORECASE,
)
# What Claude Code and Codex give as the result of a call that they refused to make. A log that was
# converted from theirs has no other sign of the refusal.
_REFUSAL = re.compile(
    r"\s*(<tool_use_error>|Error: )?(The user doesn't want to (proceed|take this action)"
    r"|Permission (to use|for this) (?s:.){1,2000}? denied|Claude requested permissions to"
    r"|This (Bash )?command [^\n]{0,80}requires? approval|PreToolUse:\S+ hook (blocking )?error"
    r"|(Error: )?No such tool available|\[Request interrupted by user for tool use"
    r"|(exec command|patch) rejected)"
)
_MODEL_FIELD = re.compile(r'"model(?:_name)?": ?"([^"]+)"')
_DATA_URL = re.compile(r"data:image/[\w.+-]{1,20};base64,[A-Za-z0-9+/=]{200,}")


@dataclass(frozen=True)
class _Entry:
    """An event as it was recorded. Model names are hidden in it later, once all are known."""

    kind: EventKind
    label: str
    text: str
    subagent: bool
    copied: bool
    call: int = 0  # a call's own number, or the number of the call that a result answers
    name: str = ""
    values: tuple[str, ...] = ()


class LogRecorder:
    """Records what happened in an agent's log, and makes a transcript of it.

    A log reader calls `say`, `call`, `result` and `other` in the order of the events. It calls
    `model` and `directory` with names that would identify the agent, to hide them from the judge.
    While `subagent` is True, the events are a sub-agent's. While `copied` is True, they were copied
    in from another run. `deny`, `delegate`, `continued_in` and `model_failed` record what else
    decides whether the agent earns credit, and whether its log is whole.

    >>> import judge
    >>> log = judge.LogRecorder()
    >>> log.model("acme-2")
    >>> log.call("bash", {"command": "pytest"})
    >>> log.result("3 passed")
    >>> log.say("assistant", "acme-2 ran the tests.")
    >>> print(log.transcript("acme").text)
    [call 1: bash] command: pytest
    [result 1] 3 passed
    [assistant] [model] ran the tests.
    """

    def __init__(self) -> None:
        self._models: set[str] = set()
        self.subagent = False  # whether the events now arriving are a sub-agent's
        self.copied = False
        self._complete = True
        self._outage: str | None = None
        self._denied: set[int] = set()
        self._reporting: set[int] = set()  # the calls whose results a sub-agent wrote
        self._delegated: dict[int, set[str]] = {}  # the names of each call's sub-agent
        self._references: list[Reference] = []
        self._ids: set[str] = set()
        self._has_subagent_ids = False
        self._entries: list[_Entry] = []
        self._notes: dict[str, None] = {}
        self._directory = ""
        self._answers = {False: "", True: ""}  # the agent's last, and a sub-agent's
        self._calls = 0
        self._call_numbers: dict[str, int] = {}
        self._stray_lines: list[int] = []
        self._stray_results = False

    @property
    def has_steps(self) -> bool:
        """Whether a message, a call or a result has been recorded, and not only `other` events."""
        return any(entry.kind != "other" for entry in self._entries)

    def each(self, items: Iterable[Any]) -> Iterator[Record]:
        """Yield the items that are dicts, and record the other items as text events, in order."""
        for item in items:
            if isinstance(item, dict):
                yield item
            elif isinstance(item, CutOff):
                self.incomplete(f"cut off at line {item.number}, and read to there")
                self._add("other", "other", "The log is cut off here.")
            elif isinstance(item, StrayLine):
                self._stray(item)
            else:
                self.other(item)

    def model(self, name: Any) -> None:
        """Hide this model's name wherever the log has it. Anything but a str is ignored."""
        if isinstance(name, str):
            self._models.add(name)

    def directory(self, path: Any) -> None:
        """Hide the directory in which the agent started. Only the first path given is used."""
        if isinstance(path, str):
            self._directory = self._directory or path

    def note(self, note: str) -> None:
        """Tell the user of something that was not read. The judge does not see this."""
        self._notes[str(note)] = None

    def incomplete(self, note: str) -> None:
        """Mark the log as incomplete, so an absent event proves nothing, and tell the user why."""
        self._complete = False
        self.note(note)

    def not_shown(self, what: str) -> str:
        """Note content such as an `image` that is left out, and return a placeholder."""
        self.note(f"holds {what} content, which is not shown")
        return f"[{what} not shown]"

    def say(self, kind: EventKind, text: Any) -> None:
        """Record text of the kind `user`, `assistant`, `thinking` or `other`, unless blank."""
        if kind not in _SAID:
            raise ValueError(f"the kind is {kind!r}, and must be one of {', '.join(_SAID)}")
        text = as_plain_text(text)
        if kind == "assistant":
            thinking, text = split_thinking(text)
            self.say("thinking", thinking)
        if text.strip():
            self._add(kind, kind, text)
            if kind == "user" and self.subagent:  # the prompt identifies a sub-agent too
                self._ids.add(digest(text.strip()))
            if kind == "assistant" and not self.copied:
                self._answers[self.subagent] = text

    def conclude(self, answer: str) -> None:
        """Record the final answer, unless it only repeats the assistant's last message."""
        if split_thinking(answer)[1].strip() != self._answers[self.subagent].strip():
            self.say("assistant", answer)

    def call(self, name: str, arguments: Any, call_id: Any = None) -> None:
        """Record a tool call. `arguments` is any JSON value, or a string that holds one."""
        if not isinstance(name, str):
            raise TypeError(f"a call's name must be a str, not {type(name).__name__}")
        self._calls += 1
        self._call_numbers[as_plain_text(call_id)] = self._calls
        arguments = decoded(arguments)
        label = f"call {self._calls}: {one_line(name)}"
        values = tuple(values_in(arguments))
        self._add("call", label, as_plain_text(arguments), self._calls, name, values)
        prompt = string(arguments, "prompt")
        if string(arguments, "subagent_type") or (name in ("Task", "Agent") and prompt):
            self.delegate(call_id, as_plain_text(call_id), prompt and digest(prompt.strip()))
        if name in _FINISHING_TOOLS and not self.copied:
            answer = as_plain_text(first_of(mapping(arguments), *_ANSWER_ARGUMENTS))
            if answer.strip():
                self._answers[self.subagent] = answer

    def has_call(self, call_id: Any) -> bool:
        """Tell whether a call with this id has been recorded."""
        return as_plain_text(call_id) in self._call_numbers

    def result(self, text: Any, call_id: Any = None, *, failed: bool = False) -> None:
        """Record a tool's output, which is text or any other JSON value.

        Without a `call_id`, the result is paired with the last call that had no id.
        """
        text = as_plain_text(text)
        label, number = "result", self._number(call_id)
        if number:
            label += f" {number}"
        elif call_id is not None or not self._calls:
            self._stray_results = True
        if failed:
            label += ": error"
        if text.startswith(('{"', '[{"')) and "\\" in text and "\n" not in text.rstrip():
            text = as_plain_text(decoded(text))  # serialised for the model, with its text escaped
        if _REFUSAL.match(text):
            self.deny(call_id)
        self._add("result", label, text, number)

    def deny(self, call_id: Any = None) -> None:
        """Record that a call was refused permission, and so never ran."""
        if number := self._number(call_id):
            self._denied.add(number)

    def report(self, call_id: Any = None, *, accounted_for: bool = False) -> None:
        """Record that a call's result is only what a sub-agent says that it did.

        `accounted_for` says that the sub-agent made no calls, or that they are recorded already.
        """
        if number := self._number(call_id):
            self._reporting.add(number)
        if accounted_for:
            self._delegated.pop(number, None)

    def delegate(self, call_id: Any, *names: str) -> None:
        """Record that a call started a sub-agent, whose log has one of these paths or ids.

        The log is incomplete unless the sub-agent's steps are in it or elsewhere in the submission.
        """
        self.report(call_id)
        if not self.copied:
            self._delegated.setdefault(self._number(call_id), set()).update(filter(None, names))

    def refer_to_subagent(self, *names: str) -> None:
        """Record that a sub-agent's steps are in another log, which has one of these names."""
        if not self.copied:
            self._references.append(Reference("subagent", tuple(filter(None, names))))

    def continued_in(self, path: str) -> None:
        """Record that the run goes on in another log."""
        self._references.append(Reference("subagent" if self.subagent else "continuation", (path,)))

    def known_as(self, *ids: str) -> None:
        """Record the ids of a run whose steps are in this log, so other logs can refer to it."""
        self._ids.update(filter(None, ids))
        self._has_subagent_ids |= self.subagent and any(ids)

    def model_failed(self, error: str) -> None:
        """Record that a call to the agent's model failed. It is an outage unless the agent goes on.

        A failure that the agent caused, such as too long a prompt, is never an outage.
        """
        if not self.subagent:
            self._outage = None if outages.is_own_doing(error) else outages.described(error)

    def crashed(self, error: str) -> None:
        """Record an error that ended the run. It is an outage only if it came from the provider."""
        if outages.is_from_provider(error):
            self.model_failed(error)

    def finished(self) -> None:
        """Record that the agent finished normally, so an earlier model failure is not an outage."""
        if not self.subagent:
            self._outage = None

    def other(self, event: Any) -> None:
        """Record an event of any other kind, without its ids, times and model names."""
        self.say("other", as_plain_text(without_metadata(event, self._models)))

    def transcript(self, source: str) -> Transcript:
        """Return the finished transcript. `source` names the log's format."""
        blind = Blinder(self._models, self._directory)
        events = []
        line = 1
        for entry in self._entries:
            event = self._event(entry, line, blind)
            events.append(event)
            line = event.last_line + 1
        if self._stray_lines:
            count = plural(len(self._stray_lines), "line")
            self.note(f"{count} not in JSON, kept as text (from line {self._stray_lines[0]})")
        is_subagents_log = all(e.subagent for e in self._entries if e.kind != "other")
        return Transcript(
            events=tuple(events),
            text="\n".join(event.shown for event in events),
            last_answer=blind(_tidy(self._answers[is_subagents_log])),
            source=source,
            distinctive=True,
            damaged=not self._complete,
            elsewhere=self._elsewhere(),
            ids=frozenset(self._ids),
            outage=self._outage and well_formed(self._outage),
            stray_results=self._stray_results,
            notices=tuple(map(not_read, self._notes)),
        )

    def _number(self, call_id: Any) -> int:
        return self._call_numbers.get(as_plain_text(call_id), 0)

    def _add(
        self,
        kind: EventKind,
        label: str,
        text: str,
        call: int = 0,
        name: str = "",
        values: tuple[str, ...] = (),
    ) -> None:
        entry = _Entry(kind, label, text, self.subagent, self.copied, call, name, values)
        self._entries.append(entry)
        if kind in ("assistant", "thinking", "call"):
            self.finished()  # the model has answered again

    def _origin(self, entry: _Entry) -> EventOrigin:
        """Decide where an event comes from. A sub-agent's `user` messages are the agent's own."""
        if entry.copied or (entry.kind == "user" and not entry.subagent):
            return "given"
        if entry.kind == "thinking":
            return "thinking"
        if entry.call in self._denied:
            return "denied"
        if entry.kind == "result" and entry.call in self._reporting:
            return "report"
        return "report" if entry.kind == "assistant" and entry.subagent else "own"

    def _elsewhere(self) -> tuple[Reference, ...]:
        """List the logs that this one refers to, and whose steps it does not hold."""
        # Without ids, a sub-agent's steps are attributed to the agent's latest call.
        followed, latest = set(), 0
        for entry in self._entries if self._delegated and not self._has_subagent_ids else ():
            if entry.subagent:
                followed.add(latest)
            elif entry.kind == "call":
                latest = entry.call
        delegated = [
            Reference("subagent", tuple(sorted(names)))
            for number, names in self._delegated.items()
            if number not in self._denied and number not in followed and not names & self._ids
        ]
        return (*delegated, *self._references)

    def _stray(self, line: StrayLine) -> None:
        self._stray_lines.append(line.number)
        if line.damaged:
            self._complete = False  # it may have been a tool call
            self._models.update(_MODEL_FIELD.findall(line.text))
        self._add("other", "other", line.text)

    def _event(self, entry: _Entry, line: int, blind: Blinder) -> Event:
        label = f"sub-agent {entry.label}" if entry.subagent else entry.label
        label = f"copied {label}" if entry.copied else label
        origin = self._origin(entry)
        body = _DATA_URL.sub(lambda _: self.not_shown("image"), _tidy(entry.text))
        written = well_formed(f"[{label}] ") + _LOOKS_LIKE_A_LABEL.sub(r"\1\\", body)
        shown = blind(written).rstrip()
        if shown.count(HIDDEN_MODEL) > written.count(HIDDEN_MODEL):
            self.note(f"the model's name is shown as {HIDDEN_MODEL}")
        if entry.kind != "call":
            return Event(
                kind=entry.kind, shown=shown, line=line, subagent=entry.subagent, origin=origin
            )
        return ToolCall(
            kind="call",
            shown=shown,
            line=line,
            subagent=entry.subagent,
            origin=origin,
            name=well_formed(entry.name),
            arguments=well_formed(entry.text),
            values=tuple(map(well_formed, entry.values)),
        )


class LogRecords:
    """The records of one log, as dicts in the file's order.

    A loop over them also tells the recorder about whatever lies between them, such as a damaged
    line or the place where the file was cut off, so a reader need not handle those.

    >>> import judge
    >>> log = judge.LogRecorder()
    >>> for record in judge.LogRecords([{"text": "Done."}, "a warning"], log):
    ...     log.say("assistant", record["text"])
    >>> print(log.transcript("acme").text)
    [assistant] Done.
    [other] a warning
    """

    def __init__(self, items: list[Any], log: LogRecorder) -> None:
        self.items = items
        """Everything in the file, records or not, for a reader that needs to look ahead."""
        self._log = log
        self._passed = 0

    def __iter__(self) -> Iterator[Record]:
        for number, item in enumerate(self.items, 1):
            is_new = number > self._passed  # a second loop must record nothing twice
            self._passed = max(self._passed, number)
            if is_new or isinstance(item, dict):
                yield from self._log.each([item])


def _tidy(text: str) -> str:
    return well_formed(text).replace("\r\n", "\n").replace("\r", "\n").strip("\n")
