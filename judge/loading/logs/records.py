"""A log's text as JSON values: one document or many, whole or cut off, with stray lines between."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from pydantic_core import from_json

from judge.loading.logs.values import sequence

_DECODER = json.JSONDecoder(strict=False)
_SPACE = re.compile(r"\s*")
_RECORD_START = re.compile(r'\{\s*("|$)|\[\s*\{')


@dataclass(frozen=True)
class StrayLine:
    """A line that is not JSON: a program's stderr, or a damaged record."""

    text: str
    number: int

    @property
    def damaged(self) -> bool:
        return '{"' in self.text and '":' in self.text


@dataclass(frozen=True)
class CutOff:
    number: int


def starts_as_json(text: str) -> bool:
    return _RECORD_START.match(text, _skip_space(text, 0)) is not None


def parse(text: str) -> Iterator[Any]:
    """Each value in turn. A list's items come one by one, as if each had a line of its own."""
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
    lines = text.split("\n")
    last_number = first_number + len(lines) - 1
    for number, line in enumerate(lines, first_number):
        rest = line.strip()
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
    """What a document holds up to where it was cut off; nothing if it is wrong in another way."""
    try:
        value = from_json(document.encode(errors="replace"), allow_partial=True)
    except ValueError:
        return []
    return sequence(value)
