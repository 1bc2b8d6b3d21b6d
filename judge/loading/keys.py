"""A rubric's keys. Each is taken by the reader, known to be bookkeeping, or named to the user."""

import difflib
import re
from collections.abc import Collection, Iterator
from typing import Any

from judge.core.syntax import Unquoted, plain_key, plain_keys

# In each group, the first key present wins.
LIST = (
    *("checklist", "criteria", "dimensions", "assertions", "expectations", "items", "rubric"),
    "rubrics",
)
NAME = ("name", "id", "title")
DESCRIPTION = ("description", "requirement", "expectation", "assertion")
EITHER = ("criterion", "criteria", "item", "text", "question")
DETAILS = ("details", "detail")
EXPECTED = ("expected", "expected_answer", "expected_value", "expected_result")
WEIGHT = ("max_score", "weight", "max_points", "maxscore", "points", "score", "marks", "pts")
TOTAL = ("total", "total_points", "total_score", "max_score", "max_points")
GRADE = (
    *("passed", "pass", "met", "criteria_met", "verdict", "score", "grade", "result"),
    *("evidence", "reason", "reasoning", "explanation"),
)
"""Where other tools keep an earlier grade, beside its criterion."""

_BOOKKEEPING = re.compile(
    r"(\w+_)?(id|uuid|version)|(created|updated|modified)(_at|_by|_on)?|authors?|date|license"
    r"|metadata|meta|type|kind|index|number|no\.?|nr\.?|#|\$schema|\$id|\$comment|_\w*"
)
_SPELLED_RIGHT = (*NAME, *DESCRIPTION, *WEIGHT, "category", "files", "check", "levels", "context")
_OFF = ("false", "no", "n", "off", "0", "0.0", "none", "-")


class Keys:
    """A mapping that knows which of its keys have been read. With `only`, no others can be."""

    def __init__(self, mapping: dict[Any, Any], only: Collection[str] | None = None) -> None:
        self.left, self._only = plain_keys(mapping), only
        self.cut: list[Unquoted] = []
        """Text that was taken, and that a YAML comment may have cut short."""

    def find(self, *names: str) -> str | None:
        """The first of these that is there and has a value."""
        for name in names:
            if self.left.get(name) not in (None, "") and (self._only is None or name in self._only):
                return name
        return None

    def take(self, *names: str) -> Any:
        name = self.find(*names)
        value = self.left.pop(name) if name else None
        self.cut += [text for text in cut_in(value) if text.is_text]
        return value

    def misspelt_weight(self) -> str | None:
        """A number under a key that is nearly a weight's. To pass over it would weigh all alike."""
        for key, value in self.left.items():
            is_number = re.fullmatch(r"[+-]?[\d.]+", str(value)) and key not in WEIGHT
            if is_number and difflib.get_close_matches(key[:60], WEIGHT, n=1, cutoff=0.8):
                return key
        return None

    def unread(self, where: str, quiet: Collection[str] = ()) -> Iterator[str]:
        """`where` says whose keys they are, with a `{}` for the key."""
        for text in self.cut:
            yield cut_short(text)
        for key, value in self.left.items():
            if isinstance(value, Unquoted) and value.cut and not value:
                yield cut_short(value)
            if key in quiet or _BOOKKEEPING.fullmatch(key) or value in ("", [], {}):
                continue
            if key in _SPELLED_RIGHT and value is None:
                continue
            near = difflib.get_close_matches(key[:60], _SPELLED_RIGHT, n=1, cutoff=0.8)
            hint = f"; did you mean `{near[0]}`?" if near and key not in _SPELLED_RIGHT else ""
            yield where.format(f"`{key[:60]}`") + " is not read" + hint


def cut_in(value: Any) -> list[Unquoted]:
    values = value if isinstance(value, list) else [value]
    return [text for text in values if isinstance(text, Unquoted) and text.cut]


def cut_short(text: Unquoted) -> str:
    return f"YAML takes {text.cut!r:.40} for a comment; if it is text, put the whole in quotes"


def is_off(value: Any) -> bool:
    """False, empty or 0, in data or as typed."""
    return not value or (isinstance(value, str) and value.strip().lower() in _OFF)


def is_text(value: Any) -> bool:
    """Words, as opposed to a number or a truth value that is kept as it was typed."""
    return value.is_text if isinstance(value, Unquoted) else isinstance(value, str)


def without_prefix(item: dict[Any, Any]) -> dict[str, Any]:
    """`criterion_weight` is `weight`, where that is not there too."""
    keys = plain_keys(item)
    for key in list(keys):
        short = plain_key(key.removeprefix("criterion_"))
        if short in (*NAME, *DESCRIPTION, *EITHER, *WEIGHT, "category") and short not in keys:
            keys[short] = keys.pop(key)
    return keys
