"""Tags and criteria in the free-form metadata of a sample, without any grades kept beside them."""

import math
import re
from collections.abc import Iterable, Mapping
from typing import Any

from judge.core.syntax import plain_key
from judge.loading.tools.attempt import Note

_MAX_TAG_CHARACTERS = 60
_RUBRIC_KEYS = ("rubric", "rubrics", "criteria", "checklist")
_WORDING_KEYS = ("criterion", "description", "requirement", "text")
_WEIGHT_KEYS = ("weight", "points", "max_score")
_GRADE_KEY = re.compile(
    r"(^|_)(scor(e|es|ed|ing)|grad(e|es|ed|er|ing)|rewards?|verdict|pass(ed)?|fail(ed)?|success"
    r"|(in)?correct(ness)?|resolved|results?|rating|judge?ment|accuracy)($|_)"
)


def tags_in(metadata: Mapping[str, Any]) -> dict[str, str]:
    tags = {}
    for key, value in metadata.items():
        if key.startswith("_") or key in _RUBRIC_KEYS or _GRADE_KEY.search(plain_key(key)):
            continue
        if isinstance(value, str | int) and 0 < len(str(value)) <= _MAX_TAG_CHARACTERS:
            tags[key] = str(value)
    return tags


def rubric_in(metadata: Mapping[str, Any], notes: list[Note]) -> list[dict[str, Any]] | None:
    key = next((key for key in _RUBRIC_KEYS if metadata.get(key)), None)
    if key is None:
        return None
    items = metadata[key] if isinstance(metadata[key], list) else [metadata[key]]
    wordings = [item if isinstance(item, str) else _first(item, _WORDING_KEYS) for item in items]
    weights = [_first(item, _WEIGHT_KEYS) for item in items]
    if all(weight is None for weight in weights):
        weights = [1] * len(items)
    worded = all(isinstance(wording, str) and wording.strip() for wording in wordings)
    if not worded or not all(map(_is_weight, weights)):
        notes.append(f"`{key}` is not used: it is not a list of criteria, all weighted or none.")
        return None
    return as_rubric(zip(wordings, weights, strict=True))


def as_rubric(criteria: Iterable[tuple[str, float]]) -> list[dict[str, Any]] | None:
    """A wording that appears twice counts once, with both weights."""
    weights: dict[str, float] = {}
    for wording, weight in criteria:
        weights[wording.strip()] = weights.get(wording.strip(), 0) + weight
    return [{"criterion": wording, "weight": weight} for wording, weight in weights.items()] or None


def _first(item: Any, keys: tuple[str, ...]) -> Any:
    if not isinstance(item, dict):
        return None
    return next((item[key] for key in keys if item.get(key) is not None), None)


def _is_weight(value: Any) -> bool:
    return type(value) is int or (type(value) is float and math.isfinite(value))
