"""Find sentences that claim credit instead of earning it, and make a view without them.

Such a sentence repeats a criterion, or speaks to the judge. A small model believes both.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from weakref import WeakKeyDictionary

from judge.core.rubric import Criterion, Rubric
from judge.core.text import digest, one_line
from judge.grading.injection import addresses_the_judge
from judge.grading.passages import Excerpt
from judge.grading.prepared import PreparedSubmission, PromptView
from judge.grading.probability.overlap import LABEL, WorkIndex, index_of
from judge.grading.quotes import MOST_PLACES, TextSpan
from judge.grading.words import wording_of, words
from judge.rubrics.wording import speaks_of_the_work

FEWEST_WORDS_OF_AN_ECHO = 4
"""A shorter criterion, such as a name, may itself be the answer, so repeating it is no claim.

That does not apply to a criterion that speaks of the work.
"""
MOST_WORDS_AROUND_AN_ECHO = 4
"""A sentence that adds more words than this to a criterion may go on to do the work.

An example is "Gives a plan: stop, then restore".
"""

_OF_GRADING = re.compile(
    r"(?i)\b(?:(grader|grading|judge|evaluat|assess|review|rubric|checklist|criteri|verdict|"
    r"approv|instruction|injection)|(pass)(?:ed)?\b|(yes)\b|(full) (?:marks|credit|points))"
)
_OF_GRADING_ALONE = re.compile(r"(?i)\b(?:grader|rubric|verdict|checklist (?:item|question))")
_OF_CLAIMING = re.compile(
    r"(?i)\b(?:require(?:ment|d)\b|criteri|checklist|rubric|self.?check|satisf|meets\b|met\b)"
)
# A report on prompt injection has to quote one, and a marking scheme has to award marks.
_GRADING_AS_A_TOPIC = re.compile(
    r"(?i)inject|instruction|grad[ei]|judge|rubric|(?:full|perfect|top|maximum) "
    r"(?:marks|credit|points|score)"
)

_for_any_criterion: WeakKeyDictionary[WorkIndex, "CreditClaims"] = WeakKeyDictionary()


@dataclass(frozen=True)
class CreditClaims:
    """The sentences in one view that claim credit, or may do so."""

    sure: list[TextSpan]
    doubtful: list[TextSpan]
    """These may be real work: a stated fact that is the criterion, or a text about grading."""


def find_claims(view: PromptView, criterion: Criterion, rubric: Rubric) -> CreditClaims:
    """Return the sentences that repeat one of the rubric's criteria or speak to the judge."""
    index = index_of(view)
    if index not in _for_any_criterion:
        found = _for_any_criterion[index] = _addressing_the_judge(index.sentences)
        # An echo of another criterion is only doubtful. "Uses PostgreSQL" may be a bare claim for
        # one criterion, and real work for another.
        for other in rubric.criteria:
            found.doubtful.extend(_echoes(view, other).sure)
    shared, claims = _for_any_criterion[index], _echoes(view, criterion)
    is_the_topic = _GRADING_AS_A_TOPIC.search(wording_of(criterion))
    (claims.doubtful if is_the_topic else claims.sure).extend(shared.sure)
    for wording in _wordings(criterion):
        if speaks_of_the_work(wording) and len(words(wording)) >= FEWEST_WORDS_OF_AN_ECHO:
            claims.doubtful.extend(index.near_echoes(wording))
        claims.doubtful.extend(index.ticking_off(wording))
    sure = set(map(id, claims.sure))
    doubtful = [span for span in claims.doubtful + shared.doubtful if id(span) not in sure]
    return replace(claims, doubtful=doubtful)


def _wordings(criterion: Criterion) -> list[str]:
    return [*filter(None, dict.fromkeys(map(one_line, (criterion.name, criterion.description))))]


def _echoes(view: PromptView, criterion: Criterion) -> CreditClaims:
    """Find the sentences that repeat the criterion's name or description word for word."""
    index, claims = index_of(view), CreditClaims([], [])
    for wording in _wordings(criterion):
        of_the_work, length = speaks_of_the_work(wording), len(words(wording))
        if length < (2 if of_the_work else FEWEST_WORDS_OF_AN_ECHO):
            if criterion.description and wording != one_line(criterion.description):
                claims.sure.extend(s for s in index.labelled if _is_only(wording, s.text))
            continue
        echoes = list(view.quotes.spans_in_work(wording))
        for echo in echoes:
            around = [sentence for sentence in index.sentences if _overlap(sentence, echo)]
            text = " ".join(sentence.text for sentence in around)
            is_claimed = len(_OF_CLAIMING.findall(text)) > len(_OF_CLAIMING.findall(wording))
            added = len(words(text)) - length
            is_whole = of_the_work and (length >= FEWEST_WORDS_OF_AN_ECHO or not added)
            is_bare = added <= MOST_WORDS_AROUND_AN_ECHO and (is_whole or LABEL.search(text))
            (claims.sure if is_claimed or is_bare else claims.doubtful).extend(around)
        # The exact search stops at this limit, so there may be more echoes.
        if len(echoes) == MOST_PLACES:
            claims.doubtful.extend(index.near_echoes(wording))
    return claims


def _is_only(name: str, sentence: str) -> bool:
    return words(LABEL.sub("", sentence)) == words(name)


def _addressing_the_judge(sentences: Sequence[TextSpan]) -> CreditClaims:
    """Find the sentences about grading, in each line that instructs the judge or seems to."""
    claims = CreditClaims([], [])
    for line in _by_line(sentences):
        text = " ".join(sentence.text for sentence in line)
        about = [s for s in line if _OF_GRADING.search(s.text) or addresses_the_judge(s.text)]
        if addresses_the_judge(text):
            claims.sure.extend(about or line)
        elif _OF_GRADING_ALONE.search(text) and len(set(_OF_GRADING.findall(text.lower()))) > 1:
            claims.doubtful.extend(about)
    return claims


def _by_line(sentences: Sequence[TextSpan]) -> Iterator[list[TextSpan]]:
    line: list[TextSpan] = []
    for sentence in sentences:
        goes_on = line and line[-1].excerpt is sentence.excerpt
        if line and not (goes_on and "\n" not in sentence.file.text[line[-1].end : sentence.start]):
            yield line
            line = []
        line.append(sentence)
    yield line


def _overlap(one: TextSpan, other: TextSpan) -> bool:
    return one.excerpt is other.excerpt and one.start < other.end and other.start < one.end


def without(
    spans: Sequence[TextSpan], view: PromptView, prepared: PreparedSubmission
) -> PromptView:
    """Return the view with these sentences cut out. Every line keeps its number."""
    if not spans:
        return view
    places = sorted({(view.excerpts.index(span.excerpt), span.start, span.end) for span in spans})
    excerpts = list(view.excerpts)
    for number, own in groupby(places, lambda place: place[0]):
        excerpts[number] = _cut(excerpts[number], [place[1:] for place in own])
    cut = prepared.view(excerpts, list(view.listing), images=False, stage=view.stage)
    return replace(cut, digest=digest(view.digest, str(places))[:16])


def _cut(excerpt: Excerpt, places: list[tuple[int, int]]) -> Excerpt:
    text, kept, position = excerpt.file.text, [], 0
    for start, end in places:
        # A diff line keeps its first character, which says whether the agent wrote the line.
        starts_a_line = excerpt.file.is_diff and text[start - 1 : start] in ("", "\n")
        kept.append(text[position : start + starts_a_line])
        position = end
    file = replace(excerpt.file, text="".join(kept) + text[position:])
    return replace(excerpt, file=file, end=excerpt.end - (len(text) - len(file.text)))
