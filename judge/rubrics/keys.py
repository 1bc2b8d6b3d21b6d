"""List the keys that a rubric may have, and keep track of which were read.

`signs` searches the unread keys for marks that a criterion is a fault, and `other_text` searches
them for text to show to the judge. Any other key is known bookkeeping, or is reported to the user.
"""

import difflib
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from judge.formats.json_syntax import (
    MAX_DEPTH,
    Unquoted,
    parse_json,
    plain_key,
    plain_keys,
    too_deep,
)

# In each group, the first key present wins.
LIST = (
    *("checklist", "criteria", "dimensions", "assertions", "expectations", "items", "rubric"),
    "rubrics",
)
NAME = ("name", "id", "title")
DESCRIPTION = ("description", "requirement", "expectation", "assertion")
CHILDREN = ("children", "sub_tasks")
EITHER = ("criterion", "criteria", "item", "text", "question")
"""These keys stand for whichever of the name and the description is missing."""
DETAILS = ("details", "detail")
EXPECTED = ("expected", "expected_answer", "expected_value", "expected_result")
WEIGHT = ("max_score", "weight", "max_points", "maxscore", "points", "score", "marks", "pts")
CONDITIONS = ("rests_on", "needs", "applies_if")
TOTAL = ("total", "total_points", "total_score", "max_score", "max_points")
GRADE = (
    *("passed", "pass", "met", "criteria_met", "verdict", "score", "grade", "result"),
    *("evidence", "reason", "reasoning", "explanation"),
)
"""The keys under which other tools keep an earlier grade beside its criterion."""
SET_ASIDE = "_earlier_grade"
"""The key under which an earlier grade is put when a criterion comes from a tool's results."""
FREE_FORM = {"metadata", "meta", "annotations"}
"""The bookkeeping keys whose values can have any structure."""

BOOKKEEPING = re.compile(
    r"(\w+_)?(id|uuid|version)|(created|updated|modified)(_at|_by|_on)?|authors?|date|license"
    r"|metadata|meta|annotations|type|kind|index|number|no\.?|nr\.?|#|\$schema|\$id|\$comment|_\w*"
)
_ANSWER = re.compile(
    r"(expected|correct|right|reference|gold|ideal|target)_(answer|output|value|result|response)s?"
    r"|answer(s|_key)?"
)
# A yes or no under one of these may be a person's label for an earlier output.
_ANSWER_OR_LABEL = ("expected", "solution", "ground_truth", "gold", "ideal", "reference", "target")
_SPELLED_RIGHT = (
    *(*NAME, *DESCRIPTION, *WEIGHT, *CONDITIONS),
    *("category", "files", "check", "levels", "context", "required", "negate", "children"),
)
_WORD, _CAMEL_CASE = re.compile(r"[^\W_]+"), re.compile(r"(?<=[a-z])(?=[A-Z])")
_SHORT_NOT = re.compile(r"n['\u2019]t\b")
_OFF = ("false", "no", "n", "off", "0", "0.0", "none", "-")


class Leaf(NamedTuple):
    """One value of a rubric that is neither a list nor a mapping, with the keys that lead to it."""

    path: tuple[str, ...]
    value: Any
    is_listed: bool = False
    """Whether the value is inside a list, at any depth."""

    @property
    def is_set_aside(self) -> bool:
        """Whether the value's source classed it as part of an earlier grade."""
        return self.path[0] == SET_ASIDE

    @property
    def is_grade(self) -> bool:
        """Whether its key is one under which tools keep a grade."""
        return self.is_set_aside or self.path[-1] in GRADE

    @property
    def is_answer(self) -> bool:
        """Whether its key says that it is the right answer."""
        if self.path[-1] in _ANSWER_OR_LABEL:
            return not is_on(self.value) and not is_off(self.value)
        return bool(_ANSWER.fullmatch(self.path[-1]))

    @property
    def key(self) -> str:
        """The value's dotted key path as the user wrote it, such as `annotations.type`."""
        return ".".join(name[:60] for name in self.path if name != SET_ASIDE)

    def __str__(self) -> str:
        return f"{self.key}: {self.value!s:.40}"


def leaves_of(mapping: Mapping[str, Any]) -> Iterator[Leaf]:
    """Yield every non-empty scalar value in a mapping, at any depth."""
    for key, value in mapping.items():
        yield from _leaves(value, (key,), is_listed=False, depth=0)


def unpacked(value: Any) -> Any:
    """Parse a string that holds a JSON list or object. Return any other value unchanged."""
    if isinstance(value, str) and value[:1] in ("{", "["):
        with suppress(ValueError):
            return parse_json(value)
    return value


def _leaves(value: Any, path: tuple[str, ...], *, is_listed: bool, depth: int) -> Iterator[Leaf]:
    if depth > MAX_DEPTH:
        raise too_deep()
    if path[0] in FREE_FORM:
        value = unpacked(value)
    if isinstance(value, str):
        if value:
            yield Leaf(path, value, is_listed)
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from _leaves(item, (*path, plain_key(key)), is_listed=is_listed, depth=depth + 1)
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _leaves(item, path, is_listed=True, depth=depth + 1)
    elif value is not None:
        yield Leaf(path, value if isinstance(value, int | float) else str(value), is_listed)


class Keys:
    """A mapping that knows which of its keys have been read. `only` limits what can be read."""

    def __init__(self, mapping: dict[Any, Any], only: Collection[str] | None = None) -> None:
        self.left, self._only = plain_keys(mapping), only
        self.cut: list[Unquoted] = []
        """The texts that were read and that a YAML comment may have truncated."""
        self.written = dict(self.left)
        """Every key, whether it has been read or not."""
        self.shown: list[Leaf] = []
        """The values under unknown keys that were added to the text that the judge sees."""

    def find(self, *names: str) -> str | None:
        """Return the first of these keys that is there and has a value."""
        for name in filter(self.left.__contains__, names):
            if self.left[name] not in (None, "") and (self._only is None or name in self._only):
                return name
        return None

    def take(self, *names: str) -> Any:
        """Return the value of the key that `find` gives, and mark that key as read."""
        if not (name := self.find(*names)):
            return None
        value = self.left.pop(name)
        self.cut += [text for text in cut_in(value) if text.is_text]
        return value

    def misspelt_weight(self) -> str | None:
        """Return a key that holds a number and looks like a misspelt or misplaced weight.

        Ignoring such a key would give every criterion the same weight.
        """
        for leaf in leaves_of(self.left):
            key = leaf.path[-1]
            if leaf.is_grade or leaf.path[0] in ("levels", "check", *WEIGHT):
                continue
            is_number = re.fullmatch(r"[+-]?[\d.]+", str(leaf.value))
            if is_number and difflib.get_close_matches(key[:60], WEIGHT, n=1, cutoff=0.8):
                return leaf.key
        return None

    def unread(self, where: str, quiet: Collection[str] = ()) -> Iterator[str]:
        """Yield a message for each unknown key not in `quiet`, and for text that may be truncated.

        `where` is a template that says whose key it is, such as "a level's {}".
        """
        for text in self.cut:
            yield cut_short(text)
        for leaf in self.shown:
            yield from map(cut_short, cut_in(leaf.value))
        shown = {leaf.path[0] for leaf in self.shown}
        for key in sorted(shown):
            yield where.format(f"`{key[:60]}`") + " is shown to the judge as text" + _hint(key)
        for key, value in self.left.items():
            if isinstance(value, Unquoted) and value.cut and not value:
                yield cut_short(value)
            if key in quiet or key in shown or BOOKKEEPING.fullmatch(key) or value in ("", [], {}):
                continue
            if key in _SPELLED_RIGHT and value is None:
                continue
            yield where.format(f"`{key[:60]}`") + " is not read" + _hint(key)


def _hint(key: str) -> str:
    near = difflib.get_close_matches(key[:60], _SPELLED_RIGHT, n=1, cutoff=0.8)
    return f"; did you mean `{near[0]}`?" if near and key not in _SPELLED_RIGHT else ""


def cut_in(value: Any) -> list[Unquoted]:
    """Return the texts in a value or list that a YAML comment may have truncated."""
    values = value if isinstance(value, list) else [value]
    return [text for text in values if isinstance(text, Unquoted) and text.cut]


def cut_short(text: Unquoted) -> str:
    """Return the warning for text that a YAML comment may have truncated."""
    return f"YAML takes {text.cut!r:.40} for a comment; if it is text, put the whole in quotes"


def is_off(value: Any) -> bool:
    """Tell whether a value means false: False, empty, 0, or text such as "no" or "off"."""
    return not value or (isinstance(value, str) and value.strip().lower() in _OFF)


def is_on(value: Any) -> bool:
    """Tell whether a value means true: True, 1, or text such as "yes" or "x"."""
    return str(value).strip().lower() in ("true", "yes", "y", "on", "x", "1", "1.0")


def words_in(text: str) -> list[str]:
    """Split a key or a label into its words, in lower case."""
    return _WORD.findall(_CAMEL_CASE.sub(" ", _SHORT_NOT.sub(" not", text)).lower())


def is_text(value: Any) -> bool:
    """Tell whether a value is real text, and not a number or boolean that was kept as a string."""
    return value.is_text if isinstance(value, Unquoted) else isinstance(value, str)


def without_prefix(item: dict[Any, Any]) -> dict[str, Any]:
    """Rename keys such as `criterion_weight` to `weight`, unless the item has both forms."""
    keys = plain_keys(item)
    for key in list(keys):
        short = plain_key(key.removeprefix("criterion_"))
        if short in (*NAME, *DESCRIPTION, *EITHER, *WEIGHT, "category") and short not in keys:
            keys[short] = keys.pop(key)
    return keys
