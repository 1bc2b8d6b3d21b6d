"""Search with a rubric's regular expressions, under a time limit.

They run on the `regex` package because, unlike `re`, it supports timeouts.
"""

import re
import time
import unicodedata
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from judge.grading.checks.chosen_files import Hit, Passage, SlowPatternError

if TYPE_CHECKING:
    import regex

TIME_LIMIT_SECONDS = 2.0


def valid_pattern(pattern: str) -> str:
    """Return the pattern. Raise a ValueError if it is not a regular expression."""
    import regex

    try:
        regex.compile(pattern)
    except (regex.error, RecursionError) as error:
        raise ValueError(f"{pattern!r} is not a regular expression: {error}") from None
    return pattern


def literal_pattern(text: str) -> str:
    """Return a regex that matches `text` literally, with composed or decomposed accents."""
    forms = {text, *(unicodedata.normalize(form, text) for form in ("NFC", "NFD"))}
    return f"(?:{'|'.join(map(re.escape, sorted(forms)))})"


def find_all(pattern: str, passages: Iterable[Passage], ignore_case: bool) -> Iterator[Hit]:
    """Yield every match that overlaps no masked secret. All the passages share one time limit."""
    compiled = _compile(pattern, ignore_case)
    deadline = time.process_time() + TIME_LIMIT_SECONDS
    try:
        for passage in passages:
            seconds_left = max(0.001, deadline - time.process_time())
            for match in compiled.finditer(passage.text, timeout=seconds_left):
                if not passage.is_masked(*match.span()):
                    yield Hit(passage, *match.span())
    except TimeoutError:
        raise _too_slow() from None


def search(pattern: str, text: str, ignore_case: bool) -> "regex.Match[str] | None":
    """Return the first match in the text, or None."""
    try:
        return _compile(pattern, ignore_case).search(text, timeout=TIME_LIMIT_SECONDS)
    except TimeoutError:
        raise _too_slow() from None


def _compile(pattern: str, ignore_case: bool) -> "regex.Pattern[str]":
    import regex

    return regex.compile(pattern, regex.MULTILINE | (regex.IGNORECASE if ignore_case else 0))


def _too_slow() -> SlowPatternError:
    return SlowPatternError(f"The check's pattern ran past {TIME_LIMIT_SECONDS:g} s. Simplify it.")
