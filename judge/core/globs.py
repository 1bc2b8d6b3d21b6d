"""File patterns, written as in .gitignore."""

from collections.abc import Callable
from functools import lru_cache

from pathspec import GitIgnoreSpec


@lru_cache(maxsize=1024)
def matcher(patterns: tuple[str, ...]) -> Callable[[str], bool]:
    """Raises ValueError for a pattern that is not valid."""
    return GitIgnoreSpec.from_lines(pattern.removeprefix("./") for pattern in patterns).match_file
