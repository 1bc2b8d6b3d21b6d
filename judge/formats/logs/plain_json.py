"""Render a JSON transcript of unknown format as plain text, so quotes from it have no escapes."""

import json
from contextlib import suppress
from typing import Any

from judge.formats.file_text import FileText, TextBuilder
from judge.formats.json_syntax import json_lines

_IDS = {"uuid", "parentUuid", "sessionId", "session_id", "requestId"}
# These keys hold what the agent sent or received, so nothing under them is dropped as bookkeeping.
_PAYLOADS = {
    *("input", "tool_input", "arguments", "args", "parameters", "params"),
    *("result", "output", "observation"),
}
_SHORTEST_SIGNATURE = 40


def read_json_log(text: str, *, by_line: bool) -> FileText:
    """Render JSON (or JSON Lines, with `by_line`) as plain text, without ids and token usage."""
    builder = TextBuilder()
    if not by_line:
        builder.add(_compact(json.loads(text), builder, payload=False))
        return builder.finished(from_json=True)
    lines = text.split("\n")
    for number, record in json_lines(lines):
        with suppress(ValueError):  # a line that is not JSON stays as it is
            lines[number - 1] = _compact(json.loads(record), builder, payload=False)
    builder.add(*lines)
    return builder.finished()


def _compact(value: Any, builder: TextBuilder, *, payload: bool) -> str:
    """Format a value as text. A `payload` (data that the agent sent or got) keeps every key."""

    def inner(item: Any, key: str = "") -> str:
        return _compact(item, builder, payload=payload or key in _PAYLOADS)

    if isinstance(value, list):
        nested = any(isinstance(item, dict | list) for item in value)
        return ("\n" if nested else ", ").join(map(inner, value))
    if not isinstance(value, dict):
        return value if isinstance(value, str) else json.dumps(value)
    if value.get("type") == "base64":
        return builder.missing("binary data", textless=True)
    if value.keys() == {"type", "text"} and (value["type"] == "text" or not payload):
        return inner(value["text"])
    if value.keys() == {"role", "content"}:
        return f"{inner(value['role'])}: {inner(value['content'])}"
    return " | ".join(
        f"{key}: {inner(item, key)}"
        for key, item in value.items()
        if payload or not _is_bookkeeping(key, item)
    )


def _is_bookkeeping(key: str, value: Any) -> bool:
    if key == "usage":
        return isinstance(value, dict) and (not value or any("token" in k.lower() for k in value))
    if key == "signature" and isinstance(value, str):
        return not value or (len(value) >= _SHORTEST_SIGNATURE and " " not in value)
    return key in _IDS or value in (None, "", [], {})
