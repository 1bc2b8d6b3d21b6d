"""Parse JSON and JSON Lines, with a limit on nesting and errors that give the line number.

The rules for keys and nesting are here too, and YAML and CSV share them.
"""

import json
import re
from codecs import BOM_UTF8
from collections.abc import Hashable, Iterable, Iterator
from functools import lru_cache
from typing import Any, overload

from pydantic import ValidationError

from judge.core.text import well_formed
from judge.formats.decoding import NO_BREAK_SPACE, with_plain_spaces

MAX_DEPTH = 50

_OPENING_FENCE = re.compile(r"(\s*+)```\w* *(?=\n)")
_JSON_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"?')


class Unquoted(str):
    """A value that had no quotes, kept as it was typed: `3.10` is not 3.1, nor `no` False."""

    is_text = False
    """True if YAML itself would have read the value as a string."""
    cut = ""
    """The YAML comment after the value, if it looks like part of the text, as ` #42` does."""


def parse_json(text: str, *, as_typed: bool = False) -> Any:
    """Parse JSON that a person wrote. Raises a ValueError that names the line and column.

    With `as_typed`, floats come as `Unquoted`, and no-break spaces inside strings are kept.
    """
    if not as_typed or (NO_BREAK_SPACE in text and NO_BREAK_SPACE in _JSON_STRING.sub("", text)):
        text = with_plain_spaces(text)
    try:
        fraction = Unquoted if as_typed else None
        return cleaned(json.loads(text, object_pairs_hook=unique_keys, parse_float=fraction))
    except json.JSONDecodeError as error:
        raise ValueError(
            f"not valid JSON at line {error.lineno}, column {error.colno}: {error.msg}. "
            "Check the commas, quotes and brackets there"
        ) from None
    except RecursionError:
        raise too_deep() from None


@overload
def json_lines(source: str | Iterable[str]) -> Iterator[tuple[int, str]]: ...
@overload
def json_lines(source: Iterable[bytes]) -> Iterator[tuple[int, bytes]]: ...
def json_lines(source: str | Iterable[Any]) -> Iterator[tuple[int, Any]]:
    """Yield (line number, unparsed record) for each line of JSON Lines, counting from 1.

    `source` is a text, or a file open in text or binary mode, which is read a line at a time.
    Blank lines are skipped. A record comes without the space around it, and without the byte
    order mark that joining two files leaves at the start of a line.
    """
    # Not `splitlines`, which also breaks at characters that a JSON string may hold, as U+2028.
    lines: Iterable[Any] = source.split("\n") if isinstance(source, str) else source
    for number, line in enumerate(lines, 1):
        unmarked = line.lstrip("\ufeff") if isinstance(line, str) else line.removeprefix(BOM_UTF8)
        if record := unmarked.strip():
            yield number, record


def without_fence(text: str) -> str:
    """Remove the code fence around text copied from a chat. Lines keep their numbers."""
    opening = _OPENING_FENCE.match(text)
    if opening is None or not text.rstrip().endswith("\n```"):
        return text
    return opening[1] + text.rstrip()[opening.end() : -3]


@lru_cache(maxsize=4096, typed=True)
def plain_key(key: Hashable) -> str:
    """Normalise a key to snake case: `Max Score`, `max-score` and `maxScore` give `max_score`."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", str(key).strip())
    return re.sub(r"[\s_-]+", "_", words).lower()


def plain_keys(mapping: dict[Any, Any]) -> dict[str, Any]:
    """Apply `plain_key` to each key. Raises ValueError if two turn out the same."""
    return unique_keys((plain_key(key), value) for key, value in mapping.items())


def describe(error: ValidationError) -> list[str]:
    """List pydantic's validation errors, each as `field: what is wrong`."""
    lines = []
    for found in error.errors():
        field = ".".join(str(part) for part in found["loc"])
        message = found["msg"].removeprefix("Value error, ")
        if found["type"] == "extra_forbidden":
            message = "unknown key"
        elif found["type"] not in ("missing", "value_error"):
            message += f", not {found['input']!r:.60}"
        lines.append(f"{field}: {message}" if field else message)
    return lines


def unique_keys(pairs: Iterable[tuple[Any, Any]]) -> dict[Any, Any]:
    """Make a dict of the pairs. Raises ValueError if a key appears twice."""
    mapping = {}
    for key, value in pairs:
        if key in mapping:
            raise ValueError(f"the key {key!r} appears twice. Keep one")
        mapping[key] = value
    return mapping


def cleaned(value: Any, depth: int = 0) -> Any:
    """Return parsed data without lone surrogates. Raises ValueError if it nests too deeply."""
    if depth > MAX_DEPTH:
        raise too_deep()
    if isinstance(value, dict):
        return {cleaned(key): cleaned(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list):
        return [cleaned(item, depth + 1) for item in value]
    return well_formed(value) if type(value) is str else value


def too_deep() -> ValueError:
    """Make the error for data that is nested too deeply."""
    return ValueError(f"nested more than {MAX_DEPTH} levels deep, which is the limit. Flatten it")
