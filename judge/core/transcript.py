"""The types that say what an agent did and spent, whichever program wrote its log."""

from bisect import bisect_right
from dataclasses import dataclass
from typing import Literal

from pydantic import BaseModel, ConfigDict

from judge.core.notices import Notice

EventKind = Literal["user", "assistant", "thinking", "call", "result", "other"]
EventOrigin = Literal["own", "given", "thinking", "report", "denied"]
"""Where an event comes from. Only `own` earns credit.

`given` is what the user said, or a step that was copied in from another run. `report` is what a
sub-agent told the agent, though the calls that it made count as the agent's own. `denied` is a call
that the agent was not allowed to make, or the refusal.
"""


@dataclass(frozen=True, kw_only=True)
class Event:
    """One step in a log, such as a message, a tool call or a tool's result."""

    kind: EventKind
    shown: str  # the event's exact text in `Transcript.text`, including its label
    line: int  # the line of `Transcript.text` on which `shown` starts, counting from 1
    subagent: bool = False
    origin: EventOrigin = "own"

    @property
    def last_line(self) -> int:
        """Return the line of the transcript on which the event ends."""
        return self.line + self.shown.count("\n")


@dataclass(frozen=True, kw_only=True)
class ToolCall(Event):
    """An event in which the agent calls a tool.

    `arguments` and `values` are for checks. They may name the model, so no prompt may hold them.
    """

    name: str
    arguments: str  # `key: value` lines, unescaped; a list of words is joined by spaces
    values: tuple[str, ...]  # each value alone, for a pattern such as `^git push`


@dataclass(frozen=True)
class Reference:
    """A log's mention of another log, which holds a sub-agent's steps or the rest of the run."""

    kind: Literal["subagent", "continuation"]
    names: tuple[str, ...]  # the other log's path or ids, any of which identifies it


@dataclass(frozen=True, kw_only=True)
class Transcript:
    """An agent's log as a list of events, and as the text that the judge reads."""

    events: tuple[Event, ...]
    text: str  # for the judge
    last_answer: str
    source: str  # the format's name: it can name the agent, so no prompt may hold it
    distinctive: bool  # False for a plain chat, which could be the agent's data and not a log
    damaged: bool = False  # True if the file itself may have lost events
    elsewhere: tuple[Reference, ...] = ()  # the logs that it refers to, and that were not found
    ids: frozenset[str] = frozenset()  # the names by which another log may refer to it
    outage: str | None = None  # the provider error that stopped the agent, if it never resumed
    stray_results: bool = False  # True if a result answers a call that is not in `events`
    notices: tuple[Notice, ...] = ()

    @property
    def complete(self) -> bool:
        """Tell whether all the agent's calls are here, or in other logs that were found."""
        return not self.damaged and not self.elsewhere

    @property
    def is_subagents(self) -> bool:
        """Tell whether this log holds only a sub-agent's events."""
        return {event.subagent for event in self.events if event.kind != "other"} == {True}

    @property
    def tool_calls(self) -> list[ToolCall]:
        """List the events that are tool calls, in order."""
        return [event for event in self.events if isinstance(event, ToolCall)]

    def own_lines(
        self, first_line: int, last_line: int, *, for_credit: bool = True
    ) -> list[tuple[int, int]]:
        """Return (first line, last line) for each run of the agent's own events in this range.

        Without `for_credit`, a denied call and a sub-agent's report count too: they earn nothing,
        but they can show a fault.
        """
        wanted = ("own",) if for_credit else ("own", "denied", "report")
        start = max(bisect_right(self.events, first_line, key=lambda e: e.line) - 1, 0)
        end = bisect_right(self.events, last_line, key=lambda e: e.line)
        stretches: list[tuple[int, int]] = []
        for event in self.events[start:end]:
            if event.origin in wanted:
                first = max(event.line, first_line)
                if stretches and stretches[-1][1] + 1 == first:
                    first = stretches.pop()[0]
                stretches.append((first, min(event.last_line, last_line)))
        return stretches


class Spending(BaseModel):
    """The tokens and dollars that an agent spent. Each is None if its log does not say."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    input_tokens: int | None = None
    """This includes cached tokens."""
    output_tokens: int | None = None
    cost_usd: float | None = None
