"""Work with JSON whose shape can't be trusted, as in agents' logs and chat messages.

These functions read a field that may be missing or of the wrong type, write a value as plain text,
and parse a log that may be damaged or cut off.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from pydantic_core import from_json

from judge.formats.json_syntax import json_lines

Record = dict[str, Any]

_METADATA = re.compile(
    r"(^|_)(u?u?ids?|usage|tokens|cost|usd|timestamp|time|duration|ms|models?|provider|signature)$"
    r"|^(total_)?cost_|^model_|^duration_|^encrypted_|_at$"
    r"|^(agent|agent_name|created|cwd|entrypoint|git_branch|instructions|is_meta|is_sidechain"
    r"|metrics|slug|system_prompt|tool_definitions|tools|ts|user_type|version)$"
)
_WORD_BREAK = re.compile(r"(?<=[a-z])(?=[A-Z])")
_CALL_ARGUMENTS = ("arguments", "args", "input", "raw_input")

_DECODER = json.JSONDecoder(strict=False)
_SPACE = re.compile(r"\s*")
_RECORD_START = re.compile(r'\{\s*("|$)|\[\s*\{')


def mapping(value: Any) -> Record:
    """Return the value if it is a dict, and otherwise an empty one."""
    return value if isinstance(value, dict) else {}


def sequence(value: Any) -> list[Any]:
    """Return the value as a list. None gives an empty list, and a lone value a list of one."""
    if isinstance(value, list | tuple):
        return list(value)
    return [] if value is None else [value]


def field(value: Any, *path: str) -> Any:
    """Return the value at a path of keys in nested dicts, or None if a key is missing."""
    for key in path:
        value = mapping(value).get(key)
    return value


def string(value: Any, *path: str) -> str:
    """Return the string at a path of keys, or "" if there is none."""
    found = field(value, *path)
    return found if isinstance(found, str) else ""


def first_of(record: Record, *keys: str) -> Any:
    """Return the first value under `keys` that is not None, or None if there is none."""
    return next((record[key] for key in keys if record.get(key) is not None), None)


def without(record: Record, *keys: str) -> Record:
    """Return a copy of the record without these keys."""
    return {key: value for key, value in record.items() if key not in keys}


def decoded(value: Any) -> Any:
    """Parse a string that holds a JSON object or list. Return any other value as it is."""
    if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
        try:
            return json.loads(value, strict=False)
        except (ValueError, RecursionError):
            pass
    return value


def as_plain_text(value: Any) -> str:
    """Write a value without JSON's quotes and escapes, so text reads as it was written."""
    if isinstance(value, dict):
        return "\n".join(f"{key}: {_inline(item)}" for key, item in value.items())
    return "" if value is None or value == "" else _inline(value)


def _inline(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {_inline(item)}" for key, item in value.items()) + "}"
    if _is_words(value):
        return " ".join(map(_inline, value))
    if isinstance(value, list):
        return "[" + ", ".join(map(_inline, value)) + "]"
    if value is None or isinstance(value, bool) or value == "":
        return json.dumps(value)
    return str(value)


def _is_words(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(v, str) for v in value)


def values_in(value: Any) -> Iterator[str]:
    """Yield each leaf of nested data as text. A list of strings is also yielded as one string."""
    if _is_words(value):
        yield " ".join(value)
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from values_in(item)
    else:
        yield as_plain_text(value)


def without_metadata(value: Any, models: set[str]) -> Any:
    """Strip ids, usage, times and model names from an event of an unknown type.

    The model names are added to `models`, so that they can be hidden elsewhere too.
    """
    if isinstance(value, list):
        return [without_metadata(item, models) for item in value]
    if not isinstance(value, dict):
        return value
    if value.get("type") == "base64":
        return "[data not shown]"
    kept = {}
    for key, item in value.items():
        name = _WORD_BREAK.sub("_", str(key)).lower()
        if name.endswith(("model", "model_name", "model_id")) and isinstance(item, str):
            models.add(item)
        elif name in _CALL_ARGUMENTS:
            kept[key] = decoded(item)
        elif item not in (None, "", [], {}) and not _METADATA.search(name):
            kept[key] = without_metadata(item, models)
    return kept


@dataclass(frozen=True)
class StrayLine:
    """A line that is not JSON: a program's stderr, or a damaged record."""

    text: str
    number: int

    @property
    def damaged(self) -> bool:
        """Tell whether the line looks like part of a damaged JSON record."""
        return '{"' in self.text and '":' in self.text


@dataclass(frozen=True)
class CutOff:
    """Marks the line at which a log ends in the middle of a record."""

    number: int


def starts_as_json(text: str) -> bool:
    """Tell whether the text starts like a JSON object, or a list of objects."""
    return _RECORD_START.match(text, _skip_space(text, 0)) is not None


def parse_records(text: str) -> Iterator[Any]:
    """Yield the records of JSON, JSON Lines or several JSON documents in a row.

    A list's items come one by one. What can't be parsed comes as a `StrayLine` or a `CutOff`.
    """
    text = text.rstrip()
    position = _skip_space(text, 0)
    is_first = True
    while _RECORD_START.match(text, position) and (found := _decode(text, position)):
        yield from sequence(found[0])
        position = _skip_space(text, found[1])
        is_first = False
    if is_first and starts_as_json(text) and (start := _start_of(text)):
        yield from start
        yield CutOff(text.count("\n") + 1)
    else:
        yield from _line_by_line(text[position:], text.count("\n", 0, position) + 1)


def _line_by_line(text: str, first_number: int) -> Iterator[Any]:
    last_number = first_number + text.count("\n")
    for number_in_text, rest in json_lines(text):
        number = first_number + number_in_text - 1
        if _RECORD_START.match(rest):
            if found := _decode(rest, 0):
                yield from sequence(found[0])
                rest = rest[found[1] :].strip()
            elif number == last_number:
                yield CutOff(number)
                return
        if rest:
            yield StrayLine(rest, number)


def _skip_space(text: str, position: int) -> int:
    space = _SPACE.match(text, position)
    return space.end() if space else position


def _decode(text: str, position: int) -> tuple[Any, int] | None:
    try:
        return _DECODER.raw_decode(text, position)
    except (ValueError, RecursionError):
        return None


def _start_of(document: str) -> list[Any]:
    """Return the records of a truncated JSON document, or [] if it is invalid in another way."""
    try:
        value = from_json(document.encode(errors="replace"), allow_partial=True)
    except ValueError:
        return []
    return sequence(value)
