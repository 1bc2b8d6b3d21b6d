"""Read other tools' folders and JSON files, within limits and without following links."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator
from pydantic_core import from_json

from judge.core.errors import InputError
from judge.core.notices import Notice, not_read
from judge.core.text import some_of
from judge.formats.decoding import decode
from judge.formats.json_syntax import describe, json_lines
from judge.sources.folders.layouts import is_results_folder

MAX_JSON_BYTES = 500_000_000
_START_BYTES = 1_000_000

_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")
_ESCAPES = re.compile(r"(?i)\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w|(?P<lone>\\ud[89a-f]\w\w)")
_SYSTEM_NAMES = ("thumbs.db", "desktop.ini")


class ToolRecord(BaseModel):
    """The fields that we use of a tool's record. Others are dropped, and null means absent."""

    model_config = ConfigDict(coerce_numbers_to_str=True, protected_namespaces=(), defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        return {key: value for key, value in data.items() if value is not None}


R = TypeVar("R", bound=ToolRecord)


def validated(kind: type[R], data: Any, place: object) -> R:
    """Return `data` as a record of that kind, or raise an InputError that names `place`."""
    if not isinstance(data, dict):
        raise InputError(f"{place}: not a JSON object. Give the file as the tool wrote it.")
    try:
        return kind.model_validate(data)
    except ValidationError as error:
        problems = some_of(describe(error), 3)
        raise InputError(f"{place}: {problems}. Give the file as the tool wrote it.") from None


@contextmanager
def naming_os_errors(path: Path) -> Iterator[None]:
    """Turn an OSError into an InputError that names the file."""
    try:
        yield
    except OSError as error:
        raise InputError(
            f"{error.filename or path}: {error.strerror}. Check that it can be read."
        ) from None


def is_file(path: Path) -> bool:
    """Return whether the path is a file, and not a link to one."""
    return not path.is_symlink() and path.is_file()


def is_folder(path: Path) -> bool:
    """Return whether the path is a folder, and not a link to one."""
    return not path.is_symlink() and path.is_dir()


def entries(folder: Path) -> list[Path]:
    """List what a folder holds, apart from hidden names and our own results."""
    return [
        path
        for path in sorted(folder.iterdir())
        if path.name[0] not in "._"
        and path.name.lower() not in _SYSTEM_NAMES
        and not is_results_folder(path)
    ]


def left_out_notice(path: Path, expected: str) -> Notice:
    """Return a notice that a path is skipped, because it is a symlink or is not `expected`."""
    reason = "a link, which is never followed" if path.is_symlink() else f"not {expected}"
    return not_read(f"{path} is left out: it is {reason}.")


def has_keys(value: Any, *keys: str) -> bool:
    """Return whether the value is a dict that has all of the keys."""
    return isinstance(value, dict) and all(key in value for key in keys)


def parse_start(path: Path) -> Any:
    """Parse the first JSON value in a file's first megabyte, even if truncated, or return None."""
    with path.open("rb") as file:
        text = decode(file.read(_START_BYTES))
    try:
        return from_json(_mended(text or ""), allow_partial="trailing-strings")
    except ValueError:
        return None


def parse(text: str, place: object) -> Any:
    """Parse JSON, or raise an InputError that names `place`."""
    try:
        return from_json(_mended(text), cache_strings="keys")
    except ValueError as error:
        raise InputError(
            f"{place}: not valid JSON: {error}. It may have been cut off; copy or export it again."
        ) from None


def load(path: Path) -> Any:
    """Read and parse a JSON file."""
    return parse(_text(path), path)


def documents(path: Path) -> Iterator[tuple[str, Any]]:
    """Yield (location, value) for a JSON file's one value, or each line of a JSON Lines file."""
    text = _text(path)
    start = [line for _, line in islice(json_lines(text), 2)]
    if len(start) < 2 or not _is_json(start[0]):
        yield str(path), parse(text, path)
        return
    for number, line in json_lines(text):
        place = f"{path}, line {number}"
        yield place, parse(line, place)


def _is_json(text: str) -> bool:
    try:
        from_json(_mended(text))
    except ValueError:
        return False
    return True


def _text(path: Path) -> str:
    if path.stat().st_size > MAX_JSON_BYTES:
        raise InputError(
            f"{path}: larger than the limit of {MAX_JSON_BYTES // 10**6} MB. Split it."
        )
    text = decode(path.read_bytes())
    if text is None:
        raise InputError(f"{path}: not a text file. Copy or export it again.")
    return text


def _mended(text: str) -> str:
    """Replace lone surrogates, which JavaScript writes where it cuts a string in an emoji.

    The parser would refuse them.
    """
    if not _SURROGATE.search(text):
        return text
    return _ESCAPES.sub(lambda found: "\ufffd" if found["lone"] else found[0], text)
