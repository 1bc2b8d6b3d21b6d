"""Traces and spans, in the one form that both OTLP and Langfuse are read into."""

from dataclasses import dataclass, field
from typing import Any, Literal

Kind = Literal["model", "tool", "grader", "other"]


@dataclass(kw_only=True, eq=False)
class Span:
    """One step of a trace. An input or output that was not recorded is None."""

    id: str
    parent: str = ""
    kind: Kind = "other"
    name: str = ""
    start: float = 0
    input: Any = None
    output: Any = None
    model: str = ""
    aliases: tuple[str, ...] = ()
    """The model's other names. The requested name often differs from the one in the response."""
    call_id: str = ""
    error: str = ""
    lost: str = ""
    """What the exporter is known to have dropped or cut short."""


@dataclass(kw_only=True)
class Trace:
    """The spans that share a trace's id."""

    id: str
    place: str
    input_field: str
    """The export's name for the input field, for messages that say that it is missing."""
    output_field: str
    whole: Span = field(default_factory=lambda: Span(id=""))
    """A synthetic parent of the root spans, which holds the trace's own input and output."""
    spans: dict[str, Span] = field(default_factory=dict)
    tags: set[str] = field(default_factory=set)

    def add_tags(self, **values: Any) -> None:
        """Add a `name:value` tag for each value that is a non-empty string."""
        self.tags |= {f"{name}:{v}" for name, v in values.items() if v and isinstance(v, str)}


Traces = dict[str, Trace]
