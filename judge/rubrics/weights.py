"""Read weights in the ways that people write them, such as `5 pts`, `2,5` or `+3`."""

import re
from collections.abc import Iterable
from typing import Any

from judge.rubrics.keys import is_text

_UNIT = re.compile(r"(?i)(points?|pts?\.?|marks?|%)$")
_NUMBER = re.compile(r"[+-]?(\d+([.,]\d*)?|[.,]\d+)([eE][+-]?\d\d?)?")
_MAY_BE_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
# A thousands separator is unambiguous if it is a space, or if a decimal mark follows.
_GROUPED = re.compile(r"[+-]?\d{1,3}([,._\s])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]\d+|(?<=[_\s]\d{3}))")
_FULL_WIDTH = {code + 0xFEE0: code for code in range(ord("!"), ord("~"))}
_AMOUNT = r"\d{1,6}(?:[.,]\d{1,6})?"
_POINTS = r" ?(?:points?|pts?|marks?)\b"
_MARKED = rf"[+\u2212-]{_AMOUNT}(?:{_POINTS})?|{_AMOUNT}{_POINTS}"
_LABELLED = rf"(?:weight|points|score)[:= ] ?([+\u2212-]?{_AMOUNT})"
_LEADING = re.compile(
    rf"(?i)(?:[\[(]({_MARKED})[\])]|\[({_AMOUNT})\]|({_MARKED}))(?: ?[:|,]| -)?\s+"
)
_TRAILING = re.compile(
    rf"(?i)(?:[\[(](?:({_MARKED})|{_LABELLED})[\])]|\[({_AMOUNT})\]|(?:[:|\t]| -) ?({_MARKED}))\.?$"
)


def split_weight(sentence: str) -> tuple[str, str] | None:
    """Split `+5 Names Paris` or `Names Paris (5 points)` into its words and its weight."""
    found = _LEADING.match(sentence) or _TRAILING.search(sentence, max(0, len(sentence) - 40))
    if found is None:
        return None
    words = sentence[: found.start()] + sentence[found.end() :]
    return words.strip(), "".join(found.groups(""))


def read_weight(value: Any) -> float:
    """Return a weight as a number. Raise a ValueError if it is not one, or is ambiguous."""
    if isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < 1e300:
        return float(value)
    text = _digits(value)
    if _MAY_BE_THOUSANDS.fullmatch(text) and "," in text:
        raise ValueError(f"the weight {value!r} is ambiguous. Write it without the comma")
    if not _NUMBER.fullmatch(text):
        raise ValueError(f"the weight {value!r:.40} is not a number. Give one such as 10 or -2.5")
    return float(text.replace(",", "."))


def weight_or_none(value: Any) -> float | None:
    """Return a weight as a number, or None if it can't be read as one."""
    try:
        return read_weight(value)
    except ValueError:
        return None


def refuse_unclear_points(weights: Iterable[Any]) -> None:
    """Raise a ValueError for a weight like `1.200`, which is 1200 in much of the world.

    It is accepted if another weight shows that the point is a decimal mark.
    """
    texts = {_digits(value): value for value in weights if value is not None}
    unclear = [
        text
        for text, value in texts.items()
        if is_text(value) and "%" not in value and _MAY_BE_THOUSANDS.fullmatch(text)
    ]
    clear = texts.keys() - unclear
    # If every weight is ambiguous in this way, either reading gives the same scores.
    if unclear and clear and "." in unclear[0] and not any("." in text for text in clear):
        raise ValueError(
            f"the weight {unclear[0]!r} is ambiguous. Write {unclear[0].replace('.', '')}, or "
            f"if it is a fraction, {unclear[0]}0"
        )


def _digits(value: Any) -> str:
    """Return a weight's text without its unit and its thousands separators."""
    text = str(value).translate(_FULL_WIDTH)
    text = _UNIT.sub("", text.strip()).strip().replace("\u2212", "-")
    grouped = _GROUPED.fullmatch(text)
    return text.replace(grouped[1], "") if grouped else text
