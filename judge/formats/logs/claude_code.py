"""Read Claude Code's saved sessions, and what `--output-format stream-json` or `json` prints."""

import re
from typing import Any

from judge.formats.logs.log_readers import register_log
from judge.formats.logs.message_lists import read_item, text_of
from judge.formats.logs.recorder import LogRecorder, LogRecords
from judge.formats.records import (
    Record,
    as_plain_text,
    field,
    first_of,
    mapping,
    sequence,
    string,
    without_metadata,
)

_BOOKKEEPING = (
    *("file-history-snapshot", "queue-operation", "last-prompt", "summary", "frame-link"),
    *("ai-title", "custom-title", "agent-name", "agent-color", "agent-setting"),
    *("mode", "permission-mode", "rate_limit_event", "subagent_token_usage"),
    *("stream_event", "tool_progress"),  # fragments of events that arrive complete later
)
_SYSTEM_BOOKKEEPING = ("init", "status", "turn_duration", "task_progress", "hook_started")
_PROGRESS_TICKS = ("hook_progress", "bash_progress", "mcp_progress", "waiting_for_task")
_INJECTED_ATTACHMENTS = (
    *("skill_listing", "deferred_tools_delta", "mcp_instructions_delta", "agent_listing_delta"),
    *("todo_reminder", "task_reminder", "nested_memory", "date_change", "token_usage"),
)
_LOCAL_OUTPUT = ("<local-command-stdout>", "<local-command-caveat>")
_COMMAND_PART = re.compile(r"<command-(?:name|args)>([^<]*(?:<(?!/?command-)[^<]*)*)")
_REMINDER, _REMINDER_END = "<system-reminder>", "</system-reminder>"


def recognises(record: Record) -> bool:
    """Tell whether the record is one of Claude Code's messages, or starts or ends a session."""
    kind = string(record, "type")
    has_session = "session_id" in record or "sessionId" in record
    if kind in ("user", "assistant") and "content" in mapping(record.get("message")):
        return has_session or field(record, "message", "role") == kind
    if kind == "result":
        return has_session and "subtype" in record and "num_turns" in record
    return has_session and kind == "system" and record.get("subtype") == "init"


@register_log("claude-code", title="Claude Code", recognises=recognises)
def read(records: LogRecords, log: LogRecorder) -> None:
    """Record a session, without its bookkeeping or the text that Claude Code itself injected."""
    seen: set[tuple[str, str]] = set()
    for record in records:
        log.subagent = bool(record.get("isSidechain") or record.get("parent_tool_use_id"))
        if string(record, "data", "type") == "agent_progress":
            log.subagent = True
            log.known_as(string(record, "data", "agentId"), string(record, "parentToolUseID"))
            record = mapping(record["data"].get("message")) or record
        if log.subagent:
            log.known_as(string(record, "agentId"), string(record, "parent_tool_use_id"))
        identity = string(record, "uuid"), as_plain_text(field(record, "message", "content"))
        if not all(identity) or identity not in seen:  # resuming writes earlier messages again
            seen.add(identity)
            _record(record, log)
        log.subagent = False
    if len(records.items) == 1 and string(records.items[0], "type") == "result":
        log.incomplete("holds only the final answer; add --verbose to record the tool calls")


def _record(record: Record, log: LogRecorder) -> None:
    kind = string(record, "type")
    log.directory(string(record, "cwd"))
    for model in (record.get("model"), *mapping(record.get("modelUsage"))):
        log.model(model)
    if kind in ("user", "assistant") and isinstance(record.get("message"), dict):
        _message(record, log)
    elif kind == "result":
        _result(record, log)
    elif kind == "attachment" and string(record, "attachment", "type") == "queued_command":
        log.say("user", text_of(field(record, "attachment", "prompt"), log))
    elif kind == "system" and record.get("subtype") == "local_command":
        log.say("user", _typed_by_user(string(record, "content")))
    elif "role" in record:
        read_item(record, log)
    elif not _is_bookkeeping(record):
        log.other(record)
        if record.get("subtype") in ("api_error", "api_retry"):
            log.model_failed(as_plain_text(without_metadata(record.get("error"), set())))
        elif record.get("subtype") == "permission_denied" and record.get("tool_use_id"):
            log.deny(record["tool_use_id"])


def _is_bookkeeping(record: Record) -> bool:
    kind = string(record, "type")
    if kind == "system":
        is_about_model = string(record, "content").startswith(("Set model to", "Kept model as"))
        return is_about_model or record.get("subtype") in _SYSTEM_BOOKKEEPING
    if kind == "progress":
        return string(record, "data", "type") in _PROGRESS_TICKS
    if kind == "attachment":
        return string(record, "attachment", "type") in _INJECTED_ATTACHMENTS
    return kind in _BOOKKEEPING


def _message(record: Record, log: LogRecorder) -> None:
    message = record["message"]
    content = sequence(message.get("content"))
    log.model(message.get("model"))
    # Claude Code itself wrote these, though they carry a speaker's role.
    failed = record["type"] == "assistant" and first_of(record, "error", "isApiErrorMessage")
    if failed or message.get("model") == "<synthetic>" or record.get("isCompactSummary"):
        text = text_of(content, log)
        log.say("other", text)
        if failed:
            log.model_failed(f"{text} ({failed})" if isinstance(failed, str) else text)
        elif not record.get("isCompactSummary"):
            log.crashed(text)
        return
    if record["type"] == "user":
        if record.get("isMeta") or record.get("isSynthetic"):
            content = [block for block in content if string(block, "type") == "tool_result"]
        content = [_without_injections(block) for block in content]
    read_item({"role": record["type"], "content": content}, log)
    for block in content:
        if string(block, "type") == "tool_result":
            _outcome(record, block.get("tool_use_id"), log)


def _outcome(record: Record, call_id: Any, log: LogRecorder) -> None:
    """Record a tool result's metadata: whether permission was denied, or which sub-agent ran."""
    if record.get("toolDenialKind"):
        log.deny(call_id)
    outcome = mapping(first_of(record, "toolUseResult", "tool_use_result"))
    if outcome.get("totalToolUseCount") == 0:
        log.report(call_id, accounted_for=True)
    elif "agentId" in outcome or "totalToolUseCount" in outcome:
        log.delegate(call_id, as_plain_text(call_id), string(outcome, "agentId"))


def _without_injections(block: Any) -> Any:
    if isinstance(block, str):
        return _typed_by_user(block)
    if string(block, "type") == "text":
        return _typed_by_user(string(block, "text"))
    output = string(block, "content").rstrip()
    if output.endswith(_REMINDER_END) and (before := output.rpartition(_REMINDER)[0].rstrip()):
        return {**block, "content": before}
    return block


def _typed_by_user(text: str) -> str:
    """Return only what the user typed, without reminders or a local command's output."""
    if text.startswith(_LOCAL_OUTPUT):  # of /model, /cost and the like
        return ""
    if text.startswith(("<command-name>", "<command-message>")):
        command = " ".join(_COMMAND_PART.findall(text)).strip()
        return "" if command.partition(" ")[0] == "/model" else command
    first, *reminders = text.split(_REMINDER)
    for part in reminders:
        _, closed, after = part.partition(_REMINDER_END)
        first += after if closed else _REMINDER + part
    return first


def _result(record: Record, log: LogRecorder) -> None:
    if record.get("is_error") or string(record, "subtype").startswith("error"):
        log.other({key: record.get(key) for key in ("subtype", "result", "errors")})
        _failure(record, log)
    else:
        log.finished()
        log.conclude(as_plain_text(record.get("structured_output") or record.get("result")))
    denied = [string(denial, "tool_name") for denial in sequence(record.get("permission_denials"))]
    log.other({"permission denied": denied})
    for denial in sequence(record.get("permission_denials")):
        if call_id := string(denial, "tool_use_id"):
            log.deny(call_id)


def _failure(result: Record, log: LogRecorder) -> None:
    subtype = string(result, "subtype")
    error = as_plain_text(result.get("result") or result.get("errors"))
    if subtype.startswith("error_max"):  # of turns, dollars or tries
        log.finished()
    elif subtype == "success" or result.get("api_error_status"):  # the last reply was an error
        log.model_failed(error)
    else:
        log.crashed(error)
