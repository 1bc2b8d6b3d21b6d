"""JSON, YAML and spreadsheet CSV, parsed with limits and with errors that say where."""

import csv
import io
import json
import re
from collections.abc import Callable, Hashable, Iterable
from functools import lru_cache
from typing import Any

import yaml
from pydantic import ValidationError

from judge.core.text import well_formed

MAX_DEPTH = 50
MAX_NODES = 100_000


def parse_json(text: str) -> Any:
    try:
        return _cleaned(json.loads(_as_typed(text), object_pairs_hook=unique_keys))
    except json.JSONDecodeError as error:
        raise ValueError(
            f"not valid JSON at line {error.lineno}, column {error.colno}: {error.msg}. "
            "Check the commas, quotes and brackets there"
        ) from None
    except RecursionError:
        raise _too_deep() from None


def parse_yaml(text: str) -> Any:
    text = _as_typed(text)
    try:
        _refuse_blow_ups(text)
        return _cleaned(yaml.load(text, _StrictLoader))
    except yaml.MarkedYAMLError as error:
        line = f" at line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise ValueError(
            f"not valid YAML{line}: {error.problem}. "
            "Indent with spaces, and put quotes around text that holds a colon"
        ) from None
    except yaml.YAMLError as error:
        raise ValueError(f"not valid YAML: {str(error).splitlines()[0]}") from None


def parse_table(
    text: str, is_header: Callable[[list[str]], bool]
) -> list[tuple[int, dict[str, str]]] | None:
    """The numbered rows under the first line that `is_header` accepts; None if there is none.

    Whatever the separator, and skipping titles, empty rows and repeats of the header.
    """
    for separator in ",;\t|":
        reader = csv.reader(
            io.StringIO(_as_typed(text)), delimiter=separator, skipinitialspace=True
        )
        header: list[str] = []
        rows = []
        try:
            for raw in reader:
                cells = [cell.strip() for cell in raw]
                keys = [plain_key(cell) for cell in cells]
                if not header:
                    if is_header(keys) and not re.search(r"[;\t|]", "".join(cells)):
                        header = keys
                        unique_keys((key, None) for key in keys if key)
                elif any(cells) and keys != header:
                    if any(cells[len(header) :]):
                        raise ValueError(
                            f"line {reader.line_num} has more cells than the header. "
                            f"Put quotes around text that holds a '{separator}'"
                        )
                    rows.append((reader.line_num, dict(zip(header, cells, strict=False))))
        except csv.Error as error:
            raise ValueError(f"not valid CSV at line {reader.line_num}: {error}") from None
        if header:
            return rows
    return None


@lru_cache(maxsize=4096, typed=True)
def plain_key(key: Hashable) -> str:
    """`Max Score`, `max-score`, `maxScore` and `MAX_SCORE` are all `max_score`."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", str(key).strip())
    return re.sub(r"[\s_-]+", "_", words).lower()


def plain_keys(mapping: dict[Any, Any]) -> dict[str, Any]:
    return unique_keys((plain_key(key), value) for key, value in mapping.items())


def describe(error: ValidationError) -> list[str]:
    """pydantic's findings as `field: what is wrong`."""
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


def _as_typed(text: str) -> str:
    """Text pasted from a web page has no-break spaces where its author meant spaces."""
    return text.replace("\u00a0", " ")


def unique_keys(pairs: Iterable[tuple[Any, Any]]) -> dict[Any, Any]:
    mapping = {}
    for key, value in pairs:
        if key in mapping:
            raise ValueError(f"the key {key!r} appears twice. Keep one")
        mapping[key] = value
    return mapping


def _cleaned(value: Any, depth: int = 0) -> Any:
    if depth > MAX_DEPTH:
        raise _too_deep()
    if isinstance(value, dict):
        return {key: _cleaned(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list):
        return [_cleaned(item, depth + 1) for item in value]
    return well_formed(value) if isinstance(value, str) else value


def _too_deep() -> ValueError:
    return ValueError(f"nested more than {MAX_DEPTH} levels deep, which is the limit. Flatten it")


def _refuse_blow_ups(text: str) -> None:
    """Measure the document as its aliases would expand it, without building it."""
    size = 0
    anchored: dict[str | None, int] = {}
    open_collections: list[tuple[str | None, int]] = []
    for event in yaml.parse(text, _StrictLoader):
        if isinstance(event, yaml.AliasEvent):
            size += anchored.get(event.anchor, 0)
        elif isinstance(event, yaml.ScalarEvent):
            anchored[event.anchor] = 1 + len(event.value) // 100
            size += anchored[event.anchor]
        elif isinstance(event, yaml.CollectionStartEvent):
            open_collections.append((event.anchor, size))
            size += 1
            if len(open_collections) > MAX_DEPTH:
                raise _too_deep()
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start = open_collections.pop()
            anchored[anchor] = size - start
        if size > MAX_NODES:
            raise ValueError(
                f"with its aliases expanded it passes the limit of {MAX_NODES:,} values. "
                "Use fewer aliases"
            )


class _StrictLoader(yaml.SafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        unique_keys((key.value, None) for key, _ in node.value if isinstance(key, yaml.ScalarNode))
        return super().construct_mapping(node, deep)
