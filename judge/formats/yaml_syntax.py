"""Parse YAML, with limits on size and nesting, and errors that give the line number.

PyYAML is slow to import, so import this module only when there is YAML to read.
"""

import re
from typing import Any

import yaml

from judge.formats.decoding import NO_BREAK_SPACE, with_plain_spaces
from judge.formats.json_syntax import MAX_DEPTH, Unquoted, cleaned, too_deep, unique_keys

MAX_NODES = 100_000

_PLAIN_TAGS = {
    f"tag:yaml.org,2002:{kind}"
    for kind in ("str", "int", "float", "bool", "timestamp", "null", "value")
}
_NO_BREAK_AS_SYNTAX = re.compile(rf"""(?m)^[ -]*+(["']?[\w-]++( \w++)?["']?:)?{NO_BREAK_SPACE}""")
_COMMENT_OR_TEXT = re.compile(r"[ \t]+(#[^\s#][^\n\0]*)")


def parse_yaml(text: str, *, as_typed: bool = False) -> Any:
    """Parse YAML that a person wrote. Raises a ValueError that says what to fix.

    With `as_typed`, numbers, dates and truth values come as `Unquoted`.
    """
    if not as_typed or _NO_BREAK_AS_SYNTAX.search(text):
        text = with_plain_spaces(text)
    try:
        _refuse_blow_ups(text)
        return cleaned(yaml.load(text, _AsTypedLoader if as_typed else _StrictLoader))
    except yaml.MarkedYAMLError as error:
        line = f" at line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise ValueError(
            f"not valid YAML{line}: {error.problem}. "
            "Indent with spaces, and put quotes around text that holds a colon"
        ) from None
    except yaml.YAMLError as error:
        raise ValueError(f"not valid YAML: {str(error).splitlines()[0]}") from None
    except OverflowError:
        raise ValueError("not valid YAML: `\\U` starts no character. Use single quotes") from None
    except (LookupError, AttributeError):  # how PyYAML fails on `!!bool 2.5`
        raise ValueError("not valid YAML: a value does not fit its `!!` tag. Remove it") from None


def _refuse_blow_ups(text: str) -> None:
    """Raise ValueError if the YAML nests too deeply or its aliases would expand it too much.

    The document is measured without being built.
    """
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
                raise too_deep()
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start = open_collections.pop()
            anchored[anchor] = size - start
        if size > MAX_NODES:
            raise ValueError(
                f"with its aliases expanded it passes the limit of {MAX_NODES:,} values. "
                "Use fewer aliases"
            )


class _StrictLoader(yaml.SafeLoader):
    """Refuses a key that appears twice, where PyYAML would silently keep the last."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        pairs = node.value if isinstance(node, yaml.MappingNode) else ()  # as under a wrong `!!map`
        unique_keys((key.value, None) for key, _ in pairs if isinstance(key, yaml.ScalarNode))
        return super().construct_mapping(node, deep)


class _AsTypedLoader(_StrictLoader):
    """Keeps each unquoted value as it was typed."""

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
