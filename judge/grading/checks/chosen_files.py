"""What a check's function is given: the files that were chosen for it, and passages of them."""

from bisect import bisect_right
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from judge.core.files import ChangeSet, Contents, Gap
from judge.core.paths import is_plain_path, matches_any
from judge.core.rubric import Scope
from judge.core.secrets import MASK
from judge.core.text import some_of
from judge.core.verdict import Quote
from judge.rubrics.check_types import CheckResult

MOST_QUOTES = 5
QUOTED_CHARACTERS = 300


class SlowPatternError(Exception):
    """A rubric's regular expression ran out of time."""


class PartlyRead(CheckResult):
    """The result of a check that can't tell, because a part of the work was not read."""


@dataclass(frozen=True)
class Passage:
    """A file's whole text, or some consecutive lines of a change or a log."""

    path: str
    text: str
    line: int | None = 1
    """The line on which it starts in what the judge is shown. None if the judge sees a diff."""
    from_json: bool = False
    """The text is a rendering of valid JSON."""
    new_lines: frozenset[str] | None = None
    """If given, only these lines count. The others are there as context."""
    document: str = ""
    """The source document's type as an extension, such as `pdf`. Empty for a text file."""

    @cached_property
    def masks(self) -> list[tuple[int, int]]:
        """The (start, end) offsets of the masks that replace secret values in the text."""
        return [found.span() for found in MASK.finditer(self.text)]

    def is_masked(self, start: int, end: int) -> bool:
        """Tell whether this stretch of the text overlaps a mask."""
        after = bisect_right(self.masks, start, key=lambda span: span[1])
        return after < len(self.masks) and self.masks[after][0] < end

    def line_at(self, position: int) -> int | None:
        """Return the number of the line that holds this position in the text."""
        return self.line and self.line + self.text.count("\n", 0, position)


@dataclass(frozen=True)
class Hit:
    """A place in a passage where something was found."""

    passage: Passage
    start: int
    end: int

    def quote(self) -> Quote:
        """Quote the lines that the hit is on, truncated if they are long."""
        text = self.passage.text
        start = self.end - len(text[self.start : self.end].lstrip("\n"))
        line_end = text.find("\n", max(start, self.end - 1))
        start = max(text.rfind("\n", 0, start) + 1, start - 100)
        end = len(text) if line_end < 0 else line_end
        end = min(end, self.end + 100, start + QUOTED_CHARACTERS)
        line = self.passage.line_at(start)
        return Quote(file=self.passage.path, quote=text[start:end], line=line, verified=True)


class Chooser:
    """Tests whether a path matches a check's `files` globs. With no globs, every path matches."""

    def __init__(self, globs: tuple[str, ...], comparison: ChangeSet | None) -> None:
        self._folder = comparison.folder if comparison else ""
        patches = comparison.patches if comparison else ()
        self.globs = globs
        # A glob that names a patch's file chooses everything that the patch changes.
        self.patches = [name for name in patches if any(_names_patch(g, name) for g in globs)]

    def __call__(self, path: str | None) -> bool:
        if path is None:
            return False
        if not self.globs or self.patches:
            return True
        return matches_any(self.globs, path, path.removeprefix("outputs/"), self._folder + path)

    def leads_into(self, gap: Gap) -> bool:
        """Tell whether a glob points at, or inside, the file or folder that was left out."""
        places = (gap.file, self._folder + gap.file)
        name = gap.file.removesuffix("/").rpartition("/")[2]
        is_folder = gap.file.endswith("/")
        return any(
            glob.removeprefix("./").startswith(places) or (is_folder and name in glob.split("/"))
            for glob in self.globs
        )

    def names(self, path: str) -> bool:
        """Tell whether a glob matches the path by its name or extension, not just its folder."""
        endings = tuple(glob.removesuffix("/").rpartition("/")[2] for glob in self.globs)
        own = tuple(ending for ending in endings if ending.strip("*."))
        return self(path) and matches_any(own, path.removesuffix("/").rpartition("/")[2])

    def may_match_in(self, folder: str) -> bool:
        """Tell whether a glob could match inside a folder whose files are not known."""
        tops = {path.partition("/")[0] for path in (folder, self._folder + folder)}
        tops.add(folder.removeprefix("outputs/").partition("/")[0])
        # A glob with a slash in it is tied to its first folder.
        starts = [glob.removeprefix("./").strip("/").partition("/") for glob in self.globs]
        return folder in ("./", "outputs/") or any(
            not rest or not is_plain_path(first) or first in tops for first, _, rest in starts
        )


@dataclass(eq=False)
class ChosenFiles(Mapping[str, str]):
    """The text that a check reads, by path, with the details that the built-in checks need."""

    chooser: Chooser
    contents: Contents
    """The whole submission, for checks that look at something other than text."""
    lines: Scope = "all"
    """Which lines of the files the passages hold."""
    passages: list[Passage] = field(default_factory=list)
    paths: list[str] = field(default_factory=list)
    """The chosen files that are there, whether or not they could be read."""
    unseen: list[Gap] = field(default_factory=list)
    """What the check could not read. A check's function may add to it."""
    forbidden: bool = False
    """Whether finding what the check looks for counts against the agent."""
    has_target: bool = False
    """Whether there is a file to check, even if none of its lines is in scope."""

    @property
    def where(self) -> str:
        """Describe the text that the check read, such as "the added lines of a.py"."""
        names = some_of(list(dict.fromkeys(passage.path for passage in self.passages)), 3)
        if self.lines == "all":
            return names
        return f"the {self.lines} lines of {names}" if names else f"any {self.lines} line"

    @cached_property
    def _texts(self) -> dict[str, str]:
        pieces: dict[str, list[str]] = {}
        for passage in self.passages:
            pieces.setdefault(passage.path, []).append(passage.text)
        return {path: "".join(texts) for path, texts in pieces.items()}

    def __getitem__(self, path: str) -> str:
        return self._texts[path]

    def __iter__(self) -> Iterator[str]:
        return iter(self._texts)

    def __len__(self) -> int:
        return len(self._texts)


def _names_patch(glob: str, name: str) -> bool:
    is_specific = glob == name or glob.lower().endswith((".patch", ".diff"))
    return is_specific and matches_any((glob,), name)
