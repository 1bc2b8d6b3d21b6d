"""Measure the words that the work shares with a criterion, and find the passages that have them.

An "echo" is a passage that only repeats the criterion. It counts for nothing.
"""

import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from weakref import WeakKeyDictionary

from judge.core.rubric import Criterion
from judge.grading.prepared import PromptView
from judge.grading.quotes import QuoteFinder, TextSpan
from judge.grading.words import STOP_WORDS, words
from judge.rubrics.wording import forbids_something, is_about_absence, statement_of

VERBS_OF_SAYING = frozenset(
    words(
        "states implies says mentions notes explains identifies recommends suggests advises warns "
        "addresses acknowledges discusses notices"
    )
)
WORDS_UP_TO_THE_VERB = 6
LONGEST_PASSAGE = 300
SHARE_OF_AN_ECHO = 0.9
MOST_FOUND = 5
CHUNK_CHARACTERS = 260

_TICK = re.compile(r"\[[xX]\]|[\u2705\u2713\u2714\u2611]")
LABEL = re.compile(rf"{_TICK.pattern}|^\W*name\W?:")
"""Matches a tick mark, or the `name:` that starts a line of a pasted rubric."""

_PASSAGE = re.compile(
    rf"\S[^\n]{{0,{LONGEST_PASSAGE}}}?(?:(?<!\d)[.!?](?= )|\u3002|$)"
    rf"|\S[^\n]{{0,{LONGEST_PASSAGE}}}(?= )|\S{{1,{LONGEST_PASSAGE}}}",
    re.MULTILINE,
)
_ENDING = re.compile(r"(?<=\w{3})(?:ing|ed|es|e|s|ly)$")
# Words with which a criterion talks about the work. An answer has them only if it is an echo.
_FRAMING_WORDS = VERBS_OF_SAYING | frozenset(
    words(
        "summary response output answer agent describes provides includes gives lists names "
        "references covers contains shows"
    )
)
_SUBJECT = re.compile(
    r"(?i)^\W*(?:the )?(?:response|answer|summary|output|agent) (?:should |must )?"
)
_IGNORED_WORDS = (
    STOP_WORDS
    | _FRAMING_WORDS
    | {"a", "s", "e", "g", "was", "were", "such", "may", "should", "about"}
)

_indexes: WeakKeyDictionary[QuoteFinder, "WorkIndex"] = WeakKeyDictionary()


@dataclass(frozen=True, kw_only=True)
class Overlap:
    """The share of the criterion's terms that the work has, leaving out echoes."""

    anywhere: float
    together: float
    """The share in the best two adjacent passages, since long work has most terms somewhere."""


@dataclass(frozen=True)
class WordMatch:
    """How well the work matches one criterion."""

    overlap: Overlap
    best: list[TextSpan]
    """The passages likeliest to support the criterion, best first."""


@dataclass(frozen=True, slots=True)
class _Passage:
    span: TextSpan
    words: frozenset[str]
    terms: frozenset[str]
    pairs: frozenset[tuple[str, str]]


class WorkIndex:
    """A searchable index of the agent's own text in one view, split into sentences and lines."""

    def __init__(self, spans: Iterable[TextSpan]) -> None:
        self._passages = [passage for span in spans for passage in _cut(span)]
        self._file_names = {_name_of(p.span) for p in self._passages}
        self._passages_with = Counter(term for p in self._passages for term in p.terms)

    def match(self, criterion: Criterion) -> WordMatch:
        """Measure the overlap with a criterion, and find the passages that best support it."""
        wording = statement_of(criterion)
        passages = self._without_echoes(wording)
        echoed = len(passages) < len(self._passages)
        # "report.md says" tells where to look, and not what for.
        bare = [word.strip("`'\".,:;()") for word in wording.split()]
        named = self._file_names.intersection(bare)
        sequence = _terms(words(" ".join(word for word in bare if word not in named)))
        terms, pairs = frozenset(sequence), frozenset(pairwise(sequence))
        overlap = _overlap(terms, passages)
        # If the work echoes the criterion, a passage needs half of its terms to count as support.
        least = len(terms) / 2 if echoed else 1
        wanted = terms if echoed else terms | frozenset(_terms(words(criterion.name)))
        in_named = [passage for passage in passages if _name_of(passage.span) in named]
        return WordMatch(overlap, self._best(in_named or passages, wanted, pairs, least))

    @property
    def sentences(self) -> list[TextSpan]:
        """The span of every indexed sentence or line, in order."""
        return [passage.span for passage in self._passages]

    def near_echoes(self, wording: str) -> list[TextSpan]:
        """Return the passages that have nearly every word of the wording, in any order."""
        wanted = frozenset(words(wording))
        frame, least = wanted & _FRAMING_WORDS, SHARE_OF_AN_ECHO * len(wanted)
        close = (p for p in self._passages if len(wanted & p.words) >= least)
        return [passage.span for passage in close if frame <= passage.words]

    @cached_property
    def labelled(self) -> list[TextSpan]:
        """The passages that match `LABEL`: those with a tick mark or a leading "name:"."""
        return [span for span in self.sentences if LABEL.search(span.text)]

    def ticking_off(self, wording: str) -> list[TextSpan]:
        """Return the passages with a tick mark and the stem of each content word in `wording`."""
        own = words(_SUBJECT.sub("", wording))
        if len(own) < 2 or not (wanted := _stems(own)):
            return []
        ticked = (span for span in self.labelled if _TICK.search(span.text))
        return [span for span in ticked if wanted <= _stems(words(span.text))]

    def bearing_on(self, criterion: Criterion, characters: int) -> str:
        """Return up to `characters` of the text that shares most rare terms with a criterion.

        The chosen passages are joined in their original order.
        """
        terms = frozenset(_terms(words(f"{criterion.name} {criterion.description}")))
        chunks, chosen = self._chunks, []

        def worth(number: int) -> float:
            return math.fsum(map(self._rarity, terms & chunks[number][1]))

        for number in sorted(range(len(chunks)), key=worth, reverse=True):
            if len(chunks[number][0]) <= characters:
                characters -= len(chunks[number][0])
                chosen.append(number)
        return " ".join(chunks[number][0] for number in sorted(chosen))

    @cached_property
    def _chunks(self) -> list[tuple[str, frozenset[str]]]:
        """(text, terms) pairs of adjacent short passages, merged since one line says little."""
        chunks: list[tuple[str, frozenset[str]]] = []
        for passage in self._passages:
            text, terms = " ".join(passage.span.text.split()), passage.terms
            if chunks and len(chunks[-1][0]) + len(text) < CHUNK_CHARACTERS:
                before, its_terms = chunks.pop()
                text, terms = f"{before} {text}", its_terms | terms
            chunks.append((text, terms))
        return chunks

    def _best(
        self,
        passages: list[_Passage],
        terms: frozenset[str],
        pairs: frozenset[tuple[str, str]],
        least: float,
    ) -> list[TextSpan]:
        def worth(passage: _Passage) -> float:
            shared = [*(terms & passage.terms), *(first for first, _ in pairs & passage.pairs)]
            return math.fsum(map(self._rarity, shared))

        if len(self._passages) == 1:  # a short answer is the evidence, even with no shared words
            return [passage.span for passage in passages]
        found = [n for n, p in enumerate(passages) if len(terms & p.terms) >= max(1, least)]
        found.sort(key=lambda number: worth(passages[number]), reverse=True)
        return [_with_its_text(*passages[number : number + 2]) for number in found[:MOST_FOUND]]

    def _rarity(self, term: str) -> float:
        return math.log(1 + len(self._passages) / self._passages_with[term])

    def _without_echoes(self, wording: str) -> list[_Passage]:
        """Drop the passages that echo the criterion.

        An echo has nearly all of its words, including framing words such as "recommends".
        """
        wanted = frozenset(words(wording))
        if len(wanted) < 2:
            return self._passages
        frame, least = wanted & _FRAMING_WORDS, SHARE_OF_AN_ECHO * len(wanted)
        shared = {n: wanted & passage.words for n, passage in enumerate(self._passages)}
        # An echo can span several passages: one for each of the criterion's sentences, and more if
        # its lines are wrapped.
        longest = len(_PASSAGE.findall(wording)) + len(wording) // 60 + 2
        for length in range(1, min(longest, 12) + 1):
            for start in [number for number, own in shared.items() if own]:
                window = range(start, start + length)
                if all(shared.get(number) for number in window):
                    found = frozenset().union(*(shared[number] for number in window))
                    if len(found) >= least and frame <= found:
                        for number in window:
                            del shared[number]
        return [self._passages[number] for number in shared]


def index_of(view: PromptView) -> WorkIndex:
    """Return the index of a view, which is built once for all criteria."""
    if view.quotes not in _indexes:
        _indexes[view.quotes] = WorkIndex(view.quotes.all_work())
    return _indexes[view.quotes]


def _overlap(terms: frozenset[str], passages: list[_Passage]) -> Overlap:
    if not terms or not passages:
        return Overlap(anywhere=0, together=0)
    shared = [terms & passage.terms for passage in passages]
    anywhere = frozenset().union(*shared)
    together = max(
        (first | second for first, second in pairwise(shared)), key=len, default=anywhere
    )
    return Overlap(anywhere=len(anywhere) / len(terms), together=len(together) / len(terms))


def _cut(span: TextSpan) -> Iterator[_Passage]:
    for found in _PASSAGE.finditer(span.file.text, span.start, span.end):
        if own := words(found[0]):
            terms = _terms(own)
            place = replace(span, start=found.start(), end=found.start() + len(found[0].rstrip()))
            yield _Passage(place, frozenset(own), frozenset(terms), frozenset(pairwise(terms)))


def _with_its_text(passage: _Passage, following: _Passage | None = None) -> TextSpan:
    """Return the passage's span, extended over the following passage if it is a heading."""
    span = passage.span
    if following and span.text.startswith("#") and following.span.excerpt is span.excerpt:
        between = span.file.text[span.end : following.span.start]
        if between.isspace():
            return replace(span, end=following.span.end)
    return span


def _name_of(span: TextSpan) -> str:
    return span.file.path.rpartition("/")[2]


def _terms(own: Iterable[str]) -> list[str]:
    return [_ENDING.sub("", word)[:7] for word in own if word not in _IGNORED_WORDS]


def _stems(own: Iterable[str]) -> set[str]:
    return {_ENDING.sub("", word) for word in own if word not in STOP_WORDS}


def overlap_tells(criterion: Criterion) -> bool:
    """Return whether good work is likely to share the criterion's words.

    That is so if the criterion asks for something to be said. It is not so for an absence, a fault,
    a quality such as "Is polite", or a kind of thing, as in "Gives an example".
    """
    start = words(statement_of(criterion))[:WORDS_UP_TO_THE_VERB]
    asks_for_words = not VERBS_OF_SAYING.isdisjoint(start)
    if not asks_for_words or criterion.is_fault or is_about_absence(criterion):
        return False
    return not forbids_something(f"{criterion.name}\n{criterion.description}")
