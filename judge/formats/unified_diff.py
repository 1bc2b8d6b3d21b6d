"""Write and parse unified diffs, as git prints them.

`diff` does not use difflib, which takes minutes on a long file of similar lines, and reports
frequent lines as changed. `parse_patch` tolerates the small mistakes in patches that agents write.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import takewhile

from judge.core.text import file_name

CONTEXT_LINES = 8
UNKNOWN = "\0unknown "
"""The prefix of the placeholder for a line that a patch does not show."""

# The first search is thorough. Later ones are short, so that time grows with the file's length.
_FIRST_SEARCH, _LATER_SEARCHES = 1_000, 40
_HEADING = re.compile(r"[A-Za-z_$]")

Match = tuple[int, int]
Edit = tuple[int, int, int, int]
"""(old start, old end, new start, new end): a range of old lines and the range that replaces it."""

# For parsing patches.
_START = re.compile(r"(?m)^diff --(git|cc|combined) |^--- .*\n\+\+\+ .*\n@@")
_HUNK = re.compile(r"@@ -(\d{1,9})(?:,(\d{1,9}))? \+(\d{1,9})(?:,(\d{1,9}))? @@")
_COMMIT = re.compile(r"(From|commit) [0-9a-f]{7,64}\b|-- ?$")
_BETWEEN_FILES = re.compile(r"\s*$|diff |[Ii]ndex:? |={10}|```|Binary files .* differ$")
_GIT_HEADER = re.compile(
    r"(old mode|new mode|new file mode|deleted file mode|(?:rename|copy) (?:from|to)"
    r"|(?:dis)?similarity index|index|Binary files|GIT binary) (.*)"
)
_EPOCH = re.compile(r".*\b19(69|70)\b")
_QUOTED = r'"(?:[^"\\]|\\.)*"'
_EMPTY_FILES = ("e69de29", "473a0f4")
_NO_FILE = "/dev/null"


def lines_of(text: str) -> list[str]:
    """Split a text into lines at LF only, without the line ends."""
    return text.removesuffix("\n").split("\n") if text else []


def diff(old: Sequence[str], new: Sequence[str]) -> str:
    """Return the hunks that turn the old lines into the new, with no header for the file."""
    lines: list[str] = []
    heading, searched = "", 0
    for edits in _hunks(old, new):
        first, last = edits[0], edits[-1]
        before = _known(old, range(first[0] - 1, -1, -1))
        after = _known(old, range(last[1], len(old)))
        start, end = first[0] - before, last[1] + after
        heading = next((x for x in reversed(old[searched:start]) if _HEADING.match(x)), heading)
        searched = start
        spans = f"-{_span(start, end)} +{_span(first[2] - before, last[3] + after)}"
        lines.append(f"@@ {spans} @@ {heading[:80]}".rstrip())
        for old_start, old_end, new_start, new_end in edits:
            lines += [" " + line for line in old[start:old_start]]
            lines += ["-" + line for line in old[old_start:old_end]]
            lines += ["+" + line for line in new[new_start:new_end]]
            start = old_end
        lines += [" " + line for line in old[start:end]]
    return "".join(line + "\n" for line in lines if not line.startswith(UNKNOWN, 1))


def _known(lines: Sequence[str], places: range) -> int:
    """Count the context lines to show at the indexes `places`, up to the first unknown line."""
    near = places[:CONTEXT_LINES]
    return next((n for n, at in enumerate(near) if lines[at].startswith(UNKNOWN)), len(near))


def _span(start: int, end: int) -> str:
    if end - start == 1:
        return str(end)
    return f"{start + 1 if end > start else start},{end - start}"


def _hunks(old: Sequence[str], new: Sequence[str]) -> Iterator[list[Edit]]:
    """Group the edits, so that those whose context would touch share a hunk."""
    edits: list[Edit] = []
    old_at = new_at = 0
    for old_next, new_next in (*_matches(old, new), (len(old), len(new))):
        if (old_next, new_next) != (old_at, new_at):
            if edits and old_at - edits[-1][1] > 2 * CONTEXT_LINES:
                yield edits
                edits = []
            edits.append((old_at, old_next, new_at, new_next))
        old_at, new_at = old_next + 1, new_next + 1
    if edits:
        yield edits


def _matches(old: Sequence[str], new: Sequence[str]) -> Iterator[Match]:
    """Yield (old index, new index) for each unchanged line.

    A line that only one side has can't be unchanged, so the search leaves it out.
    """
    same, shorter = 0, min(len(old), len(new))
    while same < shorter and old[same] == new[same]:
        yield same, same
        same += 1
    shared = set(old[same:]).intersection(new[same:])
    old_places = [n for n in range(same, len(old)) if old[n] in shared]
    new_places = [n for n in range(same, len(new)) if new[n] in shared]
    a, b = [old[n] for n in old_places], [new[n] for n in new_places]
    x, y, most_edits = 0, 0, _FIRST_SEARCH
    while x < len(a) and y < len(b):
        found, x, y = _furthest(a, b, x, y, most_edits)
        yield from ((old_places[i], new_places[j]) for i, j in found)
        most_edits = _LATER_SEARCHES


def _furthest(
    a: list[str], b: list[str], x: int, y: int, most_edits: int
) -> tuple[list[Match], int, int]:
    """Run Myers's diff search from (x, y). Return (matches on the best path, end x, end y)."""
    # By diagonal: how far along `a` the best path is, and its runs of matches as a linked list.
    paths: dict[int, tuple[int, _Runs | None]] = {x - y: (x, None)}
    for _ in range(most_edits):
        for diagonal, (x, runs) in paths.items():
            start = x
            while x < len(a) and x - diagonal < len(b) and a[x] == b[x - diagonal]:
                x += 1
            if x > start:
                runs = (range(start, x), diagonal, runs)
                paths[diagonal] = (x, runs)
            if (x, x - diagonal) == (len(a), len(b)):
                return _listed(runs), len(a), len(b)
        longer: dict[int, tuple[int, _Runs | None]] = {}
        for diagonal, (x, runs) in paths.items():
            for to, reach in ((diagonal + 1, x + 1), (diagonal - 1, x)):
                inside = reach <= len(a) and reach - to <= len(b)
                if inside and (to not in longer or reach > longer[to][0]):
                    longer[to] = (reach, runs)
        paths = longer
    # Take the path that got furthest. On a tie, take the one nearest to the final diagonal.
    best = max(paths, key=lambda d: (2 * paths[d][0] - d, -abs(len(a) - len(b) - d)))
    x, runs = paths[best]
    return _listed(runs), x, x - best


_Runs = tuple[range, int, "_Runs | None"]


def _listed(runs: _Runs | None) -> list[Match]:
    matches: list[Match] = []
    while runs:
        places, diagonal, runs = runs
        matches += [(x, x - diagonal) for x in reversed(places)]
    return matches[::-1]


class PatchError(ValueError):
    """Says which line of a patch can't be understood."""


class MalformedPatchError(PatchError):
    """The patch has a mistake that no program makes, so it was written by hand."""


@dataclass
class Hunk:
    """One run of changed lines in a patch, with context. Lines keep their `+`, `-` or space."""

    heading: str
    start: int | None
    """The number of lines in the old file before the hunk, or None if its heading does not say."""
    lines: list[str] = field(default_factory=list)

    def side(self, mark: str) -> list[str]:
        """Return the lines before the change if `mark` is "-", or after it if `mark` is "+"."""
        return [line[1:] for line in self.lines if line[0] in (" ", mark)]


@dataclass
class FilePatch:
    """What a patch does to one file. `old` is None if it is added, and `new` if deleted."""

    old: str | None
    new: str | None
    hunks: list[Hunk] = field(default_factory=list)
    old_mode: str | None = None
    new_mode: str | None = None
    is_copy: bool = False
    lacks_text: bool = False
    """True if the file is binary, or the patch names it without giving its content."""
    miscounted: bool = False
    """A hunk has more or fewer lines than its heading says."""
    cut_off: bool = False
    from_log: bool = False
    """True if the patch is from `git log`, whose commits may be in either order."""
    may_be_whole: bool = False
    """True if the headers don't say whether the file is added, deleted or only modified."""
    ends_mid_line: bool = False
    """The new file has no newline at its end."""

    @property
    def starts_from_nothing(self) -> bool:
        """Tell whether the file has exactly one hunk, and that hunk has no old lines."""
        return len(self.hunks) == 1 and self.hunks[0].heading.startswith("@@ -0,0 ")

    @property
    def ends_as_nothing(self) -> bool:
        """Tell whether the file has exactly one hunk, and that hunk has no new lines."""
        return len(self.hunks) == 1 and " +0,0 @@" in self.hunks[0].heading


def is_patch(text: str) -> bool:
    """Tell whether the text holds the start of a diff anywhere."""
    return bool(_START.search(text))


def parse_patch(text: str) -> list[FilePatch]:
    """Parse a patch into its files. Raises PatchError for a line that makes no sense.

    Commit messages, authors and hashes are passed over.
    """
    return _Parser(lines_of(text)).files()


class _Parser:
    def __init__(self, lines: list[str]) -> None:
        self._lines, self._at = lines, 0
        self._ended_early = False

    def files(self) -> list[FilePatch]:
        files, may_be_code, from_log = [], False, False
        while self._at < len(self._lines):
            line = self._peek()
            if line.startswith(("diff --cc ", "diff --combined ")):
                raise self._error("is of a merge", PatchError)
            if line.startswith("Only in ") and ": " in line:
                raise self._error(
                    "names a file without its text, as diff does without -N", PatchError
                )
            if line.startswith("diff --git ") or self._at_names():
                files.append(self._git_file() if line.startswith("diff") else self._plain_file())
                files[-1].from_log = from_log
                may_be_code = self._ended_early or files[-1].miscounted
                continue
            if self._at_bare_names():
                raise self._error("names a file, and no hunk follows")
            if binary := re.fullmatch(r"Binary files (.+) and (.+) differ", line[:2_000]):
                files.append(FilePatch(*_paths(binary[1], binary[2]), lacks_text=True))
            from_log = from_log or (line.startswith("commit ") and bool(_COMMIT.match(line)))
            # After a hunk with wrong line counts, a line with no prefix may belong to that hunk.
            may_be_code = may_be_code and not _COMMIT.match(line)
            if _HUNK.match(line) or (may_be_code and not _BETWEEN_FILES.match(line)):
                raise self._error("is no part of a diff")
            self._at += 1
        return files

    def _peek(self, ahead: int = 0) -> str:
        at = self._at + ahead
        return self._lines[at] if at < len(self._lines) else ""

    def _error(self, problem: str, kind: type[PatchError] = MalformedPatchError) -> PatchError:
        return kind(f"line {self._at + 1} {problem}")

    def _at_names(self) -> bool:
        return self._at_bare_names() and self._peek(2).startswith("@@")

    def _at_bare_names(self) -> bool:
        return self._peek().startswith("--- ") and self._peek(1).startswith("+++ ")

    def _names(self) -> tuple[str | None, str | None]:
        old, new = (self._peek(n)[4:].partition("\t")[0].strip() for n in (0, 1))
        self._at += 2
        return _paths(old, new)

    def _plain_file(self) -> FilePatch:
        old_time, new_time = (self._peek(n).partition("\t")[2] for n in (0, 1))
        old, new = self._names()
        file = FilePatch(old and (new or old), new)  # a.py.orig and a.py are one file
        file.may_be_whole = bool(old and new) and not (old_time or new_time)
        self._hunks(file)
        # For an added or deleted file, diff -N names both sides and dates the absent one at 1970.
        if _EPOCH.match(old_time) and file.starts_from_nothing:
            file.old = None
        elif _EPOCH.match(new_time) and file.ends_as_nothing:
            file.new = None
        return self._checked(file)

    def _git_file(self) -> FilePatch:
        names, headers = self._peek().removeprefix("diff --git "), {}
        self._at += 1
        while header := _GIT_HEADER.match(self._peek()):
            headers[header[1]] = header[2].strip()
            self._at += 1
        while "GIT binary" in headers and re.fullmatch(r"(literal |delta )?\S*", self._peek()):
            if self._at >= len(self._lines):
                break
            self._at += 1
        moved = "copy" if "copy from" in headers else "rename"
        is_moved = {f"{moved} from", f"{moved} to"} <= headers.keys()
        if self._at_names():
            file = FilePatch(*self._names())
        else:
            file = FilePatch(None, None) if is_moved else FilePatch(*_paths(*_halves(names)))
        if is_moved:
            file.old, file.new = (_path(headers[f"{moved} {end}"]) for end in ("from", "to"))
            file.is_copy = moved == "copy"
        elif (both := _paths(*_halves(names)))[0] and both[0] == both[1]:
            # If one side is /dev/null, the other name alone can't show if `a/` is a real folder.
            file.old, file.new = file.old and both[0], file.new and both[0]
        hashes, _, mode = headers.get("index", "").partition(" ")
        file.old_mode = headers.get("old mode") or headers.get("deleted file mode") or mode or None
        file.new_mode = headers.get("new mode") or headers.get("new file mode") or mode or None
        if "new file mode" in headers:
            file.old = None
        if "deleted file mode" in headers:
            file.new = None
        self._hunks(file)
        is_empty = any(name.startswith(_EMPTY_FILES) for name in hashes.split(".."))
        file.lacks_text = not file.hunks and bool(hashes) and not is_empty
        is_binary = "Binary files" in headers or "GIT binary" in headers
        file.cut_off |= file.lacks_text and not is_binary and file.new is not None
        file.lacks_text |= is_binary
        if not (file.hunks or headers):
            raise self._error("should start a hunk")
        return self._checked(file)

    def _checked(self, file: FilePatch) -> FilePatch:
        if not (file.old or file.new):
            raise self._error("ends a diff that names no file")
        return file

    def _hunks(self, file: FilePatch) -> None:
        while self._peek().startswith("@@"):
            numbers = _HUNK.match(self._peek())
            hunk = Hunk(self._peek().rstrip(), None)
            old_left = new_left = 0
            if numbers:
                old_left, new_left = int(numbers[2] or 1), int(numbers[4] or 1)
                hunk.start = max(0, int(numbers[1]) - 1) if old_left else int(numbers[1])
            self._at += 1
            while self._in_hunk(old_left, new_left):
                line = self._peek() or " "  # editors strip the space from an empty line
                self._at += 1
                if line[0] == "\\":  # No newline at end of file
                    file.ends_mid_line = bool(hunk.lines) and hunk.lines[-1][0] != "-"
                else:
                    hunk.lines.append(line)
                    old_left -= line[0] != "+"
                    new_left -= line[0] != "-"
            # Stripping a patch of its last blank lines loses only context.
            if (old_left or new_left) and not 0 < old_left == new_left <= 3:
                file.miscounted = True
                file.cut_off = self._at >= len(self._lines) and max(old_left, new_left) > 0
            self._ended_early = bool(old_left or new_left) or not numbers
            file.hunks.append(hunk)
            self._at += self._blank_lines()

    def _in_hunk(self, old_left: int, new_left: int) -> bool:
        line = self._peek()
        if self._at >= len(self._lines) or line[:1] not in " +-\\":
            return False
        if self._at_names():
            return (old_left, new_left) == (1, 1)  # "-- a" became "++ b", at a hunk's end
        if old_left > 0 or new_left > 0:
            return True
        if not line:  # context, if the hunk goes on after it
            self._lines[self._at : self._at + self._blank_lines()] = self._blanks_as_context()
            return bool(self._peek())
        return not (_COMMIT.match(line) or self._at_bare_names())

    def _blank_lines(self) -> int:
        count = 0
        while self._at + count < len(self._lines) and not self._peek(count):
            count += 1
        return count

    def _blanks_as_context(self) -> list[str]:
        count = self._blank_lines()
        after = self._peek(count)
        goes_on = after.startswith((" ", "+", "-")) and not after.startswith(("--- ", "-- "))
        return [" " if goes_on else ""] * count


def _halves(names: str) -> tuple[str, str]:
    """Split the two names after `diff --git`, which may hold spaces."""
    if quoted := re.fullmatch(f"({_QUOTED}) ({_QUOTED})", names):
        return quoted[1], quoted[2]
    middle = len(names) // 2
    if names[middle : middle + 1] == " ":
        return names[:middle], names[middle + 1 :]
    old, _, new = names.partition(" ")
    return old, new


def _paths(old_name: str, new_name: str) -> tuple[str | None, str | None]:
    """Return both paths without the folders that tell the sides apart, such as a/ and b/."""
    old, new = _path(old_name), _path(new_name)
    if old and new:
        from_the_end = zip(old.split("/")[::-1], new.split("/")[::-1], strict=False)
        shared = [name for name, _ in takewhile(lambda names: names[0] == names[1], from_the_end)]
        if old[:2] + new[:2] != "a/b/" and shared:
            return "/".join(shared[::-1]), "/".join(shared[::-1])
    return old and re.sub("^[aciwo]/(?=.)", "", old), new and re.sub("^[bciwo]/(?=.)", "", new)


def _path(name: str) -> str | None:
    if re.fullmatch(_QUOTED, name):  # as in C, with bytes in octal
        escaped = re.sub(r"\\([0-3][0-7]{2}|.)", _unescaped, name[1:-1].encode().decode("latin-1"))
        name = escaped.encode("latin-1").decode(errors="surrogateescape")
    parts = [part for part in file_name(name).split("/") if part not in ("", ".")]
    return None if name == _NO_FILE else "/".join(parts) or None


def _unescaped(escape: re.Match[str]) -> str:
    code = escape[1]
    return chr(int(code, 8)) if len(code) == 3 else {"n": "\n", "t": "\t"}.get(code, code)
