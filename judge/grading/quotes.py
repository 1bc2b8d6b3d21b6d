"""Find a judge's quotes again in the files."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from judge.core.files import File
from judge.core.verdict import Quote
from judge.grading.loose_text import LooseText, bare
from judge.grading.select import Excerpt

MOST_PLACES = 200  # of one quote; past them, it is too common to prove much
MOST_PIECES = 20
LONGEST_HIGHLIGHT = 2_000

_ELLIPSIS = re.compile(r"[\[(]?(?:\.{3,}|\u2026+|\. \. \.)[\])]?")


@dataclass(frozen=True, slots=True)
class Span:
    """A stretch of a file's text, within an excerpt that was shown."""

    excerpt: Excerpt
    start: int
    end: int

    @property
    def file(self) -> File:
        return self.excerpt.file

    @property
    def text(self) -> str:
        return self.file.text[self.start : self.end]

    @property
    def line(self) -> int:
        return self.excerpt.line + self.file.text.count("\n", self.excerpt.start, self.start)


Place = tuple[Span, ...]
"""Where a quote is: one span, or one for each piece of `a ... b`."""


class QuoteFinder:
    def __init__(self, excerpts: Sequence[Excerpt]) -> None:
        self._excerpts = excerpts
        self._of_file: dict[str, list[int]] = {}
        for number, excerpt in enumerate(excerpts):
            self._of_file.setdefault(excerpt.file.path, []).append(number)
        self._loose: dict[tuple[int, bool], LooseText] = {}

    def locate(self, file: str, quote: str) -> Quote:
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

    def best_place(self, file: str, quote: str, is_good: Callable[[Span], bool]) -> Place:
        """The first place with a good span; else nothing."""
        places = islice(self._places(quote, self._paths(file)), MOST_PLACES)
        return next((place for place in places if any(map(is_good, place))), ())

    def is_in_work(self, quote: str) -> bool:
        return next(self.spans_in_work(quote), None) is not None

    def spans_in_work(self, quote: str) -> Iterator[Span]:
        paths = [path for path in self._of_file if self._file(path).is_work]
        spans = (span for place in self._places(quote, paths) for span in place)
        return islice(filter(_is_by_the_agent, spans), MOST_PLACES)

    def _paths(self, named: str) -> list[str]:
        """The file that a quote names, then the work, then what was given."""
        named = named.removeprefix("./")
        return sorted(self._of_file, key=lambda path: (path != named, not self._file(path).is_work))

    def _file(self, path: str) -> File:
        return self._excerpts[self._of_file[path][0]].file

    def _places(self, quote: str, paths: list[str]) -> Iterator[Place]:
        """Lazily, so that an exact quote costs one search."""
        whole = _Wanted(quote)
        for path in paths:
            yield from ((span,) for span in self._spans(whole, path))
        pieces = [_Wanted(piece) for piece in _ELLIPSIS.split(quote) if piece.strip()]
        if _ELLIPSIS.search(quote) and 0 < len(pieces) <= MOST_PIECES:
            yield from filter(None, (self._in_order(pieces, path) for path in paths))

    def _in_order(self, pieces: list["_Wanted"], path: str) -> Place:
        """The pieces one after another, each as close to the next as can be; else nothing."""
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

    def _spans(self, wanted: "_Wanted", path: str) -> Iterator[Span]:
        return islice(self._all_spans(wanted, self._of_file[path]), MOST_PLACES)

    def _all_spans(self, wanted: "_Wanted", numbers: list[int]) -> Iterator[Span]:
        for number in numbers:
            yield from _exact_spans(wanted.exact, self._excerpts[number])
        for number in numbers:
            excerpt = self._excerpts[number]
            yield from self._loose_spans(wanted, number, without_links=False)
            has_links = excerpt.file.text.find("](", excerpt.start, excerpt.end) >= 0
            if has_links or "](" in wanted.exact:
                yield from self._loose_spans(wanted, number, without_links=True)

    def _loose_spans(self, wanted: "_Wanted", number: int, without_links: bool) -> Iterator[Span]:
        excerpt, key = self._excerpts[number], (number, without_links)
        if key not in self._loose:
            self._loose[key] = LooseText(excerpt.text, without_links=without_links)
        for start, end in self._loose[key].find(wanted.bare(without_links)):
            yield Span(excerpt, excerpt.start + start, excerpt.start + end)


class _Wanted:
    """A quote, made bare at most once however many files it is looked for in."""

    def __init__(self, quote: str) -> None:
        self.exact = quote.strip()
        self._bare: dict[bool, str] = {}

    def bare(self, without_links: bool) -> str:
        if without_links not in self._bare:
            self._bare[without_links] = bare(self.exact, without_links=without_links)
        return self._bare[without_links]


def _exact_spans(quote: str, excerpt: Excerpt) -> Iterator[Span]:
    text, end = excerpt.file.text, excerpt.start
    while quote and (start := text.find(quote, end, excerpt.end)) >= 0:
        end = start + len(quote)
        yield Span(excerpt, start, end)


def _is_by_the_agent(span: Span) -> bool:
    """The one test of whose words a span holds."""
    return span.file.is_work
