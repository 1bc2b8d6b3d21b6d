"""Read OTLP JSON whose spans have OpenTelemetry's GenAI attributes, or OpenInference's."""

import base64
import re
from typing import Any

from judge.sources.traces.spans import Kind, Span, Trace, Traces
from judge.sources.traces.trace_messages import Record, decoded, is_chat, messages_in

_INPUT = "gen_ai.input.messages, llm.input_messages or input.value"
_OUTPUT = "gen_ai.output.messages, llm.output_messages or output.value"
_KINDS: dict[str, Kind] = {
    **dict.fromkeys(("llm", "chat", "text_completion", "generate_content"), "model"),
    **dict.fromkeys(("tool", "retriever", "execute_tool", "retrieval"), "tool"),
    **dict.fromkeys(("evaluator", "guardrail"), "grader"),
}
_MODELS = ("gen_ai.request.model", "gen_ai.response.model", "llm.model_name")
_DETAILS_EVENT = "gen_ai.client.inference.operation.details"
_REDACTED = "__REDACTED__"
_BASE64_ID = re.compile(r"[A-Za-z0-9+/]{22}==|[A-Za-z0-9+/]{11}=")


def recognises(record: Any) -> bool:
    """Tell whether a record is an OTLP message, including the logs and metrics among spans."""
    keys = ("resourceSpans", "resource_spans", "resourceLogs", "resourceMetrics")
    return isinstance(record, dict) and any(key in record for key in keys)


def add(record: Record, traces: Traces, place: str) -> None:
    """Add each span of an OTLP message to its trace."""
    for group in _field(record, "resource_spans") or ():
        resource = _attributes((group.get("resource") or {}).get("attributes"))
        for scope in _field(group, "scope_spans") or ():
            for raw in scope.get("spans") or ():
                name = _id(raw, "trace_id")
                new = Trace(id=name, place=place, input_field=_INPUT, output_field=_OUTPUT)
                trace, span = traces.setdefault(name, new), _span(raw)
                trace.spans[span.id] = span
                trace.add_tags(
                    service=resource.get("service.name"),
                    version=resource.get("service.version"),
                    name=None if span.parent else raw.get("name"),
                )


def _field(record: Record, name: str) -> Any:
    """Return a field by its name in OTLP's JSON, or in its protocol buffers."""
    return record.get(re.sub(r"_(.)", lambda found: found[1].upper(), name), record.get(name))


def _id(raw: Record, name: str, *, optional: bool = False) -> str:
    """Return an id in hexadecimal, as backends show it. Protocol buffers print it in base64."""
    text = str(_field(raw, name) or "").strip()
    if not (text or optional):
        raise ValueError(f"a span has no {name}")
    return base64.b64decode(text).hex() if _BASE64_ID.fullmatch(text) else text


def _attributes(pairs: Any) -> Record:
    return {pair["key"]: _value(pair.get("value") or {}) for pair in pairs or ()}


def _value(typed: Record) -> Any:
    """Unwrap a value such as `{"stringValue": "a"}`."""
    kind = next(iter(typed), "")
    value: Any = typed.get(kind)
    if kind.startswith("array"):
        return [_value(item) for item in value.get("values", ())]
    if kind.startswith("kvlist"):
        return _attributes(value.get("values"))
    return int(value) if kind.startswith("int") else None if value == _REDACTED else value


def _span(raw: Record) -> Span:
    found, status = _attributes(raw.get("attributes")), raw.get("status") or {}
    for event in raw.get("events") or ():
        if event.get("name") == _DETAILS_EVENT:
            found = _attributes(event.get("attributes")) | found
    span = Span(
        id=_id(raw, "span_id"),
        parent=_id(raw, "parent_span_id", optional=True),
        kind=_kind(found),
        name=str(_first(found, "gen_ai.tool.name", "tool.name") or raw.get("name") or ""),
        start=int(_field(raw, "start_time_unix_nano") or 0),
        model=str(_first(found, *_MODELS) or ""),
        aliases=tuple(_model_names(found)),
        call_id=str(_first(found, "gen_ai.tool.call.id", "tool.id", "tool_call.id") or ""),
    )
    if status.get("code") in (2, "STATUS_CODE_ERROR") or found.get("error.type"):
        span.error = str(status.get("message") or found.get("error.type") or "no reason given")
    if _field(raw, "dropped_attributes_count"):
        span.lost = "attributes that the exporter dropped"
    if span.kind == "tool":
        span.input = _first(found, "gen_ai.tool.call.arguments", "input.value")
        span.output = _first(found, "gen_ai.tool.call.result", "output.value")
        span.output = _listed(found, "retrieval.documents") or span.output
    else:
        span.input, span.output = _said(found, "input", span), _said(found, "output", span)
        if span.output is None:  # Pydantic AI's model gives a typed answer as a call to a tool
            span.output = found.get("final_result")
    return span


def _model_names(found: Record) -> list[str]:
    settings = decoded(found.get("llm.invocation_parameters"))
    asked_for = settings.get("model") if isinstance(settings, dict) else None
    return [
        name for name in (*map(found.get, _MODELS), asked_for) if name and isinstance(name, str)
    ]


def _kind(found: Record) -> Kind:
    if named := _first(found, "openinference.span.kind", "gen_ai.operation.name"):
        return _KINDS.get(str(named).lower(), "other")
    said = ("gen_ai.output.", "gen_ai.completion.", "llm.output_messages.")
    return "model" if any(key.startswith(said) for key in found) else "other"


def _said(found: Record, side: str, span: Span) -> Any:
    """Return a span's input or output, from the first attribute that has it."""
    messages = decoded(found.get(name := f"gen_ai.{side}.messages"))
    if messages and not isinstance(messages, list):
        span.lost = f"{name}, which is cut short or is no list"
        return None
    role, flat = "user" if side == "input" else "assistant", f"llm.{side}_messages"
    older = _listed(found, "gen_ai.prompt" if side == "input" else "gen_ai.completion")
    is_flat = not messages
    messages = [{"role": role, **one} for one in messages or _listed(found, flat) or older]
    whole = found.get(f"{side}.value")
    if any(key.startswith(flat) and value is None for key, value in found.items()):
        span.lost, whole = f"the words of {flat}, which are redacted", None
    elif is_flat and span.kind != "model" and is_chat(whole, role):
        return whole  # of a chain's input, OpenInference lists only the first message
    if messages and not messages_in(messages, role, set()):
        return whole if span.kind != "model" or is_chat(whole, role) else None
    if messages and side == "input" and (system := found.get("gen_ai.system_instructions")):
        return [{"role": "system", "content": decoded(system)}, *messages]
    return messages or whole


def _first(found: Record, *names: str) -> Any:
    return next((found[name] for name in names if found.get(name) not in (None, "")), None)


def _listed(found: Record, name: str) -> list[Any]:
    """Rebuild a list from flattened attributes, such as `NAME.0.message.role`."""
    items: dict[int, Record] = {}
    for key, value in found.items():
        if key.startswith(f"{name}.") and value is not None:
            number, _, rest = key.removeprefix(f"{name}.").partition(".")
            if number.isdecimal():
                items.setdefault(int(number), {})[rest] = value
    return [_item(items[number]) for number in sorted(items)]


def _item(flat: Record) -> Record:
    """Rebuild one message, part, call or document, without OpenInference's prefixes."""
    wrappers = r"^(message|message_content|tool_call|document)\.(function\.)?"
    flat = {re.sub(wrappers, "", key): value for key, value in flat.items()}
    item = {key: value for key, value in flat.items() if "." not in key}
    if parts := _listed(flat, "contents"):
        item["content"] = parts
    if calls := _listed(flat, "tool_calls"):
        item["tool_calls"] = calls
    return item
