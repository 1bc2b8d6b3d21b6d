"""File patterns, written as in .gitignore."""

import re
from collections.abc import Callable
from functools import lru_cache


@lru_cache(maxsize=1024)
def matcher(patterns: tuple[str, ...]) -> Callable[[str], bool]:
    """Raises ValueError for a pattern that is not valid."""
    from pathspec import GitIgnoreSpec

    try:
        return GitIgnoreSpec.from_lines(line.removeprefix("./") for line in patterns).match_file
    except re.error as error:
        raise ValueError(f"a pattern has a {error.msg}. Correct what is in its brackets") from None


def matches_any(patterns: tuple[str, ...], *paths: str) -> bool:
    return bool(patterns) and any(map(matcher(patterns), dict.fromkeys(paths)))


def is_plain_path(pattern: str) -> bool:
    """It names one file."""
    return not re.search(r"[*?\[]|^!|/$", pattern)
