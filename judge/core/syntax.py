"""JSON and YAML, parsed with limits and with errors that say where."""

import json
import re
from collections.abc import Hashable, Iterable
from functools import lru_cache
from typing import Any

import yaml
from pydantic import ValidationError

from judge.core.text import well_formed

MAX_DEPTH = 50
MAX_NODES = 100_000

_PLAIN_TAGS = {
    f"tag:yaml.org,2002:{kind}"
    for kind in ("str", "int", "float", "bool", "timestamp", "null", "value")
}
_OPENING_FENCE = re.compile(r"(\s*+)```\w* *(?=\n)")
_JSON_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"?')
_NO_BREAK_AS_SYNTAX = re.compile(r"""(?m)^[ -]*+(\xa0|["']?[\w-]++( \w++)?["']?:\xa0)""")
_COMMENT_OR_TEXT = re.compile(r"[ \t]+(#[^\s#][^\n\0]*)")


class Unquoted(str):
    """A value that had no quotes, as it was typed: `3.10` is not 3.1, nor `no` False."""

    is_text = False
    cut = ""
    """What followed as a YAML comment, where it looks like more of the text, as ` #42` does."""


def parse_json(text: str, *, as_typed: bool = False) -> Any:
    """With `as_typed`, fractions come as `Unquoted`, and no-break spaces in text stay."""
    if not as_typed or ("\u00a0" in text and "\u00a0" in _JSON_STRING.sub("", text)):
        text = _with_plain_spaces(text)
    try:
        fraction = Unquoted if as_typed else None
        return _cleaned(json.loads(text, object_pairs_hook=unique_keys, parse_float=fraction))
    except json.JSONDecodeError as error:
        raise ValueError(
            f"not valid JSON at line {error.lineno}, column {error.colno}: {error.msg}. "
            "Check the commas, quotes and brackets there"
        ) from None
    except RecursionError:
        raise _too_deep() from None


def parse_yaml(text: str, *, as_typed: bool = False) -> Any:
    """With `as_typed`, numbers, dates and truth values come as `Unquoted`."""
    if not as_typed or _NO_BREAK_AS_SYNTAX.search(text):
        text = _with_plain_spaces(text)
    try:
        _refuse_blow_ups(text)
        return _cleaned(yaml.load(text, _AsTypedLoader if as_typed else _StrictLoader))
    except yaml.MarkedYAMLError as error:
        line = f" at line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise ValueError(
            f"not valid YAML{line}: {error.problem}. "
            "Indent with spaces, and put quotes around text that holds a colon"
        ) from None
    except yaml.YAMLError as error:
        raise ValueError(f"not valid YAML: {str(error).splitlines()[0]}") from None
    except (LookupError, AttributeError):  # how PyYAML fails on `!!bool 2.5`
        raise ValueError("not valid YAML: a value does not fit its `!!` tag. Remove it") from None


def without_fence(text: str) -> str:
    """For text copied from a chat or a README with its code fence. Lines keep their numbers."""
    opening = _OPENING_FENCE.match(text)
    if opening is None or not text.rstrip().endswith("\n```"):
        return text
    return opening[1] + text.rstrip()[opening.end() : -3]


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


def _with_plain_spaces(text: str) -> str:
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
        return {_cleaned(key): _cleaned(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list):
        return [_cleaned(item, depth + 1) for item in value]
    return well_formed(value) if type(value) is str else value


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


class _AsTypedLoader(_StrictLoader):
    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        if not isinstance(node, yaml.ScalarNode) or node.style or node.tag not in _PLAIN_TAGS:
            return super().construct_object(node, deep)
        end = node.end_mark
        comment = _COMMENT_OR_TEXT.match(end.buffer or "", end.pointer)
        if node.tag.endswith(":null") and not (comment and not node.value):
            return None
        value = Unquoted(node.value)
        value.is_text, value.cut = node.tag.endswith(":str"), comment[1] if comment else ""
        return value
