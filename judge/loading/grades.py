"""Tell earlier grades, which no judge may see, from work that is only named like them."""

import json
import re
from collections.abc import Callable

RESULT_FILES = {"verdicts.jsonl", "summary.json"}

_GRADING_NAME = re.compile(r"(?i)(.*[-_. ])?grading\.json")
_SKILL_CREATORS_KEY = re.compile(r'"(passed|pass_rate|expectations|assertions\w*)"\s*:')
_ANY_GRADERS_KEY = re.compile(r'"(\w*score|verdict|grade|evidence)s?"\s*:')


def is_named_as_grading(name: str) -> bool:
    return bool(_GRADING_NAME.fullmatch(name))


def holds_grades(name: str, text: str) -> bool:
    """As an eval-1-grading.json does, and a color-grading.json does not."""
    if _SKILL_CREATORS_KEY.search(text):
        return True
    return name == "grading.json" and bool(_ANY_GRADERS_KEY.search(text) or not _is_json(text))


def are_results(text_of: Callable[[str], str]) -> bool:
    """Whether a folder's RESULT_FILES are ours. A damaged summary may be."""
    summary = text_of("summary.json")
    return ('"judge"' in summary and '"agents"' in summary) or not _is_json(summary)


def _is_json(text: str) -> bool:
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return False
    return True
