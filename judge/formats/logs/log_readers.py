"""Recognise an agent's log by its content, and hand it to the reader of its format.

Every format registers with `register_log`, our own included. A list of chat messages is tried
last, since many formats contain one.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, TypeVar

from judge.core.errors import PluginError
from judge.core.transcript import Transcript
from judge.formats.logs import message_lists
from judge.formats.logs.recorder import LogRecorder, LogRecords
from judge.formats.records import Record, StrayLine, parse_records, starts_as_json
from judge.plugins import Plugin, Registry

CHAT = "chat messages"
"""The `source` of a transcript that was read from a plain list of messages."""

LogReader = Callable[[LogRecords, LogRecorder], None]
R = TypeVar("R", bound=LogReader)


@dataclass(frozen=True)
class LogFormat:
    """How to recognise one kind of log, and how to read it."""

    title: str
    recognises: Callable[[Record], bool]
    read: LogReader


_BUILT_IN = {
    "claude-code": "judge.formats.logs.claude_code",
    "codex": "judge.formats.logs.codex",
    "codex-exec": "judge.formats.logs.codex_exec",
    "atif": "judge.formats.logs.atif",
    "swe-agent": "judge.formats.logs.swe_agent",
    "mini-swe-agent": "judge.formats.logs.swe_agent",
    "openhands": "judge.formats.logs.openhands",
}
LOG_FORMATS = Registry[LogFormat]("log", _BUILT_IN)

_HEAD_CHARACTERS = 65_536
_PREAMBLE_CHARACTERS = 4_096
_FIRST_RECORDS = 200
_LATER_RECORD = re.compile(r'\n\[?\{"')
# Each built-in format has one of these keys, so most JSON files need not be parsed at all.
_BUILT_IN_KEY = re.compile(
    r'"(?:role|session_?[iI]d|parentUuid|leafUuid|payload|record_type|thread_id|item|msg|call_id'
    r"|schema_version|tool_definitions|trajectory|mini_version|observation|action|llm_message"
    r'|system_prompt|tool_name)"\s*:'
)
_QUOTING = re.compile(r"```|~~~|\"\"\"|'''|<<|<pre|[=(] ?r?[#`\"]*$")


def register_log(
    name: str, *, recognises: Callable[[Record], bool], title: str = ""
) -> Callable[[R], R]:
    """Register a function that reads one agent's logs, which are JSON or JSON Lines.

    `recognises` is asked about the first 200 records of each such file, whatever its name, and
    returns True for a record that only this format has. The function then gets the file's
    `LogRecords`, and tells a `LogRecorder` what happened. `title` is the format's name in
    messages, where that should differ from `name`.

    >>> import judge
    >>> @judge.register_log("acme", recognises=lambda record: "acme_event" in record)
    ... def read_acme(records, log):
    ...     for record in records:
    ...         if record["acme_event"] == "tool":
    ...             log.call(record["name"], record["args"])
    ...             log.result(record["output"])
    ...         elif record["acme_event"] == "answer":
    ...             log.say("assistant", record["text"])
    ...         else:
    ...             log.other(record)
    """

    def register(read: R) -> R:
        LOG_FORMATS.add(name, LogFormat(title or name, recognises, read), defined_by=read)
        return read

    return register


def read_log(text: str, *, named: bool = False) -> Transcript | None:
    """Read the log in `text`, or return None if it is not a log in a known format.

    `named` says that the user called this file a log, so any list of messages is accepted.
    Raises PluginError if a third party's reader fails.
    """
    text = text.removeprefix("\ufeff")
    if not named and not _has_json_near_start(text):
        return None
    try_built_in = named or bool(_BUILT_IN_KEY.search(text, 0, _HEAD_CHARACTERS))
    formats = list(LOG_FORMATS) if try_built_in else _third_party_formats()
    if not formats:
        return None
    remaining = parse_records(text)
    items = list(islice(remaining, _FIRST_RECORDS))
    first_records = [item for item in items if isinstance(item, dict)]
    if not first_records or _only_quotes_a_log(items, named=named):
        return None
    for plugin in formats:
        if _recognises_any(plugin, first_records):
            return _read_with(plugin, [*items, *remaining])
    might_be_chat = try_built_in and starts_as_json(text) and message_lists.might_be(first_records)
    if not named and not might_be_chat:
        return None
    items += remaining
    if message_lists.recognises([item for item in items if isinstance(item, dict)], named=named):
        return _read_chat(items)
    return None


def read_messages(messages: list[Any]) -> Transcript:
    """Read OpenAI's, Anthropic's or Inspect's messages, given as dicts or as SDK objects."""
    dicts = [item.model_dump() if hasattr(item, "model_dump") else item for item in messages]
    return _read_chat(dicts)


def _has_json_near_start(text: str) -> bool:
    # A command's stderr may come before its first record.
    return starts_as_json(text) or bool(_LATER_RECORD.search(text, 0, _PREAMBLE_CHARACTERS))


def _third_party_formats() -> list[Plugin[LogFormat]]:
    plugins = (LOG_FORMATS.get(name) for name in LOG_FORMATS.names() if name not in _BUILT_IN)
    return [plugin for plugin in plugins if plugin]


def _only_quotes_a_log(items: list[Any], *, named: bool) -> bool:
    """Tell whether this is prose or code with some records in it, as a README or a test may be."""
    if not isinstance(items[0], StrayLine):
        return False
    stray = [item.text for item in items if isinstance(item, StrayLine) and not item.damaged]
    if 2 * len(stray) > len(items):
        return True
    return not named and any(_QUOTING.search(line[-200:]) for line in stray)


def _recognises_any(plugin: Plugin[LogFormat], records: list[Record]) -> bool:
    for record in records:
        with plugin.guarded():
            answer: object = plugin.value.recognises(record)
        if not isinstance(answer, bool):
            raise PluginError(
                f"The plug-in {plugin} failed: its `recognises` returned "
                f"{type(answer).__name__}. It must return True or False."
            )
        if answer:
            return True
    return False


def _read_with(plugin: Plugin[LogFormat], items: list[Any]) -> Transcript:
    plugin.mark_used()
    read: Callable[..., object] = plugin.value.read

    def read_guarded(records: LogRecords, log: LogRecorder) -> None:
        with plugin.guarded():
            returned = read(records, log)
        # A reader that returns or yields its events would seem to have read an empty log.
        if returned is not None:
            raise PluginError(
                f"The plug-in {plugin} failed: it returned {type(returned).__name__}. "
                "It must write to the recorder, and return nothing."
            )
        # The plug-in recognised the log but found no steps, which suggests a changed format.
        if not (plugin.is_built_in or log.has_steps):
            log.incomplete(f"the plug-in {plugin} found no message or tool call in it")

    return plugin.masked(_read(read_guarded, items, plugin.value.title))


def _read_chat(items: list[Any]) -> Transcript:
    transcript = _read(message_lists.read, items, CHAT)
    kinds = {event.kind for event in transcript.events}
    return replace(transcript, distinctive={"call", "result"} <= kinds)


def _read(reader: LogReader, items: list[Any], source: str) -> Transcript:
    log = LogRecorder()
    records = LogRecords(items, log)
    try:
        reader(records, log)
        for _ in records:  # a reader that stopped early must not hide damage further on
            pass
    except RecursionError:
        log.incomplete("holds a value that is nested too deeply, and is read only to there")
    return log.transcript(source)
