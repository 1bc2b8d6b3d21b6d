"""Tell earlier grades, which no judge may see, from work that is only named like them."""

import re
from collections.abc import Callable

RESULT_FILES = {"verdicts.jsonl", "summary.json"}

_GRADING_NAME = re.compile(r"(?i)(.*[-_. ])?grading\.json")
_GRADING_KEY = re.compile(r'"(passed|pass_rate|expectations|assertions|assertion_results)"\s*:')
_RESULTS_KEYS = ('"agent"', '"scenario"', '"criterion"')


def is_named_as_grading(name: str) -> bool:
    return bool(_GRADING_NAME.fullmatch(name))


def holds_grades(text: str) -> bool:
    """As a skill-creator's grading.json does, and a color-grading.json does not."""
    return bool(_GRADING_KEY.search(text))


def are_results(start_of: Callable[[str], str]) -> bool:
    """Whether a folder's RESULT_FILES are ours, given a way to get the start of each."""
    verdicts, summary = start_of("verdicts.jsonl"), start_of("summary.json")
    return all(key in verdicts for key in _RESULTS_KEYS) or (
        '"judge"' in summary and '"agents"' in summary
    )
