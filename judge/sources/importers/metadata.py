"""Take tags, criteria and names from the free-form metadata and settings that tools store."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from judge.core.notices import Notify, guessed
from judge.core.text import digest
from judge.formats.json_syntax import MAX_DEPTH, plain_key
from judge.rubrics.keys import LIST
from judge.rubrics.other_text import with_grade_set_aside

_MAX_TAG_CHARACTERS = 60
_RUBRIC_KEYS = ("rubric", "rubrics", "criteria", "checklist")
_SCORE_IS_A_GRADE = "A criterion's `score` is taken for an earlier grade, and not for its weight."
_GRADE_KEY = re.compile(
    r"(^|_)(scor(e|es|ed|ing)|grad(e|es|ed|er|ing)|rewards?|verdict|pass(ed)?|fail(ed)?|success"
    r"|(in)?correct(ness)?|resolved|results?|rating|judge?ment|accuracy)($|_)"
)

Settings = Mapping[str, Any]

_PLAIN_VALUE = re.compile(r"[\w.+/ -]{1,40}")
_SECRET_KEY = re.compile(r"(?i)key|secret|password|credential|auth|token(?!s)")


def tags_in(metadata: Mapping[str, Any]) -> dict[str, str]:
    """Return the short values in a sample's metadata as tags, leaving out any grades."""
    tags = {}
    for key, value in metadata.items():
        if key.startswith("_") or key in _RUBRIC_KEYS or _GRADE_KEY.search(plain_key(key)):
            continue
        if isinstance(value, str | int) and 0 < len(str(value)) <= _MAX_TAG_CHARACTERS:
            tags[key] = str(value)
    return tags


def rubric_in(metadata: Mapping[str, Any], notify: Notify) -> Any:
    """Return the criteria in a sample's metadata, with their earlier grades set aside, or None."""
    found: dict[str, Any] = {}
    for key in _RUBRIC_KEYS:
        if (value := metadata.get(key)) and value not in found.values():
            found[f"{key}_text" if isinstance(value, str) else key] = value
    # If there are several, a list is the checklist, and `to_rubric` shows or refuses the others.
    rubric = found if len(found) > 1 else next(iter(found.values()), None)
    return _with_grades_set_aside(rubric, notify)


def _with_grades_set_aside(value: Any, notify: Notify, depth: int = 0) -> Any:
    """Move each criterion's earlier grade under the `SET_ASIDE` key, which no judge sees."""
    if depth > MAX_DEPTH:
        return value  # `to_rubric` refuses such deep nesting
    if isinstance(value, list):
        return [_criterion(item, notify) for item in value]
    if not isinstance(value, dict):
        return value
    lists = [key for key in value if plain_key(key) in LIST]
    if not lists:  # its keys are the criteria's names
        return {name: _criterion(item, notify) for name, item in value.items()}
    inner = {key: _with_grades_set_aside(value[key], notify, depth + 1) for key in lists}
    return with_grade_set_aside(value | inner)


def _criterion(item: Any, notify: Notify) -> Any:
    if isinstance(item, dict) and "score" in map(plain_key, item):
        notify(guessed(_SCORE_IS_A_GRADE))
    return with_grade_set_aside(item)


def as_rubric(criteria: Iterable[tuple[str, float]]) -> list[dict[str, Any]] | None:
    """Turn (wording, weight) pairs into rubric data, summing the weights of repeated wordings."""
    weights: dict[str, float] = {}
    for wording, weight in criteria:
        weights[wording.strip()] = weights.get(wording.strip(), 0) + weight
    return [{"criterion": wording, "weight": weight} for wording, weight in weights.items()] or None


def canonical(value: Any) -> str:
    """Return a value as JSON with sorted keys, so that equal values give equal text."""
    return json.dumps(value, sort_keys=True, ensure_ascii=False)


def fingerprint(value: Any) -> str:
    """Return a short hash of a value."""
    return digest(canonical(value))[:8]


def shortened(text: str, most: int) -> str:
    """Return the text on one line, cut to at most `most` characters."""
    text = " ".join(text.split())
    return text if len(text) <= most else text[: most - 3] + "..."


def differing_keys(group: Sequence[Settings]) -> set[str]:
    """Return the keys whose values are not the same throughout the group."""
    keys = {key for settings in group for key in settings}
    return {key for key in keys if len({canonical(settings.get(key)) for settings in group}) > 1}


def with_settings(name: str, settings: Settings, keys: Iterable[str]) -> str:
    """Add settings to a name, as in `gpt-5 (effort=high)`. Long or secret values are hashed."""
    shown = []
    for key in sorted(keys):
        value = settings.get(key)
        if value is None or value in ([], {}):
            continue
        is_plain = _PLAIN_VALUE.fullmatch(str(value)) and not _SECRET_KEY.search(key)
        shown.append(f"{key}={value if is_plain else fingerprint(value)}")
    return f"{name} ({', '.join(shown)})" if shown else name
