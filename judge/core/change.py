"""What an agent did to one file, and the lines of its diff."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import Literal, NamedTuple

How = Literal["added", "modified", "renamed", "deleted"]

ADDED, REMOVED, CONTEXT = "+", "-", " "

_MARK = re.compile(r"^[+-]")


@dataclass(frozen=True, kw_only=True)
class Change:
    """An added file's text is the file itself. Any other's is a diff."""

    how: How
    old_path: str | None = None
    """Where a renamed file was."""
    edited: bool = True
    """False for a file that only moved."""
    is_copy: bool = False
    """Added, but none of its lines is new, so none is shown."""
    deleted_text: str = ""
    """All of it, since the judge sees only its start."""
    whole_text: str | None = None
    """The file as the agent left it. None if it is deleted, or if a patch holds only a part."""

    @property
    def has_new_content(self) -> bool:
        return self.edited and self.how != "deleted"

    def __str__(self) -> str:
        return f"renamed from {self.old_path}" if self.how == "renamed" else self.how


class Stretch(NamedTuple):
    """Lines that follow one another in a file, without their marks."""

    text: str
    line: int
    """Where it starts in the diff, from 1."""


def without_marks(diff: str, skipped: str = "") -> str:
    """As long as `diff`, with spaces for the marks and for the lines marked `skipped`."""
    lines = diff.split("\n")
    return "\n".join(
        " " * len(line) if line[:1] == skipped else _MARK.sub(" ", line) for line in lines
    )


def stretches(diff: str, marks: str) -> Iterator[Stretch]:
    """The lines with one of these marks. A heading, or context that is not wanted, parts them."""
    passed_over = {ADDED, REMOVED} - set(marks) if CONTEXT in marks else set()
    lines = [(n, x) for n, x in enumerate(diff.split("\n"), 1) if x and x[0] not in passed_over]
    for wanted, group in groupby(lines, lambda numbered: numbered[1][0] in marks):
        if wanted:
            run = list(group)
            yield Stretch("".join(line[1:] + "\n" for _, line in run), run[0][0])
