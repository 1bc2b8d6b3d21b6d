"""Read Langfuse's traces and observations, from its web pages, its exports or its API."""

from datetime import UTC, datetime
from typing import Any

from judge.sources.traces.spans import Kind, Span, Trace, Traces
from judge.sources.traces.trace_messages import Record, decoded

_KINDS: dict[str, Kind] = {
    "GENERATION": "model",
    "TOOL": "tool",
    "RETRIEVER": "tool",
    "EVALUATOR": "grader",
    "GUARDRAIL": "grader",
}


def recognises(record: Any) -> bool:
    """Tell whether a record is a Langfuse trace or observation, not a table row with a rubric."""
    if not isinstance(record, dict) or record.keys() & {"rubric", "rubrics", "criteria"}:
        return False
    row = _fields(record)
    if isinstance(row.get("trace"), dict):
        return "id" in row["trace"] and "observations" in row.keys() | row["trace"].keys()
    is_trace = "id" in row and (
        ("timestamp" in row and bool(row.keys() & {"observations", "bookmarked", "htmlpath"}))
        or any(map(_is_observation, _observations(row)))
    )
    return is_trace or _is_observation(record)


def add(record: Record, traces: Traces, place: str) -> None:
    """Add a trace with its observations, or a single observation, to `traces`. Ignore scores."""

    def trace_for(name: Any) -> Trace:
        if not str(name or "").strip():
            raise ValueError("a trace's id is empty")
        new = Trace(id=str(name), place=place, input_field="input", output_field="output")
        return traces.setdefault(new.id, new)

    row = _fields(record)
    if _is_observation(record):
        trace, observations = trace_for(row["traceid"]), [record]
        trace.add_tags(name=row.get("tracename"))
    else:
        beside, row = _observations(row), _fields(row.get("trace") or record)
        # A download has both lists, and the one beside the trace holds more.
        trace, observations = trace_for(row["id"]), [*_observations(row), *beside]
        trace.whole.input, trace.whole.output = _given(row, "input"), _given(row, "output")
        trace.add_tags(name=row.get("name"))
    trace.add_tags(environment=row.get("environment"), release=row.get("release"))
    for tag in row["tags"] if isinstance(row.get("tags"), list) else ():
        trace.add_tags(tag=tag)
    for observation in observations:
        span = _span(_fields(observation))
        trace.spans[span.id] = span


def _fields(record: Record) -> Record:
    """Normalise a record's keys, since exports to storage write `trace_id` for `traceId`."""
    return {key.replace("_", "").lower(): value for key, value in record.items()}


def _is_observation(record: Record) -> bool:
    return {"id", "traceid", "type", "starttime"} <= _fields(record).keys()


def _observations(row: Record) -> list[Record]:
    """Return a row's full observation objects. A listing of traces has only their ids."""
    listed = row.get("observations")
    return [one for one in listed if isinstance(one, dict)] if isinstance(listed, list) else []


def _given(row: Record, name: str) -> Any:
    """Return a row's input or output, decoding it if it is a JSON-quoted string."""
    value = row.get(name)
    if isinstance(value, str) and value.startswith('"'):
        value = decoded(value)
    return None if value in ("", "null") else value


def _span(row: Record) -> Span:
    metadata = decoded(row.get("metadata"))
    metadata = metadata if isinstance(metadata, dict) else {}
    nested = decoded(metadata.get("attributes"))
    found = {key.removeprefix("attributes."): value for key, value in metadata.items()}
    found |= nested if isinstance(nested, dict) else {}
    kind = _KINDS.get(str(row.get("type")).upper(), "other")
    # Spans from OpenTelemetry are named for the operation, and keep the tool's name here.
    tool = found.get("ai.toolCall.name") or found.get("gen_ai.tool.name") or found.get("tool.name")
    start = datetime.fromisoformat(row.get("starttime") or "1970-01-01")
    return Span(
        id=str(row["id"]),
        parent=str(row.get("parentobservationid") or ""),
        kind="tool" if tool and kind == "other" else kind,
        name=str(tool or row.get("name") or ""),
        start=start.replace(tzinfo=start.tzinfo or UTC).timestamp(),
        input=_given(row, "input"),
        output=_given(row, "output"),
        model=str(row.get("model") or row.get("providedmodelname") or ""),
        call_id=str(found.get("ai.toolCall.id") or found.get("gen_ai.tool.call.id") or ""),
        error=str(row.get("statusmessage") or "no reason given") * (row.get("level") == "ERROR"),
    )
