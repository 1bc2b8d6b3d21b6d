"""Tags and criteria in the free-form metadata of a sample, without any grades kept beside them."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from judge.core.syntax import MAX_DEPTH, plain_key
from judge.loading.keys import GRADE
from judge.loading.tools.attempt import Note

_MAX_TAG_CHARACTERS = 60
_RUBRIC_KEYS = ("rubric", "rubrics", "criteria", "checklist")
_SCORE_IS_A_GRADE = "A criterion's `score` is taken for an earlier grade, and not for its weight."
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


def rubric_in(metadata: Mapping[str, Any], notes: list[Note]) -> Any:
    """In any shape that a rubric's file may have; None if there is none."""
    key = next((key for key in _RUBRIC_KEYS if metadata.get(key)), None)
    if key is None:
        return None
    return _without_grades(metadata[key], notes)


def _without_grades(value: Any, notes: list[Note], depth: int = 0) -> Any:
    """The judge must not hear how a criterion was graded before."""
    if depth > MAX_DEPTH:
        return value  # the reader of rubrics refuses it
    if isinstance(value, list):
        return [_without_grades(item, notes, depth + 1) for item in value]
    if not isinstance(value, dict):
        return value
    if "score" in map(plain_key, value) and _SCORE_IS_A_GRADE not in notes:
        notes.append(_SCORE_IS_A_GRADE)
    return {
        key: item if key in ("levels", "check") else _without_grades(item, notes, depth + 1)
        for key, item in value.items()
        if plain_key(key) not in GRADE
    }


def as_rubric(criteria: Iterable[tuple[str, float]]) -> list[dict[str, Any]] | None:
    """A wording that appears twice counts once, with both weights."""
    weights: dict[str, float] = {}
    for wording, weight in criteria:
        weights[wording.strip()] = weights.get(wording.strip(), 0) + weight
    return [{"criterion": wording, "weight": weight} for wording, weight in weights.items()] or None
