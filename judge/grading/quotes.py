"""Find a judge's quotes in the files, allowing for the small changes that models make."""

import re
import unicodedata
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, islice

from judge.core.files import ADDED, REMOVED, File, without_marks
from judge.core.verdict import Quote
from judge.grading.passages import Excerpt

MOST_PLACES = 200  # a quote that occurs more often is too common to prove much
MOST_PIECES = 20
LONGEST_HIGHLIGHT = 2_000

_ELLIPSIS = re.compile(r"[\[(]?(?:\.{3,}|\u2026+|\. \. \.)[\])]?")
# Raised and lowered digits and signs, and fractions, which normalising would make plain digits.
_SMALL = "\u00b2\u00b3\u00b9\u00bc-\u00be\u2070\u2074-\u207b\u2080-\u208b\u2150-\u215e"
_SMALL_AFTER_DIGIT = re.compile(rf"[{_SMALL}](?<=\d.)")
_INSIDE_NUMBER = rf"(?<=[\d{_SMALL}])[\d{_SMALL}]|(?<=\d)[MARKS]\d|(?<=\d[MARKS])\d"
_IN_A_NUMBER = re.compile(_INSIDE_NUMBER.replace("MARKS", ".,'\u2019\u066b\u066c\uff0e"))
_IN_A_CELLS_NUMBER = re.compile(_INSIDE_NUMBER.replace("MARKS", "."))
_THOUSANDS_FOLLOW = re.compile(r"(?<=\d)[ _\u00a0\u2009\u202f]\d{3}(?!\d)")
_MARKS_IN_QUOTE = re.compile(r"(?m)^[ \t]*[+-]")
_CHANGED_LINES = re.compile(r"(?m)^([+-]).*(?:\n\1.*)*")

# Normalising is quadratic in a run of accents, so it is done a chunk at a time.
CHUNK_CHARACTERS = 128

_IGNORED = re.compile(
    r"[^\S ]|[\"'`\u00ab\u00bb\u2018-\u201f\u2032\u2033\u2039\u203a\u300c-\u300f\uff02\uff07]"
    r"|[\u00ad\u200b-\u200f\u2060\ufe0f\ufeff]"  # invisible
    # Bold and italic. Looking behind only once a mark is found is much faster.
    r"|\*\*|[*_](?:(?<![\w*].)(?=\w)|(?<=\w.)(?![\w*]))"
)
_TAG = re.compile(r"</?[a-z][a-z0-9]{0,9}(?: [^<>\n]{0,300}+)?/?>")
_MARKUP = (
    r"\]\((?:[^()\n]|\([^()\n]*+\)){0,2000}+\)"  # a link's address
    rf"|{_TAG.pattern}"
    r"|(?<=\n)[ \t]*+(?:>++|#++ |//++|[-*] )"  # what a wrapped passage has on each line
    r"|\\(?=[_*\[\]#|$.()-])"
)
_ANY_MARKUP = re.compile(_MARKUP)
_MARKUP_AND_BRACKETS = re.compile(rf"{_MARKUP}|!?\[|\]|_")
_SPACE_BETWEEN_DIGITS = re.compile(r" (?<=\d )(?= *+\d)")
_DASH = re.compile("[\u2010-\u2015\u2212]")
_CLOSING_MARKS = ".,;:!?\u3001\u3002\u0964\u06d4"


@dataclass(frozen=True, slots=True)
class TextSpan:
    """A stretch of a file's text, within an excerpt that was shown."""

    excerpt: Excerpt
    start: int
    end: int
    skipped: str = ""
    """In a diff, the mark of the lines that the quote passes over."""

    @property
    def file(self) -> File:
        """The file that the span is in."""
        return self.excerpt.file

    @property
    def text(self) -> str:
        """The text of the span."""
        return self.file.text[self.start : self.end]

    @property
    def line(self) -> int:
        """The line on which the span starts, counted from 1."""
        return self.excerpt.line + self.file.text.count("\n", self.excerpt.start, self.start)


Place = tuple[TextSpan, ...]
"""Where a quote is: one span, or one for each piece of `a ... b`."""


class QuoteFinder:
    """Looks for quotes in the excerpts that one call showed."""

    def __init__(self, excerpts: Sequence[Excerpt]) -> None:
        self._excerpts = excerpts
        self._of_file: dict[str, list[int]] = {}
        for number, excerpt in enumerate(excerpts):
            self._of_file.setdefault(excerpt.file.path, []).append(number)
        self._loose: dict[tuple[int, bool], LooseText] = {}
        self._sides: dict[tuple[int, str], LooseText] = {}

    def locate(self, file: str, quote: str) -> Quote:
        """Return the quote with its file and line number, or unverified if it is not found."""
        place = next(self._places(quote, self._paths(file)), None)
        if place is None:
            return Quote(file=file, quote=quote)
        first, last = place[0], place[-1]
        found = first.text
        if last.end - first.start <= LONGEST_HIGHLIGHT:
            found = first.file.text[first.start : last.end]
        return Quote(
            file=first.file.path,
            quote=quote,
            line=first.line,
            verified=True,
            found=None if found == quote else found,
        )

    def best_place(self, file: str, quote: str, is_good: Callable[[TextSpan], bool]) -> Place:
        """Return the spans of the quote's first occurrence in which one `is_good`, or ()."""
        places = islice(self._places(quote, self._paths(file)), MOST_PLACES)
        return next((place for place in places if any(map(is_good, place))), ())

    def is_in_work(self, quote: str, *, for_credit: bool = True) -> bool:
        """Return whether the quote occurs in text that the agent wrote."""
        return next(self.spans_in_work(quote, for_credit=for_credit), None) is not None

    def spans_in_work(self, quote: str, *, for_credit: bool = True) -> Iterator[TextSpan]:
        """Yield each occurrence of the quote in text that the agent wrote.

        Without `for_credit`, this includes what can only show a fault, such as a denied call.
        """
        paths = [path for path in self._of_file if self._file(path).is_work]
        spans = (span for place in self._places(quote, paths) for span in place)
        return islice(
            (part for span in spans for part in _by_the_agent(span, for_credit)), MOST_PLACES
        )

    def all_work(self) -> Iterator[TextSpan]:
        """Yield all of the shown text that the agent wrote."""
        for excerpt in self._excerpts:
            yield from _by_the_agent(TextSpan(excerpt, excerpt.start, excerpt.end), for_credit=True)

    def _paths(self, named: str) -> list[str]:
        """Return the paths in search order: `named`, the agent's work, then the other files."""
        named = named.removeprefix("./")
        return sorted(self._of_file, key=lambda path: (path != named, not self._file(path).is_work))

    def _file(self, path: str) -> File:
        return self._excerpts[self._of_file[path][0]].file

    def _places(self, quote: str, paths: list[str]) -> Iterator[Place]:
        """Yield each occurrence of the quote, lazily, so that an exact quote costs one search."""
        whole = _Wanted(quote)
        for path in paths:
            yield from ((span,) for span in self._spans(whole, path))
        pieces = [
            _Wanted(piece, is_clipped=f"{piece}..." in quote or f"{piece}\u2026" in quote)
            for piece in _ELLIPSIS.split(quote)
            if piece.strip()
        ]
        if _ELLIPSIS.search(quote) and 0 < len(pieces) <= MOST_PIECES:
            yield from filter(None, (self._in_order(pieces, path) for path in paths))

    def _in_order(self, pieces: list["_Wanted"], path: str) -> Place:
        """Return the pieces' spans, in order and as close together as possible, or ()."""
        candidates, end = [], 0
        for piece in pieces:
            later = [span for span in self._spans(piece, path) if span.start >= end]
            if not later:
                return ()
            candidates.append(later)
            end = min(span.end for span in later)
        place = []
        for spans in reversed(candidates):
            place.append(max((s for s in spans if s.end <= end), key=lambda span: span.start))
            end = place[-1].start
        return tuple(reversed(place))

    def _spans(self, wanted: "_Wanted", path: str) -> Iterator[TextSpan]:
        spans = islice(self._all_spans(wanted, self._of_file[path]), MOST_PLACES)
        return (span for span in spans if not _cuts_a_number(span, wanted))

    def _all_spans(self, wanted: "_Wanted", numbers: list[int]) -> Iterator[TextSpan]:
        for number in numbers:
            yield from _exact_spans(wanted.exact, self._excerpts[number])
        for number in numbers:
            excerpt = self._excerpts[number]
            yield from self._loose_spans(wanted, number, without_markup=False)
            # A diff's +/- markers show who wrote a line, so a diff's markup is ignored only if
            # there are links.
            is_plain_diff = excerpt.file.is_diff and "](" not in excerpt.text + wanted.exact
            if not is_plain_diff and may_differ_in_markup(wanted.exact, excerpt.text):
                yield from self._loose_spans(wanted, number, without_markup=True)
            if excerpt.file.change:
                yield from self._unmarked_spans(wanted, number)

    def _unmarked_spans(self, wanted: "_Wanted", number: int) -> Iterator[TextSpan]:
        """Search a changed file's new and old text, with and without the diff's +/- markers."""
        excerpt = self._excerpts[number]
        for skipped in (REMOVED, ADDED, "") if excerpt.file.is_diff else ("",):
            if (number, skipped) not in self._sides:
                self._sides[number, skipped] = LooseText(_side(excerpt, skipped))
            for wording in dict.fromkeys((wanted.bare(False), wanted.unmarked)):
                for start, end in self._sides[number, skipped].find(wording):
                    yield TextSpan(excerpt, excerpt.start + start, excerpt.start + end, skipped)

    def _loose_spans(
        self, wanted: "_Wanted", number: int, without_markup: bool
    ) -> Iterator[TextSpan]:
        excerpt, key = self._excerpts[number], (number, without_markup)
        if key not in self._loose:
            self._loose[key] = LooseText(excerpt.text, without_markup=without_markup)
        for start, end in self._loose[key].find(wanted.bare(without_markup)):
            yield TextSpan(excerpt, excerpt.start + start, excerpt.start + end)


class _Wanted:
    """A quote that is normalised at most once, however many files it is looked for in."""

    def __init__(self, quote: str, *, is_clipped: bool = False) -> None:
        self.exact = quote.strip()
        self.ends_among_digits = is_clipped and quote[-1].isdigit()
        """Whether an ellipsis truncates the quote's last number, as in "commit 4821..."."""
        self._bare: dict[bool, str] = {}

    def bare(self, without_markup: bool) -> str:
        if without_markup not in self._bare:
            self._bare[without_markup] = bare(self.exact, without_markup=without_markup)
        return self._bare[without_markup]

    @cached_property
    def unmarked(self) -> str:
        return bare(_MARKS_IN_QUOTE.sub("", self.exact))


def _exact_spans(quote: str, excerpt: Excerpt) -> Iterator[TextSpan]:
    text, end = excerpt.file.text, excerpt.start
    while quote and (start := text.find(quote, end, excerpt.end)) >= 0:
        end = start + len(quote)
        yield TextSpan(excerpt, start, end)


def _cuts_a_number(span: TextSpan, wanted: _Wanted) -> bool:
    """Return whether the span splits a number. "is 125.5" does not support "is 125"."""
    text = span.file.text
    inside = _IN_A_CELLS_NUMBER if span.file.path.lower().endswith(".csv") else _IN_A_NUMBER
    if inside.match(text, span.start):
        return True
    if wanted.ends_among_digits and text[span.end : span.end + 1].isdecimal():
        return False
    return bool(inside.match(text, span.end) or _THOUSANDS_FOLLOW.match(text, span.end))


def _side(excerpt: Excerpt, skipped: str) -> str:
    """Return a diff's text with its +/- markers, and the lines marked `skipped`, blanked out."""
    if not excerpt.file.is_diff:
        return excerpt.text
    text = excerpt.file.text
    line_start = text.rfind("\n", 0, excerpt.start) + 1
    return without_marks(text[line_start : excerpt.end], skipped)[excerpt.start - line_start :]


def _by_the_agent(span: TextSpan, for_credit: bool) -> Iterator[TextSpan]:
    """Yield the parts of a span that the agent wrote. In a diff, those are the changed lines."""
    file = span.file
    if file.log and file.is_work:
        top, lines_in_span = span.line, span.text.split("\n")
        starts = [*accumulate((len(line) + 1 for line in lines_in_span), initial=span.start)]
        bottom = top + len(lines_in_span) - 1
        for first, last in file.log.own_lines(top, bottom, for_credit=for_credit):
            if (start := starts[first - top]) < (end := starts[last - top + 1] - 1):
                yield replace(span, start=start, end=end)
        return
    if not (file.change and file.change.how in ("modified", "renamed")):
        if file.is_work:
            yield span
        return
    line_start = file.text.rfind("\n", 0, span.start) + 1
    for lines in _CHANGED_LINES.finditer(file.text, line_start, span.end):
        if lines[1] != span.skipped:
            yield replace(span, start=max(span.start, lines.start() + 1), end=lines.end())


class LooseText:
    """Text that is searched ignoring case, Unicode form, spacing, quotes, dashes and emphasis."""

    def __init__(self, text: str, *, without_markup: bool = False) -> None:
        self._without_markup = without_markup
        self._masked = _masked(text, without_markup)
        chunks = _folded_chunks(self._masked)
        self._bare = "".join(chunks)
        self._chunk_starts = [0, *accumulate(map(len, chunks))]

    def __contains__(self, quote: str) -> bool:
        wanted = bare(quote, without_markup=self._without_markup)
        return bool(wanted) and wanted in self._bare

    def find(self, wanted: str) -> Iterator[tuple[int, int]]:
        """Yield each match's start and end in the original text. `wanted` comes from `bare`."""
        start = self._bare.find(wanted) if wanted else -1
        while start >= 0:
            end = start + len(wanted)
            yield self._in_original(start), self._in_original(end - 1) + 1
            start = self._bare.find(wanted, end)

    def _in_original(self, bare_offset: int) -> int:
        chunk = bisect_right(self._chunk_starts, bare_offset) - 1
        start, rest = chunk * CHUNK_CHARACTERS, bare_offset - self._chunk_starts[chunk]
        ends = range(start + 1, start + CHUNK_CHARACTERS + 1)
        return start + bisect_right(ends, rest, key=lambda e: len(_folded(self._masked[start:e])))


def bare(quote: str, *, without_markup: bool = False) -> str:
    """Normalise a quote for comparison, and drop the punctuation that models add at its end."""
    folded = "".join(_folded_chunks(_masked(quote, without_markup)))
    return folded.rstrip(_CLOSING_MARKS).lstrip(".")


def may_differ_in_markup(quote: str, text: str) -> bool:
    """Return whether to search again with markup ignored.

    A model may leave out markup that is invisible when rendered, but an HTML tag that it quotes
    must be in the text.
    """
    return not _TAG.search(quote) and bool(_ANY_MARKUP.search(quote) or _ANY_MARKUP.search(text))


def _masked(text: str, without_markup: bool) -> str:
    """Replace ignored characters with spaces, keeping the length. `1 2 5` won't match `125`."""
    if without_markup:
        text = _MARKUP_AND_BRACKETS.sub(_blank, text)
    if not text.isascii():  # a private-use character keeps 10 squared from matching 102
        text = _SMALL_AFTER_DIGIT.sub(lambda small: chr(0xF0000 + ord(small[0])), text)
    return _SPACE_BETWEEN_DIGITS.sub("\0", _IGNORED.sub(_blank, text))


def _blank(found: re.Match[str]) -> str:
    return " " * len(found[0])


def _folded_chunks(masked: str) -> list[str]:
    starts = range(0, len(masked), CHUNK_CHARACTERS)
    return [_folded(masked[start : start + CHUNK_CHARACTERS]) for start in starts]


def _folded(masked: str) -> str:
    text = masked.replace(" ", "")
    if text.isascii():
        return text.lower()
    text = unicodedata.normalize("NFKD", text.replace("\u0130", "I")).casefold()
    return _DASH.sub("-", text)
