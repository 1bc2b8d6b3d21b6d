"""Recognise files of traces, and yield an attempt for each trace in them."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

from judge import Attempt, InputError, register_source

MAX_BYTES = 500_000_000

_ENDINGS = (".json", ".jsonl", ".ndjson")
_START_BYTES = 10_000_000
_TELLING_KEY = re.compile(
    r'"(resource(Spans|Logs|Metrics|_spans)|observations|bookmarked|htmlPath|traceId|trace_id)"'
)
_NOT_SPACE = re.compile(r"\S")


@register_source("traces")
def read_traces(path: Path) -> Iterator[Attempt]:
    """Read OTLP JSON or Langfuse's export, from a file or from a folder of such files."""
    try:
        files = _files_at(path)
        chosen = dict.fromkeys(filter(_holds_traces, files))
        if not chosen:
            return
        # The other files are parsed too, so that a damaged file of traces raises an error.
        others = [file.name for file in files if file not in chosen and list(_records(file))]
        notices = [f"Not read, as they hold no traces: {', '.join(others)}"] if others else []
        for attempt in _attempts(path, list(chosen)):
            yield replace(attempt, notices=[*attempt.notices, *notices])
            notices = []
    except OSError as error:
        raise InputError(f"{error.filename or path}: {error.strerror}.") from None


def _files_at(path: Path) -> list[Path]:
    """List the JSON files at a path. Return [] for a folder with subfolders: an ordinary run."""
    listed = sorted(p for p in path.iterdir() if p.name[0] not in "._") if path.is_dir() else [path]
    if not all(file.is_file() for file in listed):
        return []
    return [file for file in listed if file.suffix.lower() in _ENDINGS]


def _holds_traces(file: Path) -> bool:
    with file.open("rb") as opened:
        start = opened.read(_START_BYTES)
    text = start.decode(json.detect_encoding(start), errors="replace")
    if not _TELLING_KEY.search(text):
        return False
    from judge.sources.traces import langfuse, otlp

    try:
        try:  # a large table is not read whole just to decline it
            first = _unwrapped(json.JSONDecoder().raw_decode(text.lstrip("[ \t\r\n"))[0])[:1]
        except (ValueError, RecursionError):
            first = [record for _, record in islice(_records(file), 1)]
    except _NotJsonError:
        return False  # the table's reader says where it is damaged
    return any(otlp.recognises(record) or langfuse.recognises(record) for record in first)


def _attempts(path: Path, files: list[Path]) -> Iterator[Attempt]:
    """Yield an attempt for each trace. Read all records first, as one trace may span many."""
    from judge.sources.traces import langfuse, otlp
    from judge.sources.traces.spans import Traces
    from judge.sources.traces.submissions import to_attempt

    traces: Traces = {}
    place = str(path)
    try:
        for place, record in (found for file in files for found in _records(file)):
            reader = next((one for one in (otlp, langfuse) if one.recognises(record)), None)
            if reader is None:
                raise InputError(
                    f"{place}: this is neither OTLP nor a trace of Langfuse's. {_found(record)}. "
                    "Remove it."
                )
            reader.add(record, traces, place)
        if not traces:
            raise InputError(f"{path}: it holds no spans. Export the traces, not logs or metrics.")
        for trace in traces.values():
            place = f"{trace.place}, trace {trace.id}"
            yield replace(to_attempt(trace), place=place)
    except (ValueError, TypeError, AttributeError, KeyError, RecursionError) as error:
        cause = f"it has no {error}" if isinstance(error, KeyError) else str(error)
        raise InputError(
            f"{place}: not in the form of a trace: {cause[:200]}. Export it again."
        ) from None


def _found(record: Any) -> str:
    if isinstance(record, dict):
        return f"Its keys are: {', '.join(key[:40] for key in list(record)[:12]) or 'none'}"
    return f"It is {json.dumps(record)[:40]}"


class _NotJsonError(InputError):
    """All or part of a file is not valid JSON."""


def _records(file: Path) -> Iterator[tuple[str, Any]]:
    """Yield (location, record) for each record in a JSON or JSON Lines file."""
    if file.stat().st_size > MAX_BYTES:
        raise InputError(f"{file} is larger than the limit of 500 MB. Split it.")
    data = file.read_bytes()
    try:
        text, end, number = data.decode(json.detect_encoding(data)), 0, 0
        del data
        while start := _NOT_SPACE.search(text, end):
            value, end = json.JSONDecoder().raw_decode(text, start.start())
            for record in _unwrapped(value):
                number += 1
                yield f"{file}, record {number}", record
    except (ValueError, RecursionError) as error:
        raise _NotJsonError(f"{file}: not valid JSON: {error}. Export it again.") from None


def _unwrapped(value: Any) -> list[Any]:
    """Return the records in a list, in a page of Langfuse's API, or in one of its sessions."""
    if isinstance(value, dict):
        value = next((value[k] for k in ("data", "traces") if type(value.get(k)) is list), value)
    return value if isinstance(value, list) else [value]
