"""Read Codex's saved sessions, which it calls rollouts.

They hold items of the Responses API, in an envelope or (before September 2025) bare. The first
version of `codex exec --json` printed the same kind of event, so that is read here too.
"""

import re
from typing import Any

from judge.core.transcript import EventKind
from judge.formats.logs.log_readers import register_log
from judge.formats.logs.message_lists import read_item
from judge.formats.logs.recorder import LogRecorder, LogRecords
from judge.formats.records import (
    Record,
    as_plain_text,
    decoded,
    field,
    first_of,
    mapping,
    sequence,
    string,
)

_SETTINGS = ("session_meta", "turn_context", "world_state")
_BOOKKEEPING = (
    *("token_count", "task_started", "turn_started", "session_configured", "shutdown_complete"),
    *("thread_settings_applied", "agent_reasoning_section_break", "context_compacted"),
    *("ghost_snapshot", "item_started", "web_search_begin", "turn_diff"),
)
_SPEECH: dict[str, EventKind] = {
    "user_message": "user",
    "agent_message": "assistant",
    "agent_reasoning": "thinking",
    "agent_reasoning_raw_content": "thinking",
}
_REPEATED_ITEMS = ("UserMessage", "AgentMessage", "Reasoning")
_TOOL_EVENTS = ("exec_command", "patch_apply", "mcp_tool_call")
_REPORTING_TOOLS = ("wait_agent", "close_agent")
_INJECTED = re.compile(
    r"\s*(<(environment_context|user_instructions|skill|subagents|permissions instructions)>"
    r"|# AGENTS\.md instructions)"
)
_DIRECTORY = re.compile(r"<cwd>([^<]+)</cwd>")
_TIMINGS = re.compile(r"^(Wall time|Chunk ID|Original token count):.*\n", re.MULTILINE)


def recognises(record: Record) -> bool:
    """Tell whether the record is from a saved Codex session (a rollout)."""
    if isinstance(record.get("payload"), dict):
        if record.get("type") == "session_meta":
            return any(key in record["payload"] for key in ("cli_version", "originator", "cwd"))
        return record.get("type") in ("response_item", "event_msg") and "type" in record["payload"]
    is_event = string(record, "msg", "type") in ("task_started", "exec_command_begin", *_SPEECH)
    return (is_event and "id" in record) or record == {"record_type": "state"}


@register_log("codex", title="Codex", recognises=recognises)
def read(records: LogRecords, log: LogRecorder) -> None:
    """Record a Codex session. Anything saved as both an item and an event is recorded once."""
    in_items = _what_items_hold(records.items)
    # A fork repeats its parent's header after its own.
    headers = (item for item in records.items if string(item, "type") == "session_meta")
    header = mapping(field(next(headers, None), "payload"))
    source = mapping(header.get("source"))
    log.subagent = "subagent" in source or header.get("thread_source") == "subagent"
    spawn = mapping(field(source, "subagent", "thread_spawn"))
    log.known_as(string(header, "id"), string(header, "agent_path"), string(spawn, "agent_path"))
    own_start = header.get("subagent_history_start_ordinal")
    spawns: set[str] = set()
    for record in records:
        kind, payload = string(record, "type"), mapping(record.get("payload"))
        ordinal = record.get("ordinal")
        log.copied = isinstance(ordinal, int) and isinstance(own_start, int) and ordinal < own_start
        if kind in _SETTINGS or (not kind and "workdir" in record):
            settings = payload or record
            log.model(settings.get("model"))
            log.directory(string(settings, "cwd") or string(settings, "workdir"))
        elif kind == "response_item":
            _item(payload, log)
            _delegation(payload, spawns, log)
        elif kind == "event_msg" or isinstance(record.get("msg"), dict):
            _event(payload or mapping(record.get("msg")), in_items, log)
        elif kind == "compacted":  # the rest of it repeats the history
            log.other({"history summarised": string(payload, "message") or True})
        elif not kind and "prompt" in record:
            log.say("user", as_plain_text(record["prompt"]))
        elif kind or not ("record_type" in record or {"id", "timestamp"} <= record.keys()):
            _item(record, log)


def _what_items_hold(items: list[Any]) -> set[str]:
    """Collect the texts and call ids of the response items, which most events repeat."""
    held: set[str] = set()
    for record in items:
        if string(record, "type") != "response_item":
            continue
        item = mapping(record.get("payload"))
        blocks = sequence(item.get("content")) + sequence(item.get("summary"))
        texts = [string(block, "text") for block in blocks]
        held.update(text.strip() for text in (*texts, "".join(texts)))
        held.update((string(item, "call_id"), string(item, "id")))
    return held - {""}


def _item(item: Record, log: LogRecorder) -> None:
    if item.get("type") in _BOOKKEEPING:
        return
    if item.get("role") == "user":
        content = []
        for block in sequence(item.get("content")):
            if not _INJECTED.match(string(block, "text")):
                content.append(block)
            elif directory := _DIRECTORY.search(block["text"]):
                log.directory(directory[1])
        item = {"role": "user", "content": content}
    elif string(item, "type").endswith("_output") and isinstance(item.get("output"), str):
        item = {**item, "output": _without_timings(item["output"])}
    read_item(item, log)


def _delegation(item: Record, spawns: set[str], log: LogRecorder) -> None:
    """Record a call that starts a sub-agent, or that waits for its report."""
    call_id, name = string(item, "call_id"), string(item, "name")
    if name == "spawn_agent":
        spawns.add(call_id)
        log.delegate(call_id)
    elif name in _REPORTING_TOOLS:
        log.report(call_id)
    elif call_id in spawns:
        output = decoded(item.get("output"))
        log.delegate(call_id, string(output, "agent_id"), string(output, "task_name"))


def _without_timings(output: str) -> str:
    wrapped = decoded(output)
    if isinstance(wrapped, dict) and wrapped.keys() == {"output", "metadata"}:
        exit_code = field(wrapped, "metadata", "exit_code")
        return f"Exit code: {exit_code}\n{as_plain_text(wrapped['output'])}"
    header, marker, rest = output.partition("Output:\n")
    if marker and header.startswith(("Exit code:", "Wall time:", "Chunk ID:")):
        return _TIMINGS.sub("", header) + rest
    return output


def _event(event: Record, in_items: set[str], log: LogRecorder) -> None:
    kind = string(event, "type")
    log.model(event.get("model"))
    if kind in _BOOKKEEPING or kind.endswith("_delta"):
        return
    if event.get("status") == "declined" and string(event, "call_id") in in_items:
        log.deny(event["call_id"])
    if thread := string(event, "new_thread_id"):
        log.delegate(event.get("call_id"), thread)
    if string(event, "call_id") in in_items or string(event, "item", "id") in in_items:
        return
    if kind in _SPEECH:
        text = as_plain_text(first_of(event, "message", "text"))
        if text.strip() not in in_items and not _INJECTED.match(text):
            log.say(_SPEECH[kind], text)
    elif kind in ("task_complete", "turn_complete"):
        log.conclude(string(event, "last_agent_message"))
        log.other({"error": event.get("error")})
        if event.get("error"):
            log.model_failed(_error(event["error"]))
    elif kind in ("error", "stream_error"):
        log.other(event)
        log.model_failed(_error(event))
    elif kind.rpartition("_")[0] in _TOOL_EVENTS:
        _tool_event(event, log)
    elif string(event, "item", "type") not in _REPEATED_ITEMS:
        log.other(event)


def _error(error: Any) -> str:
    cause = as_plain_text(field(error, "codex_error_info"))
    message = string(error, "message") or as_plain_text(error)
    return f"{message} ({cause})" if cause else message


def _tool_event(event: Record, log: LogRecorder) -> None:
    name, _, stage = string(event, "type").rpartition("_")
    call_id = event.get("call_id")
    if stage == "begin" or not log.has_call(call_id):
        arguments = {key: event[key] for key in ("command", "changes") if key in event}
        if invocation := mapping(event.get("invocation")):
            name = f"mcp__{string(invocation, 'server')}__{string(invocation, 'tool')}"
        log.call(name, invocation.get("arguments", arguments), call_id)
    if event.get("status") == "declined":
        log.deny(call_id)
    if stage != "begin":
        streams = ("aggregated_output",) if event.get("aggregated_output") else ("stdout", "stderr")
        outcome = {key: event.get(key) for key in ("exit_code", "success", *streams, "result")}
        log.result(
            as_plain_text({k: v for k, v in outcome.items() if v not in (None, "")}), call_id
        )
