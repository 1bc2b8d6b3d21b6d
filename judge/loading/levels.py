"""A criterion's `levels`, in the shapes that people write them."""

from typing import Any

from judge.core.syntax import plain_keys
from judge.core.text import Notify
from judge.loading.keys import Keys, cut_in, cut_short, is_text

_WORDS = ("name", "label", "title", "description", "text")
_AMOUNTS = ("credit", "points", "score", "value", "weight")


def read_levels(value: Any, weight: float, notify: Notify) -> list[dict[str, Any]]:
    """Each with a `description` and a `credit` from 0 to 1."""
    if isinstance(value, dict):
        value = [_from_pair(key, item) for key, item in value.items()]
    if not isinstance(value, list) or len(value) < 2:
        raise ValueError("`levels` is a list of two or more, each with a description and a credit")
    if all(map(is_text, value)):
        value = [{"text": text, "credit": n / (len(value) - 1)} for n, text in enumerate(value)]
    if not all(isinstance(level, dict) for level in value):
        raise ValueError("give each of the `levels` a description and a credit")
    levels = [plain_keys(level) for level in value]
    key = next((key for key in _AMOUNTS if all(key in level for level in levels)), None)
    amounts = [_number(level.get(key or "")) for level in levels]
    if None in amounts:
        raise ValueError("give each of the `levels` a `credit` from 0 to 1")
    numbers = [amount or 0.0 for amount in amounts]
    top = max(numbers, key=abs)
    if key == "credit" or (0 <= top <= 1 and key != "points"):
        scale = 1.0
    elif top and (top == weight or (min(numbers) == 0 and weight == 1)):
        scale = top
    else:
        raise ValueError(
            f"the `levels` go up to {top:g}, and the criterion weighs {weight:g}, so what each "
            "earns is unclear. Give each a `credit` from 0 to 1"
        )
    for level in levels:
        cuts = [cut_short(text) for word in _WORDS for text in cut_in(level.get(word))]
        for remark in (*cuts, *Keys(level).unread("a level's {}", (*_WORDS, key or ""))):
            notify(remark)
    return [
        {"description": _description(level), "credit": number / scale}
        for level, number in zip(levels, numbers, strict=True)
    ]


def _from_pair(key: Any, item: Any) -> Any:
    """`0.5: Half right`, `Half right: 0.5`, or `good: {credit: 1, description: ...}`."""
    if isinstance(item, dict):
        return {"name": key, **item}
    if _number(key) is not None:
        return {"score": key, "description": item}
    return {"score": item, "description": key}


def _description(level: dict[str, Any]) -> str:
    words = (str(level[key]) for key in _WORDS if level.get(key) not in (None, ""))
    return ": ".join(words).replace("\u00a0", " ")


def _number(value: Any) -> float | None:
    try:
        return None if isinstance(value, bool) else float(value)
    except (TypeError, ValueError, OverflowError):
        return None
