"""The files of a submission as the judge sees them, the changes to them, and what is left out."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from typing import Literal, NamedTuple

from judge.core.notices import Code, Notice
from judge.core.text import byte_size, digest
from judge.core.transcript import Transcript

How = Literal["added", "modified", "renamed", "deleted"]

ADDED, REMOVED, CONTEXT = "+", "-", " "

WHOLLY_DELETED = "@@ the whole file is deleted @@"

_MARK = re.compile(r"^[+-]")
_HUNK = re.compile(r"@@ -(\d{1,9})(?:,\d+)? \+(\d{1,9})")

Role = Literal["output", "input", "transcript", "reference"]
Told = Literal["judge", "user", "nobody"]
"""Who is told of a gap: the judge and the user, only the user, or nobody. It is always stored."""
BearsOn = Literal["nothing", "named", "any"]
"""Which verdicts a gap could change.

`nothing`: none, since the file is not the agent's work. `named`: the verdicts on criteria that name
the file; this is for litter and masked values. `any`: every verdict, since the file is work that we
failed to show.
"""
Origin = Literal["given", "installed", "own", "litter"]
"""Where a file comes from. Only the agent's `own` earns credit. `evidence/origin.py` decides."""

IMAGE_NOT_TAKEN = "an image, and this judge takes none"


@dataclass(frozen=True, kw_only=True)
class Change:
    """What the agent did to one file.

    The text of an added file is the file itself. The text of any other changed file is a diff.
    """

    how: How
    old_path: str | None = None
    """The path that a renamed file had before the change."""
    edited: bool = True
    """False for a file that only moved."""
    is_copy: bool = False
    """True for an added file that is a copy of an existing one. None of its lines is shown."""
    deleted_text: str = ""
    """The whole text of a deleted file, for checks. The judge sees only its start."""
    whole_text: str | None = None
    """The whole text after the change. None if the file is deleted or a patch has only a part."""

    @property
    def has_new_content(self) -> bool:
        """Return whether the file holds anything that the agent wrote."""
        return self.edited and self.how != "deleted"

    def __str__(self) -> str:
        return f"renamed from {self.old_path}" if self.how == "renamed" else self.how


class Stretch(NamedTuple):
    """Consecutive lines of a diff, without their `+`, `-` or space marks."""

    text: str
    line: int
    """The line number in the diff at which the stretch starts, counting from 1."""


def without_marks(diff: str, skipped: str = "") -> str:
    """Replace a diff's `+` and `-` marks, and each line that starts with `skipped`, with spaces.

    The length stays the same, so a position in the result is also a position in `diff`.
    """
    lines = diff.split("\n")
    return "\n".join(
        " " * len(line) if line[:1] == skipped else _MARK.sub(" ", line) for line in lines
    )


def line_in_file(diff: str, diff_line: int) -> tuple[int | None, bool]:
    """Convert a line number in a diff to (line number in the file, whether it was removed).

    A removed line has its number from before the change. The number is None for a hunk header, and
    for any line in a hunk whose header gives no line numbers.
    """
    if diff.startswith(WHOLLY_DELETED):  # a check can quote from past the start that is shown
        return diff_line - 1 or None, diff_line > 1
    *above, line = diff.split("\n", diff_line)[:diff_line]
    if len(above) + 1 < diff_line or line.startswith(("@", "\\")):
        return None, False
    is_removed, down = line.startswith(REMOVED), 0
    for other in reversed(above):
        if other.startswith("@"):
            start = int(hunk[1 if is_removed else 2]) if (hunk := _HUNK.match(other)) else 0
            return start + down if start else None, is_removed
        down += not other.startswith((ADDED if is_removed else REMOVED, "\\"))
    return None, is_removed


def stretches(diff: str, marks: str) -> Iterator[Stretch]:
    """Yield each run of consecutive diff lines that have one of `marks`.

    A hunk header ends a run. So does a context line, unless the context mark is in `marks`.
    """
    # With context, the lines make up one side of the diff. The other side's lines are skipped, so
    # that they do not break up a run.
    passed_over = {ADDED, REMOVED} - set(marks) if CONTEXT in marks else set()
    lines = [
        (number, line)
        for number, line in enumerate(diff.split("\n"), 1)
        if line and line[0] not in passed_over
    ]
    for wanted, group in groupby(lines, lambda numbered: numbered[1][0] in marks):
        if wanted:
            run = list(group)
            yield Stretch("".join(line[1:] + "\n" for _, line in run), run[0][0])


@dataclass(frozen=True, kw_only=True)
class Image:
    """An encoded image, with the smaller copies that are sent if it is too large."""

    media_type: str
    base64: str
    pixels: int | None = None
    tiles: tuple["Image", ...] = ()
    """What the judge gets instead of a large image: a smaller copy, or its pieces in order."""

    @property
    def shown(self) -> tuple["Image", ...]:
        """Return the images that are sent to the judge for this one."""
        return self.tiles or (self,)

    @property
    def shown_size(self) -> int:
        """Return how many characters of base64 are sent to the judge."""
        return sum(len(image.base64) for image in self.shown)


class Picture(NamedTuple):
    """An image embedded in a file. The file's text has a marker such as `[picture 1]` for it."""

    number: int
    image: Image


class MissingPart(NamedTuple):
    """A part of a file that could not be turned into text, such as a scanned page."""

    reason: str
    textless: bool = False
    """True if the part has no text that a check could search."""


@dataclass(frozen=True, kw_only=True)
class File:
    """One file as the judge is shown it: a text, a diff or an image."""

    path: str
    role: Role
    text: str = ""
    image: Image | None = None
    note: str = ""
    """A remark that the judge sees beside the file's name."""
    from_json: bool = False
    """True if the text was rendered from valid JSON."""
    document: str = ""
    """The kind of document that the text came from, such as `pdf`, whatever the file's name."""
    log: Transcript | None = None
    """The parsed log, if the text was rendered from one."""
    from_log: bool = False
    """True if this is the agent's last answer, taken from a log, and not a real file."""
    saved_as: str | None = None
    """The real path, if it is hidden from the judge because it could name the agent."""
    notices: tuple[Notice, ...] = ()
    """Notices of what was skipped or guessed in reading the file. The judge does not see them."""
    change: Change | None = None
    pictures: tuple[Picture, ...] = ()
    gaps: tuple[MissingPart, ...] = ()
    is_embedded: bool = False
    """True if this is a picture taken from inside another file."""
    unmasked_digest: str = ""
    """For a file of secrets, whose values are masked, a hash of its real text."""

    @property
    def is_diff(self) -> bool:
        """Return whether the text is a diff rather than the file's content."""
        return self.change is not None and self.change.how != "added"

    @property
    def is_work(self) -> bool:
        """Return whether the agent made this file, so that it can earn credit."""
        return self.role in ("output", "transcript")

    @cached_property
    def digest(self) -> str:
        """Return a hash of the file's path, role, content and change."""
        content = self.image.base64 if self.image else self.text
        if self.change:
            return digest(self.path, self.role, content, str(self.change), self.note)
        return digest(self.path, self.role, content)

    def noting(self, *notices: Notice) -> "File":
        """Return the same file with more notices."""
        return replace(self, notices=(*self.notices, *notices))

    @cached_property
    def size(self) -> int:
        """Return the size of the text in bytes."""
        return byte_size(self.text)


@dataclass(frozen=True, kw_only=True)
class Gap:
    """A file, or part of one, that the judge is not shown, and which verdicts that could change."""

    file: str
    reason: str
    code: Code | None = None
    told: Told = "judge"
    bears_on: BearsOn = "nothing"
    origin: Origin = "own"
    change: Change | None = None
    textless: bool = False
    """True if it has no text for a check to search, as with a picture or compiled code."""
    is_part: bool = False
    """True if the rest of the file is shown."""
    digest: str = ""
    """A hash of the file's bytes, if they were read."""
    held: tuple[str, ...] = ()
    """The names directly inside a folder that was skipped as installed or litter."""
    matching_paths: tuple[str, ...] | None = ()
    """Some paths in a skipped folder that match `exists` checks.

    None if the folder is too big to search.
    """

    @property
    def is_listed(self) -> bool:
        """Return whether the judge is told of this gap."""
        return self.told == "judge"

    @property
    def is_work(self) -> bool:
        """Return whether what is missing may be the agent's work."""
        return self.bears_on != "nothing" and self.origin == "own"


@dataclass(frozen=True, kw_only=True)
class ChangeSet:
    """What checks need to know about a changed repository, besides the changed files."""

    folder: str = ""
    """The repository's folder in the submission, such as `repo/`. Paths are relative to it."""
    patches: tuple[str, ...] = ()
    """The patch files that hold the change."""
    unchanged: tuple[str, ...] | None = None
    """The paths of the unchanged files. None for a patch with no base, where they are unknown."""
    unchanged_files: tuple[File | Gap, ...] = ()
    """The unchanged files that a check reads."""


@dataclass(frozen=True, kw_only=True)
class Contents:
    """Everything that was read from a submission: the files to show, and the gaps."""

    files: tuple[File, ...] = ()
    left_out: tuple[Gap, ...] = ()
    notices: tuple[Notice, ...] = ()
    """Notices about the submission as a whole. Each file holds the notices about itself."""
    work_digest: str = ""
    """A hash of the agent's work, including images that this judge is not shown."""
    pictures_digest: str = ""
    """A hash of the input images and of the pictures in the agent's documents, shown or not."""
    change_set: ChangeSet | None = None
    """Set only if the submission is a change to a repository."""

    def noting(self, *notices: Notice) -> "Contents":
        """Return the same contents with more notices."""
        return replace(self, notices=(*self.notices, *notices))

    @cached_property
    def digest(self) -> str:
        """Return a hash of all the files that are shown."""
        return digest(*(file.digest for file in self.files))

    @property
    def work(self) -> list[File]:
        """Return the files that the agent made."""
        return [file for file in self.files if file.is_work]

    @cached_property
    def diffs(self) -> dict[str, str]:
        """Return the text of each file that is shown as a diff, by path."""
        return {file.path: file.text for file in self.files if file.is_diff}

    @property
    def size_for_checks(self) -> int:
        """Return the size of the text that is kept for checks but not shown to the judge."""
        changes = [file.change for file in self.files if file.change and file.is_diff]
        unchanged = self.change_set.unchanged_files if self.change_set else ()
        size = sum(len(change.whole_text or change.deleted_text) for change in changes)
        return size + sum(file.size for file in unchanged if isinstance(file, File))

    @cached_property
    def changed_paths(self) -> set[str]:
        """Return the paths that the agent changed, including the old names of renamed files."""
        changes = [(file.path, file.change) for file in self.files]
        changes += [(item.file, item.change) for item in self.left_out if item.is_work]
        return {
            name for path, change in changes if change for name in (path, change.old_path) if name
        }
