"""Read what `codex exec --json` prints: items that start, are updated and complete."""

from typing import Any

from judge.formats.logs.log_readers import register_log
from judge.formats.logs.message_lists import text_of
from judge.formats.logs.recorder import LogRecorder, LogRecords
from judge.formats.records import Record, as_plain_text, field, mapping, sequence, string, without

_ITEM_EVENTS = ("item.started", "item.updated", "item.completed")
_THREAD_STARTS = ("thread.started", "session.created")
_BOOKKEEPING = (*_THREAD_STARTS, "turn.started", "turn.completed", "item.plan.delta")
_OTHER_TOOLS = ("file_change", "web_search", "todo_list", "collab_tool_call")


def recognises(record: Record) -> bool:
    """Tell whether the record starts a thread, or is about one of its items."""
    if record.get("type") == "thread.started":
        return "thread_id" in record
    if record.get("type") == "turn.failed":
        return "message" in mapping(record.get("error"))
    is_item = _kind(record.get("item")) in ("agent_message", "reasoning", "command_execution")
    return is_item and record.get("type") in _ITEM_EVENTS


@register_log("codex-exec", title="Codex", recognises=recognises)
def read(records: LogRecords, log: LogRecorder) -> None:
    """Record each item once, in its final state."""
    records.items = _last_states(records.items)
    for record in records:
        if record.get("type") in _ITEM_EVENTS and isinstance(record.get("item"), dict):
            _item(record["item"], log, finished=record["type"] == "item.completed")
        elif record.get("type") not in _BOOKKEEPING:
            log.other(record)
        if record.get("type") in ("error", "turn.failed"):
            log.model_failed(string(record, "error", "message") or string(record, "message"))
        elif record.get("type") == "turn.completed":
            log.finished()


def _last_states(items: list[Any]) -> list[Any]:
    """Keep only the last state of each item, in the place where the item started."""
    kept: list[Any] = []
    unfinished: dict[str, int] = {}
    for record in items:
        kind, item_id = string(record, "type"), string(record, "item", "id")
        if kind in _THREAD_STARTS:
            unfinished.clear()  # ids start again
        if kind in _ITEM_EVENTS and item_id in unfinished:
            kept[unfinished[item_id]] = record
        else:
            kept.append(record)
        if kind == "item.completed":
            unfinished.pop(item_id, None)
        elif kind in _ITEM_EVENTS and item_id:
            unfinished.setdefault(item_id, len(kept) - 1)
    return kept


def _kind(item: Any) -> str:
    return string(item, "type") or string(item, "item_type")


def _item(item: Record, log: LogRecorder, *, finished: bool) -> None:
    kind = _kind(item)
    if kind in ("agent_message", "assistant_message"):
        log.say("assistant", as_plain_text(item.get("text")))
    elif kind == "reasoning":
        log.say("thinking", as_plain_text(item.get("text")))
    elif kind in ("command_execution", "mcp_tool_call", *_OTHER_TOOLS):
        name, arguments, output = _tool_use(item, log)
        log.call(name, arguments)
        if item.get("status") == "declined":
            log.deny()
        if kind == "collab_tool_call":
            log.report()
            for thread in sequence(item.get("receiver_thread_ids")):
                log.refer_to_subagent(as_plain_text(thread))
        if finished:
            failed = item.get("status") in ("failed", "declined")
            log.result(output or string(item, "status"), failed=failed)
    else:
        log.other(item)


def _tool_use(item: Record, log: LogRecorder) -> tuple[str, Any, str]:
    """Return a call's name, arguments and output. A built-in tool is named by its kind."""
    kind = _kind(item)
    if kind == "command_execution":
        output = as_plain_text(item.get("aggregated_output"))
        if item.get("exit_code") is not None:
            output = f"Exit code: {item['exit_code']}\n{output}"
        return kind, {"command": item.get("command")}, output
    if kind == "mcp_tool_call":
        result = mapping(item.get("result"))
        output = text_of(result.get("content") or result.get("structured_content"), log)
        name = f"mcp__{string(item, 'server')}__{string(item, 'tool')}"
        return name, item.get("arguments"), output + as_plain_text(field(item, "error", "message"))
    envelope = ("id", "type", "item_type", "status", "tool", "agents_states")
    arguments = without(item, *envelope, "sender_thread_id", "receiver_thread_ids")
    states = list(mapping(item.get("agents_states")).values())
    return string(item, "tool") or kind, arguments, text_of(states, log)
